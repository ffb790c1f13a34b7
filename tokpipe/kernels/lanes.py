"""Merging many short runs of bytes at once, one merge of each in a round.

Alone, a run would wait for memory at every merge, since its next merge depends on the ranks just looked up. Side by
side, the lookups of a round are all under way before the first is read, and no branch depends on what they find.

A lane is an EDGE, a cell for each token that it starts from, and filling up to a multiple of WINDOW cells.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.bpe import ID_BITS, MISSING, NO_RANK, Merges, bucket_of, byte_pair, rank_in
from tokpipe.kernels.characters import first_token
from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import WINDOW, at, least, prefetch, put, staggered

CELL_BITS = 32 - ID_BITS
CELLS = 1 << CELL_BITS
LONGEST = CELLS // 2  # bytes; past this, searching a whole lane for each merge loses to a tree
NO_MERGE = NO_RANK << CELL_BITS
EDGE = NO_RANK  # in place of an id


class Lanes(NamedTuple):
    merges: Array  # by cell: the rank of joining the token that starts here to the next, and the cell
    ids: Array  # by cell, at a token's first
    sizes: Array  # by cell, at a token's first and last
    firsts: Array  # by lane that may have a merge left: its first cell
    pasts: Array
    picks: Array  # its next merge
    cells: Array  # by lookup under way: where its rank belongs
    pairs: Array
    buckets: Array


class Filled(NamedTuple):
    lanes: int
    cells: int
    asked: int


def make_lanes() -> Lanes:
    return Lanes(*staggered(3, CELLS + WINDOW, np.uint32), *staggered(6, CELLS + 1))


@inline
def _ask(lanes: Lanes, asked: int, cell: int, left: int, right: int, is_needed: bool) -> int:
    put(lanes.cells, asked, cell)
    put(lanes.pairs, asked, left << ID_BITS | right)
    return asked + is_needed


@inline
def open_lane(
    lanes: Lanes, filled: Filled, text: Array, start: int, end: int, characters: Array, merges: Merges
) -> Filled:
    """It needs a cell more than it has bytes. It is not opened if a byte has no token."""
    cell, asked, i = filled.cells, filled.asked, start
    put(lanes.merges, cell, NO_MERGE)
    put(lanes.ids, cell, EDGE)
    put(lanes.sizes, cell, 1)
    before, began = EDGE, start
    while i < end:
        token, past = first_token(text, i, end, characters, merges)
        if token == MISSING:
            return filled
        asked = _ask(lanes, asked, cell, before, token, (past - began > 2) & (i > start))
        cell += 1
        # Right if this token and the next are bytes. Any other pair is asked for.
        put(lanes.merges, cell, at(merges.byte_ranks, byte_pair(text, i)) << CELL_BITS | cell)
        put(lanes.ids, cell, token)
        put(lanes.sizes, cell, 1)
        before, began, i = token, i, past
    for k in range(WINDOW):
        put(lanes.merges, cell + k, NO_MERGE)
    put(lanes.ids, cell + 1, EDGE)
    past = (cell + WINDOW) & -WINDOW
    put(lanes.firsts, filled.lanes, filled.cells)
    put(lanes.pasts, filled.lanes, past)
    return Filled(filled.lanes + 1, past, asked)


@inline
def merge_lanes(lanes: Lanes, filled: Filled, merges: Merges) -> None:
    count, asked = filled.lanes, filled.asked
    while count:
        for k in range(asked):
            bucket = bucket_of(merges.pairs, at(lanes.pairs, k))
            put(lanes.buckets, k, bucket)
            prefetch(merges.pairs, bucket)
        for k in range(asked):
            rank, cell = rank_in(merges.pairs, at(lanes.buckets, k), at(lanes.pairs, k)), at(lanes.cells, k)
            put(lanes.merges, cell, rank << CELL_BITS | cell)
            prefetch(merges.results, rank if rank != NO_RANK else 0)
        busy = asked = 0
        for lane in range(count):
            first, past = at(lanes.firsts, lane), at(lanes.pasts, lane)
            pick = least(lanes.merges, first, past - first)
            put(lanes.firsts, busy, first)
            put(lanes.pasts, busy, past)
            put(lanes.picks, busy, pick)
            busy += pick < NO_MERGE
        for lane in range(busy):
            cell, token = at(lanes.picks, lane) & (CELLS - 1), at(merges.results, at(lanes.picks, lane) >> CELL_BITS)
            before, seam = cell - at(lanes.sizes, cell - 1), cell + at(lanes.sizes, cell)
            after = seam + at(lanes.sizes, seam)
            left, right = at(lanes.ids, before), at(lanes.ids, after)
            put(lanes.ids, cell, token)
            put(lanes.sizes, cell, after - cell)
            put(lanes.sizes, after - 1, after - cell)
            put(lanes.merges, cell, NO_MERGE)
            put(lanes.merges, seam, NO_MERGE)
            asked = _ask(lanes, asked, before, left, token, left != EDGE)
            asked = _ask(lanes, asked, cell, token, right, right != EDGE)
        count = busy


@inline
def read_lane(lanes: Lanes, first: int, out: Array, o: int) -> int:
    cell = first + 1
    while at(lanes.ids, cell) != EDGE:
        put(out, o, at(lanes.ids, cell))
        cell, o = cell + at(lanes.sizes, cell), o + 1
    return o
