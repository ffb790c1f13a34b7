"""The parts of a Parquet page of lists that take a loop: its dictionary and its levels."""

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import at, put

EMPTY_LIST, AN_ID = 1, 3  # definition levels
RUN = 6  # bytes of a run, at most


@kernel
def number_as_met(ids: Array, numbers: Array, met: Array, out: Array) -> int:
    """Give each distinct id the next number, with `numbers` all -1. Returns how many; 0 if `met` cannot hold them."""
    count = 0
    for i in range(len(ids)):
        number = at(numbers, at(ids, i))
        if number < 0:
            if count == len(met):
                return 0
            put(numbers, at(ids, i), count)
            put(met, count, at(ids, i))
            number, count = count, count + 1
        put(out, i, number)
    return count


@inline
def _run(out: Array, o: int, count: int, level: int) -> int:
    """Twice its length in groups of seven bits, then its level."""
    if not count:
        return o
    count *= 2
    while count > 0x7F:
        put(out, o, count & 0x7F | 0x80)
        count, o = count >> 7, o + 1
    put(out, o, count)
    put(out, o + 1, level)
    return o + 2


@kernel
def write_levels(bounds: Array, start: int, stop: int, repetition: Array, definition: Array) -> tuple[int, int, int]:
    """Of the ids from `start` to `stop` in some lists. Returns the bytes of each kind of level, and their entries."""
    r = d = entries = waiting = 0
    for k in range(len(bounds) - 1):
        size, opens = min(at(bounds, k + 1), stop) - max(at(bounds, k), start), int(at(bounds, k) >= start)
        r = _run(repetition, _run(repetition, r, opens, 0), max(size, 1) - opens, 1)
        entries, waiting = entries + max(size, 1), waiting + size
        if not size:
            d, waiting = _run(definition, _run(definition, d, waiting, AN_ID), 1, EMPTY_LIST), 0
    return r, _run(definition, d, waiting, AN_ID), entries


MAX_RUN_BYTES = RUN
