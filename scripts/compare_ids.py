"""Check that each tokenizer gives its own library's ids on a whole corpus.

    python scripts/compare_ids.py CORPUS TOKENIZER_FILE...

Needs the `test` extra. With --speed, it instead times `encode_batch` and the library, each on one thread.
"""

import argparse
import array
import functools
import hashlib
import itertools
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import documents, print_table
from references import reference

import tokpipe

SLOW_SHARE = 40  # a library is timed on one in so many documents


def compare(corpus: Path, path: Path) -> str:
    ours, theirs, texts, count, tokens = tokpipe.Tokenizer.load(path), reference(path), documents(corpus), 0, 0
    digest = hashlib.sha256()
    while batch := list(itertools.islice(texts, 200)):
        for found, expected in zip(ours.encode_batch(batch), theirs(batch), strict=True):
            count, tokens = count + 1, tokens + len(expected)
            digest.update(array.array("I", expected))
            if found.values.to_numpy().tolist() != expected:
                raise SystemExit(f"{path.name}: the ids of document {count:,} differ.")
    return f"{path.name} ({ours.engine}): the same {tokens:,} ids in {count:,} documents, {digest.hexdigest():.12}"


def speed(encode, texts: list[str]) -> str:
    encode(["Warm e\u0301"])
    started = time.perf_counter()
    encode(texts)
    seconds = time.perf_counter() - started
    return f"{sum(len(text.encode()) for text in texts) / seconds / 1e6:.3g}"


def timed(texts: list[str], path: Path) -> list[str]:
    ours, few = tokpipe.Tokenizer.load(path), texts[::SLOW_SHARE]
    own = speed(ours.encode_batch, texts if ours.engine.startswith("tokpipe") else few)
    return [ours.name, ours.engine, own, speed(reference(path), few)]


if __name__ == "__main__":
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tokenizers", type=Path, nargs="+")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if options.speed:
        everything = list(documents(options.corpus))
        rows = [timed(everything, path) for path in options.tokenizers]
        print_table(["Tokenizer", "Engine", "MB/s", "Its library, MB/s"], rows)
    else:
        with ProcessPoolExecutor(options.workers) as pool:
            for line in pool.map(functools.partial(compare, options.corpus), options.tokenizers):
                print(line, flush=True)
