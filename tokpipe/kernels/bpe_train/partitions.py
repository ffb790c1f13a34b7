"""The trainer's words, dealt over partitions. Each applies a merge alone and notes how its pair counts change.

Each occurrence of a pair is made by the merge that makes the later of its two tokens. That merge therefore
writes the pair's whole list of places at once, in ascending order, and the list is never added to. Places go
stale as their tokens are merged away, and are checked when they are used. A list is used once, and the lists
that its merge writes take its room as far as they fit.

Most pairs that a late merge makes are too rare to be entered among the counts, and need no list. So a partition writes
a round's lists only as the next one begins, when the sums have shown which those are.

Every pair that a merge makes or breaks is known by the token beside the merge, and by the side that it is on. Those
two make a *key*: see `key_of`. Before the first merge, a key is a pair of bytes instead.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int16s, Int32Rows, Int32s, Int64Rows, Int64s, UInt32Rows
from tokpipe.kernels.bpe_train.cells import (
    BYTES,
    GAP,
    MARGIN,
    CellRows,
    Start,
    join,
    put_single,
    single_at,
    start_of,
    starts_at,
    token_before,
    token_from,
)
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, choose, lowest_bit, prefetch, put, without_lowest_bit

BYTE_PAIRS = BYTES * BYTES
MAX_CELLS = 1 << 30  # per partition, so that three places per cell can be numbered in 32 bits
LEFT, RIGHT = 0, 1
KEY_BITS = 32  # in a change, below its group
END_OF_CHANGES = (1 << 63) - 1
MERGES_PER_ROUND = 64  # at most

_WORDS_AHEAD = 32  # that are prefetched
_PLACES_PER_LINE = 16  # of the cache
_STEP = 63  # places that are checked before the first of them is merged, each with a bit in a mask
_BLOCK_BITS = 6  # of the cells in a block
_MOST_UNLISTED = 1 << 17  # places of made pairs that wait for the sums. So many are of pairs that are seldom rare
_NO_LIST = -1
_FIRST_KEY = 2  # of a token. Those below are the GAP's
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
        block_runs=np.empty((partition_count, 1 + (cells >> _BLOCK_BITS)), np.int32),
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
    return _FIRST_KEY + 2 * neighbour + side


@inline
def split_key(key: int) -> tuple[int, int]:
    """Return the token and the side that a key stands for."""
    return (key - _FIRST_KEY) >> 1, key & 1


@inline
def _note_change(change_keys: Array, weights: Array, changes: int, key: int, weight: int) -> int:
    """Add to a key's weight, and list it among the changes if it had none. Return how many changes there are."""
    before = at(weights, key)
    put(change_keys, changes, key)
    put(weights, key, before + weight)
    return changes + ((before == 0) & (weight != 0))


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
def _list_byte_pairs(partitions: Partitions, partition: int, size: int, is_listed: Array) -> None:
    """Write the lists of the byte pairs that `is_listed` marks. The tallies say how often each is in `size` cells."""
    cells = partitions.cells[partition]
    places = partitions.places[partition]
    list_ends = partitions.list_ends[partition]
    tallies = partitions.tallies[partition]
    unused = 0
    for pair in range(BYTE_PAIRS):
        put(partitions.list_starts[partition], pair, unused)
        put(list_ends, pair, unused)
        unused += at(tallies, pair) * at(is_listed, pair)
        put(tallies, pair, 0)
    partitions.place_counts[partition, 0] = unused
    for place in range(MARGIN, size - 1):
        left = single_at(cells, place)
        right = single_at(cells, place + 1)
        pair = (left * BYTES + right) & (BYTE_PAIRS - 1)
        is_pair = (left != GAP) & (right != GAP) & (at(is_listed, pair) != 0)
        listed = at(list_ends, pair)
        put(places, choose(is_pair, listed, unused), place)  # to write in any case saves a branch
        put(list_ends, pair, listed + is_pair)
        prefetch(places, listed + _PLACES_PER_LINE)


