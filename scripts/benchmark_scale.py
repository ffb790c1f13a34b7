"""Time and memory of `tokpipe encode --no-report` on ten times a corpus, as many files and as one.

    python scripts/benchmark_scale.py CORPUS --tokenizer TOKENIZER

CORPUS is a folder of JSON Lines files. It needs room in the temporary folder for 20 times the text.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import zstandard
from measuring import (
    COPIES,
    MB,
    TOKPIPE,
    Measured,
    argument_parser,
    corpus_files,
    corpus_lines,
    measure,
    print_table,
    ten_times,
)

BASELINE = "The corpus"


def write_inputs(corpus: Path, work: Path) -> dict[str, Path]:
    """Write ten times the corpus in each layout, and return the inputs by their names in the table."""
    text = b"".join(line.rstrip(b"\n") + b"\n" for line in corpus_lines(corpus))
    with open(work / "one.jsonl", "wb") as plain, zstandard.open(work / "one.jsonl.zst", "wb") as compressed:
        for _ in range(COPIES):
            plain.write(text)
            compressed.write(text)
    return {
        BASELINE: corpus,
        f"Ten times, as {COPIES * len(corpus_files(corpus))} files": ten_times(corpus, work / "many"),
        "Ten times, as one .jsonl.zst": work / "one.jsonl.zst",
        "Ten times, as one .jsonl": work / "one.jsonl",
    }


def encode_each_input(options: argparse.Namespace, work: Path) -> dict[str, list[Measured]]:
    command = [*TOKPIPE, "encode", "-t", options.tokenizer, "--workers", options.workers, "--no-report", "--json"]
    inputs = write_inputs(options.corpus, work)
    corpus_tokens = measure([*command, options.corpus, "-o", work / "warm"]).result["tokens"]
    os.sync()  # or the first runs would wait for those files to reach the disk
    runs = {name: [] for name in inputs}
    for _ in range(options.repeats):
        for name, path in inputs.items():
            run = measure([*command, path, "-o", work / "out"])
            shutil.rmtree(work / "out")
            copies = 1 if name == BASELINE else COPIES
            if run.result["tokens"] != copies * corpus_tokens:
                sys.exit(f"{name} gave the wrong number of tokens.")
            runs[name].append(run)
    return runs


def table_rows(runs: dict[str, list[Measured]]) -> Iterator[list[str]]:
    seconds = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    memory = {name: statistics.median(run.worker_memory for run in runs[name]) for name in runs}
    for name in runs:
        yield [
            name,
            f"{seconds[name]:.1f} s",
            f"{seconds[name] / seconds[BASELINE]:.1f}x",
            f"{memory[name] / MB:.0f} MB",
            f"{memory[name] / memory[BASELINE]:.2f}x",
        ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = encode_each_input(options, Path(folder))
    print_table(["Input", "Time", "Ratio", "Memory a worker", "Ratio"], table_rows(runs))


if __name__ == "__main__":
    main()
