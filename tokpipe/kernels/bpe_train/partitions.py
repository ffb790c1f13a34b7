"""The trainer's words, dealt over partitions. Each applies a merge alone and notes how its pair counts change.

A word is a cell per byte, then a GAP. A token's id stands in its first cell, and its other cells are negative;
the last of them names the token too, so both neighbours of a token are one read away.

Each occurrence of a pair is made by the merge that makes the later of its two tokens. That merge therefore
writes the pair's whole list of places at once, in ascending order, and the list is never added to. Places go
stale as their tokens are merged away, and are checked when they are used.

Every pair that a merge makes or breaks is known by the token beside the merge, and by the side that it is on. Those
two make a *key*: twice the id, plus LEFT or RIGHT. Before the first merge, a key is a pair of bytes instead.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int16s, Int32Rows, Int64Rows, Int64s, UInt32Rows
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, prefetch, put

BYTES = 256
BYTE_PAIRS = BYTES * BYTES
GAP = -1
MAX_CELLS = 1 << 30  # per partition, so that three places per cell can be numbered in 32 bits
LEFT, RIGHT = 0, 1
KEY_BITS = 32  # in a change, below its group
END_OF_CHANGES = (1 << 63) - 1

_PREFETCH_AHEAD = 12  # places
_ROW_GAP = 16  # elements that keep one partition's counters off another's cache line


class Partitions(NamedTuple):
    """The words and their lists of places. Every array has a row per partition."""

    cells: Int32Rows

    # Words lie in runs of equal group and count. By run:
    run_ends: Int64Rows  # the cell at which it ends
    run_counts: Int64Rows
    run_groups: Int64Rows

    places: Int32Rows  # the lists of places, end to end
    list_starts: UInt32Rows  # by list. The byte pairs' lists come first, then those that each merge wrote
    list_keys: Int32Rows  # by list: the neighbour that it is for
    token_lists: Int64Rows  # by token: its first list

    # What the last merge stood beside, in order of group. At first, these two list the byte pairs.
    change_keys: Int64Rows  # a group above a key; and after the last, END_OF_CHANGES
    change_amounts: Int64Rows  # with what weight
    saved: Int64Rows  # by group: the weight of the last merge's occurrences

    # Scratch. The first two are all zeros between merges.
    weights: Int64Rows  # by key: the sum of the counts of the words, for each occurrence in this group
    tallies: UInt32Rows  # by key: its occurrences
    neighbours: Int32Rows  # the two keys beside each occurrence


def make_partitions(
    word_cells: Array, runs: int, last_group: int, partition_count: int, token_count: int
) -> Partitions:
    """Return empty partitions for words of so many cells each.

    They have room for the worst case: a cell starts as one place, and a merge adds two. Unused pages cost no memory.
    """
    shares = (word_cells[partition::partition_count] for partition in range(partition_count))
    cells = 1 + max(int(share.sum()) for share in shares)
    group_count = 2 * last_group + 1  # also if the last ones have no words
    keys = max(2 * token_count, BYTE_PAIRS) + _ROW_GAP
    lists = BYTE_PAIRS + 2 * cells
    changes = min(2 * cells, group_count * keys) + _ROW_GAP
    return Partitions(
        cells=np.empty((partition_count, cells), np.int32),
        run_ends=np.full((partition_count, runs), cells, np.int64),
        run_counts=np.zeros((partition_count, runs), np.int64),
        run_groups=np.zeros((partition_count, runs), np.int64),
        places=np.empty((partition_count, 3 * cells + _PREFETCH_AHEAD), np.int32),
        list_starts=np.zeros((partition_count, lists + 1), np.uint32),
        list_keys=np.empty((partition_count, lists), np.int32),
        token_lists=np.full((partition_count, token_count + _ROW_GAP), BYTE_PAIRS, np.int64),
        change_keys=np.empty((partition_count, changes), np.int64),
        change_amounts=np.empty((partition_count, changes), np.int64),
        saved=np.zeros((partition_count, group_count + _ROW_GAP), np.int64),
        weights=np.zeros((partition_count, keys), np.int64),
        tallies=np.zeros((partition_count, keys), np.uint32),
        neighbours=np.empty((partition_count, 2 * cells), np.int32),
    )


@inline
def key_of(neighbour: int, side: int) -> int:
    """Return the key of a token on one side of a merge. That of a GAP is negative."""
    return 2 * neighbour + side


@inline
def split_key(key: int) -> tuple[int, int]:
    """Return the token and the side that a key stands for."""
    return key >> 1, key & 1


@inline
def _note_change(change_keys: Array, weights: Array, changes: int, key: int, weight: int) -> int:
    """Add to a key's weight, and list it among the changes if it had none. Return how many changes there are."""
    put(change_keys, changes, key)
    put(weights, key, at(weights, key) + weight)
    is_new = at(weights, key) == weight
    return changes + is_new


