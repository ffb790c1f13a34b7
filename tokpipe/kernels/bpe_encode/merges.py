"""The tables of merges, and applying them to one run of bytes of any length. lanes.py is faster for short ones.

The lowest rank always goes first, and of equal ranks the leftmost.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import BUCKET, aligned, at, lowest_bit, matches, padded, put, scatter

ID_BITS = 21  # two ids and a rank share one 64-bit word
NO_RANK = (1 << ID_BITS) - 1
EMPTY = MISSING = -1


class Merges(NamedTuple):
    byte_ids: Array  # MISSING for a byte that has no token
    lacks_bytes: bool
    byte_ranks: Array  # by two bytes: the rank of their merge
    joinable: Array  # by two bytes: whether any merge has its seam between them
    pairs: Array  # hash table of left id, right id and rank
    results: Array  # by rank: the merged id
    first_result: int  # if the others count on from it, as in most tokenizers; else MISSING
    lengths: Array  # by id: bytes


class Scratch(NamedTuple):
    ranks: Array
    text: Array  # as long as `ranks`


def make_scratch(size: int) -> Scratch:
    return Scratch(np.empty(size, np.int32), np.zeros(size, np.uint8))


def _make_pairs(count: int) -> Array:
    """At most half full, so that a lookup seldom goes past its first bucket."""
    pairs = aligned(8 * BUCKET << (2 * count // BUCKET).bit_length()).view(np.int64)
    pairs[:] = EMPTY
    return pairs


def make_merges(byte_ids: Array, merges: Array, spellings: Array, offsets: Array) -> Merges:
    """Tables for rows of (left, right, result) in rank order. Id `t` spells `spellings[offsets[t]:offsets[t + 1]]`."""
    left, right, results = (np.ascontiguousarray(column, np.int32) for column in merges.T)
    lengths = np.diff(offsets).astype(np.int32)
    seams = spellings[offsets[left + 1] - 1].astype(np.int64) << 8 | spellings[offsets[right]]
    joinable = np.zeros(1 << 16, np.uint8)
    joinable[seams] = 1
    missing = byte_ids == MISSING
    joinable.reshape(256, 256)[missing] = joinable.reshape(256, 256)[:, missing] = 1  # its neighbours close up
    byte_ranks = np.full(1 << 16, NO_RANK, np.int32)
    of_bytes = np.flatnonzero(lengths[results] == 2)
    byte_ranks[seams[of_bytes]] = of_bytes
    pairs = _make_pairs(len(merges))
    _fill_pairs(pairs, left, right)
    first = int(results[0]) if len(results) and (np.diff(results) == 1).all() else MISSING
    return Merges(byte_ids.astype(np.int32), bool(missing.any()), byte_ranks, joinable, pairs, results, first, lengths)


def merges_of_ranks(byte_ids: Array, ranked: Array, spellings: Array, offsets: Array) -> Array:
    """The merge list of a rank file, where any two tokens that spell a third may join, the lowest id first.

    However a token comes about, no merge has crossed its ends, so its bytes were merged as they would be alone.
    It is therefore always made from the same two tokens, which merging its bytes with the shorter tokens shows.
    """
    lengths = np.diff(offsets).astype(np.int32)
    tables = make_merges(byte_ids, np.zeros((0, 3), np.int32), spellings, offsets)._replace(
        pairs=_make_pairs(len(ranked)),
        results=np.arange(len(lengths), dtype=np.int32),
    )
    order, room = ranked[np.argsort(lengths[ranked], kind="stable")], 4 * int(lengths.max())
    halves = np.full(2 * len(lengths), MISSING, np.int32)
    _find_halves(padded(spellings), offsets, order, tables, make_scratch(room), np.empty(room, np.int32), halves)
    made = np.flatnonzero(halves[::2] != MISSING)
    return np.column_stack([halves.reshape(-1, 2)[made], made])


@inline
def bucket_of(pairs: Array, pair: int) -> int:
    return scatter(pair) * BUCKET & (len(pairs) - 1)


@inline
def _add_pair(pairs: Array, left: int, right: int, rank: int) -> None:
    pair = left << ID_BITS | right
    slot = bucket_of(pairs, pair)
    while at(pairs, slot) != EMPTY and at(pairs, slot) >> ID_BITS != pair:
        slot = (slot + 1) & (len(pairs) - 1)
    put(pairs, slot, pair << ID_BITS | rank)


@kernel
def _fill_pairs(pairs: Array, left: Array, right: Array) -> None:
    for rank in range(len(left)):
        _add_pair(pairs, at(left, rank), at(right, rank), rank)


@inline
def rank_in(pairs: Array, bucket: int, pair: int) -> int:
    while True:
        # With no match this is the bucket's last entry, which is EMPTY unless the bucket has overflowed.
        entry = at(pairs, bucket + lowest_bit(matches(pairs, bucket, ID_BITS, pair) | 1 << BUCKET - 1))
        if entry >> ID_BITS ^ pair <= 0:  # the pair or EMPTY, in one branch that is nearly always taken
            return entry & NO_RANK  # EMPTY gives NO_RANK
        bucket = (bucket + BUCKET) & (len(pairs) - 1)


@inline
def _rank(pairs: Array, left: int, right: int) -> int:
    pair = left << ID_BITS | right
    return rank_in(pairs, bucket_of(pairs, pair), pair)


@inline
def result_of(merges: Merges, rank: int) -> int:
    return at(merges.results, rank) if merges.first_result == MISSING else merges.first_result + rank


@inline
def byte_pair(text: Array, i: int) -> int:
    return at(text, i) << 8 | at(text, i + 1)


@inline
def _set_rank(tree: Array, node: int, rank: int) -> None:
    while node and at(tree, node) != rank:
        put(tree, node, rank)
        rank = min(rank, at(tree, node ^ 1))
        node >>= 1


@inline
def _leaves(size: int) -> int:
    leaves = 1
    while leaves < size:
        leaves *= 2
    return leaves


@inline
def _merge_by_tree(text: Array, start: int, size: int, out: Array, o: int, merges: Merges, tree: Array) -> int:
    """O(n log n): a tournament tree holds the rank at each byte. A token's id stands at its first and last byte."""
    leaves = _leaves(size)
    for i in range(size):
        put(out, o + i, at(merges.byte_ids, at(text, start + i)))
        put(tree, leaves + i, at(merges.byte_ranks, byte_pair(text, start + i)))
    for node in range(leaves + size - 1, 2 * leaves):
        put(tree, node, NO_RANK)
    for node in range(leaves - 1, 0, -1):
        put(tree, node, min(at(tree, 2 * node), at(tree, 2 * node + 1)))
    while at(tree, 1) != NO_RANK:
        rank, node = at(tree, 1), 1
        while node < leaves:
            node = 2 * node + (at(tree, 2 * node) != rank)
        place, token = node - leaves, result_of(merges, rank)
        past = place + at(merges.lengths, token)
        _set_rank(tree, node + at(merges.lengths, at(out, o + place)), NO_RANK)
        put(out, o + place, token)
        put(out, o + past - 1, token)
        _set_rank(tree, node, _rank(merges.pairs, token, at(out, o + past)) if past < size else NO_RANK)
        if place > 0:
            before = at(out, o + place - 1)
            _set_rank(tree, node - at(merges.lengths, before), _rank(merges.pairs, before, token))
    i, done = 0, o
    while i < size:
        token = at(out, o + i)
        put(out, done, token)
        i, done = i + at(merges.lengths, token), done + 1
    return done


