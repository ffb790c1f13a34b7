"""Time what a fresh install and a short command cost, and the whole corpus against another checkout.

    python scripts/benchmark_start.py CORPUS --gpt2 GPT2 [--against CHECKOUT]

It builds a wheel of this checkout, and times what pip installs from that. CHECKOUT is another version's source.
"""

import argparse
import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import TOKPIPE, argument_parser, print_row, print_table

import tokpipe

ROOT = Path(__file__).parent.parent
TEXT = "The river rose."
WITH_TOKENIZERS = """
import sys
from tokenizers import Tokenizer
encoding = Tokenizer.from_file(sys.argv[1]).encode(sys.argv[2])
print(encoding.tokens, encoding.ids)
"""
SHOW_RUNS_PER_REPEAT = 5


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--gpt2", type=Path, required=True)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    return parser.parse_args()


def run(command: list[Any], **options: Any) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr}")


def seconds_of(command: list[Any], package: Path, work: Path, **variables: str) -> float:
    """Time a command that imports tokpipe from the folder `package`, and that may write to `out`."""
    shutil.rmtree(work / "out", ignore_errors=True)
    os.sync()  # or a run would wait for the files of the one before to reach the disk
    started = time.perf_counter()
    run(command, cwd=work, env=os.environ | {"PYTHONPATH": str(package)} | variables)
    return time.perf_counter() - started


def install(wheel: Path, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    run([sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", folder, wheel])
    return folder


def print_ratio(work: str, ours: list[float], against: str, theirs: list[float]) -> None:
    our_median, their_median = statistics.median(ours), statistics.median(theirs)
    print_row([work, f"{our_median:.2f} s", f"{against}: {their_median:.2f} s", f"{our_median / their_median:.2f}x"])


def time_first_run(work_name: str, command: list[Any], wheel: Path, work: Path, repeats: int) -> None:
    """Set the first run after each of several installs against the second."""
    home = work / "home"
    home.mkdir(mode=0o555, exist_ok=True)
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TOKPIPE_CACHE_DIR"), str(home))
    first, second = [], []
    for _ in range(repeats):
        package = install(wheel, work / "fresh")
        first.append(seconds_of(command, package, work, **variables))
        second.append(seconds_of(command, package, work, **variables))
    if any(home.iterdir()):  # root can write there
        sys.exit(f"{command} has written to its home.")
    print_ratio(work_name, first, "the second", second)


def in_turn(ours: Callable[[], float], theirs: Callable[[], float], repeats: int) -> tuple[list[float], list[float]]:
    """Time two contenders in rounds, every other round in reverse order, after a round that warms any cache."""
    times: dict[Callable[[], float], list[float]] = {ours: [], theirs: []}
    order = [ours, theirs]
    for _ in range(1 + repeats):
        for contender in order:
            times[contender].append(contender())
        order.reverse()
    return times[ours][1:], times[theirs][1:]


def main(options: argparse.Namespace, work: Path) -> None:
    run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", work / "dist", ROOT])
    (wheel,) = (work / "dist").iterdir()
    tokpipe.Tokenizer.load(options.gpt2).save(work / "gpt2")
    gpt2 = work / "gpt2/tokenizer.json"
    timer = functools.partial(seconds_of, package=install(wheel, work / "installed"), work=work)

    def commands(corpus: Path, vocab_size: int) -> dict[str, list[Any]]:
        return {
            "train": [*TOKPIPE, "train", corpus.resolve(), "-o", "out", "--vocab-size", vocab_size],
            "encode": [*TOKPIPE, "encode", corpus.resolve(), "-o", "out", "-t", gpt2],
        }

    print_table(["Work", "tokpipe", "Against", "Ratio of times"], [])
    for verb, command in commands(ROOT / "jobs/sample", 2000).items():
        time_first_run(f"The first `{verb}` of `jobs/sample`", command, wheel, work, options.repeats)

    show = functools.partial(timer, [*TOKPIPE, "show", "-t", gpt2, TEXT])
    peer = functools.partial(timer, [sys.executable, "-c", WITH_TOKENIZERS, gpt2, TEXT])
    ours, theirs = in_turn(show, peer, SHOW_RUNS_PER_REPEAT * options.repeats)
    print_ratio("A one-line `show`", ours, "tokenizers", theirs)

    if options.against:
        other = shutil.copytree(options.against / "tokpipe", work / "other/tokpipe").parent
        run([sys.executable, "-m", "compileall", other])  # as pip does
        for verb, command in commands(options.corpus, 65536).items():
            peer = functools.partial(timer, command, package=other, TOKPIPE_CACHE_DIR=str(work / "cache"))
            ours, theirs = in_turn(functools.partial(timer, command), peer, options.repeats)
            print_ratio(f"`{verb}` of the corpus", ours, options.against.name, theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(parse_arguments(), Path(folder))
