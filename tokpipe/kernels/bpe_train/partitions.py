"""The trainer's words, dealt over shards. Each shard applies a merge alone and notes how its pair counts change.

A word is a cell per byte, then a GAP. A token's id stands in its first cell, and its other cells are negative;
the last of them names the token too, so both neighbours of a token are one read away.

Each occurrence of a pair is made by the merge that makes the later of its two tokens. That merge therefore
writes the pair's whole list of places at once, in ascending order, and the list is never added to. Places go
stale as their tokens are merged away, and are checked when they are used.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.count.words import Words
from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import at, prefetch, put

BYTES = 256
BYTE_PAIRS = BYTES * BYTES
GAP = -1
MAX_CELLS = 1 << 30  # per shard, so that three places per cell can be numbered in 32 bits
AHEAD = 12
LEFT, RIGHT = 0, 1  # a neighbour's key is twice its id, plus the side it is on
KEY_BITS = 32
END = (1 << 63) - 1
ROW = 16  # elements that keep one shard's counters off another's cache line


class Shards(NamedTuple):
    """Every array has a row per shard."""

    cells: Array
    run_ends: Array  # words lie in runs of equal group and count; the cell at which each run ends
    run_counts: Array
    run_groups: Array
    places: Array  # the lists of places, end to end
    list_starts: Array  # the byte pairs' lists come first, then those that each merge wrote
    list_keys: Array  # the neighbour that each list is for
    token_lists: Array  # by token: its first list
    change_keys: Array  # what the last merge stood beside: a group and a neighbour, in order of group, then END
    change_amounts: Array  # with what weight. At first, these two list the byte pairs
    saved: Array  # by group: the weight of the last merge's occurrences
    weights: Array  # by neighbour: scratch
    tallies: Array  # by neighbour: scratch
    neighbours: Array  # scratch: the two keys beside each occurrence


def make_shards(sizes: Array, runs: int, groups: int, shard_count: int, tokens: int) -> Shards:
    """For words of so many cells each, and groups up to that number.

    It has room for the worst case: a cell starts one list entry, and a merge adds two. Unused pages cost no memory.
    """
    cells = 1 + max(int(sizes[shard::shard_count].sum()) for shard in range(shard_count))
    group_count = 2 * groups + 1  # also if the last ones have no words
    keys = max(2 * tokens, BYTE_PAIRS) + ROW
    return Shards(
        cells=np.empty((shard_count, cells), np.int32),
        run_ends=np.full((shard_count, runs), cells, np.int64),
        run_counts=np.zeros((shard_count, runs), np.int64),
        run_groups=np.zeros((shard_count, runs), np.int64),
        places=np.empty((shard_count, 3 * cells + AHEAD), np.int32),
        list_starts=np.zeros((shard_count, BYTE_PAIRS + 2 * cells + 1), np.uint32),
        list_keys=np.empty((shard_count, BYTE_PAIRS + 2 * cells), np.int32),
        token_lists=np.full((shard_count, tokens + ROW), BYTE_PAIRS, np.int64),
        change_keys=np.empty((shard_count, min(2 * cells, group_count * keys) + ROW), np.int64),
        change_amounts=np.empty((shard_count, min(2 * cells, group_count * keys) + ROW), np.int64),
        saved=np.zeros((shard_count, group_count + ROW), np.int64),
        weights=np.zeros((shard_count, keys), np.int64),
        tallies=np.zeros((shard_count, keys), np.uint32),
        neighbours=np.empty((shard_count, 2 * cells), np.int32),
    )


@inline
def _note(keys: Array, weights: Array, noted: int, key: int, weight: int) -> int:
    put(keys, noted, key)
    put(weights, key, at(weights, key) + weight)
    return noted + (at(weights, key) == weight)


@inline
def _close_group(shards: Shards, shard: int, group: int, first: int, noted: int) -> None:
    keys, amounts, weights = shards.change_keys[shard], shards.change_amounts[shard], shards.weights[shard]
    for k in range(first, noted):
        put(amounts, k, at(weights, at(keys, k)))
        put(weights, at(keys, k), 0)
        put(keys, k, group << KEY_BITS | at(keys, k))
    put(keys, noted, END)


@kernel
def fill_shard(shards: Shards, shard: int, words: Words, groups: Array, order: Array, byte_ids: Array) -> None:
    """Take every n-th word of `order`, which is by group and count, and list and count the byte pairs."""
    cells, starts, places = shards.cells[shard], shards.list_starts[shard], shards.places[shard]
    keys, weights, tallies = shards.change_keys[shard], shards.weights[shard], shards.tallies[shard]
    put(cells, 0, GAP)
    size, run, group, first, noted = 1, -1, 0, 0, 0
    for k in range(shard, len(order), len(shards.cells)):
        word = at(order, k)
        count, before = at(words.counts, word), GAP
        if run < 0 or count != shards.run_counts[shard, run] or at(groups, word) != group:
            if at(groups, word) != group:
                _close_group(shards, shard, group, first, noted)
                group, first = at(groups, word), noted
            run += 1
            shards.run_counts[shard, run], shards.run_groups[shard, run] = count, group
        for i in range(at(words.bounds, word), at(words.bounds, word + 1)):
            token = at(byte_ids, at(words.text, i))
            if before != GAP:
                noted = _note(keys, weights, noted, before * BYTES + token, count)
                starts[before * BYTES + token + 1] += 1
            put(cells, size, token)
            size, before = size + 1, token
        put(cells, size, GAP)
        size += 1
        shards.run_ends[shard, run] = size
    _close_group(shards, shard, group, first, noted)
    for pair in range(BYTE_PAIRS):
        starts[pair + 1] += starts[pair]
    for place in range(1, size - 1):
        left, right = at(cells, place), at(cells, place + 1)
        if left != GAP and right != GAP:
            pair = left * BYTES + right
            put(places, at(starts, pair) + at(tallies, pair), place)
            tallies[pair] += 1
    for pair in range(BYTE_PAIRS):
        put(tallies, pair, 0)


@inline
def _find_places(shards: Shards, shard: int, left: int, right: int) -> tuple[int, int]:
    """The range of `places` in which the pair may still occur."""
    starts, later = shards.list_starts[shard], max(left, right)
    if later < BYTES:
        return at(starts, left * BYTES + right), at(starts, left * BYTES + right + 1)
    key = 2 * left + LEFT if right == later else 2 * right + RIGHT
    keys, lists = shards.list_keys[shard], shards.token_lists[shard]
    for index in range(at(lists, later), at(lists, later + 1)):
        if at(keys, index) == key:
            return at(starts, index), at(starts, index + 1)
    return 0, 0


@inline
def _inner(value: int) -> int:
    """A token's id to what its inner cells hold, and back. GAP stays GAP."""
    return -2 - value


