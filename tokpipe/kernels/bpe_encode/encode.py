"""Text to ids, in three steps that each take a batch of what the one before has left.

1. Text is cut into chunks (cuts.py), and most chunks are found in the cache.
2. The others are split into pieces, and those into fragments wherever no merge can join two bytes, if such
   places are common. Fragments are looked up in the same cache (fragments.py).
3. What has missed twice is merged (lanes.py).

The results are then woven together in the text's order.
"""

from typing import NamedTuple

from tokpipe.kernels.bpe_encode.cache import copy_run, look_up, remember
from tokpipe.kernels.bpe_encode.fragments import Rest, fill_batch, merge_missed, write_missed
from tokpipe.kernels.bpe_encode.workspace import APART, CHUNK, CHUNKS, FRAGMENT, TAIL, Tables, Workspace
from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.pretokenize.cuts import find_cuts
from tokpipe.kernels.pretokenize.segments import NO_TOKEN as NO_TOKEN  # SHIM
from tokpipe.kernels.pretokenize.segments import Segments as Segments  # SHIM
from tokpipe.kernels.simd import at, put


class Woven(NamedTuple):
    """How far the output is written."""

    chunks: int  # of those that missed
    copied: int  # ids of the chunks that did not
    segment: int
    o: int  # if negative, minus the size of scratch that it takes to go on


class Output(NamedTuple):
    ids: Array
    bounds: Array  # of each segment's
    tokens: Array  # that follow them


@inline
def _weave(
    text: Array, count: int, finished: int, woven: Woven, output: Output, tables: Tables, work: Workspace
) -> Woven:
    """Write a batch of fragments, which completes the chunks that missed up to `finished` and may begin the next.

    At both levels, the ids that were found lie end to end: a run of them is copied up to each miss, and then the miss
    is written. `c` counts the chunks that missed, `f` the fragments, and `m` the fragments that missed.
    """
    chunks, batch, out = work.chunks, work.fragments.batch, output.ids
    c, copied, segment, o = woven
    f = m = 0
    while c < finished or f < count:
        k, past = at(chunks.missed, c), at(work.fragments.chunk_ends, c)
        o, copied = copy_run(out, o, chunks.ids, copied, at(chunks.places, k)), at(chunks.places, k)
        begins_here = at(batch.starts, f) == at(chunks.starts, k)  # and not in an earlier batch
        put(chunks.firsts, c, o if begins_here else at(chunks.firsts, c))
        while at(batch.missed, m) < past:
            o = copy_run(out, o, batch.ids, at(batch.places, f), at(batch.places, at(batch.missed, m)))
            o, f, m = write_missed(text, m, out, o, tables, work), at(batch.missed, m), m + 1
            if o < 0:
                return Woven(c, copied, segment, o)
        o, f = copy_run(out, o, batch.ids, at(batch.places, f), at(batch.places, past)), past
        if at(chunks.roles, k) == APART:
            put(out, o, at(output.tokens, segment))
            o, segment = o + (at(output.tokens, segment) != NO_TOKEN), segment + 1
            put(output.bounds, segment, o)
        put(chunks.pasts, c, o)
        c += c < finished
    return Woven(c, copied, segment, o)


@inline
def _encode_chunks(
    text: Array, count: int, segment: int, o: int, output: Output, tables: Tables, work: Workspace
) -> tuple[int, int]:
    """Returns the segment and the place in the output that they reach."""
    chunks, fragments = work.chunks, work.fragments.batch
    misses, woven, rest = look_up(chunks, count, text, work.cache), Woven(0, 0, segment, o), Rest(0, 0, False)
    while woven.chunks < misses:
        filled, finished, rest = fill_batch(text, woven.chunks, misses, rest, tables, work)
        missed = look_up(fragments, filled, text, work.cache)
        merge_missed(text, missed, at(fragments.places, filled), tables, work)
        woven = _weave(text, filled, finished, woven, output, tables, work)
        for f in range(filled):
            put(fragments.roles, f, FRAGMENT)
        if woven.o < 0:
            return woven.segment, woven.o
    remember(chunks, misses, (CHUNK, TAIL), text, output.ids, work.cache)
    return woven.segment, copy_run(output.ids, woven.o, chunks.ids, woven.copied, at(chunks.places, count))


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
