"""Check that each tokenizer gives its own library's ids on a whole corpus.

    python scripts/compare_ids.py CORPUS TOKENIZER_FILE...

Needs the `test` extra. With --speed, it instead times `encode_batch` and the library, each on one thread.
"""

import array
import functools
import hashlib
import itertools
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import MB, argument_parser, corpus_texts, print_table
from references import reference, with_tokenizers

import tokpipe
from tokpipe.tokenizer import engine_of

BATCH_SIZE = 200
LIBRARY_STRIDE = 40  # a library is slow, so it is timed on one in so many documents


def compare(corpus: Path, path: Path) -> str:
    """Exit if a tokenizer's ids differ from its library's, and otherwise return a line that says how many agreed."""
    ours = tokpipe.Tokenizer.load(path)
    # T5's and XLM-R's library cannot be kept from matching </s>. So for Unigram, both sides match special tokens.
    content = engine_of(ours).definition.files.get("tokenizer.json", b"")
    allows_special = b'"unk_id"' in content
    encode_theirs = with_tokenizers(content.decode(), allow_special=True) if allows_special else reference(path)
    texts = corpus_texts(corpus)
    documents = 0
    tokens = 0
    digest = hashlib.sha256()
    while batch := list(itertools.islice(texts, BATCH_SIZE)):
        encoded = ours.encode_batch(batch, allow_special=allows_special)
        for found, expected in zip(encoded, encode_theirs(batch), strict=True):
            documents += 1
            tokens += len(expected)
            digest.update(array.array("I", expected))
            if found.values.to_numpy().tolist() != expected:
                sys.exit(f"{path}: the ids of document {documents:,} differ.")
    return f"{path} ({ours.engine}): the same {tokens:,} ids in {documents:,} documents, {digest.hexdigest():.12}"


def megabytes_per_second(encode: Callable[[list[str]], object], texts: list[str]) -> float:
    encode(["Warm e\u0301"])  # the accent loads a normalizer's kernels too
    started = time.perf_counter()
    encode(texts)
    seconds = time.perf_counter() - started
    return sum(len(text.encode()) for text in texts) / seconds / MB


def speed_row(texts: list[str], path: Path) -> list[str]:
    ours = tokpipe.Tokenizer.load(path)
    few_texts = texts[::LIBRARY_STRIDE]
    runs_on_kernels = ours.engine.startswith("tokpipe")
    our_speed = megabytes_per_second(ours.encode_batch, texts if runs_on_kernels else few_texts)
    their_speed = megabytes_per_second(reference(path), few_texts)
    return [ours.name, ours.engine, f"{our_speed:.3g}", f"{their_speed:.3g}"]


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tokenizers", type=Path, nargs="+")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if options.speed:
        texts = list(corpus_texts(options.corpus))
        rows = [speed_row(texts, path) for path in options.tokenizers]
        print_table(["Tokenizer", "Engine", "MB/s", "Its library, MB/s"], rows)
    else:
        with ProcessPoolExecutor(options.workers) as pool:
            for line in pool.map(functools.partial(compare, options.corpus), options.tokenizers):
                print(line, flush=True)


if __name__ == "__main__":
    main()
