"""The merge loop: pick the best pair, let every shard apply it, and reduce their count changes.

Sums do not depend on how words are dealt, and the pick depends on the sums alone. So the merges are the same for
any number of shards, whichever threads run them.

Plain training has one group of words. For parity, the groups are each language of the development set, then all
other languages together, and then the development set itself, language by language, whose pairs are not counted.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.bpe_train.pairs import (
    NO_PAIR,
    Pairs,
    expect,
    forget,
    halves,
    has_room,
    insert,
    pair_of,
    subtract,
    take_best,
)
from tokpipe.kernels.bpe_train.partitions import BYTES, END, KEY_BITS, LEFT, RIGHT, Shards, apply_merge
from tokpipe.kernels.bpe_train.threads import NO_ROUND, claim, finish, next_round, open_round, wait_for
from tokpipe.kernels.bpe_train.tokens import Tokens, define_token, may_join
from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import at, put

# Why `run_rounds` returned.
REACHED, EXHAUSTED, NEEDS_ROOM = range(3)
LEARNED, OTHERS_TURNS = range(2)
SHARE_UNIT = 1 << 20


class History(NamedTuple):
    """By token."""

    lefts: Array
    rights: Array
    counts: Array
    saved: Array
    reached: Array  # the first token not yet LEARNED, and the picks of the other languages


class Picking(NamedTuple):
    given: int  # tokens below this have their halves in the history already
    floor: int  # the least count of a pair
    costs: Array  # tokens of the development set, by language
    others_share: int  # of the picks, in SHARE_UNITs


class Sums(NamedTuple):
    changes: Array  # by neighbour
    keys: Array  # the neighbours that have a change
    cursors: Array  # by shard


def make_history(tokens: int) -> History:
    lefts, rights, counts, saved = np.zeros((4, tokens), np.int64)
    return History(lefts, rights, counts, saved, np.array([BYTES, 0]))


def make_sums(shards: Shards) -> Sums:
    shard_count, keys = shards.weights.shape
    return Sums(np.zeros(keys, np.int64), np.zeros(keys, np.int64), np.zeros(shard_count, np.int64))


@inline
def _sum_next_group(shards: Shards, sums: Sums) -> tuple[int, int]:
    """Sum the changes of the first group that some shard has left. Returns it, and how many neighbours it has."""
    group, touched = END >> KEY_BITS, 0
    for shard in range(len(shards.cells)):
        group = min(group, shards.change_keys[shard, at(sums.cursors, shard)] >> KEY_BITS)
    for shard in range(len(shards.cells) if group != END >> KEY_BITS else 0):
        keys, amounts, k = shards.change_keys[shard], shards.change_amounts[shard], at(sums.cursors, shard)
        while at(keys, k) >> KEY_BITS == group:
            key = at(keys, k) - (group << KEY_BITS)
            put(sums.keys, touched, key)
            touched += at(sums.changes, key) == 0
            put(sums.changes, key, at(sums.changes, key) + at(amounts, k))
            k += 1
        put(sums.cursors, shard, k)
    return group, touched


@inline
def _beside(key: int, first: int, last: int, group: int) -> int:
    """The pair that a neighbour forms with a stretch of tokens from `first` to `last`."""
    return pair_of(key >> 1, first, group) if key & 1 == LEFT else pair_of(last, key >> 1, group)


@inline
def _reduce(shards: Shards, pairs: Pairs, sums: Sums, left: int, right: int, token: int, floor: int) -> None:
    """For the byte pairs, which come from no merge, `token` is 0."""
    for shard in range(len(shards.cells)):
        put(sums.cursors, shard, 0)
    while True:
        group, touched = _sum_next_group(shards, sums)
        is_counted = group < len(pairs.sizes) - 1
        if token and is_counted:
            for k in range(touched):
                expect(pairs, _beside(at(sums.keys, k), left, right, group))
            for k in range(touched):
                key = at(sums.keys, k)
                if key >> 1 != token:
                    subtract(pairs, _beside(key, left, right, group), at(sums.changes, key))
            # Where two occurrences touch, the first made (token, left) and the second used it up.
            sums.changes[2 * left + RIGHT] -= at(sums.changes, 2 * token + LEFT)
        for k in range(touched):
            key = at(sums.keys, k)
            if is_counted and at(sums.changes, key) >= floor:
                made = _beside(key, token, token, group) if token else pair_of(key // BYTES, key % BYTES, group)
                insert(pairs, made, at(sums.changes, key))
            put(sums.changes, key, 0)
        if not is_counted:
            return


@inline
def _count_saved(shards: Shards, pairs: Pairs, picking: Picking, left: int, right: int) -> int:
    counted, total = len(pairs.sizes) - 1, 0
    for group in range(counted + len(picking.costs)):
        saved = 0
        for shard in range(len(shards.cells)):
            saved += shards.saved[shard, group]
            shards.saved[shard, group] = 0
        if group >= counted:
            picking.costs[group - counted] -= saved
        elif saved:
            forget(pairs, pair_of(left, right, group))
            total += saved
    return total


@inline
def _next_group(pairs: Pairs, picking: Picking, history: History, token: int) -> int:
    """Of the languages that have pairs left, the one that is worst off; but the others get their share of turns."""
    others, worst = len(picking.costs), -1
    for group in range(others):
        if at(pairs.sizes, group) and (worst < 0 or at(picking.costs, group) > at(picking.costs, worst)):
            worst = group
    is_due = at(history.reached, OTHERS_TURNS) * SHARE_UNIT < (token - picking.given) * picking.others_share
    return others if at(pairs.sizes, others) and (worst < 0 or is_due) else worst


@inline
def _pick(pairs: Pairs, picking: Picking, tokens: Tokens, history: History, token: int) -> bool:
    while True:
        group = _next_group(pairs, picking, history, token)
        if group < 0:
            return False
        pair, count = take_best(pairs, group, picking.floor)
        left, right = halves(pair)
        if pair != NO_PAIR and may_join(tokens, left, right):
            put(history.lefts, token, left)
            put(history.rights, token, right)
            put(history.counts, token, count)
            history.reached[OTHERS_TURNS] += group == len(picking.costs)
            return True


@kernel
def reduce_byte_pairs(shards: Shards, pairs: Pairs, sums: Sums, floor: int) -> None:
    _reduce(shards, pairs, sums, 0, 0, 0, floor)


@inline
def _apply(shards: Shards, first: int, step: int, token: int, history: History, tokens: Tokens, board: Array) -> None:
    for shard in range(first, len(shards.cells), step):
        if claim(board, shard, token):
            apply_merge(shards, shard, at(history.lefts, token), at(history.rights, token), token, tokens.lengths)
            finish(board, shard, token)


@kernel
def help_rounds(shards: Shards, thread: int, threads: int, history: History, tokens: Tokens, board: Array) -> None:
    """Until the board is closed."""
    token = next_round(board, BYTES - 1)
    while token != NO_ROUND:
        _apply(shards, thread, threads, token, history, tokens, board)
        token = next_round(board, token)


@kernel
def run_rounds(
    shards: Shards,
    pairs: Pairs,
    sums: Sums,
    history: History,
    tokens: Tokens,
    picking: Picking,
    stop: int,
    board: Array,
) -> int:
    """Learn tokens up to `stop`."""
    for token in range(at(history.reached, LEARNED), stop):
        if not has_room(pairs, 2 * token + 1):
            return NEEDS_ROOM
        if token >= picking.given and not _pick(pairs, picking, tokens, history, token):
            return EXHAUSTED
        left, right = at(history.lefts, token), at(history.rights, token)
        define_token(tokens, token, left, right)
        open_round(board, token)
        _apply(shards, 0, 1, token, history, tokens, board)
        for shard in range(len(shards.cells)):
            if not wait_for(board, shard, token):
                return EXHAUSTED
        _reduce(shards, pairs, sums, left, right, token, picking.floor)
        put(history.saved, token, _count_saved(shards, pairs, picking, left, right))
        put(history.reached, LEARNED, token + 1)
    return REACHED
