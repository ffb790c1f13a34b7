"""Kill an encode run, or one of its workers, at random moments; rerun it; compare with an undisturbed run.

    python scripts/fault_test.py CORPUS --tokenizer TOKENIZER --rounds 200

Further flags go to `tokpipe encode`. A small corpus and a small --shard-size give the most moments to hit.
"""

import argparse
import contextlib
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil


def published(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file() and ".tokpipe" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def start(command: list[str], folder: Path) -> psutil.Popen:
    """Returns once the run has a plan: a kill during start-up would test little."""
    process = psutil.Popen([*command, "-o", str(folder)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None and not (folder / ".tokpipe/plan.json").exists():
        time.sleep(0.002)
    return process


def finish(process: psutil.Popen, *codes: int) -> None:
    log = process.communicate(timeout=600)[1].decode()  # the workers hold this pipe too, so an orphan would time out
    if process.returncode not in codes:
        raise AssertionError(f"exit {process.returncode}:\n{log}")


def disturb(command: list[str], folder: Path, delay: float, rng: random.Random) -> str:
    """Returns who was killed."""
    process, wanted, killed = start(command, folder), rng.choice(["parent", "worker"]), "nobody"
    time.sleep(delay)
    while killed == "nobody" and process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            (process if wanted == "parent" else rng.choice(process.children())).kill()
            killed = wanted
        time.sleep(0.002)
    finish(process, *((0, -9) if killed == "parent" else (0,)))  # a run must survive its worker
    return "nobody" if killed == "parent" and process.returncode == 0 else killed


def fault_test(arguments: list[str], rounds: int, seed: int, work: Path) -> Counter[str]:
    command, rng = [sys.executable, "-m", "tokpipe", "encode", *arguments], random.Random(seed)
    finish(start(command, work / "warm"), 0)
    process, began = start(command, work / "calm"), time.monotonic()
    finish(process, 0)
    duration, expected = time.monotonic() - began, published(work / "calm")
    kills: Counter[str] = Counter()
    while kills["rounds"] < rounds:
        folder = work / "disturbed"
        victims = [disturb(command, folder, rng.uniform(0, duration), rng) for _ in range(rng.choice([1, 1, 2]))]
        finish(start(command, folder), 0)
        found = published(folder)
        if differing := [name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name)]:
            raise AssertionError(f"after killing {victims}, these differ: {sorted(differing)}")
        kills.update([*victims, *(["rounds"] if set(victims) != {"nobody"} else [])])
        shutil.rmtree(folder)
    return kills


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--fault-seed", type=int, default=0)
    options, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        counts = fault_test(rest, options.rounds, options.fault_seed, Path(scratch))
    print("{rounds} rounds gave the same bytes: {parent} parents and {worker} workers killed.".format_map(counts))
