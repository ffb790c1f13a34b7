"""The trainer's 64-bit pair counts, and heaps that yield the best: the highest count, then the smallest ids.

Pairs are counted apart for each group of words, and each group has a heap. A pair's count only falls after the
round that made it. So a heap is corrected lazily, when a pair reaches its top, and a pair that starts below the least
count of interest, the floor, is never entered.

A pair is one number: its left id, its right id, and its group. The true counts are in a hash table with linear probing.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int64s
from tokpipe.kernels.bpe_encode.merges import ID_BITS, ID_MASK
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, hash_number, prefetch, put

NO_PAIR = -1

_EMPTY = -1
_GROUP_BITS = 14
_GROUP_MASK = (1 << _GROUP_BITS) - 1

# A slot of the table and a node of a heap are two numbers each. A slot goes by its index in the array, and a node by
# its number in its heap.
_WIDTH = 2
_SLOT_PAIR, _SLOT_COUNT = 0, 1
_NODE_COUNT, _NODE_PAIR = 0, 1
_NODES_PER_LINE = 4  # of the cache
_PREFETCHED_NODES = 16  # a node's descendants four levels down, which lie side by side


class Pairs(NamedTuple):
    """The counts of the pairs of all groups."""

    table: Int64s
    heaps: Int64s  # end to end. A count here is what the pair had when it was placed, so it may be too high
    heap_starts: Int64s  # by group, and then the end of the last
    heap_sizes: Int64s  # by group, in nodes
    used_slots: Int64s  # of the table: one number, in an array so that kernels can change it


def make_pairs(rooms: Array) -> Pairs:
    """Return an empty table and heaps, with room for so many pairs in each group."""
    least_slots = 3 * int(rooms.sum()) // 2
    slots = 1 << least_slots.bit_length()
    heap_starts = _WIDTH * np.append(0, np.cumsum(rooms))
    return Pairs(
        table=np.full(_WIDTH * slots, _EMPTY, np.int64),
        heaps=np.empty(heap_starts[-1], np.int64),
        heap_starts=heap_starts,
        heap_sizes=np.zeros(len(heap_starts) - 1, heap_starts.dtype),
        used_slots=np.zeros(1, np.int64),
    )


def with_room(pairs: Pairs, more: int, floor: int) -> Pairs:
    """Return a copy without the pairs that have fallen below the floor, and with room for `more` in each group."""
    is_kept = pairs.table[_SLOT_COUNT::_WIDTH] >= floor
    groups = pairs.table[_SLOT_PAIR::_WIDTH][is_kept] & _GROUP_MASK
    kept_by_group = np.bincount(groups, minlength=len(pairs.heap_sizes))
    del is_kept, groups  # memory peaks while both tables exist
    larger = make_pairs(2 * (kept_by_group + more))
    _move(pairs, larger, floor)
    return larger


@inline
def pair_of(left: int, right: int, group: int) -> int:
    """Return the number that stands for two ids in a group."""
    return (((left << ID_BITS) | right) << _GROUP_BITS) | group


@inline
def halves(pair: int) -> tuple[int, int]:
    """Return the left and the right id of a pair."""
    return pair >> (_GROUP_BITS + ID_BITS), (pair >> _GROUP_BITS) & ID_MASK


@inline
def counted_groups(pairs: Pairs) -> int:
    """Return how many groups have their pairs counted."""
    return len(pairs.heap_sizes)


@inline
def has_room(pairs: Pairs, more: int) -> bool:
    """Return whether each group can take `more` new pairs."""
    groups = counted_groups(pairs)
    used_slots = at(pairs.used_slots, 0)
    fits = 3 * (used_slots + more * groups) <= len(pairs.table)  # two thirds of the slots
    for group in range(groups):
        heap_room = at(pairs.heap_starts, group + 1) - at(pairs.heap_starts, group)
        fits &= _WIDTH * (at(pairs.heap_sizes, group) + more) <= heap_room
    return fits


# The table


@inline
def _first_slot(table: Array, pair: int) -> int:
    """Return the slot at which the search for a pair starts."""
    return (_WIDTH * hash_number(pair ^ (pair >> 27))) & (len(table) - 1)


@inline
def prefetch_pair(pairs: Pairs, pair: int) -> None:
    """Start to bring a pair's slot from memory."""
    prefetch(pairs.table, _first_slot(pairs.table, pair))


@inline
def _find_slot(table: Array, pair: int) -> int:
    """Return the slot that holds a pair, or the empty one where it belongs."""
    slot = _first_slot(table, pair)
    while at(table, slot + _SLOT_PAIR) != pair and at(table, slot + _SLOT_PAIR) != _EMPTY:
        slot = (slot + _WIDTH) & (len(table) - 1)
    return slot


