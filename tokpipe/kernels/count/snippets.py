"""Counting pre-tokens without splitting most of the text.

A snippet splits the same wherever it stands (pretokenize/cuts.py), so one that recurs need be split only once, with its
count. A *tally* counts the recent snippets. A snippet's hash picks its one slot there, and a new one evicts the old.
What is evicted, what is too long for a slot, and at last all that the tally holds, is split and counted as words.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import WIDTH, Array, Bytes, Int32s, Int64s
from tokpipe.kernels.buffers import PADDING, aligned
from tokpipe.kernels.count.words import CountedRanges
from tokpipe.kernels.decorators import inline, kernel, stage
from tokpipe.kernels.keys import hash_keys, make_keys
from tokpipe.kernels.pretokenize.cuts import SPARE_CUTS, find_cuts
from tokpipe.kernels.pretokenize.split import Splitter, Stretch, pretoken_end
from tokpipe.kernels.simd import KEY_BYTES, at, copy_key, differences, four_bytes_at, prefetch, put, put_four_bytes
from tokpipe.kernels.vectors import put_vector

# A slot is a key (keys.py), whose last byte is the snippet's size. Its count is in the four bytes before that.
SLOT = KEY_BYTES
MOST_COUNT = (1 << 32) - 1
_SIZE_AT = SLOT - 1
_COUNT_AT = _SIZE_AT - 4  # which is also the longest snippet that fits
_COUNT_BITS = 0b1111 << _COUNT_AT  # in a mask of a slot's bytes
_LAST = 64  # the role of a snippet that `is_last`. It makes the key's ending that of a snippet which does not fit

_STEP = 256  # snippets whose slots are on their way from memory at once
_STEP_ROOM = _STEP + SPARE_CUTS + WIDTH
_LISTED = 1 << 13  # snippets that are handed over for splitting at a time


class Snippets(NamedTuple):
    """Snippets of some text that are to be split."""

    starts: Int64s
    ends: Int64s
    counts: Int64s
    is_last: Bytes  # it ends its segment, and the pattern would split it otherwise if it did not


class Scratch(NamedTuple):
    """What the kernels work in. Any number of tallies can share it."""

    cuts: Int64s
    ends: Int64s  # the same, from the second on
    roles: Bytes  # by snippet of a step
    keys: Bytes
    places: Int32s  # of the keys' slots
    evicted: Bytes  # slots, end to end
    passed: Snippets  # those that the tally does not take
    listed: Snippets  # those of some slots


class Cursor(NamedTuple):
    """How far some segments are cut into snippets."""

    segment: int
    cut: int  # the end of the last snippet
    scanned: int  # where to look for the next cut


def make_slots(count: int) -> Array:
    """Return an empty tally of so many slots, which is a power of two. Padding follows them."""
    return aligned(count * SLOT + PADDING)


def make_scratch() -> Scratch:
    def make_snippets() -> Snippets:
        starts, ends, counts = np.ones((3, _LISTED), np.int64)
        return Snippets(starts, ends, counts, np.zeros(_LISTED, np.uint8))

    cuts = np.zeros(_STEP_ROOM, np.int64)
    return Scratch(
        cuts=cuts,
        ends=cuts[1:],
        roles=np.zeros(_STEP_ROOM, np.uint8),
        keys=aligned(_STEP_ROOM * SLOT),
        places=np.zeros(_STEP_ROOM, np.int32),
        evicted=aligned(_LISTED * SLOT + PADDING),
        passed=make_snippets(),
        listed=make_snippets(),
    )


@inline
def _cut_step(text: Array, offsets: Array, cursor: Cursor, splitter: Splitter, scratch: Scratch) -> tuple[int, Cursor]:
    """Write the cuts of the next step's snippets. Return how many snippets those are, and where they end."""
    segment, cut, scanned = cursor
    cuts = scratch.cuts
    put(cuts, 0, cut)
    count = 0
    while count < _STEP and segment + 1 < len(offsets):
        end = at(offsets, segment + 1)
        if at(cuts, count) < end:
            count, scanned = find_cuts(text, scanned, end, splitter, cuts, count, _STEP)
            is_last = splitter.whole_tail and at(cuts, count) == end
            put(scratch.roles, count - 1, _LAST if is_last else 0)
        if at(cuts, count) == end:
            segment += 1
            scanned = end + 1
    return count, Cursor(segment, at(cuts, count), scanned)


