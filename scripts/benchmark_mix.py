"""Time and memory of an export that filters, deduplicates, mixes and shuffles very many short documents.

python scripts/benchmark_mix.py CORPUS --tokenizer TOKENIZER

The documents are the corpus's text in pieces of ten words, each with a number. It needs about 300 bytes of free disk
space for each, in TMPDIR.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measuring import MB, TOKPIPE, argument_parser, corpus_texts, measure, print_row, print_table

SOURCES = {"web": 6, "code": 3, "books": 1}  # in tenths of the documents
FILES = 100  # in all
WORDS = 10  # in a document
COPY_ONE_IN = 10  # documents is a copy of any other
STAGE = ["--format", "megatron", "--where", "score >= 1", "--dedup", "--by", "dataset", "--shuffle", 1]
MIX = ["--mix", "web=6,code=3,books=1", "--validation", "0.1%"]


def pieces_of(corpus: Path) -> pa.Array:
    """Return some pieces from the start of each document."""
    pieces = []
    for text in corpus_texts(corpus):
        words = text.split()[: 20 * WORDS]
        pieces += [" ".join(words[start : start + WORDS])[:100] for start in range(0, len(words), WORDS)]
    return pa.array(pieces)


def write_sources(pieces: pa.Array, documents: int, folder: Path) -> None:
    """Write the documents to a folder for each source. A document's text follows from its number."""
    rng = np.random.default_rng(0)
    names = [name for name, tenths in SOURCES.items() for _ in range(tenths * FILES // 10)]
    bounds = [documents * file // FILES for file in range(FILES + 1)]
    for name, (start, stop) in zip(names, itertools.pairwise(bounds), strict=True):
        numbers = np.arange(start, stop)
        is_copy = rng.integers(COPY_ONE_IN, size=len(numbers)) == 0
        numbers[is_copy] = rng.integers(documents, size=is_copy.sum())
        texts = pc.binary_join_element_wise(pieces.take(numbers % len(pieces)), pc.cast(numbers, pa.string()), " ")
        (folder / name).mkdir(parents=True, exist_ok=True)
        table = pa.table({"text": texts, "score": 5 * rng.random(len(numbers))})
        pq.write_table(table, folder / name / f"{start:012}.parquet", compression="zstd", row_group_size=100_000)


def print_runs(pieces: pa.Array, documents: int, tokenizer: str, common_flags: list[object], work: Path) -> None:
    write_sources(pieces, documents, work / "corpus")
    datasets = [work / name for name in SOURCES]
    for dataset in datasets:
        encode = ["encode", work / "corpus" / dataset.name, "-t", tokenizer, "-o", dataset, "--keep", "score"]
        measure([*TOKPIPE, *encode, "--no-report", *common_flags])
    shutil.rmtree(work / "corpus")
    cases = {"first": MIX, "second": ["--after", work / "first"]}
    for stage, flags in cases.items():
        run = measure([*TOKPIPE, "export", *datasets, "-o", work / stage, *STAGE, *flags, *common_flags])
        books = {entry: amounts["documents"] for entry, amounts in run.result["books"].items()}
        if books["read"] != documents:
            sys.exit(f"The export read {books['read']:,} documents.")
        counts = [f"{count:,}" for count in (documents, books["dedup"], books["train"])]
        times = [f"{run.seconds:.1f} s", f"{1e6 * run.seconds / documents:.2f} µs"]
        print_row([f"`{flags[0]}`", *counts, *times, f"{run.total_memory / MB:,.0f} MB"])


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    parser.add_argument("--documents", type=int, default=100_000_000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    pieces = pieces_of(options.corpus)
    print_table(["With", "Documents", "Duplicates", "Trained on", "Time", "A document", "Memory in all"], [])
    for documents in (options.documents // 10, options.documents):
        with tempfile.TemporaryDirectory() as folder:
            print_runs(pieces, documents, options.tokenizer, ["--workers", options.workers, "--json"], Path(folder))


if __name__ == "__main__":
    main()
