"""A cache of limited size from short texts to their ids, looked up in batches.

A line holds a key of KEY_BYTES, then the ids, with their number in the last place. A text's hash picks its one line,
and a new text replaces the old. The key holds the whole text, so a hit is never wrong. Many lines are requested before
the first is read, so that they are on their way from memory together.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Ids, Int32s, Int64s
from tokpipe.kernels.buffers import aligned, staggered
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import (
    KEY_BYTES,
    at,
    choose,
    copy_key,
    differences,
    lowest_bit,
    make_key,
    per_key,
    prefetch,
    put,
)

SEEN_SLOTS = 1 << 10  # of the table that `first_alike` is given for fragments

_LINE_BYTES = 2 * KEY_BYTES
_STEP = 256  # lines on their way at once

# By the bytes of text that a thread has encoded: the lines of its cache from then on. To touch memory for the first
# time takes longer than a short text takes to encode, and a larger cache is slower to read.
CACHE_LINES = {0: 1 << 12, 1 << 18: 1 << 18, 1 << 26: 1 << 20}


class GrowingCache:
    """One thread's cache. A line goes by the index of its first element."""

    def __init__(self, dtype: Any) -> None:
        self._bytes_seen = 0
        self._lines: Array = aligned(CACHE_LINES[0] * _LINE_BYTES).view(dtype)

    def lines_for(self, text_size: int) -> Array:
        """Return the lines to encode so many more bytes with. Their elements are of the type of the ids."""
        self._bytes_seen += text_size
        size = max(lines for seen, lines in CACHE_LINES.items() if seen <= self._bytes_seen) * _LINE_BYTES
        if size > self._lines.nbytes:
            # A line's number is the top bits of a hash, so its text now belongs in one of its copies.
            old_lines = self._lines.view(f"V{_LINE_BYTES}")
            larger = aligned(size)
            larger.view(old_lines.dtype).reshape(len(old_lines), -1)[:] = old_lines[:, None]
            self._lines = larger.view(self._lines.dtype)
        return self._lines


class Lookups(NamedTuple):
    """Stretches of a text, its *items*, that are looked up together. A *miss* is an item that was not found."""

    # By item:
    starts: Int64s
    ends: Int64s
    roles: Bytes  # see workspace.py. A key's last byte has the role in its top two bits, and the size below them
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
    starts, ends, id_starts, id_ends = staggered(4, size)
    lines, places, missed, chosen = staggered(4, size, np.int32)
    ids = np.zeros(size * KEY_BYTES + more_ids, dtype)
    roles = np.zeros(size, np.uint8)
    keys = aligned(size * KEY_BYTES)
    return Lookups(starts, ends, roles, keys, lines, places, ids, missed, id_starts, id_ends, chosen)


@inline
def _find_line(lookups: Lookups, item: int, text: Array, cache: Array) -> None:
    """Note an item's key and line."""
    start = at(lookups.starts, item)
    size = at(lookups.ends, item) - start
    hashed = make_key(lookups.keys, item * KEY_BYTES, text, start, size, at(lookups.roles, item))
    index_bits = lowest_bit(len(cache))
    line_mask = len(cache) - 2 * per_key(cache)
    line = (hashed >> (64 - index_bits)) & line_mask
    put(lookups.lines, item, line)


@inline
def _read_line(lookups: Lookups, item: int, written: int, misses: int, cache: Array) -> tuple[int, int]:
    """Add an item's ids to the `written` ones, or the item to the misses. Return how many there are of each."""
    half_line = per_key(cache)
    line = at(lookups.lines, item)
    is_miss = differences(cache, line, lookups.keys, item * KEY_BYTES) != 0
    copy_key(lookups.ids, written, cache, line + half_line)
    put(lookups.places, item, written)
    put(lookups.missed, misses, item)
    id_count = at(cache, line + 2 * half_line - 1)
    ones_if_hit = is_miss - 1
    return written + (id_count & ones_if_hit), misses + is_miss


@inline
def look_up(lookups: Lookups, count: int, text: Array, cache: Array) -> int:
    """Copy the ids that the cache has for the first `count` items, and list the misses. Return how many those are."""
    written = misses = 0
    for first in range(0, count, _STEP):
        step = range(first, min(first + _STEP, count))
        for item in step:
            _find_line(lookups, item, text, cache)
        for item in step:
            prefetch(cache, at(lookups.lines, item))
        for item in step:
            written, misses = _read_line(lookups, item, written, misses, cache)
    put(lookups.places, count, written)
    put(lookups.missed, misses, count)
    return misses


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


@inline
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
