"""Merging many short runs of bytes at once, one merge of each in a round.

Alone, a run would wait for memory at every merge, since its next merge depends on the ranks just looked up. Side by
side, the lookups of a round are all under way before the first is read, and no branch depends on what they find.

Each run has a lane: an edge, a cell for each token that it starts from, and filling up to a multiple of LEAST_STEP
cells. A cell's rank has zeros below it, to which `least` adds the cell's place. So the least number in a lane is its
next merge: the lowest rank, and of equal ranks the leftmost.

Numbers that are used together are packed into one, which keeps each loop within the registers. In the comments,
"A above B" means that A is in the higher bits.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int64s, UInt32s
from tokpipe.kernels.bpe_encode.characters import BINS, NO_CHARACTER, Characters, whole_character
from tokpipe.kernels.bpe_encode.merges import (
    ID_BITS,
    ID_MASK,
    NO_RANK,
    Merges,
    bucket_of,
    byte_pair,
    rank_of_pair,
    result_of,
)
from tokpipe.kernels.buffers import staggered
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import LEAST_STEP, at, least, prefetch, put
from tokpipe.kernels.text.utf8 import LEAD_OF_TWO

LONGEST_LANE = 1 << 10  # bytes; past this, searching a whole lane for each merge loses to a tree
CELLS = 1 << 13  # of all lanes together

_PLACE_BITS = 32 - ID_BITS  # for a place in a lane, or a number of its cells, below an id or a rank
_PLACE_MASK = (1 << _PLACE_BITS) - 1
_CELL_BITS = 16  # for a cell among all
_CELL_MASK = (1 << _CELL_BITS) - 1
_EXTENT_BITS = 2 * _CELL_BITS  # for a lane's number of cells, above its first cell
_EXTENT_MASK = (1 << _EXTENT_BITS) - 1

_NO_MERGE = NO_RANK << _PLACE_BITS
_EDGE = ID_MASK  # in place of an id, at both ends of a lane
_EDGE_CELL = (_EDGE << _PLACE_BITS) | 1
_ANY_PARTNER = -1
_PREFETCH_AHEAD = 24  # lookups


class Lanes(NamedTuple):
    """The runs of bytes that are being merged."""

    ranks: UInt32s  # by cell: that of joining the token that starts here to the next, above _PLACE_BITS zeros
    tokens: UInt32s  # by cell, at a token's first and last: its id, above its number of cells
    busy: Int64s  # by lane that may have a merge left: its next merge, above its extent
    lookups: Int64s  # by lookup under way: the pair, above the cell where its rank belongs


class Filled(NamedTuple):
    """How much of the lanes' arrays is in use."""

    lanes: int
    cells: int
    lookup_count: int


def make_lanes() -> Lanes:
    """Return empty lanes."""
    ranks, tokens = staggered(2, CELLS + LEAST_STEP, np.uint32)
    busy, lookups = staggered(2, CELLS + 1 + _PREFETCH_AHEAD)
    return Lanes(ranks, tokens, busy, lookups)


@inline
def _add_lookup(lanes: Lanes, lookup_count: int, cell: int, left: int, right: int, is_needed: bool) -> int:
    """Ask for the rank of two ids to be written to a cell, if that is needed. Return the number of lookups."""
    pair = (left << ID_BITS) | right
    put(lanes.lookups, lookup_count, (pair << _CELL_BITS) | cell)
    return lookup_count + is_needed


@inline
def _may_be_partner(partners: int, token: int) -> bool:
    """Return whether a token's bin is in a mask of partners."""
    return (partners >> (token & (BINS - 1))) & 1 != 0


@inline
def open_lane(
    lanes: Lanes, filled: Filled, text: Array, start: int, end: int, characters: Characters, merges: Merges
) -> Filled:
    """Add a lane for `text[start:end]`, unless one of its bytes has no token. Return how much is then in use.

    It needs a cell more than it has bytes.
    """
    cell = filled.cells
    lookup_count = filled.lookup_count
    put(lanes.ranks, cell, _NO_MERGE)
    put(lanes.tokens, cell, _EDGE_CELL)

    # What is known of the token in `cell`, which is the last so far.
    last_token = _EDGE
    partners = 0
    last_is_character = False

    all_ids = 0  # negative once a byte's id is MISSING
    i = start
    while i < end:
        token, past, next_partners = whole_character(text, i, end, characters)
        if token != NO_CHARACTER:
            put(lanes.ranks, cell, _NO_MERGE)
            lookup_count = _add_lookup(lanes, lookup_count, cell, last_token, token, _may_be_partner(partners, token))
            last_token = token
            partners = next_partners
            last_is_character = True
            cell += 1
            i = past
            put(lanes.tokens, cell, (token << _PLACE_BITS) | 1)
            put(lanes.ranks, cell, _NO_MERGE)
            continue

        # Take single bytes up to the next lead byte. Two bytes need no lookup: their rank is in a table of its own.
        token = at(merges.byte_ids, at(text, i))
        is_needed = _may_be_partner(partners, token) & last_is_character
        lookup_count = _add_lookup(lanes, lookup_count, cell, last_token, token, is_needed)
        partners = _ANY_PARTNER
        last_is_character = False
        while True:
            last_token = at(merges.byte_ids, at(text, i))
            cell += 1
            put(lanes.tokens, cell, (last_token << _PLACE_BITS) | 1)
            put(lanes.ranks, cell, at(merges.byte_ranks, byte_pair(text, i)) << _PLACE_BITS)
            all_ids |= last_token
            i += 1
            if (i == end) | (at(text, i) >= LEAD_OF_TWO):
                break
    if all_ids < 0:
        return filled
    return _close_lane(lanes, filled, cell, lookup_count)


