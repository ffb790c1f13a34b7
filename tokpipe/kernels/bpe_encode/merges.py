"""The tables of merges, and applying them to one run of bytes of any length. lanes.py is faster for short ones.

A merge's rank is its place in the list. The lowest rank always goes first, and of equal ranks the leftmost. A *seam* is
the place at which a merge joins its two tokens.

The ranks are in a hash table by pair, where one number holds the left id, the right id and the rank. A lookup compares
a bucket of them, which is one cache line, at once.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int32s, Int64s
from tokpipe.kernels.buffers import aligned, padded
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import BUCKET, at, copy_run, hash_number, lowest_bit, matches, put

ID_BITS = 21  # two ids and a rank share one 64-bit number
ID_MASK = (1 << ID_BITS) - 1
NO_RANK = ID_MASK  # higher than any rank
MISSING = -1  # in place of an id

# The columns of a list of merges.
LEFT, RIGHT, RESULT = range(3)
MERGE_COLUMNS = 3

_EMPTY = -1  # a slot of the hash table
_LAST_IN_BUCKET = 1 << (BUCKET - 1)
_BYTE_PAIRS = 1 << 16
_ROOT = 1  # of a tournament tree, in which node n has the children 2n and 2n + 1


class Merges(NamedTuple):
    """A list of merges, in the forms that the kernels look it up in."""

    byte_ids: Int32s  # by byte; MISSING for one that has no token
    lacks_bytes: bool
    byte_ranks: Int32s  # by two bytes: the rank of their merge
    joinable: Bytes  # by two bytes: whether any merge has its seam between them
    pairs: Int64s  # the hash table
    results: Int32s  # by rank: the merged id; MISSING if merges with different results share the rank
    tied_results: Int64s  # a hash table as `pairs`, with the merged id of each such merge in place of its rank
    first_result: int  # if the others count on from it, as in most tokenizers; else MISSING
    lengths: Int32s  # by id: bytes


class Scratch(NamedTuple):
    """Memory for merging one run of bytes."""

    tree: Int32s
    text: Bytes  # as long as `tree`


def make_scratch(size: int) -> Scratch:
    """Return scratch memory of the size that `merge_bytes` has asked for, or more."""
    return Scratch(tree=np.empty(size, np.int32), text=np.zeros(size, np.uint8))


def _make_pairs(count: int) -> Array:
    """Return an empty hash table that so many merges fill at most half, so that a lookup seldom needs two buckets."""
    buckets = 1 << (2 * count // BUCKET).bit_length()
    pairs = aligned(buckets * BUCKET * np.dtype(np.int64).itemsize).view(np.int64)
    pairs[:] = _EMPTY
    return pairs


def make_merges(byte_ids: Array, merges: Array, entry_bytes: Array, offsets: Array) -> Merges:
    """Return the tables for a list of merges. Id `t` stands for `entry_bytes[offsets[t]:offsets[t + 1]]`."""
    lefts, rights, results = (np.ascontiguousarray(column, np.int32) for column in merges.T)
    lengths = np.diff(offsets).astype(np.int32)
    is_missing = byte_ids == MISSING

    before_seams = entry_bytes[offsets[lefts + 1] - 1].astype(np.int64)
    after_seams = entry_bytes[offsets[rights]]
    seams = (before_seams << 8) | after_seams
    joinable = np.zeros(_BYTE_PAIRS, np.uint8)
    joinable[seams] = 1
    # A byte that has no token is dropped, and then its neighbours may join.
    by_first_and_second = joinable.reshape(256, 256)
    by_first_and_second[is_missing, :] = 1
    by_first_and_second[:, is_missing] = 1

    byte_ranks = np.full(_BYTE_PAIRS, NO_RANK, np.int32)
    ranks_of_two_bytes = np.flatnonzero(lengths[results] == 2)
    byte_ranks[seams[ranks_of_two_bytes]] = ranks_of_two_bytes

    results_count_on = len(results) > 0 and (np.diff(results) == 1).all()
    return Merges(
        byte_ids=byte_ids.astype(np.int32),
        lacks_bytes=bool(is_missing.any()),
        byte_ranks=byte_ranks,
        joinable=joinable,
        pairs=_table_of_pairs(merges, np.arange(len(merges))),
        results=results,
        tied_results=_make_pairs(0),
        first_result=int(results[0]) if results_count_on else MISSING,
        lengths=lengths,
    )


def make_merges_of_ids(merges: Array, ranks: Array) -> Merges:
    """Return the tables for merges that start from ids and not from bytes. Several merges may have one rank."""
    results = np.zeros(ranks.max(initial=0) + 1, np.int32)
    results[ranks] = merges[:, RESULT]
    results[ranks[results[ranks] != merges[:, RESULT]]] = MISSING
    tied = merges[results[ranks] == MISSING]
    unused = np.zeros(0, np.int32)
    return Merges(
        byte_ids=unused,
        lacks_bytes=False,
        byte_ranks=unused,
        joinable=np.zeros(0, np.uint8),
        pairs=_table_of_pairs(merges, ranks),
        results=results,
        tied_results=_table_of_pairs(tied, tied[:, RESULT]),
        first_result=MISSING,
        lengths=unused,
    )


def _table_of_pairs(merges: Array, values: Array) -> Array:
    """Return a hash table with a value for the pair of each merge."""
    pairs = _make_pairs(len(merges))
    columns = (np.ascontiguousarray(column, np.int32) for column in (merges[:, LEFT], merges[:, RIGHT], values))
    _fill_pairs(pairs, *columns)
    return pairs


def entered_pairs(merges: Merges) -> Array:
    """Return a number for each pair that has a merge: the left id, above the right id, above the rank."""
    entries: Array = merges.pairs[merges.pairs != _EMPTY]
    return entries


def merges_of_ranks(byte_ids: Array, ranked: Array, entry_bytes: Array, offsets: Array) -> Array:
    """Return the merge list of a rank file, where any two tokens that spell a third may join, the lowest id first.

    However a token comes about, no merge has crossed its ends, so its bytes were merged as they would be alone.
    It is therefore always made from the same two tokens, which merging its bytes with the shorter tokens shows.
    """
    no_merges = make_merges(byte_ids, np.zeros((0, MERGE_COLUMNS), np.int32), entry_bytes, offsets)
    lengths = no_merges.lengths
    tables = no_merges._replace(pairs=_make_pairs(len(ranked)), results=np.arange(len(lengths), dtype=np.int32))
    shortest_first = ranked[np.argsort(lengths[ranked], kind="stable")]
    room = 4 * int(lengths.max())
    out = np.empty(room, np.int32)
    halves = np.full((len(lengths), 2), MISSING, np.int32)
    _find_halves(padded(entry_bytes), offsets, shortest_first, tables, make_scratch(room), out, halves.ravel())
    results = np.flatnonzero(halves[:, LEFT] != MISSING)
    return np.column_stack([halves[results], results])


# Looking merges up


@inline
def _bucket_of(pairs: Array, pair: int) -> int:
    """Return the first slot of the bucket at which the search for a pair starts. A pair is two ids, the left above."""
    return (hash_number(pair) * BUCKET) & (len(pairs) - 1)


@inline
def _add_pair(pairs: Array, left: int, right: int, rank: int) -> None:
    """Enter a merge in the hash table, in the place of any earlier one of the same pair."""
    pair = (left << ID_BITS) | right
    slot = _bucket_of(pairs, pair)
    while at(pairs, slot) != _EMPTY and at(pairs, slot) >> ID_BITS != pair:
        slot = (slot + 1) & (len(pairs) - 1)
    put(pairs, slot, (pair << ID_BITS) | rank)


@kernel
def _fill_pairs(pairs: Int64s, lefts: Int32s, rights: Int32s, ranks: Int32s) -> None:
    """Enter a list of merges in the hash table."""
    for merge in range(len(lefts)):
        _add_pair(pairs, at(lefts, merge), at(rights, merge), at(ranks, merge))


@inline
def _rank_of_pair(pairs: Array, pair: int) -> int:
    """Return the rank of a pair's merge, or NO_RANK."""
    bucket = _bucket_of(pairs, pair)
    while True:
        # With no match this reads the bucket's last slot, which is empty unless the bucket has overflowed.
        slot = bucket + lowest_bit(matches(pairs, bucket, ID_BITS, pair) | _LAST_IN_BUCKET)
        content = at(pairs, slot)
        difference = (content >> ID_BITS) ^ pair
        if difference <= 0:  # the pair or an empty slot, in one branch that is nearly always taken
            return content & ID_MASK  # an empty slot gives NO_RANK
        bucket = (bucket + BUCKET) & (len(pairs) - 1)


