"""The merge loop: pick the best pairs, let every partition apply them, and reduce their count changes.

A round takes the best pairs in order, for as long as that gives what taking one at a time would. The merge of (a, b)
lowers only the counts of pairs (x, a) and (b, y), so the round ends before the first of those. Each pair that it makes
takes its occurrences from one of those, and has a larger id, so it ranks after that one and cannot be due either. That
fails if a is b, or if the rules have refused the older pair and allow the new, so such a merge ends its round.

Sums do not depend on how words are dealt, and the pick depends on the sums alone. So the merges are the same for
any number of partitions, whichever threads run them.

Plain training has one group of words. For parity, the groups are each language of the development set, then all
other languages together, and then the development set itself, language by language, whose pairs are not counted.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int64s
from tokpipe.kernels.bpe_train.cells import BYTES
from tokpipe.kernels.bpe_train.merging import apply_merges
from tokpipe.kernels.bpe_train.pairs import (
    NO_PAIR,
    Pairs,
    clear_count,
    counted_groups,
    find_best,
    halves,
    has_room,
    insert,
    pair_of,
    prefetch_pair,
    remove_best,
    subtract,
)
from tokpipe.kernels.bpe_train.partitions import (
    END_OF_CHANGES,
    KEY_BITS,
    LEFT,
    MERGES_PER_ROUND,
    RIGHT,
    Partitions,
    key_of,
    split_key,
)
from tokpipe.kernels.bpe_train.threads import NO_ROUND, claim, finish, next_round, open_round, wait_for
from tokpipe.kernels.bpe_train.tokens import Tokens, define_token, may_join, may_lift_refusal
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, put

# Why `run_rounds` returned.
REACHED, EXHAUSTED, NEEDS_ROOM = range(3)

SHARE_UNIT = 1 << 20  # a share of 1, as a whole number

_NO_GROUP = -1
_PAST_ALL_GROUPS = END_OF_CHANGES >> KEY_BITS


class History(NamedTuple):
    """The merges so far. The first four arrays are by the token that a merge makes."""

    lefts: Int64s
    rights: Int64s
    counts: Int64s  # of its pair, when it was picked
    saved: Int64s  # tokens, in the groups that are counted
    # These three hold one number each, in an array so that kernels can change it.
    next_token: Int64s  # the first that is not yet learned
    next_unapplied: Int64s  # later than `next_token` while a round waits to be reduced
    others_turns: Int64s  # the picks that went to languages outside the development set


class Picking(NamedTuple):
    """What the pick of the next pair depends on, other than the counts."""

    given: int  # tokens below this have their halves in the history already
    floor: int  # the least count of a pair
    costs: Int64s  # tokens of the development set, by language
    others_share: int  # of the picks, out of SHARE_UNIT


class Sums(NamedTuple):
    """Scratch for summing the partitions' changes, a group at a time."""

    amounts: Int64s  # by key
    keys: Int64s  # those that have an amount
    cursors: Int64s  # by partition: its first change that is not yet summed


def make_history(token_count: int) -> History:
    """Return a history with room for so many tokens, in which only the bytes are learned."""
    lefts, rights, counts, saved = np.zeros((4, token_count), np.int64)
    next_token, next_unapplied, others_turns = np.array([[BYTES], [BYTES], [0]])
    return History(lefts, rights, counts, saved, next_token, next_unapplied, others_turns)


def make_sums(partitions: Partitions) -> Sums:
    """Return the scratch for summing the changes of these partitions."""
    partition_count, key_count = partitions.weights.shape
    return Sums(
        amounts=np.zeros(key_count, np.int64),
        keys=np.zeros(key_count, np.int64),
        cursors=np.zeros(partition_count, np.int64),
    )


@inline
def _sum_next_group(partitions: Partitions, sums: Sums) -> tuple[int, int]:
    """Sum the changes of the first group that some partition has left. Return it, and how many keys it has."""
    group = _PAST_ALL_GROUPS
    for partition in range(len(partitions.cells)):
        next_change = partitions.change_keys[partition, at(sums.cursors, partition)]
        group = min(group, next_change >> KEY_BITS)
    if group == _PAST_ALL_GROUPS:
        return group, 0
    key_count = 0
    for partition in range(len(partitions.cells)):
        change_keys = partitions.change_keys[partition]
        change_amounts = partitions.change_amounts[partition]
        change = at(sums.cursors, partition)
        while at(change_keys, change) >> KEY_BITS == group:
            key = at(change_keys, change) - (group << KEY_BITS)
            put(sums.keys, key_count, key)
            key_count += at(sums.amounts, key) == 0
            put(sums.amounts, key, at(sums.amounts, key) + at(change_amounts, change))
            change += 1
        put(sums.cursors, partition, change)
    return group, key_count


