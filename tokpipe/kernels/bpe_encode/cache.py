"""A cache of fixed size from short texts to their ids, looked up in batches.

A line holds a key of KEY_BYTES, then the ids, with their number in the last place. A text's hash picks its one line,
and a new text replaces the old. The key holds the whole text, so a hit is never wrong. Many lines are requested before
the first is read, so that they are on their way from memory together.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Ids, Int32s, Int64s
from tokpipe.kernels.buffers import aligned, staggered
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import KEY_BYTES, at, copy_key, differences, lowest_bit, make_key, per_key, prefetch, put

SEEN_SLOTS = 1 << 10  # of the table that `first_alike` is given for fragments

_LINE_BYTES = 2 * KEY_BYTES
_STEP = 256  # lines on their way at once


class Cache(NamedTuple):
    """The lines, and scratch for one step of a lookup."""

    lines: Ids  # of the same type as the ids. A line goes by the index of its first element
    step_keys: Bytes
    step_lines: Int64s


class Lookups(NamedTuple):
    """Stretches of a text, its *items*, that are looked up together. A *miss* is an item that was not found."""

    # By item:
    starts: Int64s
    ends: Int64s
    roles: Bytes  # see workspace.py. A key's last byte has the role in its top two bits, and the size below them
    places: Int32s  # where its ids are in `ids`, or would be

    ids: Ids  # those found, end to end

    # By miss:
    missed: Int32s  # its item's index. After the last miss comes the number of items, as a sentinel
    id_starts: Int64s  # where its ids are, once they are worked out
    id_ends: Int64s  # 0 until then

    chosen: Int32s  # scratch: a list of misses


def make_cache(dtype: Any, lines: int) -> Cache:
    """Return an empty cache for ids of some type. The number of lines is a power of two."""
    key_bytes = _STEP * KEY_BYTES
    scratch = aligned(key_bytes + _STEP * np.dtype(np.int64).itemsize)
    return Cache(
        lines=aligned(lines * _LINE_BYTES).view(dtype),
        step_keys=scratch[:key_bytes],
        step_lines=scratch[key_bytes:].view(np.int64),
    )


def make_lookups(size: int, dtype: Any, more_ids: int = 0) -> Lookups:
    """Return a batch with room for `size` items, for all the ids that the cache can have for them, and for more."""
    starts, ends, id_starts, id_ends = staggered(4, size)
    places, missed, chosen = staggered(3, size, np.int32)
    ids = np.zeros(size * KEY_BYTES + more_ids, dtype)
    roles = np.zeros(size, np.uint8)
    return Lookups(starts, ends, roles, places, ids, missed, id_starts, id_ends, chosen)


@inline
def _line_of(lookups: Lookups, item: int, text: Array, cache: Cache, keys: Array, key_number: int) -> int:
    """Return an item's line, and store its key among `keys`."""
    start = at(lookups.starts, item)
    size = at(lookups.ends, item) - start
    hashed = make_key(keys, key_number * KEY_BYTES, text, start, size, at(lookups.roles, item))
    index_bits = lowest_bit(len(cache.lines))
    line_mask = len(cache.lines) - 2 * per_key(cache.lines)
    return (hashed >> (64 - index_bits)) & line_mask


@inline
def look_up(lookups: Lookups, count: int, text: Array, cache: Cache) -> int:
    """Copy the ids that the cache has for the first `count` items, and list the misses. Return how many those are."""
    written = misses = 0
    half_line = per_key(cache.lines)
    for first in range(0, count, _STEP):
        step_size = min(_STEP, count - first)
        for k in range(step_size):
            line = _line_of(lookups, first + k, text, cache, cache.step_keys, k)
            put(cache.step_lines, k, line)
            prefetch(cache.lines, line)
        for k in range(step_size):
            line = at(cache.step_lines, k)
            is_miss = differences(cache.lines, line, cache.step_keys, k * KEY_BYTES) != 0
            copy_key(lookups.ids, written, cache.lines, line + half_line)
            put(lookups.places, first + k, written)
            put(lookups.missed, misses, first + k)
            id_count = at(cache.lines, line + 2 * half_line - 1)
            ones_if_hit = is_miss - 1
            written += id_count & ones_if_hit
            misses += is_miss
    put(lookups.places, count, written)
    put(lookups.missed, misses, count)
    return misses


@inline
def first_alike(lookups: Lookups, miss: int, text: Array, cache: Cache, keys: Array, seen: Array) -> int:
    """Return an earlier miss with the same text if one is known, or else the miss itself. Ask for each in turn."""
    item = at(lookups.missed, miss)
    slot = (_line_of(lookups, item, text, cache, keys, miss) // KEY_BYTES) & (len(seen) - 1)
    earlier = min(at(seen, slot), miss)  # it may be from another batch
    has_same_key = differences(keys, miss * KEY_BYTES, keys, earlier * KEY_BYTES) == 0
    fits_key = at(lookups.ends, item) - at(lookups.starts, item) < KEY_BYTES
    first = earlier if has_same_key & fits_key else miss
    put(seen, slot, first)
    return first


@inline
def remember(lookups: Lookups, misses: int, roles: tuple[int, int], text: Array, ids: Array, cache: Cache) -> None:
    """Store the misses that have one of two roles, and that fit a line. Their ids are in `ids`."""
    one_role, other_role = roles
    half_line = per_key(cache.lines)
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
        line = _line_of(lookups, at(lookups.missed, miss), text, cache, cache.step_keys, 0)
        copy_key(cache.lines, line, cache.step_keys, 0)
        copy_key(cache.lines, line + half_line, ids, at(lookups.id_starts, miss))
        id_count = at(lookups.id_ends, miss) - at(lookups.id_starts, miss)
        put(cache.lines, line + 2 * half_line - 1, id_count)
