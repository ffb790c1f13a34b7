"""How tokpipe behaves at its edges: a stop signal, very many files, and documents that make other tools quadratic.

python scripts/benchmark_limits.py CORPUS --tokenizer TOKENIZER
"""

import argparse
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import TOKPIPE, documents, measure, print_table

FILES = 100_000


def stop_times(command: list[object], work: Path) -> Iterator[float]:
    """From a signal to the exit, at several moments of the command's run."""
    whole = measure([*command, "-o", work / "whole"]).seconds
    for k, number in enumerate([signal.SIGTERM, signal.SIGINT, signal.SIGUSR1] * 2, 1):
        process = subprocess.Popen(list(map(str, [*command, "-o", work / str(k), "-q"])), stdout=subprocess.PIPE)
        time.sleep(whole * k / 9)
        process.send_signal(number)
        sent = time.perf_counter()
        process.communicate()
        if process.returncode != 75:
            raise SystemExit(f"{command} exited with {process.returncode} after {number.name}.")
        yield time.perf_counter() - sent


def rows(corpus: Path, tokenizer: str, work: Path) -> Iterator[list[str]]:
    encode, train = [*TOKPIPE, "encode", "-t", tokenizer, "--json"], [*TOKPIPE, "train", "--json", "--vocab-size"]
    for name, command in (("encode", [*encode, corpus]), ("train", [*train, 65536, corpus])):
        yield [f"From a signal to the exit, `{name}`, slowest of 6", f"{max(stop_times(command, work / name)):.2f} s"]
    yield [
        "`encode` again, with nothing changed",
        f"{measure([*encode, corpus, '-o', work / 'encode/whole']).seconds:.2f} s",
    ]

    for k in range(FILES):
        (folder := work / "tiny" / str(k // 1000)).mkdir(parents=True, exist_ok=True)
        (folder / f"{k}.jsonl").write_text(json.dumps({"text": f"Document number {k}."}))
    first, again = (measure([*encode, work / "tiny", "-o", work / "packed", "--no-report"]) for _ in range(2))
    shards = first.result["shards"]
    yield [
        f"{FILES:,} tiny files",
        f"{first.seconds:.1f} s, {shards} shard{'s' * (shards > 1)}; unchanged, {again.seconds:.1f} s",
    ]

    texts = {
        "10 MB of one letter": b"a" * 10**7,
        "10 MB of spaces, then `x`": b" " * 10**7 + b"x",
        "10 MB of Chinese without punctuation": "的一是不了人我在有他这为之大来以个中上们".encode() * (10**7 // 60),
        "One document of 200 MB": "\n".join(documents(corpus)).encode()[: 2 * 10**8].decode(errors="ignore").encode(),
    }
    for k, (name, text) in enumerate(texts.items()):
        (work / "one.txt").write_bytes(text)
        encoded = measure([*encode, work / "one.txt", "-o", work / f"one-{k}", "--no-report"])
        trained = measure([*train, 1000, work / "one.txt", "-o", work / f"trained-{k}"])
        memory = f"{encoded.worker_memory / 1e6:,.0f} MB"
        yield [name, f"`encode` {encoded.seconds:.1f} s in {memory}, `train` {trained.seconds:.1f} s"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Case", "Result"], list(rows(options.corpus, options.tokenizer, Path(scratch))))
