"""Cutting a split's tokens into stretches, each of which one worker writes."""

import bisect
import itertools
import math
from typing import NamedTuple

import numpy as np

from tokpipe.dataset.lists import bounds_of
from tokpipe.exports.census import DroppedTokens
from tokpipe.exports.portions import Portion, column_of
from tokpipe.exports.selection import Labels
from tokpipe.exports.spilling import tables_of
from tokpipe.storage.locations import Location


class Stretch(NamedTuple):
    """The tokens from offset `start` up to offset `end`, and the portions that hold them."""

    start: int
    end: int
    portions: list[Portion]
    portions_start: int  # the offset of their first token, at or before `start`
    shared_file: Location | None = None  # one file for the whole split, in which the stretch has its place

    @property
    def tokens(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        return f"tokens {self.start:,} to {self.end:,}"


def portion_bounds(portions: list[Portion]) -> list[int]:
    """Return the offset at which each portion starts, and that at which the last one ends."""
    return [0, *itertools.accumulate(portion.tokens for portion in portions)]


def file_bounds(tokens: int, file_tokens: int, row_length: int) -> list[int]:
    """Return the offsets that cut a split into files of whole rows, each of at most `file_tokens` or one row.

    The files are of even sizes, since trainers stumble over a tiny last file.
    """
    if not tokens:
        return []
    rows = math.ceil(tokens / row_length)
    most_rows = max(1, file_tokens // row_length)
    files = math.ceil(rows / most_rows)
    first_rows = [rows * k // files for k in range(files)]
    return [row * row_length for row in first_rows] + [tokens]


def cut_stretches(portions: list[Portion], bounds: list[int], shared_file: Location | None = None) -> list[Stretch]:
    """Return the stretches between the offsets in `bounds`."""
    starts = portion_bounds(portions)
    stretches = []
    for start, end in itertools.pairwise(bounds):
        first = bisect.bisect_right(starts, start) - 1
        stop = bisect.bisect_left(starts, end)
        stretches.append(Stretch(start, end, portions[first:stop], starts[first], shared_file))
    return stretches


def last_stretch(portions: list[Portion], tokens: int) -> Stretch:
    """Return the last `tokens` of a split."""
    total = sum(portion.tokens for portion in portions)
    (stretch,) = cut_stretches(portions, [total - tokens, total])
    return stretch


def dropped_with(columns: list[str], stretch: Stretch) -> list[DroppedTokens]:
    """Return what each document loses if a split's last stretch is dropped, with its labels in some columns."""
    dropped = []
    table_start = stretch.portions_start
    for table in tables_of(stretch.portions):
        bounds = table_start + bounds_of(table["tokens"])
        lengths = np.diff(bounds)
        lost = np.minimum(lengths, bounds[1:] - stretch.start)
        labels = {column: Labels.of(column_of(table, column)) for column in columns}
        for row in np.flatnonzero(lost > 0):
            by_column = {column: distinct[codes[row]] for column, (distinct, codes) in labels.items()}
            dropped.append(DroppedTokens(by_column, int(lost[row]), is_whole_document=lost[row] == lengths[row]))
        table_start = int(bounds[-1])
    return dropped
