"""How tokpipe behaves at its edges: a stop signal, very many files, and documents that make other tools quadratic.

python scripts/benchmark_limits.py CORPUS --tokenizer TOKENIZER
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import MB, TOKPIPE, argument_parser, corpus_texts, measure, print_table

from tokpipe.errors import TryAgainError
from tokpipe.log import counted

FILES = 100_000
FILES_PER_FOLDER = 1000
SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1] * 2  # one for each run that is stopped
TRAIN = [*TOKPIPE, "train", "--json"]
CHINESE = "的一是不了人我在有他这为之大来以个中上们".encode()


def stop_times(command: list[object], work: Path) -> Iterator[float]:
    """Yield the seconds from a signal to the exit, at moments spread over the first two thirds of a command's run."""
    whole_run = measure([*command, "-o", work / "whole"]).seconds
    for k, stop_signal in enumerate(SIGNALS, 1):
        process = subprocess.Popen(list(map(str, [*command, "-o", work / str(k), "-q"])), stdout=subprocess.PIPE)
        time.sleep(whole_run * 2 / 3 * k / len(SIGNALS))
        process.send_signal(stop_signal)
        sent = time.perf_counter()
        process.communicate()
        if process.returncode != TryAgainError.exit_code:
            sys.exit(f"{command} exited with {process.returncode} after {stop_signal.name}.")
        yield time.perf_counter() - sent


def stopping_and_rerunning(corpus: Path, encode: list[object], work: Path) -> Iterator[list[str]]:
    commands = {"encode": [*encode, corpus], "train": [*TRAIN, "--vocab-size", 65536, corpus]}
    for name, command in commands.items():
        slowest = max(stop_times(command, work / name))
        yield [f"From a signal to the exit, `{name}`, slowest of {len(SIGNALS)}", f"{slowest:.2f} s"]
    again = measure([*encode, corpus, "-o", work / "encode/whole"])
    yield ["`encode` again, with nothing changed", f"{again.seconds:.2f} s"]


def tiny_files(encode: list[object], work: Path) -> list[str]:
    for k in range(FILES):
        folder = work / "tiny" / str(k // FILES_PER_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{k}.jsonl").write_text(json.dumps({"text": f"Document number {k}."}))
    command = [*encode, work / "tiny", "-o", work / "packed", "--no-report"]
    first = measure(command)
    again = measure(command)
    shards = counted(first.result["shards"], "shard")
    return [f"{FILES:,} tiny files", f"{first.seconds:.1f} s, {shards}; unchanged, {again.seconds:.1f} s"]


def huge_documents(corpus: Path, encode: list[object], work: Path) -> Iterator[list[str]]:
    joined = "\n".join(corpus_texts(corpus)).encode()[: 2 * 10**8]
    texts = {
        "10 MB of one letter": b"a" * 10**7,
        "10 MB of spaces, then `x`": b" " * 10**7 + b"x",
        "10 MB of Chinese without punctuation": CHINESE * (10**7 // len(CHINESE)),
        "One document of 200 MB": joined.decode(errors="ignore").encode(),  # the cut may fall inside a character
    }
    document = work / "one.txt"
    for k, (name, text) in enumerate(texts.items()):
        document.write_bytes(text)
        encoded = measure([*encode, document, "-o", work / f"one-{k}", "--no-report"])
        trained = measure([*TRAIN, "--vocab-size", 1000, document, "-o", work / f"trained-{k}"])
        memory = f"{encoded.worker_memory / MB:,.0f} MB"
        yield [name, f"`encode` {encoded.seconds:.1f} s in {memory}, `train` {trained.seconds:.1f} s"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    options = parser.parse_args()
    encode = [*TOKPIPE, "encode", "-t", options.tokenizer, "--json"]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        rows = [
            *stopping_and_rerunning(options.corpus, encode, work),
            tiny_files(encode, work),
            *huge_documents(options.corpus, encode, work),
        ]
    print_table(["Case", "Result"], rows)


if __name__ == "__main__":
    main()