@inline
def subtract(pairs: Pairs, pair: int, amount: int) -> None:
    """Lower a pair's count. If it was never entered, this lowers an empty slot's count, which does no harm."""
    slot = _find_slot(pairs.table, pair)
    put(pairs.table, slot + _SLOT_COUNT, at(pairs.table, slot + _SLOT_COUNT) - amount)


@inline
def clear_count(pairs: Pairs, pair: int) -> None:
    """Set a pair's count to 0."""
    put(pairs.table, _find_slot(pairs.table, pair) + _SLOT_COUNT, 0)


# The heaps


@inline
def _read_node(heap: Array, node: int) -> tuple[int, int]:
    """Return a node's count and pair."""
    return at(heap, _WIDTH * node + _NODE_COUNT), at(heap, _WIDTH * node + _NODE_PAIR)


@inline
def _write_node(heap: Array, node: int, count: int, pair: int) -> None:
    """Set a node's count and pair."""
    put(heap, _WIDTH * node + _NODE_COUNT, count)
    put(heap, _WIDTH * node + _NODE_PAIR, pair)


@inline
def _beats(count: int, pair: int, heap: Array, node: int) -> bool:
    """Return whether a pair with this count is better than a node's."""
    node_count = at(heap, _WIDTH * node + _NODE_COUNT)
    return count + (pair < at(heap, _WIDTH * node + _NODE_PAIR)) > node_count  # no branch, as ties are common


@inline
def insert(pairs: Pairs, pair: int, count: int) -> None:
    """Add a pair that is new to the table and to its group's heap."""
    group = pair & _GROUP_MASK
    heap = pairs.heaps[at(pairs.heap_starts, group) :]
    slot = _find_slot(pairs.table, pair)
    put(pairs.table, slot + _SLOT_PAIR, pair)
    put(pairs.table, slot + _SLOT_COUNT, count)
    node = at(pairs.heap_sizes, group)
    while node:
        parent = (node - 1) >> 1
        if not _beats(count, pair, heap, parent):
            break
        parent_count, parent_pair = _read_node(heap, parent)
        _write_node(heap, node, parent_count, parent_pair)
        node = parent
    _write_node(heap, node, count, pair)
    pairs.used_slots[0] += 1
    pairs.heap_sizes[group] += 1


@inline
def _replace_top(heap: Array, size: int, count: int, pair: int) -> None:
    """Put a pair in the place of a heap's top, and move it down to where it belongs."""
    node = 0
    child = 1
    while child < size:
        for later in range(0, _PREFETCHED_NODES + 1, _NODES_PER_LINE):
            prefetch(heap, _WIDTH * (_PREFETCHED_NODES * (node + 1) - 1 + later))
        if child + 1 < size:
            other_count, other_pair = _read_node(heap, child + 1)
            child += _beats(other_count, other_pair, heap, child)
        if _beats(count, pair, heap, child):
            break
        child_count, child_pair = _read_node(heap, child)
        _write_node(heap, node, child_count, child_pair)
        node = child
        child = 2 * child + 1
    _write_node(heap, node, count, pair)


@inline
def find_best(pairs: Pairs, group: int, floor: int) -> tuple[int, int]:
    """Bring a group's best pair to its heap's top. Return it and its count, or NO_PAIR if none reaches the floor."""
    heap = pairs.heaps[at(pairs.heap_starts, group) :]
    while at(pairs.heap_sizes, group):
        size = at(pairs.heap_sizes, group)
        for node in range(1, min(size, 3)):  # one of these is next
            prefetch_pair(pairs, _read_node(heap, node)[1])
        listed_count, pair = _read_node(heap, 0)
        count = at(pairs.table, _find_slot(pairs.table, pair) + _SLOT_COUNT)
        if count == listed_count:
            return pair, count
        if count >= floor:
            _replace_top(heap, size, count, pair)
        else:
            remove_best(pairs, group)
    return NO_PAIR, 0


@inline
def remove_best(pairs: Pairs, group: int) -> None:
    """Take the pair at the top of a group's heap out of the heap, and set its count to 0."""
    heap = pairs.heaps[at(pairs.heap_starts, group) :]
    clear_count(pairs, _read_node(heap, 0)[1])
    size = at(pairs.heap_sizes, group) - 1
    put(pairs.heap_sizes, group, size)
    last_count, last_pair = _read_node(heap, size)
    _replace_top(heap, size, last_count, last_pair)


@kernel
def _move(old: Pairs, new: Pairs, floor: int) -> None:
    """Insert the pairs of one table that reach the floor into another."""
    for slot in range(0, len(old.table), _WIDTH):
        count = at(old.table, slot + _SLOT_COUNT)
        if count >= floor:
            insert(new, at(old.table, slot + _SLOT_PAIR), count)
