"""The chart of tokens per word by vocabulary size, as coordinates for the page's SVG.

Importing a plotting library would take longer than the rest of the page does.
"""

import math
from typing import NamedTuple

from tokpipe.audit.metrics.caveats import loses_text
from tokpipe.audit.metrics.columns import Report, Row


class Box(NamedTuple):
    left: int
    right: int
    top: int
    bottom: int


_AXES = Box(left=76, right=530, top=10, bottom=290)
_X_PADDING = 16  # between the ends of the axis and those of the lines
_Y_PADDING = 1.1  # a factor, as the scale is logarithmic
_X_LABEL_WIDTH = 36
_MOST_Y_TICKS = 12
# The values that can get a tick within a power of ten, from the finest choice to the coarsest.
_Y_STEPS = (
    (1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.25, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9),
    (1, 1.5, 2, 3, 5, 7),
    (1, 3),
)
_COLOURS = ("#b8495c", "#e08a2e", "#8162b5", "#3f9b6b", "#2f6fb2", "#8c6d31", "#1c2430")


class Point(NamedTuple):
    x: float
    y: float


class NamedLine(NamedTuple):
    """The line of a language that is drawn in colour, and listed below the chart."""

    row: Row
    colour: str
    points: list[Point]
    tokens_per_word: list[float]  # at each size


class Chart(NamedTuple):
    """All that the page needs to draw one tokenizer's chart."""

    sizes: list[int]
    lines: list[list[Point]]  # of all languages
    named_lines: list[NamedLine]  # a few from across the ranking
    x_ticks: dict[str, float]  # the place of each label
    y_ticks: dict[str, float]
    axes: Box = _AXES


class _LogScale(NamedTuple):
    """Puts the values from `low` to `high` on the coordinates from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def place(self, value: float) -> float:
        distance = (self.end - self.start) * math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + distance, 1)


def make_chart(report: Report, tokenizer: str, ranked_rows: list[Row]) -> Chart | None:
    """Return a tokenizer's chart, or None if its curve has fewer than two sizes."""
    all_curves = _curves(report, tokenizer)
    rows = [row for row in ranked_rows if row["lang"] in all_curves and not loses_text(row)]
    curves = {row["lang"]: all_curves[row["lang"]] for row in rows}
    sizes = list(curves[rows[0]["lang"]]) if rows else []
    if len(sizes) < 2:
        return None
    values = [value for curve in curves.values() for value in curve.values()]
    x = _LogScale(sizes[0], sizes[-1], _AXES.left + _X_PADDING, _AXES.right - _X_PADDING)
    y = _LogScale(min(values) / _Y_PADDING, max(values) * _Y_PADDING, _AXES.bottom, _AXES.top)
    lines = {
        lang: [Point(x.place(size), y.place(value)) for size, value in curve.items()] for lang, curve in curves.items()
    }
    named_lines = [
        NamedLine(row, colour, lines[row["lang"]], list(curves[row["lang"]].values()))
        for row, colour in zip(_evenly_spread(rows, len(_COLOURS)), _COLOURS, strict=False)
    ]
    return Chart(sizes, list(lines.values()), named_lines, _x_ticks(sizes, x), _y_ticks(y))


def _curves(report: Report, tokenizer: str) -> dict[str, dict[int, float]]:
    """Return a tokenizer's tokens per word, by language and size."""
    curves: dict[str, dict[int, float]] = {}
    for point in report["curve"]:
        if point["tokenizer"] == tokenizer and point["tokens_per_word"]:
            curve = curves.setdefault(point["lang"], {})
            curve[point["vocab_size"]] = point["tokens_per_word"]
    return curves


def _evenly_spread(rows: list[Row], count: int) -> list[Row]:
    """Return up to `count` rows at even steps from the first to the last."""
    if len(rows) <= count:
        return rows
    return [rows[round(step * (len(rows) - 1) / (count - 1))] for step in range(count)]


def _x_ticks(sizes: list[int], scale: _LogScale) -> dict[str, float]:
    """Return a tick for the full size, and for each power of two that leaves room for its label."""
    *smaller_sizes, full_size = sizes
    powers_of_two = [size for size in smaller_sizes if size.bit_count() == 1]
    with_room = [size for size in powers_of_two if scale.place(full_size) - scale.place(size) > _X_LABEL_WIDTH]
    return {_in_thousands(size): scale.place(size) for size in [*with_room, full_size]}


def _in_thousands(size: int) -> str:
    decimals = 1 if size < 10_000 else 0
    return f"{size / 1000:.{decimals}f}k"


def _y_ticks(scale: _LogScale) -> dict[str, float]:
    """Return ticks at round values, in the finest steps that leave room for their labels."""
    exponents = range(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)))
    for steps in _Y_STEPS:
        candidates = [step * 10**exponent for exponent in exponents for step in steps]
        values = [value for value in candidates if scale.low <= value <= scale.high]
        if len(values) <= _MOST_Y_TICKS:
            break
    return {f"{value:g}": scale.place(value) for value in values}
