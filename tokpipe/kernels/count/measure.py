"""Counting in texts and ids."""

from tokpipe.kernels.bpe_encode.cache import copy_run
from tokpipe.kernels.jit import Array, kernel
from tokpipe.kernels.simd import BLOCK, KEY, at, between, count_bits, put


@kernel
def count_characters(text: Array, offsets: Array, out: Array) -> None:
    """Code points per text: its bytes, less those that continue a character."""
    for d in range(len(out)):
        i, end = at(offsets, d), at(offsets, d + 1)
        count = end - i
        while i + BLOCK <= end:
            count -= count_bits(between(text, i, 0x80, 0xBF))
            i += BLOCK
        for j in range(i, end):
            count -= at(text, j) & 0xC0 == 0x80
        put(out, d, count)


@kernel
def tally(ids: Array, starts: Array, ends: Array, counts: Array) -> None:
    for d in range(len(starts)):
        for i in range(at(starts, d), at(ends, d)):
            put(counts, at(ids, i), at(counts, at(ids, i)) + 1)


@kernel
def undo_merges(merges: Array, kept: int, costs: Array) -> None:
    """With `costs` all 1, find how many tokens each id becomes if only the first `kept` merges are known."""
    for row in range(3 * kept, merges.size, 3):
        put(costs, at(merges, row + 2), at(costs, at(merges, row)) + at(costs, at(merges, row + 1)))


@kernel
def spell_ids(ids: Array, spellings: Array, offsets: Array, out: Array) -> int:
    """Write their text, as far as it leaves KEY bytes of `out` spare. Returns its whole size."""
    o = 0
    for i in range(len(ids)):
        first, past = at(offsets, at(ids, i)), at(offsets, at(ids, i) + 1)
        if o + past - first + KEY <= len(out):
            copy_run(out, o, spellings, first, past)
        o += past - first
    return o
