"""Text to ids, in three steps that each take a batch of what the one before has left.

1. Text is cut into chunks (cuts.py), and most chunks are found in the cache.
2. The others are split into pieces, and those into fragments wherever no merge can join two bytes. Fragments are
   looked up in the same cache.
3. What has missed twice is merged (lanes.py).

The results are then woven together in the text's order.
"""

from typing import Any, NamedTuple

from tokpipe.kernels.bpe import Merges, Scratch, byte_pair, make_scratch, merge_bytes
from tokpipe.kernels.cache import Batch, copy_ids, look_up, make_batch, make_cache, remember
from tokpipe.kernels.cuts import SPARE, find_cuts
from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.lanes import CELLS, LONGEST, Filled, Lanes, make_lanes, merge_lanes, open_lane, read_lane
from tokpipe.kernels.simd import at, put, staggered
from tokpipe.kernels.split import Splitter, Stretch, piece_end
from tokpipe.kernels.words import EMPTY, WordIndex, count_of

CACHE_LINES = 1 << 19
CHUNKS = 1024  # in a batch
FRAGMENTS = 512
DENSE, UNCUT = 0.5, 256
# Roles in the cache. A chunk's is CHUNK, TAIL or APART, and a fragment's is FRAGMENT, APART, or its chunk's.
CHUNK, FRAGMENT, TAIL, APART = 0, 64, 128, 192
NO_TOKEN = -1


class Fragments(NamedTuple):
    """One that is APART is a piece that spells a token which no merges lead to. It is never cached."""

    batch: Batch
    chunk_ends: Array  # by chunk that missed: the fragment after its last
    firsts: Array  # by miss: where its ids are in the batch's, once it is merged
    pasts: Array
    lanes: Array  # by lane: the miss in it


class Workspace(NamedTuple):
    cache: Array  # of the same type as the ids
    chunks: Batch  # after each segment's comes one that is APART: the gap to the next, which is never cached
    fragments: Fragments
    lanes: Lanes
    scratch: Scratch


class Tables(NamedTuple):
    splitter: Splitter
    merges: Merges
    characters: Array
    uncut: int  # a piece of up to so many bytes is one fragment
    wholes: WordIndex  # tokens that no merges lead to, and that a piece becomes if it spells one


class Segments(NamedTuple):
    """Stretches of text that are encoded apart, each followed by a token or by NO_TOKEN."""

    starts: Array
    ends: Array
    tokens: Array


class Woven(NamedTuple):
    """How far the output is written."""

    chunks: int  # of those that missed
    copied: int  # ids of the chunks that did not
    segment: int
    o: int  # if negative, minus the size of scratch that it takes to go on


class _Rest(NamedTuple):
    """Of a piece."""

    start: int
    end: int
    is_begun: bool  # its chunk is not finished


class Output(NamedTuple):
    ids: Array
    bounds: Array  # of each segment's
    tokens: Array  # that follow them


def longest_uncut(merges: Merges) -> int:
    """Looking for seams pays only if the vocabulary leaves many between characters."""
    return UNCUT if merges.joinable.reshape(256, 256)[0x80:0xC0, 0xE0:0xF0].mean() > DENSE else 0


def make_workspace(dtype: Any, cache_lines: int = CACHE_LINES) -> Workspace:
    size = CHUNKS + SPARE + 2
    chunks, fragments = make_batch(size, dtype), make_batch(FRAGMENTS + 1, dtype, FRAGMENTS * LONGEST)
    fragments.roles[:] = FRAGMENT
    batches = chunks._replace(ends=chunks.starts[1:]), Fragments(fragments, *staggered(4, size))
    return Workspace(make_cache(dtype, cache_lines), *batches, make_lanes(), make_scratch(1 << 12))