@inline
def open_lane_of_ids(lanes: Lanes, filled: Filled, ids: Array, count: int) -> Filled:
    """Add a lane for the first `count` of some ids. Return how much is then in use. It needs a cell more."""
    cell = filled.cells
    lookup_count = filled.lookup_count
    put(lanes.ranks, cell, _NO_MERGE)
    put(lanes.tokens, cell, _EDGE_CELL)
    last_token = _EDGE
    for k in range(count):
        token = at(ids, k)
        lookup_count = _add_lookup(lanes, lookup_count, cell, last_token, token, k > 0)
        cell += 1
        put(lanes.tokens, cell, (token << _PLACE_BITS) | 1)
        last_token = token
    return _close_lane(lanes, filled, cell, lookup_count)


@inline
def _close_lane(lanes: Lanes, filled: Filled, cell: int, lookup_count: int) -> Filled:
    """End the newest lane after `cell`. Return how much is then in use."""
    for k in range(LEAST_STEP):
        put(lanes.ranks, cell + k, _NO_MERGE)
    put(lanes.tokens, cell + 1, _EDGE_CELL)
    past_lane = (cell + LEAST_STEP) & -LEAST_STEP  # the next multiple of it
    cell_count = past_lane - filled.cells
    put(lanes.busy, filled.lanes, (cell_count << _CELL_BITS) | filled.cells)
    return Filled(filled.lanes + 1, past_lane, lookup_count)


@inline
def _look_up_ranks(lanes: Lanes, lookup_count: int, pairs: Array) -> None:
    """Write the rank that each lookup asks for to its cell."""
    for k in range(min(lookup_count, _PREFETCH_AHEAD)):
        prefetch(pairs, bucket_of(pairs, at(lanes.lookups, k) >> _CELL_BITS))
    for k in range(lookup_count):
        later_pair = at(lanes.lookups, k + _PREFETCH_AHEAD) >> _CELL_BITS
        prefetch(pairs, bucket_of(pairs, later_pair))
        pair = at(lanes.lookups, k) >> _CELL_BITS
        cell = at(lanes.lookups, k) & _CELL_MASK
        put(lanes.ranks, cell, rank_of_pair(pairs, pair) << _PLACE_BITS)


@inline
def _pick_merges(lanes: Lanes, count: int, results: Array) -> int:
    """Note the next merge of each busy lane, and drop the lanes that have none. Return how many are left."""
    still_busy = 0
    for k in range(count):
        extent = at(lanes.busy, k) & _EXTENT_MASK
        first_cell = extent & _CELL_MASK
        cell_count = extent >> _CELL_BITS
        pick = least(lanes.ranks, first_cell, cell_count)  # a rank, above the place in the lane
        prefetch(results, min(pick >> _PLACE_BITS, len(results) - 1))
        put(lanes.busy, still_busy, (pick << _EXTENT_BITS) | extent)
        still_busy += pick < _NO_MERGE
    return still_busy


@inline
def _apply_merges(lanes: Lanes, count: int, merges: Merges) -> int:
    """Make the next merge of each busy lane, and ask for the ranks of the new pairs. Return the number of lookups."""
    tokens = lanes.tokens
    lookup_count = 0
    for k in range(count):
        first_cell = at(lanes.busy, k) & _CELL_MASK
        pick = at(lanes.busy, k) >> _EXTENT_BITS
        cell = first_cell + (pick & _PLACE_MASK)
        seam = cell + (at(tokens, cell) & _PLACE_MASK)
        rank = (pick >> _PLACE_BITS) & ID_MASK
        token = result_of(merges, rank, at(tokens, cell) >> _PLACE_BITS, at(tokens, seam) >> _PLACE_BITS)

        cell_after = seam + (at(tokens, seam) & _PLACE_MASK)
        cell_before = cell - (at(tokens, cell - 1) & _PLACE_MASK)
        token_before = at(tokens, cell - 1) >> _PLACE_BITS
        token_after = at(tokens, cell_after) >> _PLACE_BITS

        merged = (token << _PLACE_BITS) | (cell_after - cell)
        put(tokens, cell, merged)
        put(tokens, cell_after - 1, merged)
        put(lanes.ranks, cell, _NO_MERGE)
        put(lanes.ranks, seam, _NO_MERGE)
        lookup_count = _add_lookup(lanes, lookup_count, cell_before, token_before, token, token_before != _EDGE)
        lookup_count = _add_lookup(lanes, lookup_count, cell, token, token_after, token_after != _EDGE)
    return lookup_count


@inline
def merge_lanes(lanes: Lanes, filled: Filled, merges: Merges) -> None:
    """Merge in all open lanes until none has a merge left."""
    busy = filled.lanes
    lookup_count = filled.lookup_count
    while busy:
        _look_up_ranks(lanes, lookup_count, merges.pairs)
        busy = _pick_merges(lanes, busy, merges.results)
        lookup_count = _apply_merges(lanes, busy, merges)


@inline
def read_lane(lanes: Lanes, first_cell: int, out: Array, written: int) -> int:
    """Write the ids of a lane at `out[written]`, and return their end."""
    cell = first_cell + 1
    content = at(lanes.tokens, cell)
    while content >> _PLACE_BITS != _EDGE:
        put(out, written, content >> _PLACE_BITS)
        cell += content & _PLACE_MASK
        written += 1
        content = at(lanes.tokens, cell)
    return written
