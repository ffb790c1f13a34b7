"""The lists of the places at which each pair occurs in a partition.

Each occurrence of a pair is made by the merge that makes the later of its two tokens. So the pair's whole list is
written at once, in ascending order, and is never added to. Places go stale as their tokens are merged away, and are
checked when they are used. A list is used once, and the lists that its merge makes take its room as far as they fit.

Most pairs that a late merge makes are too rare to be entered among the counts, and need no list. So a partition writes
a round's lists only as the next one begins, when the sums have shown which those are.
"""

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_train.cells import BYTES, GAP, MARGIN, single_at
from tokpipe.kernels.bpe_train.partitions import BYTE_PAIRS, LEFT, RIGHT, Partitions, key_of
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, choose, prefetch, put

PLACES_PER_LINE = 16  # of the cache

_NO_LIST = -1


@inline
def list_byte_pairs(partitions: Partitions, partition: int, size: int, is_listed: Array) -> None:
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
        prefetch(places, listed + PLACES_PER_LINE)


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
def take_places(partitions: Partitions, partition: int, left: int, right: int) -> tuple[int, int]:
    """Return the range of `places` that a pair's list has, and leave the list empty."""
    index = _find_list(partitions, partition, left, right)
    if index == _NO_LIST:
        return 0, 0
    start = at(partitions.list_starts[partition], index)
    end = at(partitions.list_ends[partition], index)
    put(partitions.list_ends[partition], index, start)
    return start, end


@inline
def _keep_entered(partitions: Partitions, partition: int, turn: int) -> int:
    """Move those of a merge's made pairs that are counted to their front. Return where they end."""
    made = partitions.made[partition]
    is_entered = partitions.weights[partition]
    entered = partitions.entered[at(partitions.entered_ends, turn) : at(partitions.entered_ends, turn + 1)]
    for k in range(len(entered)):
        put(is_entered, at(entered, k), True)
    kept: int = partitions.made_ends[partition, turn]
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
def write_lists(partitions: Partitions, partition: int, past: int, are_summed: bool) -> None:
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