@inline
def _cut_piece(text: Array, i: int, past: int, count: int, batch: Batch, merges: Merges) -> tuple[int, int]:
    """Add fragments until the piece ends or the batch is full. Returns how far it got, and the batch's size."""
    put(batch.starts, count, i)
    while i < past - 1 and count < FRAGMENTS:
        stop = min(past - 1, i + FRAGMENTS - count)
        for seam in range(i + 1, stop + 1):
            put(batch.ends, count, seam)
            put(batch.starts, count + 1, seam)
            count += at(merges.joinable, byte_pair(text, seam - 1)) ^ 1
        i = stop
    if count == FRAGMENTS:
        return i, count
    put(batch.ends, count, past)
    return past, count + 1


@inline
def _fragment(
    text: Array, c: int, misses: int, piece: _Rest, tables: Tables, work: Workspace
) -> tuple[int, int, _Rest]:
    """Fill a batch from the chunks that missed, going on with number `c` and the rest of a piece.

    Returns the batch's size, the chunks finished, and the rest of the last piece.
    """
    chunks, batch, count = work.chunks, work.fragments.batch, 0
    i, past, is_begun = piece
    while c < misses and count < FRAGMENTS:
        k, f = at(chunks.missed, c), count
        chunk = Stretch(at(chunks.starts, k), at(chunks.ends, k), at(chunks.roles, k + 1) == APART)
        if at(chunks.roles, k) != APART:
            if not is_begun:
                i = past = chunk.start
            is_whole = False
            if i == past:
                past = piece_end(text, i, chunk, tables.splitter)
                is_whole = len(tables.wholes.words.counts) > 0 and count_of(tables.wholes, text, i, past) != EMPTY
            if is_whole or past - i <= tables.uncut:
                put(batch.starts, f, i)
                put(batch.ends, f, past)
                i, count = past, f + 1
            else:
                i, count = _cut_piece(text, i, past, f, batch, tables.merges)
            is_all = (at(batch.ends, f) == chunk.end) & (not is_begun)  # and so needs no second line in the cache
            put(batch.roles, f, APART if is_whole else at(chunks.roles, k) if is_all else FRAGMENT)
            is_begun = i < chunk.end
        put(work.fragments.chunk_ends, c, count)
        c += not is_begun
    return count, c, _Rest(i, past, is_begun)


@inline
def _merge_missed(text: Array, misses: int, o: int, tables: Tables, work: Workspace) -> None:
    """Add the ids of the fragments that missed to their batch's, from `o` on. Any that no lane takes gets none."""
    fragments, batch, m = work.fragments, work.fragments.batch, 0
    while m < misses:
        filled = Filled(0, 0, 0)
        while m < misses:
            f = at(batch.missed, m)
            start, end = at(batch.starts, f), at(batch.ends, f)
            put(fragments.firsts, m, filled.cells)
            put(fragments.pasts, m, 0)
            if end - start <= LONGEST and at(batch.roles, f) != APART:
                if filled.cells + end - start >= CELLS:
                    break
                put(fragments.lanes, filled.lanes, m)
                filled = open_lane(work.lanes, filled, text, start, end, tables.characters, tables.merges)
            m += 1
        merge_lanes(work.lanes, filled, tables.merges)
        for lane in range(filled.lanes):
            merged = at(fragments.lanes, lane)
            past = read_lane(work.lanes, at(fragments.firsts, merged), batch.ids, o)
            remember(batch, at(batch.missed, merged), work.cache, batch.ids, o, past)
            put(fragments.firsts, merged, o)
            put(fragments.pasts, merged, past)
            o = past


@inline
def _write_missed(text: Array, m: int, out: Array, o: int, tables: Tables, work: Workspace) -> int:
    fragments, batch = work.fragments, work.fragments.batch
    if at(fragments.pasts, m):
        return copy_ids(out, o, batch.ids, at(fragments.firsts, m), at(fragments.pasts, m))
    f = at(batch.missed, m)
    if at(batch.roles, f) != APART:
        return merge_bytes(text, at(batch.starts, f), at(batch.ends, f), out, o, tables.merges, work.scratch)
    put(out, o, count_of(tables.wholes, text, at(batch.starts, f), at(batch.ends, f)))
    return o + 1


