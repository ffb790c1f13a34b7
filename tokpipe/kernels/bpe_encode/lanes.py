"""Merging many short runs at once, a vector of them with each instruction.

Alone, a run would wait for memory at every merge, since its next merge depends on the ranks just looked up, and the CPU
would guess most of its branches wrong. So the runs are sorted by size and put in *groups* of WIDTH. A group is a table
with a column for each run, its *lane*, and a row for each token, between rows of _EDGE. In a round, each lane makes its
next merge, and its later tokens move up by a row.

A rank is kept shifted up, so that its row fits in the bits below it. The least of those numbers, the lane's *pick*, is
then the next merge: the lowest rank, and of equal ranks the first.

The caller lists the runs, calls `merge_runs`, and then `read_run` for each.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import WIDTH, Array, Int32s, Vector
from tokpipe.kernels.bpe_encode.merges import ID_BITS, ID_MASK, MISSING, Merges, merge_ids, result_of
from tokpipe.kernels.bpe_encode.pair_table import (
    BELOW_RANK,
    NO_MERGE,
    RANK_SHIFT,
    PairTable,
    look_up_ranks,
    make_pair_scratch,
)
from tokpipe.kernels.buffers import staggered
from tokpipe.kernels.decorators import inline, stage
from tokpipe.kernels.simd import at, count_bits, lowest_bit, put, without_lowest_bit
from tokpipe.kernels.vectors import counting, gather, largest, put_vector, set_places, smaller, spread, vector_at, where

LONGEST_LANE = 512  # tokens; past this, moving a whole lane for each merge loses to a tree
MOST_RUNS = 1024
SKIP_SHIFT = ID_BITS  # above a run's id is the number of places after it that are not part of the run

_EDGE = ID_MASK  # in place of an id, at both ends of a lane
_NO_ROW = BELOW_RANK  # past every lane's end

# A group takes time by the square of its longest lane, however short the others are. So a few long ones go by a tree.
_LONG_LANE = 128  # tokens
_FEW_LANES = 4

_FEW_IDS = 6  # as most words have. They are read faster one by one than as a vector


class Runs(NamedTuple):
    """Runs of ids, as places in an array of the caller's."""

    starts: Int32s
    sizes: Int32s


class Round(NamedTuple):
    """The merges that are being made. A group is *busy* while it has any left, and has a vector in each part here."""

    groups: Int32s  # the busy ones
    tokens: Int32s  # three parts: the tokens before the new ones, the new ones, and those after them
    ranks: Int32s  # two parts: of joining the first of those to the second, and the second to the third


class Alone(NamedTuple):
    """The memory that `merge_ids` needs for one lane."""

    ids: Int32s
    widths: Int32s
    tree: Int32s


class Lanes(NamedTuple):
    """The runs that are being merged. A *cell* is a place in a row, among those of all groups."""

    runs: Runs  # as the caller lists them
    sorted_runs: Runs  # by lane
    run_lanes: Int32s  # by run
    size_places: Int32s  # by size, while sorting: the next lane for such a run

    first_cells: Int32s  # by group
    counts: Int32s  # by lane: its tokens
    picks: Int32s  # by lane
    round: Round
    pair_scratch: Int32s
    alone: Alone

    tokens: Int32s  # by cell
    ranks: Int32s  # by cell: that of joining its token to the next


