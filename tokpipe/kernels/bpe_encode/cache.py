"""A cache of limited size from short texts to their ids, looked up in batches.

A line holds a key of KEY_BYTES, then the ids, with their number in the last place. A text's hash picks its one line,
and a new text replaces the old. The key holds the whole text, so a hit is never wrong. Many lines are requested before
the first is read, so that they are on their way from memory together.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import WIDTH, Array, Bytes, Ids, Int32s, Int64s
from tokpipe.kernels.buffers import aligned, staggered
from tokpipe.kernels.decorators import inline, stage
from tokpipe.kernels.keys import hash_keys, make_keys
from tokpipe.kernels.pretokenize.cuts import add_cuts
from tokpipe.kernels.simd import (
    KEY_BYTES,
    VECTOR,
    at,
    bits_before,
    choose,
    copy_key,
    differences,
    lowest_bit,
    per_key,
    prefetch,
    put,
)
from tokpipe.kernels.vectors import put_vector, set_places, vector_at

SEEN_SLOTS = 1 << 10  # of the table that `first_alike` is given

_LINE_BYTES = 2 * KEY_BYTES
_STEP = 128  # items between asking for a line and reading it

# By the bytes of text that a thread has encoded: the lines of its cache from then on. To touch memory for the first
# time takes longer than a short text takes to encode, and distinct words grow as the square root of the text.
# The last size is reached early, so that a worker's memory does not grow with the corpus.
CACHE_LINES = {0: 1 << 12, 1 << 18: 1 << 16, 1 << 22: 1 << 17, 1 << 24: 1 << 18, 1 << 26: 1 << 19}


class GrowingCache:
    """One thread's cache. A line goes by the index of its first element."""

    def __init__(self, dtype: Any) -> None:
        self._bytes_seen = 0
        self._memory = aligned(CACHE_LINES[0] * _LINE_BYTES)
        self._lines: Array = self._memory.view(dtype)

    def lines_for(self, text_size: int) -> Array:
        """Return the lines to encode so many more bytes with. Their elements are of the type of the ids."""
        self._bytes_seen += text_size
        size = max(lines for seen, lines in CACHE_LINES.items() if seen <= self._bytes_seen) * _LINE_BYTES
        if size > len(self._memory):
            self._memory = aligned(max(CACHE_LINES.values()) * _LINE_BYTES)  # only pages that are written take memory
        if size > self._lines.nbytes:
            # A line's number is the low bits of a hash, so its text now belongs in one of its copies.
            larger = self._memory[:size].view(self._lines.dtype)
            for copy in larger.reshape(-1, len(self._lines)):
                copy[:] = self._lines  # NumPy skips a copy onto itself
            self._lines = larger
        return self._lines


class Lookups(NamedTuple):
    """Stretches of a text, its *items*, that are looked up together. A *miss* is an item that was not found."""

    # By item:
    starts: Int64s
    ends: Int64s
    roles: Bytes  # see keys.py and workspace.py
    keys: Bytes
    lines: Int32s
    places: Int32s  # where its ids are in `ids`, or would be

    ids: Ids  # those found, end to end

    # By miss:
    missed: Int32s  # its item's index. After the last miss comes the number of items, as a sentinel
    id_starts: Int64s  # where its ids are, once they are worked out
    id_ends: Int64s  # 0 until then

    chosen: Int32s  # scratch: a list of misses


def make_lookups(size: int, dtype: Any, more_ids: int = 0) -> Lookups:
    """Return a batch with room for `size` items, for all the ids that the cache can have for them, and for more."""
    size += _STEP  # whole steps and vectors are read
    starts, ends, id_starts, id_ends = staggered(4, size)
    lines, places, missed, chosen = staggered(4, size, np.int32)
    ids = np.zeros(size * KEY_BYTES + more_ids, dtype)
    roles = np.zeros(size, np.uint8)
    keys = aligned(size * KEY_BYTES)
    return Lookups(starts, ends, roles, keys, lines, places, ids, missed, id_starts, id_ends, chosen)