@inline
def _weave(
    text: Array, count: int, finished: int, woven: Woven, output: Output, tables: Tables, work: Workspace
) -> Woven:
    """Write a batch of fragments, which completes the chunks that missed up to `finished` and may begin the next."""
    chunks, batch, out = work.chunks, work.fragments.batch, output.ids
    c, copied, segment, o = woven
    f = m = 0
    while c < finished or f < count:
        k, past = at(chunks.missed, c), at(work.fragments.chunk_ends, c)
        o = begun = copy_ids(out, o, chunks.ids, copied, at(chunks.places, k))
        copied, is_all_here = at(chunks.places, k), c < finished and at(batch.starts, f) == at(chunks.starts, k)
        while at(batch.missed, m) < past:
            o = copy_ids(out, o, batch.ids, at(batch.places, f), at(batch.places, at(batch.missed, m)))
            o, f, m = _write_missed(text, m, out, o, tables, work), at(batch.missed, m), m + 1
            if o < 0:
                return Woven(c, copied, segment, o)
        o, f = copy_ids(out, o, batch.ids, at(batch.places, f), at(batch.places, past)), past
        if at(chunks.roles, k) == APART:
            put(out, o, at(output.tokens, segment))
            o, segment = o + (at(output.tokens, segment) != NO_TOKEN), segment + 1
            put(output.bounds, segment, o)
        elif is_all_here:
            remember(chunks, k, work.cache, out, begun, o)
        c += c < finished
    return Woven(c, copied, segment, o)


@inline
def _encode_chunks(
    text: Array, count: int, segment: int, o: int, output: Output, tables: Tables, work: Workspace
) -> tuple[int, int]:
    """Returns the segment and the place in the output that they reach."""
    chunks, fragments = work.chunks, work.fragments.batch
    misses, woven, rest = look_up(chunks, count, text, work.cache), Woven(0, 0, segment, o), _Rest(0, 0, False)
    while woven.chunks < misses:
        filled, finished, rest = _fragment(text, woven.chunks, misses, rest, tables, work)
        missed = look_up(fragments, filled, text, work.cache)
        _merge_missed(text, missed, at(fragments.places, filled), tables, work)
        woven = _weave(text, filled, finished, woven, output, tables, work)
        for f in range(filled):
            put(fragments.roles, f, FRAGMENT)
        if woven.o < 0:
            return woven.segment, woven.o
    return woven.segment, copy_ids(output.ids, woven.o, chunks.ids, woven.copied, at(chunks.places, count))


@kernel
def encode_segments(
    text: Array, segments: Segments, first: int, out: Array, bounds: Array, tables: Tables, work: Workspace
) -> tuple[int, int]:
    """Encode from segment `first` on, so that segment `s` is `out[bounds[s]:bounds[s + 1]]`.

    `out` needs a place per byte and per segment, and KEY more. Returns the segment reached and, if that is not
    the end, the size of scratch that it needs.
    """
    cuts, roles, output = work.chunks.starts, work.chunks.roles, Output(out, bounds, segments.tokens)
    s, o, count, scanned = first, at(bounds, first), 0, -1
    while s < len(segments.starts):
        if scanned < 0:
            put(cuts, count, at(segments.starts, s))
            scanned = at(segments.starts, s) + 1
        end = at(segments.ends, s)
        if at(cuts, count) < end:
            count, scanned = find_cuts(text, scanned, end, tables.splitter, cuts, count, CHUNKS)
            put(roles, count - 1, TAIL if tables.splitter.whole_tail and at(cuts, count) == end else CHUNK)
        if at(cuts, count) == end:
            put(roles, count, APART)
            s, count, scanned = s + 1, count + 1, -1
        if count >= CHUNKS or s == len(segments.starts):
            first, o = _encode_chunks(text, count, first, o, output, tables, work)
            for k in range(count):
                put(roles, k, CHUNK)
            if o < 0:
                return first, -o
            put(cuts, 0, at(cuts, count))
            count = 0
    return s, 0
