"""Shared by the benchmark scripts: timing a fresh process and watching its memory."""

import contextlib
import gzip
import io
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import zstandard

TOKPIPE = [sys.executable, "-m", "tokpipe"]


class Measured(NamedTuple):
    seconds: float
    total_memory: int  # the peak of resident memory, summed over the process and its workers
    worker_memory: int  # the largest peak of any one worker
    result: Any  # the JSON that it printed


def measure(command: list[Any]) -> Measured:
    total = worker = 0
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                workers = _children(process)
                total = max(total, sum(one.memory_info().rss for one in (process, *workers)))
                worker = max([worker, *map(_peak, workers)])
            time.sleep(0.03)
        seconds = time.perf_counter() - started
        out.seek(0)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{command} exited with {process.returncode}:\n{log.read().decode()}")
        return Measured(seconds, total, worker, json.loads(out.read()))


def _children(process: psutil.Process) -> list[psutil.Process]:
    """psutil would read about every process on the machine, on a core that the workers need."""
    lists = list(Path(f"/proc/{process.pid}/task").glob("*/children"))
    if not lists:
        return process.children()
    return [psutil.Process(int(pid)) for path in lists for pid in path.read_text().split()]


def _peak(process: psutil.Process) -> int:
    """Linux keeps the high-water mark, so that no spike between two looks is missed."""
    if sys.platform != "linux":
        return process.memory_info().rss
    _, found, rest = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
    return int(rest.split()[0]) * 1024 if found else 0


def inflated(path: Path) -> Iterator[bytes]:
    """A file's lines, read without tokpipe."""
    opener = {".zst": lambda name: io.BufferedReader(zstandard.open(name)), ".gz": gzip.open}.get(path.suffix)
    with opener(path) if opener else open(path, "rb") as file:
        yield from file


def corpus_files(corpus: Path) -> list[Path]:
    return sorted(corpus.rglob("*.jsonl*")) if corpus.is_dir() else [corpus]


def ten_times(corpus: Path, folder: Path) -> Path:
    for copy in range(10):
        (folder / str(copy)).mkdir(parents=True)
        for k, path in enumerate(corpus_files(corpus)):
            shutil.copyfile(path, folder / str(copy) / f"{k}-{path.name}")
    return folder


def documents(corpus: Path) -> Iterator[str]:
    return (json.loads(line)["text"] for path in corpus_files(corpus) for line in inflated(path) if line.strip())


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
