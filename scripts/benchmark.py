"""Run tokpipe and its peers in turn, each in a fresh process, and check that their results agree.

    python scripts/benchmark.py CORPUS --gpt2 TOKENIZER --o200k TOKENIZER [--others TOKENIZER...] [--chart PNG]

CORPUS is a folder of .jsonl.zst files with `text` and `lang`. Needs the `bench` extra, and tokenizers 1.0 where
scripts/test puts it.
"""

import argparse
import os
import platform
import tempfile
from importlib import metadata
from pathlib import Path

from comparisons import CLASSIC, FLOOR, ONE_THREAD, ONE_WORKER, SECTIONS, Row
from measuring import MB, argument_parser, print_row, print_table
from workbench import Workbench

from tokpipe.kernels.machine_code.variants import chosen_variant

LIBRARIES = (
    "tokpipe",
    "numba",
    "pyarrow",
    "gigatoken",
    "fastokens",
    "tokie",
    "gigabpe",
    "rustbpe",
    "datatrove",
    "tokenizers",
)
FASTER_COLOUR = "#2f6fb2"
SLOWER_COLOUR = "#b8495c"


def parse_options() -> argparse.Namespace:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--gpt2", type=Path, required=True)
    parser.add_argument("--o200k", type=Path, required=True)
    parser.add_argument("--others", type=Path, nargs="+", default=[], help="more tokenizers for encode_batch")
    parser.add_argument("--flores", type=Path, help="parallel text, to time an audit under each --audit tokenizer")
    parser.add_argument("--audit", type=Path, nargs="+", default=[])
    parser.add_argument("--vocab-size", type=int, action="append")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--slow-repeats", type=int, default=3, help="of datatrove, rustbpe, tokenizers and tokie")
    parser.add_argument("--only", choices=list(SECTIONS), action="append")
    parser.add_argument("--chart", type=Path)
    return parser.parse_args()


def print_conditions(bench: Workbench) -> None:
    """Print the sizes of the texts, the machine, and the libraries' versions."""
    sizes = ", ".join(f"{subset} {size / MB:,.0f} MB" for subset, size in bench.subset_bytes.items())
    kernels = chosen_variant().name
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    print(f"{sizes}; {os.cpu_count()} cores, {kernels} kernels; Python {platform.python_version()}; {versions}\n")


def draw_chart(rows: list[Row], path: Path) -> None:
    """Draw a bar for each comparison with another library."""
    from matplotlib.figure import Figure

    rows = [row for row in reversed(rows) if row.ratio and row.peer not in (CLASSIC, FLOOR, ONE_WORKER, ONE_THREAD)]
    figure = Figure((8, 0.9 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.work.replace('`', '')} / {row.peer}" for row in rows]
    colours = [FASTER_COLOUR if row.ratio >= 1 else SLOWER_COLOUR for row in rows]
    bars = axes.barh(labels, [row.ratio - 1 for row in rows], left=1, color=colours)
    axes.bar_label(bars, [f"{row.ratio:.2f}x" for row in rows], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.5, 1.8 * max(row.ratio for row in rows)), xlabel="tokpipe's speed over the peer's")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(labelsize=8)
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    options = parse_options()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(options, Path(folder))
        print_conditions(bench)
        print_table(["Work", "tokpipe", "Against", "Ratio"], [])
        for name in options.only or SECTIONS:
            for row in SECTIONS[name](bench):
                rows.append(row)
                print_row(row.cells())
    if options.chart:
        draw_chart(rows, options.chart)


if __name__ == "__main__":
    main()