@inline
def _rank_of(pairs: Array, left: int, right: int) -> int:
    """Return the rank of the merge of two ids, or NO_RANK."""
    return _rank_of_pair(pairs, (left << ID_BITS) | right)


@inline
def result_of(merges: Merges, rank: int, left: int, right: int) -> int:
    """Return the id that a merge of two ids makes."""
    if merges.first_result != MISSING:
        return merges.first_result + rank
    result = at(merges.results, rank)
    return _rank_of(merges.tied_results, left, right) if result == MISSING else result


@inline
def byte_pair(text: Array, i: int) -> int:
    """Return the two bytes from `i` as one number, the first highest."""
    return (at(text, i) << 8) | at(text, i + 1)


# Merging


@inline
def _set_rank(tree: Array, node: int, rank: int) -> None:
    """Set the rank at a leaf of a tournament tree, and correct the nodes above it."""
    while node and at(tree, node) != rank:
        put(tree, node, rank)
        sibling = node ^ 1
        rank = min(rank, at(tree, sibling))
        node >>= 1


@inline
def _leaves_for(size: int) -> int:
    """Return the least power of two that is at least `size`."""
    leaves = 1
    while leaves < size:
        leaves *= 2
    return leaves


@inline
def _complete_tree(tree: Array, leaves: int, size: int) -> None:
    """Fill in a tournament tree whose leaves have the ranks of the pairs among `size` tokens."""
    for node in range(leaves + size - 1, 2 * leaves):
        put(tree, node, NO_RANK)
    for node in range(leaves - 1, 0, -1):
        put(tree, node, min(at(tree, 2 * node), at(tree, 2 * node + 1)))