@inline
def merge_bytes(text: Array, start: int, end: int, out: Array, o: int, merges: Merges, scratch: Scratch) -> int:
    """Write the ids at `out[o]` and return their end; or, if `scratch` is too small, minus the size it needs."""
    size = end - start
    if 2 * _leaves(size) > len(scratch.ranks):
        return -2 * _leaves(size)
    if merges.lacks_bytes:  # Hugging Face drops them
        size = 0
        for i in range(start, end):
            put(scratch.text, size, at(text, i))
            size += at(merges.byte_ids, at(text, i)) != MISSING
        if not size:
            return o
        text, start = scratch.text, 0
    return _merge_by_tree(text, start, size, out, o, merges, scratch.ranks)


@kernel
def _find_halves(
    text: Array, offsets: Array, order: Array, merges: Merges, scratch: Scratch, out: Array, halves: Array
) -> None:
    for k in range(len(order)):
        token = at(order, k)
        start, end = at(offsets, token), at(offsets, token + 1)
        if merge_bytes(text, start, end, out, 0, merges, scratch) == 2:
            put(halves, 2 * token, at(out, 0))
            put(halves, 2 * token + 1, at(out, 1))
            _add_pair(merges.pairs, at(out, 0), at(out, 1), token)
            if end - start == 2:
                put(merges.byte_ranks, byte_pair(text, start), token)
