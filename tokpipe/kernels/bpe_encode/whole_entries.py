"""Entries that no merges lead to, and that a pre-token becomes if it spells one.

They are few, and every pre-token that the cache lacks must be checked. So a *sign* of its size and three of its bytes
is looked up first, which rules out most.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes
from tokpipe.kernels.count.words import NOT_FOUND, WordCounter, WordIndex, Words, value_of
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at

_SIGNS = 1 << 14


class WholeEntries(NamedTuple):
    """Some entries, by their bytes."""

    ids: WordIndex  # with their ids as counts
    has_sign: Bytes  # by sign: whether one of them has it. Empty if there are none


def make_whole_entries(entries: Words) -> WholeEntries:
    """Return the table of some entries, whose counts are their ids."""
    counter = WordCounter()
    counter.add(entries)
    starts = entries.bounds[:-1]
    ends = entries.bounds[1:]
    before_middle, middle, last = entries.text[np.stack([(starts + ends - 1) // 2, (starts + ends) // 2, ends - 1])]
    has_sign = np.zeros(_SIGNS if len(starts) else 0, np.uint8)
    has_sign[_sign(ends - starts, before_middle, middle, last)] = 1
    return WholeEntries(counter.index(), has_sign)


@inline
def _sign(size: Any, before_middle: Any, middle: Any, last: Any) -> Any:
    """Return the sign of a text, or those of several if the arguments are arrays."""
    return (((size * 37 + before_middle) * 37 + middle) * 37 + last) & (_SIGNS - 1)


@inline
def whole_entry(entries: WholeEntries, text: Array, start: int, end: int) -> int:
    """Return the id of the entry that a pre-token spells, or NOT_FOUND."""
    if not len(entries.has_sign):
        return NOT_FOUND
    sign = _sign(end - start, at(text, (start + end - 1) >> 1), at(text, (start + end) >> 1), at(text, end - 1))
    return value_of(entries.ids, text, start, end) if at(entries.has_sign, sign) else NOT_FOUND