@inline
def _least_leaf(tree: Array, leaves: int) -> int:
    """Return the leftmost leaf that has the least rank."""
    node = _ROOT
    while node < leaves:
        goes_right = at(tree, 2 * node) != at(tree, _ROOT)
        node = 2 * node + goes_right
    return node


@inline
def merge_ids(ids: Array, widths: Array, size: int, merges: Merges, tree: Array) -> None:
    """Merge one or more ids in place, as `_merge_by_tree` does bytes. `tree` has four places for each.

    A token's first and last place have its id in `ids`, and its number of places in `widths`.
    """
    leaves = _leaves_for(size)
    for i in range(size):
        put(widths, i, 1)
    for i in range(size - 1):
        put(tree, leaves + i, _rank_of(merges.pairs, at(ids, i), at(ids, i + 1)))
    _complete_tree(tree, leaves, size)

    while at(tree, _ROOT) != NO_RANK:
        first = _least_leaf(tree, leaves) - leaves
        seam = first + at(widths, first)
        past = seam + at(widths, seam)
        token = result_of(merges, at(tree, _ROOT), at(ids, first), at(ids, seam))
        for place in (first, past - 1):
            put(ids, place, token)
            put(widths, place, past - first)
        _set_rank(tree, leaves + seam, NO_RANK)
        _set_rank(tree, leaves + first, _rank_of(merges.pairs, token, at(ids, past)) if past < size else NO_RANK)
        if first > 0:
            rank_with_previous = _rank_of(merges.pairs, at(ids, first - 1), token)
            _set_rank(tree, leaves + first - at(widths, first - 1), rank_with_previous)


