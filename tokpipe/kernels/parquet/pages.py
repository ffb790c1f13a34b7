"""The steps of writing a Parquet page of lists that take a loop: its dictionary and its levels.

A page has two levels for each id, and for each empty list. The repetition level says whether that starts a list, and
the definition level says whether it is an id at all. Both seldom change, so they are written as runs.
"""

from tokpipe.kernels.arrays import Array, Bytes, Int32s, Int64s, UInt16s, UInt32s, Unsigned
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, put

MAX_RUN_BYTES = 6

_NEW_LIST, _SAME_LIST = 0, 1  # repetition levels
_EMPTY_LIST, _AN_ID = 1, 3  # definition levels
_SEVEN_BITS = 0x7F
_MORE_FOLLOWS = 0x80


@kernel
def number_as_met(ids: Unsigned, numbers: Int32s, distinct: UInt32s, out: UInt16s) -> int:
    """Number the distinct ids in the order in which they first occur, and write the number of each id to `out`.

    `numbers` is by id, and starts as all -1. Return how many ids `distinct` then has, or 0 if it cannot hold them.
    """
    count = 0
    for i in range(len(ids)):
        token = at(ids, i)
        number = at(numbers, token)
        if number < 0:
            if count == len(distinct):
                return 0
            number = count
            put(numbers, token, number)
            put(distinct, number, token)
            count += 1
        put(out, i, number)
    return count


@inline
def _write_run(out: Array, written: int, length: int, level: int) -> int:
    """Write a run, unless it is empty: twice its length in groups of seven bits, then its level. Return its end."""
    if not length:
        return written
    header = 2 * length
    while header > _SEVEN_BITS:
        put(out, written, (header & _SEVEN_BITS) | _MORE_FOLLOWS)
        header >>= 7
        written += 1
    put(out, written, header)
    put(out, written + 1, level)
    return written + 2


@kernel
def write_levels(bounds: Int64s, start: int, stop: int, repetition: Bytes, definition: Bytes) -> tuple[int, int, int]:
    """Write the levels of the ids from `start` to `stop`, in lists with these bounds.

    Return the bytes of the repetition levels, those of the definition levels, and how many levels each has.
    """
    repetition_size = definition_size = levels = 0
    waiting_ids = 0  # their run of definition levels goes on until an empty list
    for row in range(len(bounds) - 1):
        size = min(at(bounds, row + 1), stop) - max(at(bounds, row), start)
        list_starts = int(at(bounds, row) >= start)  # 0 if the list began on an earlier page
        row_levels = max(size, 1)
        repetition_size = _write_run(repetition, repetition_size, list_starts, _NEW_LIST)
        repetition_size = _write_run(repetition, repetition_size, row_levels - list_starts, _SAME_LIST)
        levels += row_levels
        waiting_ids += size
        if not size:
            definition_size = _write_run(definition, definition_size, waiting_ids, _AN_ID)
            definition_size = _write_run(definition, definition_size, 1, _EMPTY_LIST)
            waiting_ids = 0
    definition_size = _write_run(definition, definition_size, waiting_ids, _AN_ID)
    return repetition_size, definition_size, levels