@inline
def _close_group(partitions: Partitions, partition: int, group: int, first: int, past: int) -> None:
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


@inline
def _list_byte_pairs(cells: Array, size: int, list_starts: Array, places: Array, tallies: Array) -> None:
    """Write the list of places of each byte pair. `list_starts` comes with each list's size, one place late."""
    for pair in range(BYTE_PAIRS):
        list_starts[pair + 1] += list_starts[pair]
    for place in range(1, size - 1):
        left = at(cells, place)
        right = at(cells, place + 1)
        if left != GAP and right != GAP:
            pair = left * BYTES + right
            put(places, at(list_starts, pair) + at(tallies, pair), place)
            tallies[pair] += 1
    for pair in range(BYTE_PAIRS):
        put(tallies, pair, 0)


@kernel
def fill_partition(
    partitions: Partitions, partition: int, words: Words, groups: Int16s, order: Int64s, byte_ids: Int64s
) -> None:
    """Give a partition every n-th word of `order`, which is by group and count, and list and count its byte pairs."""
    cells = partitions.cells[partition]
    list_starts = partitions.list_starts[partition]
    change_keys = partitions.change_keys[partition]
    weights = partitions.weights[partition]
    put(cells, 0, GAP)
    size = 1
    run = -1
    group = first_change = changes = 0
    for turn in range(partition, len(order), len(partitions.cells)):
        word = at(order, turn)
        count = at(words.counts, word)
        if run < 0 or count != partitions.run_counts[partition, run] or at(groups, word) != group:
            if at(groups, word) != group:
                _close_group(partitions, partition, group, first_change, changes)
                group = at(groups, word)
                first_change = changes
            run += 1
            partitions.run_counts[partition, run] = count
            partitions.run_groups[partition, run] = group
        before = GAP
        for i in range(at(words.bounds, word), at(words.bounds, word + 1)):
            token = at(byte_ids, at(words.text, i))
            if before != GAP:
                pair = before * BYTES + token
                changes = _note_change(change_keys, weights, changes, pair, count)
                list_starts[pair + 1] += 1
            put(cells, size, token)
            size += 1
            before = token
        put(cells, size, GAP)
        size += 1
        partitions.run_ends[partition, run] = size
    _close_group(partitions, partition, group, first_change, changes)
    _list_byte_pairs(cells, size, list_starts, partitions.places[partition], partitions.tallies[partition])


@inline
def _find_places(partitions: Partitions, partition: int, left: int, right: int) -> tuple[int, int]:
    """Return the range of `places` that lists where a pair may still occur."""
    list_starts = partitions.list_starts[partition]
    later = max(left, right)
    if later < BYTES:
        pair = left * BYTES + right
        return at(list_starts, pair), at(list_starts, pair + 1)
    key = key_of(left, LEFT) if right == later else key_of(right, RIGHT)
    list_keys = partitions.list_keys[partition]
    token_lists = partitions.token_lists[partition]
    for index in range(at(token_lists, later), at(token_lists, later + 1)):
        if at(list_keys, index) == key:
            return at(list_starts, index), at(list_starts, index + 1)
    return 0, 0


