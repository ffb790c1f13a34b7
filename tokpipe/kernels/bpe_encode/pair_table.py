"""The ranks of merges by pair, in a table that a vector of pairs is looked up in at once, without a branch.

The hash is perfect: no two pairs share a slot. A first hash puts the pairs in small groups, and each group has a
*pilot*, a number that was chosen so that a second hash with it sends the group's pairs to free slots. A slot holds all
of its pair, so a pair that is not in the table is never taken for one that is.

The table does not fit in the CPU's nearer caches, and the wait for it is most of what merging costs. So it is read in
loops that do nothing else, where the CPU has many reads under way at once. And most pairs have no merge, so the high
half of a pilot is a Bloom filter of its group's pairs, which keeps most others from reading a slot.
"""

import itertools
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import WIDTH, Array, Bytes, Int32s, Int64s, UInt32s, Vector
from tokpipe.kernels.bpe_encode.merges import ID_BITS, ID_MASK, NO_RANK, Merges, entered_pairs
from tokpipe.kernels.buffers import aligned
from tokpipe.kernels.decorators import inline, kernel, stage
from tokpipe.kernels.simd import at, hash_number, put
from tokpipe.kernels.vectors import gather_halves, gather_in_place, put_vector, vector_at, where

# A slot's low half is its *key*: the right id, below as much of the left id as fits. Its high half is the rank, above
# the rest of the left id.
_LEFT_BITS_IN_KEY = 32 - ID_BITS
RANK_SHIFT = ID_BITS - _LEFT_BITS_IN_KEY
BELOW_RANK = (1 << RANK_SHIFT) - 1
NO_MERGE = NO_RANK << RANK_SHIFT

_STEP = 1024  # pairs that are looked up together
_32_BITS = (1 << 32) - 1
_MOST_FILLED = 0.8  # of the slots
_LARGEST_MEAN_GROUP = 5
_FILTER_BITS = 16
_FILTER_BIT_CHOICE = 4  # bits of the first hash that choose one of those
_PILOTS_TRIED = 1 << 14  # for one group, before other factors and more groups are tried
_NONE = -1  # in place of a pair's number
_GOLDEN, _SILVER = 0x9E3779B1, 0x6A09E667  # odd, and with well-mixed bits


class PairTable(NamedTuple):
    """The slots, and what the two hashes need."""

    left_factor: int
    right_factor: int
    group_shift: int  # takes the first hash to a group's number
    slot_shift: int  # takes the second hash to a slot's number
    pilots: UInt32s  # by group
    slots: Int64s


class _Groups(NamedTuple):
    """The pairs of each group, as a linked list."""

    sizes: Int32s  # by group
    firsts: Int32s  # by group
    nexts: Int32s  # by pair


