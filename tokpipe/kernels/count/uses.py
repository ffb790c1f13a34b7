"""Summing how often each language uses each word."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Int16s, Int32s, Int64s
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import at, put


class Uses(NamedTuple):
    """A table of how often languages use words, both of which are known by number."""

    langs: Int16s
    words: Int32s
    counts: Int64s
    held_out: Int64s  # how many of those uses are held out


@kernel
def add_uses(uses: Uses, last_rows: Int64s, out: Uses, written: int) -> int:
    """Add uses to a table that has `written` rows, and return its new number. If it has none, `out` may hold the uses.

    `last_rows` has each word's last row in the table, or -1. A use joins that row if it is of the same language. So
    if a language's uses all follow each other, it has one row for each word.
    """
    for use in range(len(uses.words)):
        lang = at(uses.langs, use)
        word = at(uses.words, use)
        count = at(uses.counts, use)
        held_out = at(uses.held_out, use)
        row = at(last_rows, word)
        if row >= 0 and at(out.langs, row) == lang:
            count += at(out.counts, row)
            held_out += at(out.held_out, row)
        else:
            row = written
            written += 1
            put(last_rows, word, row)
            put(out.langs, row, lang)
            put(out.words, row, word)
        put(out.counts, row, count)
        put(out.held_out, row, held_out)
    return written