@inline
def _prefetch_words(words: Words, order: Array, turn: int, step: int) -> None:
    """Ask for the bounds of a word that comes much later in `order`, and for the text of one half as far."""
    last = len(order) - 1
    later = at(order, min(turn + step * _WORDS_AHEAD, last))
    prefetch(words.bounds, later)
    prefetch(words.counts, later)
    sooner = at(order, min(turn + step * _WORDS_AHEAD // 2, last))
    prefetch(words.text, at(words.bounds, sooner))


@inline
def _note_block_runs(run_ends: Array, size: int, block_runs: Array) -> None:
    run = 0
    for first_cell in range(0, size, 1 << _BLOCK_BITS):
        while at(run_ends, run) <= first_cell:
            run += 1
        put(block_runs, first_cell >> _BLOCK_BITS, run)


@kernel
def fill_partition(
    partitions: Partitions,
    partition: int,
    words: Words,
    groups: Int16s,
    order: Int64s,
    byte_ids: Int64s,
    is_listed: Bytes,
) -> None:
    """Give a partition every n-th word of `order`, which is by group and count, and count its byte pairs.

    Those that `is_listed` marks get their lists.
    """
    cells = partitions.cells[partition]
    tallies = partitions.tallies[partition]
    change_keys = partitions.change_keys[partition]
    weights = partitions.weights[partition]
    put_single(cells, MARGIN - 1, GAP)
    size = MARGIN
    run = -1
    group = first_change = changes = 0
    for turn in range(partition, len(order), len(partitions.cells)):
        _prefetch_words(words, order, turn, len(partitions.cells))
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
                if not at(weights, pair) and count:
                    put(change_keys, changes, pair)
                    changes += 1
                put(weights, pair, at(weights, pair) + count)
                put(tallies, pair, at(tallies, pair) + 1)
            put_single(cells, size, token)
            size += 1
            before = token
        put_single(cells, size, GAP)
        size += 1
        partitions.run_ends[partition, run] = size
    _close_group(partitions, partition, group, first_change, changes)
    _note_block_runs(partitions.run_ends[partition], size, partitions.block_runs[partition])
    _list_byte_pairs(partitions, partition, size, is_listed)


@inline
def _find_list(partitions: Partitions, partition: int, left: int, right: int) -> int:
    """Return the list of the places where a pair may still occur, or _NO_LIST."""
    later = max(left, right)
    if later < BYTES:
        return left * BYTES + right
    key = key_of(left, LEFT) if right == later else key_of(right, RIGHT)
    list_keys = partitions.list_keys[partition]
    token_lists = partitions.token_lists[partition]
    for index in range(at(token_lists, later), at(token_lists, later + 1)):
        if at(list_keys, index) == key:
            return index
    return _NO_LIST


@inline
def _take_places(partitions: Partitions, partition: int, left: int, right: int) -> tuple[int, int]:
    """Return the range of `places` that a pair's list has, and leave the list empty."""
    index = _find_list(partitions, partition, left, right)
    if index == _NO_LIST:
        return 0, 0
    start = at(partitions.list_starts[partition], index)
    end = at(partitions.list_ends[partition], index)
    put(partitions.list_ends[partition], index, start)
    return start, end


@inline
def _mark_live(cells: Array, places: Array, first: int, past: int, left: Start, right: Start, left_length: int) -> int:
    """Return a bit for each of a step of places from `first`, set where the pair is still there."""
    live = 0
    for k in range(min(_STEP, past - first)):
        prefetch(cells, at(places, min(first + k + _STEP, past - 1)))
        place = at(places, first + k)
        live |= (starts_at(cells, place, left) & starts_at(cells, place + left_length, right)) << k
    return live


@inline
def _keep_entered(partitions: Partitions, partition: int, turn: int) -> int:
    """Move those of a merge's made pairs that are counted to their front. Return where they end."""
    made = partitions.made[partition]
    is_entered = partitions.weights[partition]
    entered = partitions.entered[at(partitions.entered_ends, turn) : at(partitions.entered_ends, turn + 1)]
    for k in range(len(entered)):
        put(is_entered, at(entered, k), True)
    kept = partitions.made_ends[partition, turn]
    for k in range(kept, partitions.made_ends[partition, turn + 1]):
        key = at(made, 2 * k)
        put(made, 2 * kept, key)
        put(made, 2 * kept + 1, at(made, 2 * k + 1))
        kept += at(is_entered, key)
    for k in range(len(entered)):
        put(is_entered, at(entered, k), False)
    return kept


@inline
def _list_made_pairs(partitions: Partitions, partition: int, turn: int, token: int, past_made: int) -> None:
    """Write a list of places for each pair that the merge of `token` has made, up to `past_made`."""
    first_made = partitions.made_ends[partition, turn]
    places = partitions.places[partition]
    made = partitions.made[partition]
    tallies = partitions.tallies[partition]
    list_keys = partitions.list_keys[partition]
    token_lists = partitions.token_lists[partition]

    first_list = past_list = at(token_lists, token)
    for k in range(first_made, past_made):
        key = at(made, 2 * k)
        tally = at(tallies, key)
        put(list_keys, past_list, key)
        past_list += tally == 0
        put(tallies, key, tally + 1)
    put(token_lists, token + 1, past_list)

    # Each tally becomes the index in `places` at which its list goes on.
    freed = partitions.ranges[partition, 2 * turn]
    freed_end = partitions.ranges[partition, 2 * turn + 1]
    unused = partitions.place_counts[partition, 0]
    for index in range(first_list, past_list):
        key = at(list_keys, index)
        size = at(tallies, key)
        fits = freed + size <= freed_end
        start = choose(fits, freed, unused)
        freed += choose(fits, size, 0)
        unused += choose(fits, 0, size)
        put(partitions.list_starts[partition], index, start)
        put(partitions.list_ends[partition], index, start + size)
        put(tallies, key, start)
    partitions.place_counts[partition, 0] = unused

    for k in range(first_made, past_made):
        key = at(made, 2 * k)
        listed = at(tallies, key)
        put(places, listed, at(made, 2 * k + 1))
        put(tallies, key, listed + 1)
    for index in range(first_list, past_list):
        put(tallies, at(list_keys, index), 0)


@inline
def _write_lists(partitions: Partitions, partition: int, past: int, are_summed: bool) -> None:
    """Write the lists that the last round's tokens before `past` still lack: if they are summed, only those needed."""
    first = partitions.unlisted[partition, 0]
    for token in range(partitions.unlisted[partition, 1], past):
        turn = token - first
        if are_summed and token >= partitions.given:
            past_made = _keep_entered(partitions, partition, turn)
        else:
            past_made = partitions.made_ends[partition, turn + 1]
        _list_made_pairs(partitions, partition, turn, token, past_made)
    partitions.unlisted[partition, 1] = past


@inline
def _join_pairs(
    partitions: Partitions, partition: int, turn: int, left: int, right: int, token: int, lengths: Array
) -> int:
    """Replace a pair by `token`, from left to right. Write what stands on both sides to `made`, and return its end."""
    cells = partitions.cells[partition]
    places = partitions.places[partition]
    made = partitions.made[partition]
    left_length = at(lengths, left)
    length = at(lengths, token)
    left_start = start_of(left)
    right_start = start_of(right)
    new_start = start_of(token)
    made_count = partitions.made_ends[partition, turn]
    past = partitions.ranges[partition, 2 * turn + 1]
    for first in range(partitions.ranges[partition, 2 * turn], past, _STEP):
        live = _mark_live(cells, places, first, past, left_start, right_start, left_length)
        while live:
            place = at(places, first + lowest_bit(live))
            live = without_lowest_bit(live)
            if left == right and not starts_at(cells, place, left_start):  # it overlaps the one before
                continue
            before = token_before(cells, place)
            after = token_from(cells, place + length)
            join(cells, place, left_length, length, new_start)

            # A pair's place is the first cell of its left token.
            put(made, 2 * made_count, key_of(before, LEFT))
            put(made, 2 * made_count + 1, place - at(lengths, max(before, 0)))
            put(made, 2 * made_count + 2, key_of(after, RIGHT))
            put(made, 2 * made_count + 3, place)
            made_count += 2
            prefetch(partitions.block_runs[partition], place >> _BLOCK_BITS)
            prefetch(partitions.weights[partition], key_of(before, LEFT))
            prefetch(partitions.weights[partition], key_of(after, RIGHT))
    return made_count


@inline
def _note_changes(partitions: Partitions, partition: int, turn: int, past_made: int, changes: int) -> int:
    """Weigh what `_join_pairs` has written, and drop its GAPs. Note the changes from `changes` on, and return their end.

    In one loop with the joining, each read of a cell would wait until the last change had its place.
    """
    made = partitions.made[partition]
    saved = partitions.saved[partition]
    change_keys = partitions.change_keys[partition]
    weights = partitions.weights[partition]
    run_ends = partitions.run_ends[partition]
    first_change = changes
    kept = partitions.made_ends[partition, turn]
    group = run_end = count = 0
    for k in range(kept, past_made, 2):
        place = at(made, 2 * k + 3)
        if place >= run_end:
            run = at(partitions.block_runs[partition], place >> _BLOCK_BITS)
            while at(run_ends, run) <= place:
                run += 1
            run_end = at(run_ends, run)
            count = at(partitions.run_counts[partition], run)
            if at(partitions.run_groups[partition], run) != group:
                _close_group(partitions, partition, group, first_change, changes)
                group = at(partitions.run_groups[partition], run)
                first_change = changes
        put(saved, turn + group, at(saved, turn + group) + count)
        for key, pair_place in ((at(made, 2 * k), at(made, 2 * k + 1)), (at(made, 2 * k + 2), place)):
            is_token = key >= _FIRST_KEY
            put(made, 2 * kept, key)
            put(made, 2 * kept + 1, pair_place)
            kept += is_token
            changes = _note_change(change_keys, weights, changes, key, choose(is_token, count, 0))
    _close_group(partitions, partition, group, first_change, changes)
    partitions.made_ends[partition, turn + 1] = kept
    return changes + 1


@inline
def _prefetch_first_step(partitions: Partitions, partition: int, turn: int) -> None:
    start = partitions.ranges[partition, 2 * turn]
    for listed in range(start, min(start + _STEP, partitions.ranges[partition, 2 * turn + 1])):
        prefetch(partitions.cells[partition], at(partitions.places[partition], listed))


@inline
def apply_merges(
    partitions: Partitions, partition: int, first: int, past: int, lefts: Array, rights: Array, lengths: Array
) -> None:
    """Apply the merges that make the tokens from `first` up to `past`, none of which is a half of another.

    Late merges have few places, far apart. So what each will read is asked for before any is applied.
    """
    places = partitions.places[partition]
    ranges = partitions.ranges[partition]
    _write_lists(partitions, partition, first, True)
    partitions.unlisted[partition, 0] = first
    for token in range(first, past):
        first_list = at(partitions.token_lists[partition], max(at(lefts, token), at(rights, token)))
        prefetch(partitions.list_keys[partition], first_list)
        prefetch(partitions.list_starts[partition], first_list)
        prefetch(partitions.list_ends[partition], first_list)
    for turn in range(past - first):
        start, end = _take_places(partitions, partition, at(lefts, first + turn), at(rights, first + turn))
        put(ranges, 2 * turn, start)
        put(ranges, 2 * turn + 1, end)
        for listed in range(start, min(start + _STEP, end), _PLACES_PER_LINE):
            prefetch(places, listed)
    changes = 0
    _prefetch_first_step(partitions, partition, 0)
    for token in range(first, past):
        turn = token - first
        if token + 1 < past:
            _prefetch_first_step(partitions, partition, turn + 1)
        past_made = _join_pairs(partitions, partition, turn, at(lefts, token), at(rights, token), token, lengths)
        changes = _note_changes(partitions, partition, turn, past_made, changes)
        if past_made > _MOST_UNLISTED:
            _write_lists(partitions, partition, token + 1, False)
            partitions.made_ends[partition, turn + 1] = 0
    partitions.change_counts[partition, 0] = changes