@inline
def _flip(value: int) -> int:
    """Return what the inner cells of a token hold, given its id, or the other way round. GAP stays GAP."""
    return -2 - value


@inline
def _run_at(run_ends: Array, low: int, place: int) -> int:
    """Return the run that a cell is in, which is known to be `low` or a later one."""
    high = len(run_ends) - 1
    while low < high:
        middle = (low + high) >> 1
        if at(run_ends, middle) <= place:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def apply_merge(partitions: Partitions, partition: int, left: int, right: int, token: int, lengths: Array) -> None:
    """Replace a pair by `token`, from left to right, note the changes, and list the pairs that this makes."""
    cells = partitions.cells[partition]
    places = partitions.places[partition]
    neighbours = partitions.neighbours[partition]
    tallies = partitions.tallies[partition]
    list_keys = partitions.list_keys[partition]
    saved = partitions.saved[partition]
    change_keys = partitions.change_keys[partition]
    weights = partitions.weights[partition]
    run_groups = partitions.run_groups[partition]
    run_ends = partitions.run_ends[partition]
    run_counts = partitions.run_counts[partition]
    list_starts = partitions.list_starts[partition]

    first, past = _find_places(partitions, partition, left, right)
    left_length = at(lengths, left)
    length = at(lengths, token)
    first_list = past_list = at(partitions.token_lists[partition], token)
    merged = run = first_change = changes = 0
    group = at(run_groups, 0)

    # Merge each occurrence, and tally its neighbours.
    for listed in range(first, past):
        prefetch(cells, at(places, listed + _PREFETCH_AHEAD))
        place = at(places, listed)
        if at(cells, place) != left or at(cells, place + left_length) != right:  # it has gone stale
            continue
        if place >= at(run_ends, run):
            run = _run_at(run_ends, run, place)
            if at(run_groups, run) != group:
                _close_group(partitions, partition, group, first_change, changes)
                group = at(run_groups, run)
                first_change = changes
        cell_before = at(cells, place - 1)
        after = at(cells, place + length)
        before = max(cell_before, _flip(cell_before))  # the id, whether that is a first cell or an inner one
        put(cells, place, token)
        put(cells, place + left_length, _flip(token))
        put(cells, place + length - 1, _flip(token))
        for side, key in enumerate((key_of(before, LEFT), key_of(after, RIGHT))):
            put(neighbours, 2 * merged + side, key)
            if key >= 0:
                put(list_keys, past_list, key)
                past_list += at(tallies, key) == 0
                put(tallies, key, at(tallies, key) + 1)
                changes = _note_change(change_keys, weights, changes, key, at(run_counts, run))
        put(saved, group, at(saved, group) + at(run_counts, run))
        put(places, first + merged, place)  # the pair's own list is used up, so it can hold the merged places
        merged += 1
    _close_group(partitions, partition, group, first_change, changes)

    # Lay out a list for each neighbour. Its tally becomes the index in `places` at which its list goes on.
    partitions.token_lists[partition, token + 1] = past_list
    for index in range(first_list, past_list):
        key = at(list_keys, index)
        list_start = at(list_starts, index)
        put(list_starts, index + 1, list_start + at(tallies, key))
        put(tallies, key, list_start)

    # Fill the lists. A pair's place is the first cell of its left token.
    for noted in range(2 * merged):
        key = at(neighbours, noted)
        if key >= 0:
            neighbour, side = split_key(key)
            cells_back = at(lengths, neighbour) if side == LEFT else 0
            occurrence = noted >> 1
            put(places, at(tallies, key), at(places, first + occurrence) - cells_back)
            put(tallies, key, at(tallies, key) + 1)
    for index in range(first_list, past_list):
        put(tallies, at(list_keys, index), 0)
