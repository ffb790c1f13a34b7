"""Applying a round's merges to one partition.

Checking places, joining tokens and weighing their neighbours are loops of their own. In one loop, each read of a cell
would wait until the write before it had found its place, which takes nearly twice as long.
"""

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_train.cells import Start, join, start_of, starts_at, token_before, token_from
from tokpipe.kernels.bpe_train.lists import PLACES_PER_LINE, take_places, write_lists
from tokpipe.kernels.bpe_train.partitions import BLOCK_BITS, FIRST_KEY, LEFT, RIGHT, Partitions, close_group, key_of
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, choose, lowest_bit, prefetch, put, without_lowest_bit

_STEP = 63  # places that are checked before the first of them is merged, each with a bit in a mask
_MOST_UNLISTED = 1 << 17  # made pairs that wait for the sums. Where there are more, few of them are rare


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
    made_count: int = partitions.made_ends[partition, turn]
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
            prefetch(partitions.block_runs[partition], place >> BLOCK_BITS)
            prefetch(partitions.weights[partition], key_of(before, LEFT))
            prefetch(partitions.weights[partition], key_of(after, RIGHT))
    return made_count


@inline
def _note_change(change_keys: Array, weights: Array, changes: int, key: int, weight: int) -> int:
    """Add to a key's weight, and list it among the changes if it had none. Return how many changes there are."""
    before = at(weights, key)
    put(change_keys, changes, key)
    put(weights, key, before + weight)
    return changes + ((before == 0) & (weight != 0))


@inline
def _note_changes(partitions: Partitions, partition: int, turn: int, past_made: int, changes: int) -> int:
    """Weigh what `_join_pairs` wrote, and drop its GAPs. Note the changes from `changes` on, and return their end."""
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
            run = at(partitions.block_runs[partition], place >> BLOCK_BITS)
            while at(run_ends, run) <= place:
                run += 1
            run_end = at(run_ends, run)
            count = at(partitions.run_counts[partition], run)
            if at(partitions.run_groups[partition], run) != group:
                close_group(partitions, partition, group, first_change, changes)
                group = at(partitions.run_groups[partition], run)
                first_change = changes
        put(saved, turn + group, at(saved, turn + group) + count)
        for key, pair_place in ((at(made, 2 * k), at(made, 2 * k + 1)), (at(made, 2 * k + 2), place)):
            is_token = key >= FIRST_KEY
            put(made, 2 * kept, key)
            put(made, 2 * kept + 1, pair_place)
            kept += is_token
            changes = _note_change(change_keys, weights, changes, key, choose(is_token, count, 0))
    close_group(partitions, partition, group, first_change, changes)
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
    write_lists(partitions, partition, first, True)
    partitions.unlisted[partition, 0] = first
    for token in range(first, past):
        first_list = at(partitions.token_lists[partition], max(at(lefts, token), at(rights, token)))
        prefetch(partitions.list_keys[partition], first_list)
        prefetch(partitions.list_starts[partition], first_list)
        prefetch(partitions.list_ends[partition], first_list)
    for turn in range(past - first):
        start, end = take_places(partitions, partition, at(lefts, first + turn), at(rights, first + turn))
        put(ranges, 2 * turn, start)
        put(ranges, 2 * turn + 1, end)
        for listed in range(start, min(start + _STEP, end), PLACES_PER_LINE):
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
            write_lists(partitions, partition, token + 1, False)
            partitions.made_ends[partition, turn + 1] = 0
    partitions.change_counts[partition, 0] = changes
