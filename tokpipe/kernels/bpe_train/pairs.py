"""The trainer's 64-bit pair counts, and heaps that yield the best: the highest count, then the smallest ids.

Pairs are counted apart for each group of words, and each group has a heap. A pair's count only falls after the
round that made it. So a heap is corrected lazily, when a pair reaches its top, and a pair that starts below the least
count of interest is never entered.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.bpe_encode.merges import ID_BITS
from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import at, prefetch, put, scatter

EMPTY = -1
NO_PAIR = -1
GROUP_BITS = 14
GROUP_MASK, ID_MASK = (1 << GROUP_BITS) - 1, (1 << ID_BITS) - 1


class Pairs(NamedTuple):
    table: Array  # a pair, then its count
    heaps: Array  # a count, then its pair
    heap_starts: Array  # by group
    sizes: Array  # of each group's heap, and last of the table


def make_pairs(rooms: Array) -> Pairs:
    """With room for so many pairs in each group."""
    slots, starts = 1 << (3 * int(rooms.sum()) // 2).bit_length(), 2 * np.append(0, np.cumsum(rooms))
    return Pairs(np.full(2 * slots, EMPTY, np.int64), np.empty(starts[-1], np.int64), starts, np.zeros_like(starts))


def with_room(pairs: Pairs, more: int, floor: int) -> Pairs:
    """A table without the pairs that have fallen below the floor, and with room for `more` new ones in each group."""
    alive = np.bincount(pairs.table[::2][pairs.table[1::2] >= floor] & GROUP_MASK, minlength=len(pairs.sizes) - 1)
    larger = make_pairs(2 * (alive + more))
    _move(pairs, larger, floor)
    return larger


@inline
def pair_of(left: int, right: int, group: int) -> int:
    return (left << ID_BITS | right) << GROUP_BITS | group


@inline
def halves(pair: int) -> tuple[int, int]:
    return pair >> GROUP_BITS + ID_BITS, pair >> GROUP_BITS & ID_MASK


@inline
def has_room(pairs: Pairs, more: int) -> bool:
    groups = len(pairs.sizes) - 1
    fits = 3 * (at(pairs.sizes, groups) + more * groups) <= len(pairs.table)  # two thirds of the slots
    for group in range(groups):
        fits &= 2 * (at(pairs.sizes, group) + more) <= at(pairs.heap_starts, group + 1) - at(pairs.heap_starts, group)
    return fits


@inline
def _home(table: Array, pair: int) -> int:
    return 2 * scatter(pair ^ pair >> 27) & (len(table) - 1)


@inline
def expect(pairs: Pairs, pair: int) -> None:
    prefetch(pairs.table, _home(pairs.table, pair))


@inline
def _slot(table: Array, pair: int) -> int:
    slot = _home(table, pair)
    while at(table, slot) != pair and at(table, slot) != EMPTY:
        slot = (slot + 2) & (len(table) - 1)
    return slot


@inline
def subtract(pairs: Pairs, pair: int, amount: int) -> None:
    slot = _slot(pairs.table, pair)
    put(pairs.table, slot + 1, at(pairs.table, slot + 1) - amount)


@inline
def forget(pairs: Pairs, pair: int) -> None:
    put(pairs.table, _slot(pairs.table, pair) + 1, 0)


@inline
def _beats(count: int, pair: int, heap: Array, node: int) -> bool:
    return count > at(heap, 2 * node) or (count == at(heap, 2 * node) and pair < at(heap, 2 * node + 1))


@inline
def _place(heap: Array, node: int, count: int, pair: int) -> None:
    put(heap, 2 * node, count)
    put(heap, 2 * node + 1, pair)


@inline
def insert(pairs: Pairs, pair: int, count: int) -> None:
    """Add a pair that is new."""
    table, sizes, group = pairs.table, pairs.sizes, pair & GROUP_MASK
    heap = pairs.heaps[at(pairs.heap_starts, group) :]
    slot = _slot(table, pair)
    put(table, slot, pair)
    put(table, slot + 1, count)
    node = at(sizes, group)
    while node and _beats(count, pair, heap, (node - 1) >> 1):
        parent = (node - 1) >> 1
        _place(heap, node, at(heap, 2 * parent), at(heap, 2 * parent + 1))
        node = parent
    _place(heap, node, count, pair)
    sizes[len(sizes) - 1] += 1
    sizes[group] += 1


@inline
def _replace_top(heap: Array, size: int, count: int, pair: int) -> None:
    node, child = 0, 1
    while child < size:
        if child + 1 < size and _beats(at(heap, 2 * child + 2), at(heap, 2 * child + 3), heap, child):
            child += 1
        if _beats(count, pair, heap, child):
            break
        _place(heap, node, at(heap, 2 * child), at(heap, 2 * child + 1))
        node, child = child, 2 * child + 1
    _place(heap, node, count, pair)


@inline
def take_best(pairs: Pairs, group: int, floor: int) -> tuple[int, int]:
    """Remove a group's best pair from its heap. Returns it and its count, or NO_PAIR."""
    table, sizes, heap = pairs.table, pairs.sizes, pairs.heaps[at(pairs.heap_starts, group) :]
    while at(sizes, group):
        size, listed, pair = at(sizes, group), at(heap, 0), at(heap, 1)
        slot = _slot(table, pair)
        count = at(table, slot + 1)
        if floor <= count < listed:
            _replace_top(heap, size, count, pair)
            continue
        put(sizes, group, size - 1)
        _replace_top(heap, size - 1, at(heap, 2 * size - 2), at(heap, 2 * size - 1))
        if count >= floor:
            put(table, slot + 1, 0)
            return pair, count
    return NO_PAIR, 0


@kernel
def _move(old: Pairs, new: Pairs, floor: int) -> None:
    for slot in range(0, len(old.table), 2):
        if at(old.table, slot + 1) >= floor:
            insert(new, at(old.table, slot), at(old.table, slot + 1))