@inline
def _merge_by_tree(text: Array, start: int, size: int, out: Array, written: int, merges: Merges, tree: Array) -> int:
    """Merge `size` bytes in O(n log n). Write the ids at `out[written]`, and return their end.

    A tournament tree has a leaf for each byte, with the rank of joining the token that starts there to the next. Every
    other node has the least rank below it. Meanwhile `out` has a token's id at its first and its last byte.
    """
    leaves = _leaves_for(size)
    for i in range(size):
        put(out, written + i, at(merges.byte_ids, at(text, start + i)))
        put(tree, leaves + i, at(merges.byte_ranks, byte_pair(text, start + i)))
    _complete_tree(tree, leaves, size)

    while at(tree, _ROOT) != NO_RANK:
        node = _least_leaf(tree, leaves)
        place = node - leaves
        left_half = at(out, written + place)
        seam = place + at(merges.lengths, left_half)
        token = result_of(merges, at(tree, _ROOT), left_half, at(out, written + seam))
        past = place + at(merges.lengths, token)
        _set_rank(tree, leaves + seam, NO_RANK)
        put(out, written + place, token)
        put(out, written + past - 1, token)
        rank_with_next = _rank_of(merges.pairs, token, at(out, written + past)) if past < size else NO_RANK
        _set_rank(tree, node, rank_with_next)
        if place > 0:
            before = at(out, written + place - 1)
            _set_rank(tree, node - at(merges.lengths, before), _rank_of(merges.pairs, before, token))

    # Close the ids up.
    i = 0
    end = written
    while i < size:
        token = at(out, written + i)
        put(out, end, token)
        i += at(merges.lengths, token)
        end += 1
    return end


@inline
def copy_known_bytes(out: Array, written: int, text: Array, start: int, end: int, merges: Merges) -> int:
    """Copy `text[start:end]` as `copy_run` does, but drop the bytes that have no token, as Hugging Face does."""
    if not merges.lacks_bytes:
        return copy_run(out, written, text, start, end)
    for i in range(start, end):
        put(out, written, at(text, i))
        written += at(merges.byte_ids, at(text, i)) != MISSING
    return written


@inline
def merge_bytes(text: Array, start: int, end: int, out: Array, written: int, merges: Merges, scratch: Scratch) -> int:
    """Write the ids of `text[start:end]` at `out[written]`, and return their end.

    If `scratch` is too small, return minus the size that it needs.
    """
    size = end - start
    tree_size = 2 * _leaves_for(size)
    if tree_size > len(scratch.tree):
        return -tree_size
    if merges.lacks_bytes:
        size = copy_known_bytes(scratch.text, 0, text, start, end, merges)
        if not size:
            return written
        text = scratch.text
        start = 0
    return _merge_by_tree(text, start, size, out, written, merges, scratch.tree)


@kernel
def _find_halves(
    text: Bytes,
    offsets: Int64s,
    tokens: Int64s,
    merges: Merges,
    scratch: Scratch,
    out: Int32s,
    halves: Int32s,
) -> None:
    """Merge the bytes of each token in turn. If two ids are left, write them to `halves` and enter their merge."""
    for k in range(len(tokens)):
        token = at(tokens, k)
        start = at(offsets, token)
        end = at(offsets, token + 1)
        if merge_bytes(text, start, end, out, 0, merges, scratch) == 2:
            left = at(out, 0)
            right = at(out, 1)
            put(halves, 2 * token + LEFT, left)
            put(halves, 2 * token + RIGHT, right)
            _add_pair(merges.pairs, left, right, token)
            if end - start == 2:
                put(merges.byte_ranks, byte_pair(text, start), token)
