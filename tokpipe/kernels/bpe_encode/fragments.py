"""The chunks that the cache lacks: cutting them into fragments, and merging those that it lacks too."""

from typing import NamedTuple

from tokpipe.kernels.bpe_encode.cache import Batch, copy_run, first_alike, remember
from tokpipe.kernels.bpe_encode.lanes import CELLS, LONGEST, Filled, merge_lanes, open_lane, read_lane
from tokpipe.kernels.bpe_encode.merges import Merges, byte_pair, merge_bytes
from tokpipe.kernels.bpe_encode.workspace import APART, FRAGMENT, FRAGMENTS, WHOLE, Tables, Workspace
from tokpipe.kernels.count.words import EMPTY, count_of
from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.pretokenize.split import BLANK, CASE_BIT, A, Stretch, Z, piece_end
from tokpipe.kernels.simd import BLOCK, at, between, lowest_bit, put, without_lowest_bit


class Rest(NamedTuple):
    """What a full batch had no room for: the end of a piece, which may be empty, and the pieces after it."""

    start: int
    end: int
    is_begun: bool  # its chunk is not finished


@inline
def _cut_piece(text: Array, i: int, past: int, count: int, batch: Batch, merges: Merges) -> tuple[int, int]:
    """Add fragments until the piece ends or the batch is full. Returns how far it got, and the batch's size.

    Characters stay whole: they are few enough to be in the cache.
    """
    put(batch.starts, count, i)
    while i < past - 1 and count < FRAGMENTS:
        size = min(past - 1 - i, FRAGMENTS - count, BLOCK - 1)
        seams = ~between(text, i + 1, 0x80, 0xBF) & ~(-1 << size)
        while seams:
            seam, seams = i + 1 + lowest_bit(seams), without_lowest_bit(seams)
            put(batch.ends, count, seam)
            put(batch.starts, count + 1, seam)
            count += at(merges.joinable, byte_pair(text, seam - 1)) ^ 1
        i += size
    if count == FRAGMENTS:
        return i, count
    put(batch.ends, count, past)
    return past, count + 1


@inline
def _is_plain_word(text: Array, i: int, end: int) -> bool:
    """ASCII letters, small but for the first, after at most a blank. Every pattern keeps that whole."""
    i += at(text, i) == BLANK
    small = between(text, i, A, Z) | between(text, i, A - CASE_BIT, Z - CASE_BIT) & 1
    return lowest_bit(~small) >= end - i


@inline
def fill_batch(text: Array, c: int, misses: int, piece: Rest, tables: Tables, work: Workspace) -> tuple[int, int, Rest]:
    """Fill a batch from the chunks that missed, going on with number `c` and the rest of a piece.

    Each turn takes a piece. It is one fragment if it is short, a plain word or a WHOLE token; any other is cut.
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
            is_whole = is_plain = False
            if i == past:
                is_plain = _is_plain_word(text, i, chunk.end)
                past = chunk.end if is_plain else piece_end(text, i, chunk, tables.splitter)
                is_whole = len(tables.wholes.words.counts) > 0 and count_of(tables.wholes, text, i, past) != EMPTY
            if is_whole or is_plain or past - i <= tables.uncut:
                put(batch.starts, f, i)
                put(batch.ends, f, past)
                i, count = past, f + 1
            else:
                i, count = _cut_piece(text, i, past, f, batch, tables.merges)
            is_all = (at(batch.ends, f) == chunk.end) & (not is_begun)  # and so needs no second line in the cache
            put(batch.roles, f, WHOLE if is_whole else at(chunks.roles, k) if is_all else FRAGMENT)
            is_begun = i < chunk.end
        put(work.fragments.chunk_ends, c, count)
        c += not is_begun
    return count, c, Rest(i, past, is_begun)


@inline
def merge_missed(text: Array, misses: int, o: int, tables: Tables, work: Workspace) -> None:
    """Add the ids of the fragments that missed to their batch's, from `o` on. Any that no lane takes gets none."""
    fragments, batch, count, c = work.fragments, work.fragments.batch, 0, 0
    for m in range(misses):
        f, twin = at(batch.missed, m), first_alike(batch, m, text, work.cache, fragments.keys, fragments.seen)
        put(fragments.twins, m, twin)
        put(batch.pasts, m, 0)
        put(batch.chosen, count, m)
        count += (twin == m) & (at(batch.ends, f) - at(batch.starts, f) <= LONGEST) & (at(batch.roles, f) != WHOLE)
    while c < count:
        filled = Filled(0, 0, 0)
        while c < count:
            m = at(batch.chosen, c)
            start, end = at(batch.starts, at(batch.missed, m)), at(batch.ends, at(batch.missed, m))
            if filled.cells + end - start >= CELLS:
                break
            put(batch.firsts, m, filled.cells)
            put(fragments.lanes, filled.lanes, m)
            filled, c = open_lane(work.lanes, filled, text, start, end, tables.characters, tables.merges), c + 1
        merge_lanes(work.lanes, filled, tables.merges)
        for lane in range(filled.lanes):
            m = at(fragments.lanes, lane)
            first, o = o, read_lane(work.lanes, at(batch.firsts, m), batch.ids, o)
            put(batch.firsts, m, first)
            put(batch.pasts, m, o)
    remember(batch, misses, (FRAGMENT, FRAGMENT), text, batch.ids, work.cache)


@inline
def write_missed(text: Array, m: int, out: Array, o: int, tables: Tables, work: Workspace) -> int:
    fragments, batch = work.fragments, work.fragments.batch
    twin = at(fragments.twins, m)
    if at(batch.pasts, twin):
        return copy_run(out, o, batch.ids, at(batch.firsts, twin), at(batch.pasts, twin))
    f = at(batch.missed, m)
    if at(batch.roles, f) != WHOLE:
        return merge_bytes(text, at(batch.starts, f), at(batch.ends, f), out, o, tables.merges, work.scratch)
    put(out, o, count_of(tables.wholes, text, at(batch.starts, f), at(batch.ends, f)))
    return o + 1
