"""Text to ids, through a cache of fixed size.

Text is cut into chunks (cuts.py), and most chunks are found in the cache. A chunk that is not is split into
pieces, and those into fragments wherever no merge can join two bytes. Fragments are looked up in turn, and only
what misses twice is merged. Lookups go in batches, so that their cache lines are on the way before they are read.

A cache line holds a key of KEY bytes, then the ids, with their number in the last place.
"""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.bpe import Merges, Scratch, byte_pair, make_scratch, merge_bytes
from tokpipe.kernels.cuts import SPARE, find_cuts
from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import KEY, at, copy_key, differences, make_key, per_key, prefetch, put
from tokpipe.kernels.split import Splitter, Stretch, piece_end
from tokpipe.kernels.words import EMPTY, WordIndex, count_of

LINE = 2 * KEY
CACHE_LINES = 1 << 19
BATCH = 128
CHUNK, FRAGMENT, TAIL = 0, 64, 128  # added to a key's length, as the same bytes can have other ids in each role
NO_TOKEN = -1


class Lookups(NamedTuple):
    cuts: Array
    keys: Array
    lines: Array


class Workspace(NamedTuple):
    cache: Array  # of the same type as the ids
    chunks: Lookups
    fragments: Lookups
    scratch: Scratch


class Tables(NamedTuple):
    splitter: Splitter
    merges: Merges
    wholes: WordIndex  # tokens that no merges lead to, and that a piece becomes if it spells one


class Segments(NamedTuple):
    """Stretches of text that are encoded apart, each followed by a token or by NO_TOKEN."""

    starts: Array
    ends: Array
    tokens: Array


def make_workspace(dtype: Any, cache_lines: int = CACHE_LINES) -> Workspace:
    def lookups() -> Lookups:
        size = BATCH + SPARE
        return Lookups(np.zeros(size, np.int64), np.zeros(size * KEY, np.uint8), np.zeros(size, np.int64))

    memory = np.zeros((cache_lines + 1) * LINE, np.uint8)
    aligned = memory[-memory.ctypes.data % LINE :][: cache_lines * LINE]
    return Workspace(aligned.view(dtype), lookups(), lookups(), make_scratch(1 << 12))


@inline
def _request(text: Array, first: int, count: int, lookups: Lookups, cache: Array, kind: int) -> None:
    per_line = 2 * per_key(cache)
    for k in range(first, count):
        start = at(lookups.cuts, k)
        size = min(at(lookups.cuts, k + 1) - start, KEY)
        line = make_key(lookups.keys, k * KEY, text, start, size, kind + size) * per_line & (len(cache) - 1)
        put(lookups.lines, k, line)
        prefetch(cache, line)


@inline
def _recall(lookups: Lookups, k: int, cache: Array, out: Array, o: int) -> int:
    """Copy the cached ids to `out[o]` and return their number, which is 0 on a miss."""
    line, width = at(lookups.lines, k), per_key(cache)
    if differences(cache, line, lookups.keys, k * KEY):
        return 0
    copy_key(out, o, cache, line + width)
    return at(cache, line + 2 * width - 1)


@inline
def _remember(lookups: Lookups, k: int, cache: Array, out: Array, o: int, count: int) -> None:
    line, width = at(lookups.lines, k), per_key(cache)
    if at(lookups.cuts, k + 1) - at(lookups.cuts, k) < KEY and count < width:
        copy_key(cache, line, lookups.keys, k * KEY)
        copy_key(cache, line + width, out, o)
        put(cache, line + 2 * width - 1, count)


@inline
def _encode_chunk(text: Array, chunk: Stretch, out: Array, o: int, tables: Tables, work: Workspace) -> int:
    fragments, cuts, merges = work.fragments, work.fragments.cuts, tables.merges
    i = past_piece = chunk.start
    while i < chunk.end:
        put(cuts, 0, i)
        count, whole = 0, EMPTY
        while i < chunk.end and count < BATCH:
            if i == past_piece:
                past_piece = piece_end(text, i, chunk, tables.splitter)
                whole = count_of(tables.wholes, text, i, past_piece) if len(tables.wholes.words.counts) else EMPTY
                if whole != EMPTY:
                    i = past_piece
                    break
            i += 1
            while i < past_piece and at(merges.joinable, byte_pair(text, i - 1)):
                i += 1
            count += 1
            put(cuts, count, i)
        # A chunk that is one fragment has missed already, and its caller will remember it.
        cached = at(cuts, 0) > chunk.start or at(cuts, 1) < chunk.end
        if cached:
            _request(text, 0, count, fragments, work.cache, FRAGMENT)
        for k in range(count):
            found = _recall(fragments, k, work.cache, out, o) if cached else 0
            if not found:
                done = merge_bytes(text, at(cuts, k), at(cuts, k + 1), out, o, merges, work.scratch)
                if done < 0:
                    return done
                found = done - o
                if cached:
                    _remember(fragments, k, work.cache, out, o, found)
            o += found
        if whole != EMPTY:
            put(out, o, whole)
            o += 1
    return o


@inline
def _encode_text(text: Array, start: int, end: int, out: Array, o: int, tables: Tables, work: Workspace) -> int:
    chunks, cuts = work.chunks, work.chunks.cuts
    scanned = start + 1
    while start < end:
        put(cuts, 0, start)
        count, scanned = find_cuts(text, scanned, end, tables.splitter, cuts, BATCH)
        _request(text, 0, count, chunks, work.cache, CHUNK)
        if tables.splitter.whole_tail and at(cuts, count) == end:
            _request(text, count - 1, count, chunks, work.cache, TAIL)
        for k in range(count):
            found = _recall(chunks, k, work.cache, out, o)
            if not found:
                chunk = Stretch(at(cuts, k), at(cuts, k + 1), at(cuts, k + 1) == end)
                done = _encode_chunk(text, chunk, out, o, tables, work)
                if done < 0:
                    return done
                found = done - o
                _remember(chunks, k, work.cache, out, o, found)
            o += found
        start = at(cuts, count)
    return o


@kernel
def encode_segments(
    text: Array, segments: Segments, first: int, out: Array, bounds: Array, tables: Tables, work: Workspace
) -> tuple[int, int]:
    """Encode from segment `first` on, so that segment `s` is `out[bounds[s]:bounds[s + 1]]`.

    `out` needs a place per byte and per segment, and KEY more. Returns the segment reached and, if that is not
    the end, the size of scratch that it needs.
    """
    for s in range(first, len(segments.starts)):
        o = _encode_text(text, at(segments.starts, s), at(segments.ends, s), out, at(bounds, s), tables, work)
        if o < 0:
            return s, -o
        if at(segments.tokens, s) != NO_TOKEN:
            put(out, o, at(segments.tokens, s))
            o += 1
        put(bounds, s + 1, o)
    return len(segments.starts), 0