@inline
def _pair_beside(key: int, first: int, last: int, group: int) -> int:
    """Return the pair that a neighbour forms with a stretch of tokens from `first` to `last`."""
    neighbour, side = split_key(key)
    return pair_of(neighbour, first, group) if side == LEFT else pair_of(last, neighbour, group)


@inline
def _subtract_broken(pairs: Pairs, sums: Sums, key_count: int, group: int, left: int, right: int, token: int) -> None:
    """Take from the counts the pair that each neighbour of a merge had with the half beside it."""
    for k in range(key_count):
        prefetch_pair(pairs, _pair_beside(at(sums.keys, k), left, right, group))
    for k in range(key_count):
        key = at(sums.keys, k)
        neighbour, _ = split_key(key)
        if neighbour != token:
            subtract(pairs, _pair_beside(key, left, right, group), at(sums.amounts, key))
    # Where two occurrences touch, the first made (token, left) and the second used it up.
    sums.amounts[key_of(left, RIGHT)] -= at(sums.amounts, key_of(token, LEFT))


@inline
def _reduce(
    partitions: Partitions, pairs: Pairs, sums: Sums, turn: int, left: int, right: int, token: int, floor: int
) -> None:
    """Bring the pair counts up to date with the changes that the partitions noted for a merge.

    Each neighbour of the merge loses its pair with the half beside it, and gains one with the new token.
    """
    entered = at(partitions.entered_ends, turn)
    is_counted = True
    while is_counted:
        group, key_count = _sum_next_group(partitions, sums)
        is_counted = group < counted_groups(pairs)
        if is_counted:
            _subtract_broken(pairs, sums, key_count, group, left, right, token)
        for k in range(key_count):
            key = at(sums.keys, k)
            if is_counted and at(sums.amounts, key) >= floor:
                insert(pairs, _pair_beside(key, token, token, group), at(sums.amounts, key))
                put(partitions.entered, entered, key)
                entered += 1
            put(sums.amounts, key, 0)
    put(partitions.entered_ends, turn + 1, entered)
    for partition in range(len(partitions.cells)):
        sums.cursors[partition] += 1  # past END_OF_CHANGES. There are other groups left only in a round of one merge


@inline
def _collect_saved(partitions: Partitions, pairs: Pairs, picking: Picking, turn: int, left: int, right: int) -> int:
    """Return the tokens that a merge saved in the counted groups, where its pair is now gone.

    What it saved in the development set comes off the languages' costs.
    """
    counted = counted_groups(pairs)
    total = 0
    for group in range(counted + len(picking.costs)):
        saved = 0
        for partition in range(len(partitions.cells)):
            saved += partitions.saved[partition, turn + group]
            partitions.saved[partition, turn + group] = 0
        if group >= counted:
            picking.costs[group - counted] -= saved
        elif saved:
            clear_count(pairs, pair_of(left, right, group))
            total += saved
    return total


@inline
def _next_group(pairs: Pairs, picking: Picking, history: History, token: int) -> int:
    """Return the group whose turn it is, or _NO_GROUP if none has a pair left.

    Of the languages that have pairs left, it is the one that is worst off; but the others get their share of turns.
    """
    others = len(picking.costs)
    worst = _NO_GROUP
    for group in range(others):
        if at(pairs.heap_sizes, group) and (worst == _NO_GROUP or at(picking.costs, group) > at(picking.costs, worst)):
            worst = group
    picks = token - picking.given
    others_are_due = at(history.others_turns, 0) * SHARE_UNIT < picks * picking.others_share
    if at(pairs.heap_sizes, others) and (worst == _NO_GROUP or others_are_due):
        return others
    return worst


@inline
def _overlaps(history: History, first: int, past: int, left: int, right: int) -> bool:
    """Return whether a pair can share a token of the text with one that makes a token from `first` up to `past`."""
    overlaps = False
    for token in range(first, past):
        overlaps |= (at(history.rights, token) == left) | (at(history.lefts, token) == right)
    return overlaps


@inline
def _pick(pairs: Pairs, picking: Picking, tokens: Tokens, history: History, first: int, stop: int) -> int:
    """Enter a round's merges in the history, for tokens from `first` up to `stop` at most. Return where they end."""
    token = first
    while token < stop:
        group = _next_group(pairs, picking, history, token)
        if group == _NO_GROUP:
            break
        pair, count = find_best(pairs, group, picking.floor)
        if pair == NO_PAIR:
            continue
        left, right = halves(pair)
        if _overlaps(history, first, token, left, right):
            break
        remove_best(pairs, group)
        if may_join(tokens, left, right):
            put(history.lefts, token, left)
            put(history.rights, token, right)
            put(history.counts, token, count)
            is_others_turn = group == len(picking.costs)
            history.others_turns[0] += is_others_turn
            token += 1
            if left == right or may_lift_refusal(tokens, left, right):
                break
    return token


