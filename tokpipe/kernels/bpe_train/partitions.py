"""The trainer's words, dealt over partitions. Each applies a merge alone and notes how its pair counts change.

Every pair that a merge makes or breaks is known by the token beside the merge, and by the side that it is on. Those
two make a *key*: see `key_of`. Before the first merge, a key is a pair of bytes instead.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int32Rows, Int32s, Int64Rows, Int64s, UInt32Rows
from tokpipe.kernels.bpe_train.cells import (
    BYTES,
    MARGIN,
    CellRows,
)
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, put

BYTE_PAIRS = BYTES * BYTES
MAX_CELLS = 1 << 30  # per partition, so that three places per cell can be numbered in 32 bits
BLOCK_BITS = 6  # of the cells in a block
LEFT, RIGHT = 0, 1
FIRST_KEY = 2  # of a token. Those below are the GAP's
KEY_BITS = 32  # in a change, below its group
END_OF_CHANGES = (1 << 63) - 1
MERGES_PER_ROUND = 64  # at most

_ROW_GAP = 16  # elements that keep one partition's counters off another's cache line


class Partitions(NamedTuple):
    """The words and their lists of places. Each array but the last two has a row per partition."""

    cells: CellRows

    # Words lie in runs of equal group and count. By run:
    run_ends: Int64Rows  # the cell at which it ends
    run_counts: Int64Rows
    run_groups: Int64Rows
    block_runs: Int32Rows  # by block of cells: the run in which it starts

    places: Int32Rows  # the lists of places
    place_counts: Int64Rows  # one number: from where on `places` is unused
    list_starts: UInt32Rows  # by list. The byte pairs' lists come first, then those that each merge wrote
    list_ends: UInt32Rows
    list_keys: Int32Rows  # by list: the neighbour that it is for
    token_lists: Int64Rows  # by token: its first list

    # What each merge of the last round stood beside, in order of group. At first, these two list the byte pairs.
    change_keys: Int64Rows  # a group above a key; and after each merge's last, END_OF_CHANGES
    change_amounts: Int64Rows  # with what weight
    change_counts: Int64Rows  # one number: how many places of those two are filled
    saved: Int64Rows  # the weight of a merge's occurrences, by its place in the round plus the group

    # Scratch. The first two are all zeros between merges.
    weights: Int64Rows  # by key: the sum of the counts of the words, for each occurrence in this group
    tallies: UInt32Rows  # by key: its occurrences

    # The merges of the last round, by their turns in it.
    ranges: Int64Rows  # where the list of each starts and ends in `places`
    made: Int32Rows  # the key and the place of each pair that they have made
    made_ends: Int64Rows  # after a 0, where each one's pairs end in `made`
    unlisted: Int64Rows  # two numbers: the round's first token, and the first whose lists are not written
    entered: Int32s  # the keys of the made pairs that are now counted
    entered_ends: Int64s  # after a 0, where each one's keys end in `entered`

    given: int  # tokens below this come from merges that are made whatever the counts, and so need every list


def make_partitions(
    word_cells: Array, runs: int, last_group: int, partition_count: int, given: int, token_count: int
) -> Partitions:
    """Return empty partitions for words of so many cells each.

    They have room for the worst case: a cell starts as one place, and a merge adds two. Unused pages cost no memory.
    """
    shares = (word_cells[partition::partition_count] for partition in range(partition_count))
    cells = 2 * MARGIN + max(int(share.sum()) for share in shares)
    group_count = 2 * last_group + 1  # also if the last ones have no words
    keys = max(2 * token_count, BYTE_PAIRS) + _ROW_GAP
    lists = BYTE_PAIRS + 2 * cells
    changes = min(2 * cells, max(group_count, MERGES_PER_ROUND) * keys) + MERGES_PER_ROUND + _ROW_GAP
    return Partitions(
        cells=np.zeros((partition_count, cells), np.uint16),
        run_ends=np.full((partition_count, runs), cells, np.int64),
        run_counts=np.zeros((partition_count, runs), np.int64),
        run_groups=np.zeros((partition_count, runs), np.int64),
        block_runs=np.empty((partition_count, 1 + (cells >> BLOCK_BITS)), np.int32),
        places=np.empty((partition_count, 3 * cells), np.int32),
        place_counts=np.zeros((partition_count, _ROW_GAP), np.int64),
        list_starts=np.empty((partition_count, lists), np.uint32),
        list_ends=np.empty((partition_count, lists), np.uint32),
        list_keys=np.empty((partition_count, lists), np.int32),
        token_lists=np.full((partition_count, token_count + _ROW_GAP), BYTE_PAIRS, np.int64),
        change_keys=np.empty((partition_count, changes), np.int64),
        change_amounts=np.empty((partition_count, changes), np.int64),
        change_counts=np.zeros((partition_count, _ROW_GAP), np.int64),
        saved=np.zeros((partition_count, group_count + MERGES_PER_ROUND + _ROW_GAP), np.int64),
        weights=np.zeros((partition_count, keys), np.int64),
        tallies=np.zeros((partition_count, keys), np.uint32),
        ranges=np.zeros((partition_count, 2 * MERGES_PER_ROUND + _ROW_GAP), np.int64),
        made=np.empty((partition_count, 2 * cells + _ROW_GAP), np.int32),
        made_ends=np.zeros((partition_count, MERGES_PER_ROUND + _ROW_GAP), np.int64),
        unlisted=np.full((partition_count, _ROW_GAP), BYTES, np.int64),
        entered=np.empty(partition_count * changes, np.int32),
        entered_ends=np.zeros(MERGES_PER_ROUND + 1, np.int64),
        given=given,
    )


@inline
def key_of(neighbour: int, side: int) -> int:
    """Return the key of a token on one side of a merge, or of a GAP."""
    return FIRST_KEY + 2 * neighbour + side


@inline
def split_key(key: int) -> tuple[int, int]:
    """Return the token and the side that a key stands for."""
    return (key - FIRST_KEY) >> 1, key & 1


@inline
def close_group(partitions: Partitions, partition: int, group: int, first: int, past: int) -> None:
    """Give the changes from `first` to `past` their group and their amounts, and clear the weights for the next."""
    change_keys = partitions.change_keys[partition]
    amounts = partitions.change_amounts[partition]
    weights = partitions.weights[partition]
    for change in range(first, past):
        key = at(change_keys, change)
        put(amounts, change, at(weights, key))
        put(weights, key, 0)
        put(change_keys, change, (group << KEY_BITS) | key)
    put(change_keys, past, END_OF_CHANGES)
