"""Merging many short runs of bytes at once, one merge of each in a round.

Alone, a run would wait for memory at every merge, since its next merge depends on the ranks just looked up. Side by
side, the lookups of a round are all under way before the first is read, and no branch depends on what they find.

A lane is an EDGE, a cell for each token that it starts from, and filling up to a multiple of WINDOW cells.
Numbers that are used together share a word, which keeps each loop within the registers.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.bpe_encode.characters import KINDS, Characters, whole_character
from tokpipe.kernels.bpe_encode.merges import ID_BITS, NO_RANK, Merges, bucket_of, byte_pair, rank_in, result_of
from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import WINDOW, at, least, prefetch, put, staggered

LOW_BITS = 32 - ID_BITS  # below an id or a rank
LOW = (1 << LOW_BITS) - 1
LONGEST = 1 << 10  # bytes; past this, searching a whole lane for each merge loses to a tree
CELL_BITS = 16
CELL = (1 << CELL_BITS) - 1
CELLS = 1 << 13
SPAN_BITS = 2 * CELL_BITS  # a lane's number of cells, and its first
AHEAD = 24  # lookups
NO_MERGE = NO_RANK << LOW_BITS
EDGE = NO_RANK  # in place of an id


class Lanes(NamedTuple):
    ranks: Array  # by cell: of joining the token that starts here to the next, above LOW_BITS zeros
    tokens: Array  # by cell, at a token's first and last: its id, and its number of cells
    busy: Array  # by lane that may have a merge left: its next merge, above its span
    asked: Array  # by lookup under way: the pair, and the cell where its rank belongs


class Filled(NamedTuple):
    lanes: int
    cells: int
    asked: int


def make_lanes() -> Lanes:
    return Lanes(*staggered(2, CELLS + WINDOW, np.uint32), *staggered(2, CELLS + 1 + AHEAD))


@inline
def _ask(lanes: Lanes, asked: int, cell: int, left: int, right: int, is_needed: bool) -> int:
    put(lanes.asked, asked, (left << ID_BITS | right) << CELL_BITS | cell)
    return asked + is_needed


@inline
def open_lane(
    lanes: Lanes, filled: Filled, text: Array, start: int, end: int, characters: Characters, merges: Merges
) -> Filled:
    """It needs a cell more than it has bytes. It is not opened if a byte has no token."""
    cell, asked, i = filled.cells, filled.asked, start
    put(lanes.ranks, cell, NO_MERGE)
    put(lanes.tokens, cell, EDGE << LOW_BITS | 1)
    before, partners, is_character, all_ids = EDGE, 0, False, 0
    while i < end:
        token, past, own = whole_character(text, i, end, characters)
        if token:
            put(lanes.ranks, cell, NO_MERGE)
            asked = _ask(lanes, asked, cell, before, token, partners >> (token & KINDS - 1) & 1 != 0)
            before, partners, is_character, cell, i = token, own, True, cell + 1, past
            put(lanes.tokens, cell, token << LOW_BITS | 1)
            put(lanes.ranks, cell, NO_MERGE)
            continue
        token = at(merges.byte_ids, at(text, i))
        asked = _ask(lanes, asked, cell, before, token, (partners >> (token & KINDS - 1) & 1 != 0) & is_character)
        partners, is_character = -1, False
        while True:  # two bytes have their rank in a table of their own
            before, cell = at(merges.byte_ids, at(text, i)), cell + 1
            put(lanes.tokens, cell, before << LOW_BITS | 1)
            put(lanes.ranks, cell, at(merges.byte_ranks, byte_pair(text, i)) << LOW_BITS)
            all_ids, i = all_ids | before, i + 1
            if (i == end) | (at(text, i) >= 0xC0):
                break
    if all_ids < 0:
        return filled
    for k in range(WINDOW):
        put(lanes.ranks, cell + k, NO_MERGE)
    put(lanes.tokens, cell + 1, EDGE << LOW_BITS | 1)
    past = (cell + WINDOW) & -WINDOW
    put(lanes.busy, filled.lanes, (past - filled.cells) << CELL_BITS | filled.cells)
    return Filled(filled.lanes + 1, past, asked)


@inline
def _answer(lanes: Lanes, asked: int, pairs: Array) -> None:
    for k in range(min(asked, AHEAD)):
        prefetch(pairs, bucket_of(pairs, at(lanes.asked, k) >> CELL_BITS))
    for k in range(asked):
        prefetch(pairs, bucket_of(pairs, at(lanes.asked, k + AHEAD) >> CELL_BITS))
        pair, cell = at(lanes.asked, k) >> CELL_BITS, at(lanes.asked, k) & CELL
        put(lanes.ranks, cell, rank_in(pairs, bucket_of(pairs, pair), pair) << LOW_BITS)


@inline
def _pick(lanes: Lanes, count: int) -> int:
    """Drop the lanes that are done. Returns how many are left."""
    busy = 0
    for k in range(count):
        span = at(lanes.busy, k) & (1 << SPAN_BITS) - 1
        pick = least(lanes.ranks, span & CELL, span >> CELL_BITS)  # a rank, and below it the place in the lane
        put(lanes.busy, busy, pick << SPAN_BITS | span)
        busy += pick < NO_MERGE
    return busy


@inline
def _apply(lanes: Lanes, count: int, merges: Merges) -> int:
    """Returns the number of pairs that this makes."""
    tokens, asked = lanes.tokens, 0
    for k in range(count):
        first, pick = at(lanes.busy, k) & CELL, at(lanes.busy, k) >> SPAN_BITS
        cell, token = first + (pick & LOW), result_of(merges, pick >> LOW_BITS & NO_RANK)
        seam = cell + (at(tokens, cell) & LOW)
        after = seam + (at(tokens, seam) & LOW)
        before, left, right = (
            cell - (at(tokens, cell - 1) & LOW),
            at(tokens, cell - 1) >> LOW_BITS,
            at(tokens, after) >> LOW_BITS,
        )
        put(tokens, cell, token << LOW_BITS | after - cell)
        put(tokens, after - 1, token << LOW_BITS | after - cell)
        put(lanes.ranks, cell, NO_MERGE)
        put(lanes.ranks, seam, NO_MERGE)
        asked = _ask(lanes, asked, before, left, token, left != EDGE)
        asked = _ask(lanes, asked, cell, token, right, right != EDGE)
    return asked


@inline
def merge_lanes(lanes: Lanes, filled: Filled, merges: Merges) -> None:
    count, asked = filled.lanes, filled.asked
    while count:
        _answer(lanes, asked, merges.pairs)
        count = _pick(lanes, count)
        asked = _apply(lanes, count, merges)


@inline
def read_lane(lanes: Lanes, first: int, out: Array, o: int) -> int:
    cell = first + 1
    token = at(lanes.tokens, cell)
    while token >> LOW_BITS != EDGE:
        put(out, o, token >> LOW_BITS)
        cell, o = cell + (token & LOW), o + 1
        token = at(lanes.tokens, cell)
    return o