@kernel
def reduce_byte_pairs(partitions: Partitions, pairs: Pairs, sums: Sums, floor: int) -> None:
    """Enter the counts of the byte pairs, from partitions that have just been filled."""
    is_counted = True
    while is_counted:
        group, key_count = _sum_next_group(partitions, sums)
        is_counted = group < counted_groups(pairs)
        for k in range(key_count):
            key = at(sums.keys, k)
            if is_counted and at(sums.amounts, key) >= floor:
                insert(pairs, pair_of(key // BYTES, key % BYTES, group), at(sums.amounts, key))
            put(sums.amounts, key, 0)


@inline
def _claim_and_merge(
    partitions: Partitions, first: int, step: int, last: int, history: History, tokens: Tokens, board: Array
) -> None:
    """Apply the round that ends with token `last` to every `step`-th partition from `first` that is not yet claimed."""
    for partition in range(first, len(partitions.cells), step):
        done = claim(board, partition, last)
        if done < last:
            apply_merges(partitions, partition, done + 1, last + 1, history.lefts, history.rights, tokens.lengths)
            finish(board, partition, last)


@kernel
def help_rounds(
    partitions: Partitions, thread: int, threads: int, history: History, tokens: Tokens, board: Int64s
) -> None:
    """Apply each round's merges to this thread's partitions, until the board is closed."""
    token = next_round(board, BYTES - 1)
    while token != NO_ROUND:
        _claim_and_merge(partitions, thread, threads, token, history, tokens, board)
        token = next_round(board, token)


@inline
def _apply_round(partitions: Partitions, history: History, tokens: Tokens, first: int, past: int, board: Array) -> bool:
    """Have all partitions apply a round's merges. Return False if a thread has failed."""
    for token in range(first, past):
        define_token(tokens, token, at(history.lefts, token), at(history.rights, token))
    last = past - 1
    open_round(board, last)
    _claim_and_merge(partitions, 0, 1, last, history, tokens, board)
    is_applied = True
    for partition in range(len(partitions.cells)):
        is_applied &= wait_for(board, partition, last)
    return is_applied


@inline
def _reduce_round(
    partitions: Partitions, pairs: Pairs, sums: Sums, history: History, picking: Picking, first: int, past: int
) -> None:
    """Bring the pair counts up to date with a round, and note what each of its merges saved."""
    for partition in range(len(partitions.cells)):
        put(sums.cursors, partition, 0)
    for token in range(first, past):
        left = at(history.lefts, token)
        right = at(history.rights, token)
        _reduce(partitions, pairs, sums, token - first, left, right, token, picking.floor)
        put(history.saved, token, _collect_saved(partitions, pairs, picking, token - first, left, right))


@inline
def _most_new_pairs(partitions: Partitions, first: int, past: int) -> int:
    """Return the most pairs that a round can have made in any one group."""
    changes = 0
    for partition in range(len(partitions.cells)):
        changes += partitions.change_counts[partition, 0]
    return min(changes, (past - first) * 2 * past)  # each new token, with any token on either side


@kernel
def run_rounds(
    partitions: Partitions,
    pairs: Pairs,
    sums: Sums,
    history: History,
    tokens: Tokens,
    picking: Picking,
    stop: int,
    board: Int64s,
) -> tuple[int, int]:
    """Lead the rounds that learn the tokens up to `stop`.

    Return REACHED, or the reason for stopping earlier; and with NEEDS_ROOM, for how many more pairs in each group.
    """
    most_merges = 1 if len(picking.costs) else MERGES_PER_ROUND  # under parity, a merge decides whose turn is next
    while at(history.next_token, 0) < stop:
        first = at(history.next_token, 0)
        past = at(history.next_unapplied, 0)
        if past == first:
            if first < picking.given:
                past = first + 1
            else:
                past = _pick(pairs, picking, tokens, history, first, min(first + most_merges, stop))
            if past == first or not _apply_round(partitions, history, tokens, first, past, board):
                return EXHAUSTED, 0
            put(history.next_unapplied, 0, past)
        more = _most_new_pairs(partitions, first, past)
        if not has_room(pairs, more):
            return NEEDS_ROOM, more
        _reduce_round(partitions, pairs, sums, history, picking, first, past)
        put(history.next_token, 0, past)
    return REACHED, 0
