"""Time `count` against `encode`, see how well a sample estimates, and measure reading.

    python scripts/benchmark_input.py CORPUS -t TOKENIZER [-t ...] [--against CHECKOUT]

CHECKOUT is another version's source, whose reading of plain JSON Lines is the baseline.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import COPIES, MB, TOKPIPE, argument_parser, corpus_lines, measure, print_row, print_table

import tokpipe

ROOT = Path(__file__).parent.parent
SEEDS = 40

FROM_A_GENERATOR = """
import json, sys, tokpipe
def records():
    for _ in range(int(sys.argv[3])):
        with open(sys.argv[1], "rb") as file:
            yield from map(json.loads, file)
print(json.dumps(tokpipe.count(records(), sys.argv[2])))
"""


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("-t", dest="tokenizers", type=Path, action="append", required=True)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    return parser.parse_args()


def median_seconds(commands: list[tuple[list[Any], Path]], repeats: int, work: Path) -> list[float]:
    """Time some commands in turn, each with the checkout that it imports tokpipe from."""
    seconds: list[list[float]] = [[] for _ in commands]
    for _ in range(repeats + 1):
        for own, (command, checkout) in zip(seconds, commands, strict=True):
            shutil.rmtree(work / "out", ignore_errors=True)
            os.sync()
            environment = os.environ | {"PYTHONPATH": str(checkout.absolute())}
            started = time.perf_counter()
            subprocess.run(list(map(str, command)), cwd=work, env=environment, capture_output=True, check=True)
            own.append(time.perf_counter() - started)
    return [statistics.median(own[1:]) for own in seconds]  # the first round fills caches


def encode_command(corpus: Path, tokenizer: Path) -> list[Any]:
    return [*TOKPIPE, "encode", corpus, "-t", tokenizer, "-o", "out", "--no-report"]


def write_plain_files(corpus: Path, work: Path) -> dict[str, Path]:
    """Write the corpus as plain JSON Lines: as it is, and with a record for each line of text."""
    files = {
        "documents": work / "documents.jsonl",
        "lines": work / "lines.jsonl",
        "lines, no label": work / "bare.jsonl",
    }
    with (
        files["documents"].open("wb") as whole,
        files["lines"].open("w") as lines,
        files["lines, no label"].open("w") as bare,
    ):
        for line in corpus_lines(corpus):
            whole.write(line)
            record = json.loads(line)
            for text in filter(None, record["text"].split("\n")):
                print(json.dumps(record | {"text": text}, ensure_ascii=False), file=lines)
                print(json.dumps({"text": text}, ensure_ascii=False), file=bare)
    return files


def time_counting(corpora: dict[str, Path], arguments: argparse.Namespace, work: Path) -> None:
    print_table(["Corpus", "Tokenizer", "count", "encode --no-report", "Ratio"], [])
    for title, corpus in corpora.items():
        for tokenizer in arguments.tokenizers:
            commands = [([*TOKPIPE, "count", corpus, "-t", tokenizer], ROOT), (encode_command(corpus, tokenizer), ROOT)]
            count, encode = median_seconds(commands, arguments.repeats, work)
            print_row([title, tokenizer.name, f"{count:.2f} s", f"{encode:.2f} s", f"{count / encode:.2f}x"])


def time_reading(files: dict[str, Path], arguments: argparse.Namespace, work: Path) -> None:
    print_table(["encode of plain JSON Lines", "This checkout", "The other", "Ratio"], [])
    for title, path in files.items():
        command = encode_command(path, arguments.tokenizers[0])
        own, other = median_seconds([(command, ROOT), (command, arguments.against)], arguments.repeats, work)
        print_row([title, f"{own:.2f} s", f"{other:.2f} s", f"{own / other:.2f}x"])


def check_samples(corpus: Path, plain: Path, tokenizer_path: Path, work: Path) -> None:
    tokenizer = tokpipe.Tokenizer.load(tokenizer_path)
    print_table(
        ["Sample", f"Intervals that hold, of {SEEDS}", "Their half width", "Dataset size over the real one"], []
    )
    for title, path, settings in [
        ("2MB", corpus, {"sample": "2MB"}),
        ("20MB", corpus, {"sample": "20MB"}),
        ("10MB, from 20MB of the plain file", plain, {"sample": "10MB", "read_budget": "20MB"}),
    ]:
        dataset = tokpipe.encode(path, tokenizer, work / path.stem, report=False)
        real_size = sum(shard.stat().st_size for shard in (work / path.stem).glob("shards/*"))
        results = [tokpipe.count(path, tokenizer, seed=seed, **settings)["tokenizers"][0] for seed in range(SEEDS)]
        intervals = [(result["tokens_low"], result["tokens_high"]) for result in results]
        held = sum(low <= dataset.tokens <= high for low, high in intervals)
        width = statistics.median(high - low for low, high in intervals) / 2 / dataset.tokens
        size = statistics.median(result["stored_bytes"] for result in results) / real_size
        print_row([title, str(held), f"{width:.1%}", f"{size:.2f}x"])


def measure_streaming(plain: Path, tokenizer: Path) -> None:
    one, ten = (measure([sys.executable, "-c", FROM_A_GENERATOR, plain, tokenizer, copies]) for copies in (1, COPIES))
    memory = [f"{run.total_memory / MB:.0f} MB" for run in (one, ten)]
    row = ["count of a generator", *memory, f"{ten.total_memory / one.total_memory:.2f}x"]
    print_table(["Memory", "The corpus", f"{COPIES} times that", "Ratio"], [row])


def main() -> None:
    arguments = parse_arguments()
    arguments.tokenizers = [path.absolute() for path in arguments.tokenizers]
    corpus = arguments.corpus.absolute()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        files = write_plain_files(corpus, work)
        time_counting({"as given": corpus, "plain": files["documents"]}, arguments, work)
        if arguments.against:
            time_reading(files, arguments, work)
        check_samples(corpus, files["documents"], arguments.tokenizers[0], work)
        measure_streaming(files["documents"], arguments.tokenizers[0])


if __name__ == "__main__":
    main()
