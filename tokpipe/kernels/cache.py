"""A cache of fixed size from short texts to their ids, looked up in batches.

A line holds a key of KEY bytes, then the ids, with their number in the last place. Many lines are requested before
the first is read, so that they are on their way from memory together.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import KEY, aligned, at, copy_key, differences, make_key, per_key, prefetch, put, staggered

LINE = 2 * KEY
STEP = 128  # lines on their way at once


class Batch(NamedTuple):
    """By entry, which is a stretch of text."""

    starts: Array
    ends: Array
    roles: Array  # tell texts of the same bytes apart; multiples of 64, which share a key's last byte with the size
    keys: Array
    lines: Array
    ids: Array  # those found, end to end
    places: Array  # where an entry's are in `ids`, or would be
    missed: Array  # the entries not found, and then one past all


def make_cache(dtype: Any, lines: int) -> Array:
    cache: Array = aligned(lines * LINE).view(dtype)
    return cache


def make_batch(size: int, dtype: Any, more_ids: int = 0) -> Batch:
    starts, ends, lines, places, missed = staggered(5, size)
    ids = np.zeros(size * KEY + more_ids, dtype)
    return Batch(starts, ends, np.zeros(size, np.uint8), aligned(size * KEY), lines, ids, places, missed)


@inline
def look_up(batch: Batch, count: int, text: Array, cache: Array) -> int:
    """Returns the number of misses."""
    o, misses, width = 0, 0, per_key(cache)
    for first in range(0, count, STEP):
        for k in range(first, min(first + STEP, count)):
            start = at(batch.starts, k)
            size = min(max(at(batch.ends, k) - start, 0), KEY)  # the gap between two segments may run backwards
            hashed = make_key(batch.keys, k * KEY, text, start, size, at(batch.roles, k) + size)
            line = hashed * 2 * width & (len(cache) - 1)
            put(batch.lines, k, line)
            prefetch(cache, line)
        for k in range(first, min(first + STEP, count)):
            line = at(batch.lines, k)
            is_miss = differences(cache, line, batch.keys, k * KEY) != 0
            copy_key(batch.ids, o, cache, line + width)
            put(batch.places, k, o)
            put(batch.missed, misses, k)
            o += at(cache, line + 2 * width - 1) & (is_miss - 1)
            misses += is_miss
    put(batch.places, count, o)
    put(batch.missed, misses, count)
    return misses


@inline
def remember(batch: Batch, k: int, cache: Array, ids: Array, first: int, past: int) -> None:
    line, width = at(batch.lines, k), per_key(cache)
    if at(batch.ends, k) - at(batch.starts, k) < KEY and past - first < width:
        copy_key(cache, line, batch.keys, k * KEY)
        copy_key(cache, line + width, ids, first)
        put(cache, line + 2 * width - 1, past - first)


@inline
def copy_ids(out: Array, o: int, ids: Array, first: int, past: int) -> int:
    """It may write KEY bytes more."""
    done = o + past - first
    while True:
        copy_key(out, o, ids, first)
        o, first = o + per_key(ids), first + per_key(ids)
        if o >= done:
            return done
