"""The merge loop: pick the best pair, let every shard apply it, and reduce their count changes.

Sums do not depend on how words are dealt, and the pick depends on the sums alone. So the merges are the same for
any number of shards, and whether a round's shards run side by side or in turn.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.pairs import NO_PAIR, Pairs, expect, halves, has_room, insert, pair_of, subtract, take_best
from tokpipe.kernels.shards import BYTE_PAIRS, BYTES, LEFT, RIGHT, Shards, apply_merge, find_places
from tokpipe.kernels.simd import at, put

# Why `run_rounds` returned.
REACHED, EXHAUSTED, NEEDS_ROOM, NEEDS_THREADS = range(4)
PICKED, REDUCED = range(2)


class History(NamedTuple):
    """By token."""

    lefts: Array
    rights: Array
    counts: Array
    lengths: Array
    reached: Array  # the first token not yet PICKED, and not yet REDUCED


class Sums(NamedTuple):
    changes: Array  # by neighbour
    keys: Array  # the neighbours that have a change


def make_history(tokens: int) -> History:
    lefts, rights, counts = np.zeros((3, tokens), np.int64)
    return History(lefts, rights, counts, np.ones(tokens, np.int32), np.full(2, BYTES, np.int64))


def make_sums(tokens: int) -> Sums:
    return Sums(np.zeros(2 * tokens, np.int64), np.zeros(2 * tokens + 1, np.int64))


@kernel
def reduce_byte_pairs(shards: Shards, pairs: Pairs) -> None:
    for index in range(BYTE_PAIRS):
        count = 0
        for shard in range(len(shards.cells)):
            count += shards.changes[shard, index]
            shards.changes[shard, index] = 0
        if count:
            insert(pairs, pair_of(index // BYTES, index % BYTES), count)


@inline
def _beside(key: int, first: int, last: int) -> int:
    """The pair that a neighbour forms with a stretch of tokens from `first` to `last`."""
    return pair_of(key >> 1, first) if key & 1 == LEFT else pair_of(last, key >> 1)


@inline
def _reduce(shards: Shards, pairs: Pairs, sums: Sums, left: int, right: int, token: int) -> None:
    touched = 0
    for shard in range(len(shards.cells)):
        keys, changes = shards.list_keys[shard], shards.changes[shard]
        for index in range(shards.token_lists[shard, token], shards.token_lists[shard, token + 1]):
            key = at(keys, index)
            put(sums.keys, touched, key)
            touched += at(sums.changes, key) == 0
            put(sums.changes, key, at(sums.changes, key) + at(changes, key))
            put(changes, key, 0)
            expect(pairs, _beside(key, left, right))
            expect(pairs, _beside(key, token, token))
    for k in range(touched):
        key = at(sums.keys, k)
        if key >> 1 != token:
            subtract(pairs, _beside(key, left, right), at(sums.changes, key))
    # Where two occurrences touch, the first made (token, left) and the second used it up.
    sums.changes[2 * left + RIGHT] -= at(sums.changes, 2 * token + LEFT)
    for k in range(touched):
        key = at(sums.keys, k)
        if at(sums.changes, key):
            insert(pairs, _beside(key, token, token), at(sums.changes, key))
        put(sums.changes, key, 0)


@kernel
def run_rounds(shards: Shards, pairs: Pairs, sums: Sums, history: History, stop: int, large: int) -> int:
    """Learn tokens up to `stop`. A round of `large` places or more is left for the caller to apply on threads."""
    while True:
        token = at(history.reached, REDUCED)
        if token < at(history.reached, PICKED):
            _reduce(shards, pairs, sums, at(history.lefts, token), at(history.rights, token), token)
            token += 1
            put(history.reached, REDUCED, token)
        if token >= stop:
            return REACHED
        if not has_room(pairs, 2 * token + 1):
            return NEEDS_ROOM
        pair, count = take_best(pairs)
        if pair == NO_PAIR:
            return EXHAUSTED
        left, right = halves(pair)
        put(history.lefts, token, left)
        put(history.rights, token, right)
        put(history.counts, token, count)
        put(history.lengths, token, at(history.lengths, left) + at(history.lengths, right))
        put(history.reached, PICKED, token + 1)
        places = 0
        for shard in range(len(shards.cells)):
            first, last = find_places(shards, shard, left, right)
            places += last - first
        if places >= large:
            return NEEDS_THREADS
        for shard in range(len(shards.cells)):
            apply_merge(shards, shard, left, right, token, history.lengths)