@inline
def _run_at(run_ends: Array, low: int, place: int) -> int:
    high = len(run_ends) - 1
    while low < high:
        middle = (low + high) >> 1
        if at(run_ends, middle) <= place:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def apply_merge(shards: Shards, shard: int, left: int, right: int, token: int, lengths: Array) -> None:
    """Replace the pair by `token`, from left to right, and list the pairs that this makes."""
    cells, places, neighbours = shards.cells[shard], shards.places[shard], shards.neighbours[shard]
    tallies, keys, saved = shards.tallies[shard], shards.list_keys[shard], shards.saved[shard]
    change_keys, weights, run_groups = shards.change_keys[shard], shards.weights[shard], shards.run_groups[shard]
    run_ends, run_counts, starts = shards.run_ends[shard], shards.run_counts[shard], shards.list_starts[shard]
    first, last = _find_places(shards, shard, left, right)
    seam, length = at(lengths, left), at(lengths, token)
    first_list = lists = at(shards.token_lists[shard], token)
    merged = run = first_noted = noted = 0
    group = at(run_groups, 0)
    for k in range(first, last):
        prefetch(cells, at(places, k + AHEAD))
        place = at(places, k)
        if at(cells, place) != left or at(cells, place + seam) != right:
            continue
        if place >= at(run_ends, run):
            run = _run_at(run_ends, run, place)
            if at(run_groups, run) != group:
                _close_group(shards, shard, group, first_noted, noted)
                group, first_noted = at(run_groups, run), noted
        before, after = at(cells, place - 1), at(cells, place + length)
        before = max(before, _inner(before))
        put(cells, place, token)
        put(cells, place + seam, _inner(token))
        put(cells, place + length - 1, _inner(token))
        for side, key in enumerate((2 * before + LEFT, 2 * after + RIGHT)):
            put(neighbours, 2 * merged + side, key)
            if key >= 0:
                put(keys, lists, key)
                lists += at(tallies, key) == 0
                put(tallies, key, at(tallies, key) + 1)
                noted = _note(change_keys, weights, noted, key, at(run_counts, run))
        put(saved, group, at(saved, group) + at(run_counts, run))
        put(places, first + merged, place)
        merged += 1
    _close_group(shards, shard, group, first_noted, noted)

    shards.token_lists[shard, token + 1] = lists
    for index in range(first_list, lists):  # each tally becomes the next free entry of its list
        put(starts, index + 1, at(starts, index) + at(tallies, at(keys, index)))
        put(tallies, at(keys, index), at(starts, index))
    for k in range(2 * merged):
        key = at(neighbours, k)
        if key >= 0:
            back = at(lengths, key >> 1) if key & 1 == LEFT else 0
            put(places, at(tallies, key), at(places, first + (k >> 1)) - back)
            put(tallies, key, at(tallies, key) + 1)
    for index in range(first_list, lists):
        put(tallies, at(keys, index), 0)


Partitions = Shards
fill_partition = fill_shard


def make_partitions(word_cells: Array, runs: int, last_group: int, partition_count: int, token_count: int) -> Shards:
    return make_shards(word_cells, runs, last_group, partition_count, token_count)
