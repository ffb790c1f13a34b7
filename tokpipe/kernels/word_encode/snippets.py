"""The cache of bpe_encode/ in front of any model, a batch at a time.

Text is cut into snippets wherever a table by two bytes says that both sides encode as they would alone. Most snippets
are found in the cache. The caller encodes the others, each once, and then all are written in the text's order.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Ids, Int32s, Int64s, UInt16s
from tokpipe.kernels.bpe_encode.cache import Lookups, first_alike, look_up, make_lookups, remember
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.pretokenize.cuts import SPARE_CUTS, add_cuts
from tokpipe.kernels.pretokenize.segments import NO_TOKEN
from tokpipe.kernels.simd import VECTOR, at, bits_before, copy_run, put, two_bytes_at

SNIPPETS_PER_BATCH = 1 << 15

# The roles of a batch's items. Only a snippet is ever stored, so the others always miss.
_SNIPPET = 0
_SEGMENT_END = 64

_NO_TEXT = -1  # in place of a miss's number among the distinct ones


class Cursor(NamedTuple):
    """A place among the parts of some segments."""

    segment: int
    part: int
    scanned: int  # bytes of the part, up to a cut


class Cutting(NamedTuple):
    """How text is cut into snippets."""

    may_cut: Bytes  # by two bytes, the first lowest: whether a cut may fall between them. Empty for never
    reuses: bool  # or else every snippet is encoded, each time that it occurs


class Batch(NamedTuple):
    """One thread's snippets."""

    lookups: Lookups
    seen: UInt16s  # for `first_alike`
    numbers: Int32s  # by miss: its number among the distinct ones
    starts: Int64s  # by distinct miss
    ends: Int64s


class Found(NamedTuple):
    """How much of a batch is in use."""

    snippets: int
    misses: int


class Output(NamedTuple):
    """Where the ids of the segments go."""

    bounds: Int64s  # of each segment's ids
    tokens: Int64s  # by segment: the token that follows it
    segment: int  # the first that is not finished
    written: int


def make_batch(dtype: Any) -> Batch:
    """Return an empty batch for ids of some type."""
    room = SNIPPETS_PER_BATCH + SPARE_CUTS
    starts, ends = np.empty((2, room), np.int64)
    seen = np.zeros(SNIPPETS_PER_BATCH, np.uint16)
    return Batch(make_lookups(room, dtype), seen, np.empty(room, np.int32), starts, ends)


@inline
def _cut_part(text: Array, start: int, end: int, may_cut: Array, lookups: Lookups, count: int) -> tuple[int, int]:
    """Add the snippets from `start` on, until the part ends or the batch is full. Return the place and the count."""
    first = count
    put(lookups.starts, count, start)
    i = start + 1 if len(may_cut) else end
    while i < end and count < SNIPPETS_PER_BATCH:
        cuts = 0
        for place in range(VECTOR):
            cuts |= at(may_cut, two_bytes_at(text, i + place - 1)) << place
        count = add_cuts(lookups.starts, count, i, bits_before(cuts, end - i))
        i += VECTOR
    if i >= end:
        count += 1
        put(lookups.starts, count, end)
    for snippet in range(first, count):
        put(lookups.ends, snippet, at(lookups.starts, snippet + 1))
        put(lookups.roles, snippet, _SNIPPET)
    return at(lookups.starts, count), count


@inline
def _list_distinct(misses: int, reuses: bool, batch: Batch) -> int:
    """List the text of each snippet that missed, once. Return how many they are."""
    lookups = batch.lookups
    distinct = 0
    for miss in range(misses):
        item = at(lookups.missed, miss)
        original = first_alike(lookups, miss, batch.seen)
        is_text = at(lookups.roles, item) == _SNIPPET
        is_new = is_text & ((original == miss) | (not reuses))
        put(batch.numbers, miss, _NO_TEXT)
        put(batch.numbers, miss, distinct if is_new else at(batch.numbers, original))
        put(batch.starts, distinct, at(lookups.starts, item))
        put(batch.ends, distinct, at(lookups.ends, item))
        distinct += is_new
    return distinct


@kernel
def look_up_snippets(
    parts: Given, firsts: Int64s, cursor: Cursor, cutting: Cutting, batch: Batch, cache: Ids
) -> tuple[int, int, int, int, int, int]:
    """Fill the batch from a cursor on, and look it up. Segment `s` has the parts from `firsts[s]` to `firsts[s + 1]`.

    Return the fields of the next cursor, those of Found, and the number of distinct misses.
    """
    lookups = batch.lookups
    segment, part, scanned = cursor
    count = 0
    while segment < len(firsts) - 1 and count < SNIPPETS_PER_BATCH:
        if part == at(firsts, segment + 1):
            put(lookups.starts, count, 0)
            put(lookups.ends, count, 0)
            put(lookups.roles, count, _SEGMENT_END)
            count += 1
            segment += 1
            continue
        start = at(parts.starts, part)
        end = place = at(parts.ends, part)
        if start < end:
            place, count = _cut_part(parts.text, start + scanned, end, cutting.may_cut, lookups, count)
        scanned = place - start if place < end else 0
        part += place == end
    misses = look_up(lookups, count, parts.text, cache)
    distinct = _list_distinct(misses, cutting.reuses, batch)
    return segment, part, scanned, count, misses, distinct


@inline
def _place_misses(misses: int, id_bounds: Array, batch: Batch) -> int:
    """Note where the ids of each miss are. Return how many ids all misses may take in the output."""
    lookups = batch.lookups
    total = 0
    for miss in range(misses):
        number = at(batch.numbers, miss)
        first = at(id_bounds, max(number, 0))
        past = at(id_bounds, number + 1)
        put(lookups.id_starts, miss, first)
        put(lookups.id_ends, miss, past)
        total += past - first + (number == _NO_TEXT)
    return total


@kernel
def write_snippets(found: Found, ids: Ids, id_bounds: Int64s, batch: Batch, out: Ids, output: Output) -> int:
    """Write the ids of a batch, given those of its distinct misses. Return where they end, or minus the room needed."""
    lookups = batch.lookups
    found_ids = at(lookups.places, found.snippets)
    room = output.written + found_ids + _place_misses(found.misses, id_bounds, batch) + OVERRUN
    if room > len(out):
        return -room
    segment = output.segment
    written = output.written
    copied = 0
    for miss in range(found.misses):
        found_before = at(lookups.places, at(lookups.missed, miss))
        written = copy_run(out, written, lookups.ids, copied, found_before)
        copied = found_before
        written = copy_run(out, written, ids, at(lookups.id_starts, miss), at(lookups.id_ends, miss))
        if at(batch.numbers, miss) == _NO_TEXT:
            put(out, written, at(output.tokens, segment))
            written += at(output.tokens, segment) != NO_TOKEN
            segment += 1
            put(output.bounds, segment, written)
    return copy_run(out, written, lookups.ids, copied, found_ids)


@kernel
def remember_snippets(misses: int, ids: Ids, batch: Batch, cache: Ids) -> None:
    """Store the misses of a batch that has been written."""
    remember(batch.lookups, misses, (_SNIPPET, _SNIPPET), ids, cache)
