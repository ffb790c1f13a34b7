"""What the benchmark scripts share: measuring a fresh process, reading a corpus, and printing a table."""

import argparse
import contextlib
import gzip
import io
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import psutil
import zstandard

TOKPIPE = [sys.executable, "-m", "tokpipe"]
MB = 1e6
COPIES = 10  # of a corpus, for the runs at scale
POLL_SECONDS = 0.03


class Measured(NamedTuple):
    """One run of a command."""

    seconds: float
    total_memory: int  # the peak of resident memory, summed over the process and its workers
    worker_memory: int  # the largest peak of any one worker
    result: Any  # the JSON that it printed


def measure(command: list[Any]) -> Measured:
    """Run a command that prints JSON, and exit if it fails."""
    total_memory = 0
    worker_memory = 0
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):  # a process can end at any moment
                workers = _children(process)
                resident = sum(member.memory_info().rss for member in (process, *workers))
                total_memory = max(total_memory, resident)
                worker_memory = max([worker_memory, *map(_peak_memory, workers)])
            time.sleep(POLL_SECONDS)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            sys.exit(f"{command} exited with {process.returncode}:\n{stderr.read().decode()}")
        return Measured(seconds, total_memory, worker_memory, json.loads(stdout.read()))


def _children(process: psutil.Process) -> list[psutil.Process]:
    """Return a process's children. psutil would read about every process, on a core that the workers need."""
    listings = list(Path(f"/proc/{process.pid}/task").glob("*/children"))
    if not listings:
        return process.children()
    return [psutil.Process(int(pid)) for path in listings for pid in path.read_text().split()]


def _peak_memory(process: psutil.Process) -> int:
    """Return Linux's high-water mark, which misses no spike between two looks; elsewhere, its current use."""
    if sys.platform != "linux":
        return process.memory_info().rss
    for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            _, kibibytes, _ = line.split()
            return int(kibibytes) * 1024
    return 0


def corpus_files(corpus: Path) -> list[Path]:
    return sorted(corpus.rglob("*.jsonl*")) if corpus.is_dir() else [corpus]


def read_lines(path: Path) -> Iterator[bytes]:
    """Yield the lines of a file that may be compressed, without using tokpipe."""
    with _open_decompressed(path) as file:
        yield from file


def _open_decompressed(path: Path) -> BinaryIO:
    if path.suffix == ".zst":
        return io.BufferedReader(zstandard.open(path))
    if path.suffix == ".gz":
        return gzip.open(path)
    return path.open("rb")


def corpus_lines(corpus: Path) -> Iterator[bytes]:
    for path in corpus_files(corpus):
        yield from read_lines(path)


def corpus_texts(corpus: Path) -> Iterator[str]:
    for line in corpus_lines(corpus):
        if line.strip():
            yield json.loads(line)["text"]


def ten_times(corpus: Path, folder: Path) -> Path:
    """Fill a folder with ten copies of a corpus, and return it."""
    for copy in range(COPIES):
        (folder / str(copy)).mkdir(parents=True)
        for k, path in enumerate(corpus_files(corpus)):
            shutil.copyfile(path, folder / str(copy) / f"{k}-{path.name}")
    return folder


def argument_parser(docstring: str) -> argparse.ArgumentParser:
    """Return a parser whose help shows a script's docstring as it is written."""
    return argparse.ArgumentParser(description=docstring, formatter_class=argparse.RawDescriptionHelpFormatter)


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Print a table in Markdown."""
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)