def make_pair_table(merges: Merges) -> PairTable:
    """Return the table of some merges."""
    entries = entered_pairs(merges)
    slot_count = 1 << max(int(len(entries) / _MOST_FILLED), 1).bit_length()
    group_count = 1 << max(len(entries) // _LARGEST_MEAN_GROUP, 1).bit_length()
    for attempt in itertools.count(1):  # nearly always, the first succeeds
        table = PairTable(
            left_factor=pow(_GOLDEN, attempt, 1 << 32),
            right_factor=pow(_SILVER, attempt, 1 << 32),
            group_shift=33 - group_count.bit_length(),
            slot_shift=33 - slot_count.bit_length(),
            pilots=np.zeros(group_count, np.uint32),
            slots=aligned(slot_count * 8).view(np.int64),
        )
        table.slots[:] = NO_MERGE << 32
        sizes = np.zeros(group_count, np.int32)
        groups = _Groups(sizes, np.full(group_count, _NONE, np.int32), np.empty(len(entries), np.int32))
        if _fill(table, entries, groups, np.zeros(slot_count, np.uint8)):
            break
        # No pilot parts two pairs that have the same key, so there must be enough groups for those to be in one each.
        group_count *= 2
    return table


def make_pair_scratch() -> Array:
    """Return the scratch memory that `look_up_ranks` needs."""
    return aligned(2 * _STEP * 4).view(np.int32)


@inline
def _slots_of(table: PairTable, lefts: Vector, rights: Vector, pilots: Vector) -> Vector:
    """Return the slot of each pair, or 0 if its group's filter shows that it has no merge."""
    below_group = (lefts * table.left_factor + rights * table.right_factor) << (32 - table.group_shift)
    first_bits = pilots << (below_group >> (32 - _FILTER_BIT_CHOICE))
    second_bits = pilots << ((below_group >> (32 - 2 * _FILTER_BIT_CHOICE)) & (_FILTER_BITS - 1))
    passes_filter = (first_bits & second_bits) < 0
    keys = (lefts << ID_BITS) | rights
    return where(passes_filter, ((keys + pilots) * pilots) >> table.slot_shift, 0)


@stage
def look_up_ranks(table: PairTable, tokens: Array, count: int, apart: int, ranks: Array, scratch: Array) -> None:
    """Write the rank of joining each of the first `count` tokens to the one that is `apart` places after it.

    A rank is shifted up by RANK_SHIFT, and a pair that has no merge gets NO_MERGE. `count` is a multiple of WIDTH.
    """
    for first in range(0, count, _STEP):
        size = min(_STEP, count - first)
        # `scratch` has each pair's group, then its pilot, then its slot's number, and last that slot's halves.
        for k in range(0, size, WIDTH):
            lefts = vector_at(tokens, first + k)
            rights = vector_at(tokens, first + k + apart)
            put_vector(scratch, k, (lefts * table.left_factor + rights * table.right_factor) >> table.group_shift)
        gather_in_place(table.pilots, scratch, size)
        for k in range(0, size, WIDTH):
            lefts = vector_at(tokens, first + k)
            rights = vector_at(tokens, first + k + apart)
            put_vector(scratch, k, _slots_of(table, lefts, rights, vector_at(scratch, k)))
        for k in range(0, size, WIDTH):
            keys, high_halves = gather_halves(table.slots, vector_at(scratch, k))
            put_vector(scratch, k, keys)
            put_vector(scratch, _STEP + k, high_halves)
        for k in range(0, size, WIDTH):
            lefts = vector_at(tokens, first + k)
            rights = vector_at(tokens, first + k + apart)
            # If the rest of the left id is the same, this leaves zeros below the rank.
            found = vector_at(scratch, _STEP + k) ^ (lefts >> _LEFT_BITS_IN_KEY)
            is_pair = (vector_at(scratch, k) == ((lefts << ID_BITS) | rights)) & ((found & BELOW_RANK) == 0)
            put_vector(ranks, first + k, where(is_pair, found, NO_MERGE))


@inline
def _slot_of(table: PairTable, entry: int, pilot: int) -> int:
    """Return the slot that `_slots_of` gives for an entry's pair."""
    key = (entry >> ID_BITS) & _32_BITS
    return (((key + pilot) * pilot) & _32_BITS) >> table.slot_shift


@inline
def _take_slots(table: PairTable, entries: Array, first: int, nexts: Array, pilot: int, is_taken: Array) -> bool:
    """Take the slots that a pilot gives a group's pairs, if all are free. Return whether they were."""
    pair = first
    while pair != _NONE and not at(is_taken, _slot_of(table, at(entries, pair), pilot)):
        put(is_taken, _slot_of(table, at(entries, pair), pilot), 1)
        pair = at(nexts, pair)
    if pair == _NONE:
        return True
    while first != pair:
        put(is_taken, _slot_of(table, at(entries, first), pilot), 0)
        first = at(nexts, first)
    return False


@inline
def _first_hash(table: PairTable, entry: int) -> int:
    """Return the hash that `look_up_ranks` has for an entry's pair."""
    left = entry >> (2 * ID_BITS)
    right = (entry >> ID_BITS) & ID_MASK
    return (left * table.left_factor + right * table.right_factor) & _32_BITS


@inline
def _filter_bits(table: PairTable, hashed: int) -> int:
    """Return the two bits of a pilot that `_slots_of` tests for a pair with this hash."""
    below_group = (hashed << (32 - table.group_shift)) & _32_BITS
    first = below_group >> (32 - _FILTER_BIT_CHOICE)
    second = (below_group >> (32 - 2 * _FILTER_BIT_CHOICE)) & (_FILTER_BITS - 1)
    return (1 << (31 - first)) | (1 << (31 - second))


@kernel
def _fill(table: PairTable, entries: Int64s, groups: _Groups, is_taken: Bytes) -> bool:
    """Choose the pilots and enter the pairs. Return False if some group has no pilot."""
    largest_size = 0
    for pair in range(len(entries)):
        hashed = _first_hash(table, at(entries, pair))
        group = hashed >> table.group_shift
        put(table.pilots, group, at(table.pilots, group) | _filter_bits(table, hashed))
        put(groups.nexts, pair, at(groups.firsts, group))
        put(groups.firsts, group, pair)
        put(groups.sizes, group, at(groups.sizes, group) + 1)
        largest_size = max(largest_size, at(groups.sizes, group))

    for size in range(largest_size, 0, -1):  # large groups are hard to fit, so they get the empty table
        for group in range(len(groups.sizes)):
            if at(groups.sizes, group) != size:
                continue
            for attempt in range(_PILOTS_TRIED):
                pilot = at(table.pilots, group) | (hash_number(group + attempt * _SILVER) >> _FILTER_BITS) | 1
                if _take_slots(table, entries, at(groups.firsts, group), groups.nexts, pilot, is_taken):
                    put(table.pilots, group, pilot)
                    break
            else:
                return False

    for pair in range(len(entries)):
        entry = at(entries, pair)
        slot = _slot_of(table, entry, at(table.pilots, _first_hash(table, entry) >> table.group_shift))
        put(table.slots, slot, ((entry & ID_MASK) << (32 + RANK_SHIFT)) | (entry >> ID_BITS))
    return True
