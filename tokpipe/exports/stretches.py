"""Cutting a split's tokens into stretches, each of which one worker writes."""

import bisect
import itertools
import math
from typing import NamedTuple

from tokpipe.exports.census import DroppedTokens
from tokpipe.exports.portions import Portion, tables_of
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


def dropped_with(stretch: Stretch) -> list[DroppedTokens]:
    """Return what each document loses if a split's last stretch is dropped."""
    dropped = []
    end = stretch.portions_start
    for table in tables_of(stretch.portions):
        for lang, tokens in zip(table["lang"].to_pylist(), table["tokens"].to_pylist(), strict=True):
            end += tokens
            lost = min(tokens, end - stretch.start)
            if lost > 0:
                dropped.append(DroppedTokens(lang, lost, is_whole_document=lost == tokens))
    return dropped
