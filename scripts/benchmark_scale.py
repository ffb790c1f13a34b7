"""Time and memory of `tokpipe encode --no-report` on ten times a corpus, as many files and as one.

    python scripts/benchmark_scale.py CORPUS --tokenizer TOKENIZER

CORPUS is a folder of JSON Lines files. It needs room in the temporary folder for 20 times the text.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from pathlib import Path

import zstandard
from measuring import TOKPIPE, corpus_files, inflated, measure, print_table, ten_times

TIMES = 10


def lay_out(corpus: Path, work: Path) -> dict[str, Path]:
    files = corpus_files(corpus)
    text = b"".join(line.rstrip(b"\n") + b"\n" for path in files for line in inflated(path))
    with open(work / "one.jsonl", "wb") as plain, zstandard.open(work / "one.jsonl.zst", "wb") as packed:
        for _ in range(TIMES):
            plain.write(text)
            packed.write(text)
    return {
        "The corpus": corpus,
        f"Ten times, as {TIMES * len(files)} files": ten_times(corpus, work / "many"),
        "Ten times, as one .jsonl.zst": work / "one.jsonl.zst",
        "Ten times, as one .jsonl": work / "one.jsonl",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        command = [*TOKPIPE, "encode", "-t", options.tokenizer, "--workers", options.workers, "--no-report", "--json"]
        inputs = lay_out(options.corpus, work)
        tokens = measure([*command, options.corpus, "-o", work / "warm"]).result["tokens"]
        os.sync()  # or the first runs would wait for those files to reach the disk
        runs = {name: [] for name in inputs}
        for _ in range(options.repeats):
            for name, path in inputs.items():
                runs[name].append(measure([*command, path, "-o", work / "out"]))
                shutil.rmtree(work / "out")
                if runs[name][-1].result["tokens"] != tokens * (1 if path == options.corpus else TIMES):
                    raise SystemExit(f"{name} gave the wrong number of tokens.")
    seconds = [statistics.median(run.seconds for run in results) for results in runs.values()]
    memory = [statistics.median(run.worker_memory for run in results) for results in runs.values()]
    rows = [
        [name, f"{time:.1f} s", f"{time / seconds[0]:.1f}x", f"{peak / 1e6:.0f} MB", f"{peak / memory[0]:.2f}x"]
        for name, time, peak in zip(runs, seconds, memory, strict=True)
    ]
    print_table(["Input", "Time", "Ratio", "Memory a worker", "Ratio"], rows)


if __name__ == "__main__":
    main()