@inline
def _find_lines(lookups: Lookups, first: int, past: int, text: Array, cache: Array) -> None:
    """Note the key and the line of each item from `first` up to `past`."""
    make_keys(text, lookups.starts, lookups.ends, lookups.roles, first, past, lookups.keys, lookups.lines)
    line_size = 2 * per_key(cache)
    for item in range(first, past, WIDTH):
        put_vector(lookups.lines, item, (hash_keys(lookups.keys, item) * line_size) & (len(cache) - 1))


@inline
def _read_line(lookups: Lookups, item: int, written: int, cache: Array) -> int:
    """Add the ids that an item's line has for it to the `written` ones, and return how many those then are."""
    half_line = per_key(cache)
    line = at(lookups.lines, item)
    is_found = differences(cache, line, lookups.keys, item * KEY_BYTES) == 0
    id_count = at(cache, line + 2 * half_line - 1)
    copy_key(lookups.ids, written, cache, line + half_line)
    put(lookups.places, item, written)
    return written + choose(is_found, id_count, 0)


@inline
def _list_misses(lookups: Lookups, count: int) -> int:
    """List the items that have no ids, and return how many they are."""
    last_miss = -1
    for first in range(0, count, VECTOR):
        missed = 0
        for k in range(0, VECTOR, WIDTH):
            has_no_ids = vector_at(lookups.places, first + k) == vector_at(lookups.places, first + k + 1)
            missed |= set_places(has_no_ids) << k
        last_miss = add_cuts(lookups.missed, last_miss, first, bits_before(missed, count - first))
    put(lookups.missed, last_miss + 1, count)
    return last_miss + 1


@stage
def look_up(lookups: Lookups, count: int, text: Array, cache: Array) -> int:
    """Copy the ids that the cache has for the first `count` items, and list the misses. Return how many those are."""
    written = 0
    for first in range(-_STEP, count, _STEP):
        following = first + _STEP
        _find_lines(lookups, following, min(following + _STEP, count), text, cache)
        for item in range(max(first, 0), min(following, count)):
            prefetch(cache, at(lookups.lines, item + _STEP))
            written = _read_line(lookups, item, written, cache)
    put(lookups.places, count, written)
    return _list_misses(lookups, count)


@inline
def first_alike(lookups: Lookups, miss: int, seen: Array) -> int:
    """Return an earlier miss with the same text if one is known, or else the miss itself. Ask for each in turn."""
    item = at(lookups.missed, miss)
    slot = (at(lookups.lines, item) >> lowest_bit(2 * per_key(lookups.ids))) & (len(seen) - 1)
    earlier = min(at(seen, slot), miss)  # it may be from another batch
    earlier_item = at(lookups.missed, earlier)
    has_same_key = differences(lookups.keys, item * KEY_BYTES, lookups.keys, earlier_item * KEY_BYTES) == 0
    fits_key = at(lookups.ends, item) - at(lookups.starts, item) < KEY_BYTES
    first = choose(has_same_key & fits_key, earlier, miss)
    put(seen, slot, first)
    return first


@stage
def remember(lookups: Lookups, misses: int, roles: tuple[int, int], ids: Array, cache: Array) -> None:
    """Store the misses that have one of two roles, and that fit a line. Their ids are in `ids`."""
    one_role, other_role = roles
    half_line = per_key(cache)
    count = 0
    for miss in range(misses):
        item = at(lookups.missed, miss)
        id_count = at(lookups.id_ends, miss) - at(lookups.id_starts, miss)
        size = at(lookups.ends, item) - at(lookups.starts, item)
        fits = (size < KEY_BYTES) & (id_count > 0) & (id_count < half_line)
        put(lookups.chosen, count, miss)
        role = at(lookups.roles, item)
        count += fits & ((role == one_role) | (role == other_role))
    for k in range(count):
        miss = at(lookups.chosen, k)
        item = at(lookups.missed, miss)
        line = at(lookups.lines, item)
        copy_key(cache, line, lookups.keys, item * KEY_BYTES)
        copy_key(cache, line + half_line, ids, at(lookups.id_starts, miss))
        id_count = at(lookups.id_ends, miss) - at(lookups.id_starts, miss)
        put(cache, line + 2 * half_line - 1, id_count)
