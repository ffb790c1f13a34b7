"""A cache of fixed size from short texts to their ids, looked up in batches.

A line holds a key of KEY bytes, then the ids, with their number in the last place. Many lines are requested before
the first is read, so that they are on their way from memory together.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import (
    KEY,
    aligned,
    at,
    copy_key,
    differences,
    lowest_bit,
    make_key,
    per_key,
    prefetch,
    put,
    staggered,
)

LINE = 2 * KEY
STEP = 256  # lines on their way at once
SEEN = 1 << 10


class Cache(NamedTuple):
    lines: Array  # of the same type as the ids
    keys: Array  # of one step
    wanted: Array  # the lines of one step


class Batch(NamedTuple):
    # By entry, which is a stretch of text:
    starts: Array
    ends: Array
    roles: Array  # tell texts of the same bytes apart; multiples of 64, which share a key's last byte with the size
    places: Array  # where its ids are in `ids`, or would be
    ids: Array  # those found, end to end
    # By miss:
    missed: Array  # its entry; and after the last, one past all
    firsts: Array  # where its ids are, once they are worked out
    pasts: Array  # 0 until then
    chosen: Array  # scratch


def make_cache(dtype: Any, lines: int) -> Cache:
    keys, wanted = np.split(aligned(STEP * (KEY + 8)), [STEP * KEY])
    return Cache(aligned(lines * LINE).view(dtype), keys, wanted.view(np.int64))


def make_batch(size: int, dtype: Any, more_ids: int = 0) -> Batch:
    (starts, ends, firsts, pasts), (places, missed, chosen) = staggered(4, size), staggered(3, size, np.int32)
    ids = np.zeros(size * KEY + more_ids, dtype)
    return Batch(starts, ends, np.zeros(size, np.uint8), places, ids, missed, firsts, pasts, chosen)


@inline
def _line_of(batch: Batch, k: int, text: Array, cache: Cache, keys: Array, place: int) -> int:
    """Entry `k`'s line. Its key is stored on the way."""
    start = at(batch.starts, k)
    hashed = make_key(keys, place * KEY, text, start, at(batch.ends, k) - start, at(batch.roles, k))
    return hashed >> 64 - lowest_bit(len(cache.lines)) & (len(cache.lines) - 2 * per_key(cache.lines))


@inline
def look_up(batch: Batch, count: int, text: Array, cache: Cache) -> int:
    """Returns the number of misses."""
    o, misses, width = 0, 0, per_key(cache.lines)
    for first in range(0, count, STEP):
        for k in range(min(STEP, count - first)):
            line = _line_of(batch, first + k, text, cache, cache.keys, k)
            put(cache.wanted, k, line)
            prefetch(cache.lines, line)
        for k in range(min(STEP, count - first)):
            line = at(cache.wanted, k)
            is_miss = differences(cache.lines, line, cache.keys, k * KEY) != 0
            copy_key(batch.ids, o, cache.lines, line + width)
            put(batch.places, first + k, o)
            put(batch.missed, misses, first + k)
            o += at(cache.lines, line + 2 * width - 1) & (is_miss - 1)
            misses += is_miss
    put(batch.places, count, o)
    put(batch.missed, misses, count)
    return misses


@inline
def first_alike(batch: Batch, m: int, text: Array, cache: Cache, keys: Array, seen: Array) -> int:
    """An earlier miss with the same text as number `m`, if one is known; else `m`. Ask for each miss in turn."""
    k = at(batch.missed, m)
    slot = _line_of(batch, k, text, cache, keys, m) // KEY & (SEEN - 1)
    earlier = min(at(seen, slot), m)  # it may be from another batch
    is_alike = differences(keys, m * KEY, keys, earlier * KEY) == 0
    first = earlier if is_alike & (at(batch.ends, k) - at(batch.starts, k) < KEY) else m
    put(seen, slot, first)
    return first


@inline
def remember(batch: Batch, misses: int, roles: tuple[int, int], text: Array, ids: Array, cache: Cache) -> None:
    """Store the misses that have one of two roles, and that fit."""
    count, width = 0, per_key(cache.lines)
    for m in range(misses):
        k, size = at(batch.missed, m), at(batch.pasts, m) - at(batch.firsts, m)
        fits = (at(batch.ends, k) - at(batch.starts, k) < KEY) & (size > 0) & (size < width)
        put(batch.chosen, count, m)
        count += fits & ((at(batch.roles, k) == roles[0]) | (at(batch.roles, k) == roles[1]))
    for c in range(count):
        m = at(batch.chosen, c)
        line = _line_of(batch, at(batch.missed, m), text, cache, cache.keys, 0)
        copy_key(cache.lines, line, cache.keys, 0)
        copy_key(cache.lines, line + width, ids, at(batch.firsts, m))
        put(cache.lines, line + 2 * width - 1, at(batch.pasts, m) - at(batch.firsts, m))


@inline
def copy_run(out: Array, o: int, ids: Array, first: int, past: int) -> int:
    """It may write KEY bytes more."""
    done = o + past - first
    while True:
        copy_key(out, o, ids, first)
        o, first = o + per_key(ids), first + per_key(ids)
        if o >= done:
            return done