@inline
def _find_slots(text: Array, count: int, slots: Array, scratch: Scratch) -> None:
    """Make keys of a step's snippets, and ask for their slots."""
    make_keys(text, scratch.cuts, scratch.ends, scratch.roles, 0, count, scratch.keys, scratch.places)
    for k in range(0, count, WIDTH):
        put_vector(scratch.places, k, (hash_keys(scratch.keys, k) * SLOT) & (len(slots) - PADDING - 1))
    for k in range(count):
        prefetch(slots, at(scratch.places, k))


@stage
def _count_keys(keys: int, slots: Array, scratch: Scratch, passed: int, evicted: int) -> tuple[int, int]:
    """Count each key in its slot and keep what another has left there, or pass its snippet on.

    Return how many snippets are now passed on, and how many evicted.
    """
    for k in range(keys):
        if at(scratch.keys, k * SLOT + _SIZE_AT) > _COUNT_AT:
            put(scratch.passed.starts, passed, at(scratch.cuts, k))
            put(scratch.passed.ends, passed, at(scratch.ends, k))
            put(scratch.passed.is_last, passed, at(scratch.roles, k) == _LAST)
            put(scratch.roles, k, 0)
            passed += 1
            continue
        place = at(scratch.places, k)
        count = four_bytes_at(slots, place + _COUNT_AT)
        if differences(slots, place, scratch.keys, k * SLOT) & ~_COUNT_BITS:
            copy_key(scratch.evicted, evicted * SLOT, slots, place)
            evicted += count != 0
            copy_key(slots, place, scratch.keys, k * SLOT)
            count = 0
        put_four_bytes(slots, place + _COUNT_AT, count + 1)
    return passed, evicted


@kernel
def tally_snippets(
    text: Bytes, offsets: Int64s, cursor: Cursor, splitter: Splitter, slots: Bytes, scratch: Scratch
) -> tuple[int, int, int, int, int]:
    """Go on counting the snippets of segments that lie end to end, until they end or the scratch is full.

    Return how many snippets were passed on and how many were evicted, and then the fields of the new cursor.
    """
    passed = evicted = 0
    while cursor.segment + 1 < len(offsets) and max(passed, evicted) + _STEP_ROOM <= _LISTED:
        count, cursor = _cut_step(text, offsets, cursor, splitter, scratch)
        _find_slots(text, count, slots, scratch)
        passed, evicted = _count_keys(count, slots, scratch, passed, evicted)
    return passed, evicted, cursor.segment, cursor.cut, cursor.scanned


@kernel
def list_slots(slots: Bytes, first: int, past: int, listed: Snippets) -> tuple[int, int]:
    """List the snippets in the slots from `first` up to `past`. Return how many fit, and the slot to go on with."""
    count = 0
    while first < past and count < len(listed.starts):
        place = first * SLOT
        size = at(slots, place + _SIZE_AT)
        put(listed.starts, count, place)
        put(listed.ends, count, place + size)
        put(listed.counts, count, four_bytes_at(slots, place + _COUNT_AT))
        count += size != 0
        first += 1
    return count, first


@kernel
def split_snippets(
    pre_tokens: CountedRanges, snippets: Snippets, first: int, past: int, i: int, splitter: Splitter
) -> tuple[int, int, int]:
    """Split the snippets from `first` up to `past`, of the text of `pre_tokens`, until those are full.

    The first is split from `i` on, if that is inside it. Return how many were found, and `first` and `i` to go on with.
    """
    found = 0
    for snippet in range(first, past):
        stretch = Stretch(at(snippets.starts, snippet), at(snippets.ends, snippet), at(snippets.is_last, snippet) != 0)
        i = max(i, stretch.start)
        while i < stretch.end:
            if found == len(pre_tokens.starts):
                return found, snippet, i
            put(pre_tokens.starts, found, i)
            i = pretoken_end(pre_tokens.text, i, stretch, splitter)
            put(pre_tokens.ends, found, i)
            put(pre_tokens.counts, found, at(snippets.counts, snippet))
            found += 1
    return found, past, i