def make_lanes() -> Lanes:
    """Return empty lanes."""
    starts, sizes, lane_starts, lane_sizes, run_lanes, counts, picks = staggered(7, MOST_RUNS + WIDTH, np.int32)
    first_cells, busy_groups = np.zeros((2, MOST_RUNS // WIDTH + 1), np.int32)
    round_tokens, round_ranks = staggered(2, 3 * MOST_RUNS, np.int32)
    cell_count = MOST_RUNS * (LONGEST_LANE + 2) + WIDTH * WIDTH  # `read_run` reads WIDTH rows at a time
    tokens, ranks = staggered(2, cell_count, np.int32)
    lone_ids, lone_widths = np.zeros((2, LONGEST_LANE), np.int32)
    return Lanes(
        runs=Runs(starts, sizes),
        sorted_runs=Runs(lane_starts, lane_sizes),
        run_lanes=run_lanes,
        size_places=np.zeros(LONGEST_LANE + 1, np.int32),
        first_cells=first_cells,
        counts=counts,
        picks=picks,
        round=Round(busy_groups, round_tokens, round_ranks),
        pair_scratch=make_pair_scratch(),
        alone=Alone(lone_ids, lone_widths, tree=np.zeros(4 * LONGEST_LANE, np.int32)),
        tokens=tokens,
        ranks=ranks,
    )


@inline
def _sort_runs(lanes: Lanes, count: int) -> int:
    """Give each of the first `count` runs a lane, the longest first. Return the number of groups."""
    places = lanes.size_places
    longest = 0
    for run in range(count):
        longest = max(longest, at(lanes.runs.sizes, run))
    for size in range(longest + 1):
        put(places, size, 0)
    for run in range(count):
        size = at(lanes.runs.sizes, run)
        put(places, size, at(places, size) + 1)
    lane = 0
    for size in range(longest, -1, -1):
        alike = at(places, size)
        put(places, size, lane)
        lane += alike
    for run in range(count):
        size = at(lanes.runs.sizes, run)
        lane = at(places, size)
        put(places, size, lane + 1)
        put(lanes.run_lanes, run, lane)
        put(lanes.sorted_runs.starts, lane, at(lanes.runs.starts, run))
        put(lanes.sorted_runs.sizes, lane, size)
    put_vector(lanes.sorted_runs.starts, count, 0)  # empty runs fill the last group
    put_vector(lanes.sorted_runs.sizes, count, 0)
    return (count + WIDTH - 1) // WIDTH


@inline
def _open_group(lanes: Lanes, group: int, run_ids: Array) -> None:
    """Write the tokens of a group after those of the one before."""
    places = vector_at(lanes.sorted_runs.starts, group * WIDTH)
    ends = places + vector_at(lanes.sorted_runs.sizes, group * WIDTH)
    counts = spread(0)
    cell = at(lanes.first_cells, group)
    put_vector(lanes.tokens, cell, _EDGE)
    while set_places(places < ends):
        goes_on = places < ends
        found = gather(run_ids, places)
        cell += WIDTH
        put_vector(lanes.tokens, cell, where(goes_on, found & ID_MASK, _EDGE))
        counts = where(goes_on, counts + 1, counts)
        places = where(goes_on, places + 1 + (found >> SKIP_SHIFT), ends)
    put_vector(lanes.tokens, cell + WIDTH, _EDGE)
    put_vector(lanes.counts, group * WIDTH, counts)
    put(lanes.first_cells, group + 1, cell + WIDTH)  # the groups share a row of edges


@inline
def _merge_alone(lanes: Lanes, group: int, lane: int, merges: Merges) -> None:
    """Make all the merges of one lane of a group that has just been opened."""
    ids, widths, tree = lanes.alone
    count = at(lanes.counts, group * WIDTH + lane)
    first_cell = at(lanes.first_cells, group) + WIDTH + lane
    for i in range(count):
        put(ids, i, at(lanes.tokens, first_cell + i * WIDTH))
        put(lanes.tokens, first_cell + i * WIDTH, _EDGE)
    merge_ids(ids, widths, count, merges, tree)
    i = written = 0
    while i < count:
        put(lanes.tokens, first_cell + written * WIDTH, at(ids, i))
        written += 1
        i += at(widths, i)
    put(lanes.counts, group * WIDTH + lane, written)


@inline
def _merge_long_lanes(lanes: Lanes, group: int, merges: Merges) -> None:
    """Merge each long lane of a group alone, if they are few."""
    long_lanes = set_places(vector_at(lanes.counts, group * WIDTH) > _LONG_LANE)
    if count_bits(long_lanes) > _FEW_LANES:
        return
    while long_lanes:
        _merge_alone(lanes, group, lowest_bit(long_lanes), merges)
        long_lanes = without_lowest_bit(long_lanes)


@inline
def _first_picks(lanes: Lanes, group: int) -> Vector:
    """Return the picks of a group whose ranks have been looked up."""
    picks = spread(NO_MERGE)
    rows = spread(0)
    for cell in range(at(lanes.first_cells, group), at(lanes.first_cells, group + 1), WIDTH):
        picks = smaller(picks, vector_at(lanes.ranks, cell) | rows)
        rows += 1
    return picks


@inline
def _settle_ties(lanes: Lanes, busy: int, merges: Merges) -> None:
    """Write the new tokens that their rank does not tell, as several merges share it."""
    for k in range(busy):
        group = at(lanes.round.groups, k)
        first_new = (busy + k) * WIDTH
        picks = vector_at(lanes.picks, group * WIDTH)
        tied = set_places((vector_at(lanes.round.tokens, first_new) == MISSING) & (picks < NO_MERGE))
        while tied:
            lane = lowest_bit(tied)
            tied = without_lowest_bit(tied)
            pick = at(lanes.picks, group * WIDTH + lane)
            cell = at(lanes.first_cells, group) + (pick & BELOW_RANK) * WIDTH + lane
            token = result_of(merges, pick >> RANK_SHIFT, at(lanes.tokens, cell), at(lanes.tokens, cell + WIDTH))
            put(lanes.round.tokens, first_new + lane, token)


@inline
def _begin_round(lanes: Lanes, busy: int, merges: Merges) -> None:
    """Write the token that each lane of the busy groups makes next, and its neighbours."""
    tokens = lanes.round.tokens
    for k in range(busy):
        group = at(lanes.round.groups, k)
        picks = vector_at(lanes.picks, group * WIDTH)
        merges_next = picks < NO_MERGE
        # A lane that is done gets the edge in cell 0 for both neighbours.
        cells = (picks & BELOW_RANK) * WIDTH + (counting() + at(lanes.first_cells, group))
        put_vector(tokens, k * WIDTH, gather(lanes.tokens, (cells - WIDTH) & merges_next))
        put_vector(tokens, (busy + k) * WIDTH, (picks >> RANK_SHIFT) & merges_next)
        put_vector(tokens, (2 * busy + k) * WIDTH, gather(lanes.tokens, (cells + 2 * WIDTH) & merges_next))

    # So far, the new tokens are ranks.
    new_cells = range(busy * WIDTH, 2 * busy * WIDTH, WIDTH)
    if merges.first_result != MISSING:
        for cell in new_cells:
            put_vector(tokens, cell, vector_at(tokens, cell) + merges.first_result)
    else:
        for cell in new_cells:
            put_vector(tokens, cell, gather(merges.results, vector_at(tokens, cell)))
        _settle_ties(lanes, busy, merges)


@inline
def _end_round(lanes: Lanes, k: int, busy: int) -> Vector:
    """Make the merges of busy group number `k`. Return its next picks."""
    group = at(lanes.round.groups, k)
    first_lane = group * WIDTH
    merges_now = vector_at(lanes.picks, first_lane) < NO_MERGE
    merged_rows = where(merges_now, vector_at(lanes.picks, first_lane) & BELOW_RANK, _NO_ROW)
    merged = vector_at(lanes.round.tokens, (busy + k) * WIDTH)
    ranks_before = vector_at(lanes.round.ranks, k * WIDTH)
    ranks_after = vector_at(lanes.round.ranks, (busy + k) * WIDTH)
    counts = vector_at(lanes.counts, first_lane)
    put_vector(lanes.counts, first_lane, where(merges_now, counts - 1, counts))

    picks = spread(NO_MERGE)
    rows = spread(1)
    first_cell = at(lanes.first_cells, group) + WIDTH
    for cell in range(first_cell, first_cell + largest(counts & merges_now) * WIDTH, WIDTH):
        moves_up = rows > merged_rows
        tokens = where(moves_up, vector_at(lanes.tokens, cell + WIDTH), vector_at(lanes.tokens, cell))
        ranks = where(moves_up, vector_at(lanes.ranks, cell + WIDTH), vector_at(lanes.ranks, cell))
        tokens = where(rows == merged_rows, merged, tokens)
        ranks = where(rows == merged_rows, ranks_after, ranks)
        ranks = where(rows + 1 == merged_rows, ranks_before, ranks)
        put_vector(lanes.tokens, cell, tokens)
        put_vector(lanes.ranks, cell, ranks)
        picks = smaller(picks, ranks | rows)
        rows += 1
    return picks


@inline
def _keep_if_busy(lanes: Lanes, group: int, picks: Vector, busy: int) -> int:
    """Note a group's picks, and list it after `busy` others if it has a merge left. Return how many are listed."""
    put_vector(lanes.picks, group * WIDTH, picks)
    put(lanes.round.groups, busy, group)
    return busy + (set_places(picks < NO_MERGE) != 0)


@stage
def merge_runs(lanes: Lanes, count: int, run_ids: Array, merges: Merges, table: PairTable) -> None:
    """Merge in the first `count` runs until none has a merge left. The place after each in `run_ids` is read too."""
    groups = _sort_runs(lanes, count)
    for group in range(groups):
        _open_group(lanes, group, run_ids)
        _merge_long_lanes(lanes, group, merges)
    cells = at(lanes.first_cells, groups)
    put_vector(lanes.ranks, cells, NO_MERGE)
    look_up_ranks(table, lanes.tokens, cells, WIDTH, lanes.ranks, lanes.pair_scratch)
    busy = 0
    for group in range(groups):
        busy = _keep_if_busy(lanes, group, _first_picks(lanes, group), busy)
    while busy:
        _begin_round(lanes, busy, merges)
        look_up_ranks(table, lanes.round.tokens, 2 * busy * WIDTH, busy * WIDTH, lanes.round.ranks, lanes.pair_scratch)
        still_busy = 0
        for k in range(busy):
            group = at(lanes.round.groups, k)
            still_busy = _keep_if_busy(lanes, group, _end_round(lanes, k, busy), still_busy)
        busy = still_busy


@inline
def read_run(lanes: Lanes, run: int, out: Array, written: int) -> int:
    """Write the ids of a run at `out[written]`, and return their end. It may write WIDTH more."""
    lane = at(lanes.run_lanes, run)
    end = written + at(lanes.counts, lane)
    first_cell = at(lanes.first_cells, lane // WIDTH) + WIDTH + lane % WIDTH
    if end - written <= _FEW_IDS:
        for row in range(_FEW_IDS):
            put(out, written + row, at(lanes.tokens, first_cell + row * WIDTH))
        return end
    cells = counting() * WIDTH + first_cell
    while True:
        put_vector(out, written, gather(lanes.tokens, cells))
        written += WIDTH
        if written >= end:
            return end
        cells += WIDTH * WIDTH
