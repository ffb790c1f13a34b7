"""The trainer's 64-bit pair counts, and a heap that yields the best: the highest count, then the smallest ids.

A pair's count only falls after the round that made it. So the heap is corrected lazily, when a pair reaches its top.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import at, prefetch, put, scatter

EMPTY = -1
NO_PAIR = -1
IN_TABLE, IN_HEAP = range(2)


class Pairs(NamedTuple):
    table: Array  # a pair, then its count
    heap: Array  # a count, then its pair
    sizes: Array


def make_pairs(room: int) -> Pairs:
    slots = 1 << (3 * room // 2).bit_length()
    return Pairs(np.full(2 * slots, EMPTY, np.int64), np.empty(2 * slots, np.int64), np.zeros(2, np.int64))


def with_room(pairs: Pairs, more: int) -> Pairs:
    """A table without the pairs that no longer occur, and with room for `more` new ones."""
    alive = int(np.count_nonzero(pairs.table[1::2] > 0))
    larger = make_pairs(alive + max(more, alive // 2))
    _move(pairs, larger)
    return larger


@inline
def pair_of(left: int, right: int) -> int:
    return left << 32 | right


@inline
def halves(pair: int) -> tuple[int, int]:
    return pair >> 32, pair & 0xFFFFFFFF


@inline
def has_room(pairs: Pairs, more: int) -> bool:
    return 3 * (at(pairs.sizes, IN_TABLE) + more) <= len(pairs.table)  # two thirds of the slots


@inline
def _home(table: Array, pair: int) -> int:
    return 2 * scatter(pair ^ pair >> 21) & (len(table) - 1)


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
def _beats(count: int, pair: int, heap: Array, node: int) -> bool:
    return count > at(heap, 2 * node) or (count == at(heap, 2 * node) and pair < at(heap, 2 * node + 1))


@inline
def _place(heap: Array, node: int, count: int, pair: int) -> None:
    put(heap, 2 * node, count)
    put(heap, 2 * node + 1, pair)


@inline
def insert(pairs: Pairs, pair: int, count: int) -> None:
    """Add a pair that is new."""
    table, heap, sizes = pairs
    slot = _slot(table, pair)
    put(table, slot, pair)
    put(table, slot + 1, count)
    node = at(sizes, IN_HEAP)
    while node and _beats(count, pair, heap, (node - 1) >> 1):
        parent = (node - 1) >> 1
        _place(heap, node, at(heap, 2 * parent), at(heap, 2 * parent + 1))
        node = parent
    _place(heap, node, count, pair)
    sizes[IN_TABLE] += 1
    sizes[IN_HEAP] += 1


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
def take_best(pairs: Pairs) -> tuple[int, int]:
    """Remove the best pair from the heap. Returns it and its count, or NO_PAIR."""
    table, heap, sizes = pairs
    while at(sizes, IN_HEAP):
        size, listed, pair = at(sizes, IN_HEAP), at(heap, 0), at(heap, 1)
        slot = _slot(table, pair)
        count = at(table, slot + 1)
        if 0 < count < listed:
            _replace_top(heap, size, count, pair)
            continue
        put(sizes, IN_HEAP, size - 1)
        _replace_top(heap, size - 1, at(heap, 2 * size - 2), at(heap, 2 * size - 1))
        if count > 0:
            put(table, slot + 1, 0)
            return pair, count
    return NO_PAIR, 0


@kernel
def _move(old: Pairs, new: Pairs) -> None:
    for slot in range(0, len(old.table), 2):
        if at(old.table, slot + 1) > 0:
            insert(new, at(old.table, slot), at(old.table, slot + 1))
