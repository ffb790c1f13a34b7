"""The chart of tokens per word by vocabulary size, as coordinates for the page's SVG.

Importing a plotting library would take longer than the rest of the page does.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

LEFT, RIGHT, TOP, BOTTOM = 76, 530, 10, 290  # of the axes
MOST_TICKS = 12
_COLOURS = ("#b8495c", "#e08a2e", "#8162b5", "#3f9b6b", "#2f6fb2", "#8c6d31", "#1c2430")
_STEPS = ((1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.25, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 3))


class Curve(NamedTuple):
    sizes: list[int]
    values: dict[str, dict[int, float]]  # by language and size
    points: dict[str, list[tuple[float, float]]]
    named: list[tuple[dict[str, Any], str]]  # a few rows from across the ranking, and their colours
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    box: tuple[int, int, int, int] = LEFT, RIGHT, TOP, BOTTOM


def make_curve(report: dict[str, Any], tokenizer: str, rows: list[dict[str, Any]]) -> Curve | None:
    values: dict[str, dict[int, float]] = {}
    for point in report["curve"]:
        if point["tokenizer"] == tokenizer and point["tokens_per_word"]:
            values.setdefault(point["lang"], {})[point["vocab_size"]] = point["tokens_per_word"]
    rows = [row for row in rows if row["lang"] in values]
    if not rows or len(sizes := list(values[rows[0]["lang"]])) < 2:
        return None
    count = min(len(_COLOURS), len(rows))
    named = [rows[round(k * (len(rows) - 1) / max(1, count - 1))] for k in range(count)]
    every = [value for line in values.values() for value in line.values()]
    low, high = min(every) / 1.1, max(every) * 1.1
    x, y = _log_scale(sizes[0], sizes[-1], LEFT + 16, RIGHT - 16), _log_scale(low, high, BOTTOM, TOP)
    marked = [size for size in sizes[:-1] if size & (size - 1) == 0 and x(sizes[-1]) - x(size) > 36] + sizes[-1:]
    return Curve(
        sizes,
        values,
        {lang: [(x(size), y(value)) for size, value in line.items()] for lang, line in values.items()},
        list(zip(named, _COLOURS, strict=False)),
        {f"{size / 1000:.{size < 10_000:d}f}k": x(size) for size in marked},
        {f"{value:g}": y(value) for value in _round_values(low, high)},
    )


def _log_scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * math.log(value / low) / math.log(high / low), 1)


def _round_values(low: float, high: float) -> list[float]:
    """From the finest steps that leave room for their labels."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    found = [[step * 10**k for k in powers for step in steps if low <= step * 10**k <= high] for steps in _STEPS]
    return next((values for values in found if len(values) <= MOST_TICKS), found[-1])
