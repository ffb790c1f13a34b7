"""What the trainer knows of each token, and so which pairs it may not merge."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import at, put

BASE = 0x100000001B3
MASK = (1 << 63) - 1
ENDLESS = 1 << 40


class Tokens(NamedTuple):
    lengths: Array
    heads: Array  # bytes at its start that continue a character
    lacks: Array  # bytes that its last character still needs
    hashes: Array  # a polynomial of its bytes, so that a pair's follows from its halves'
    powers: Array
    is_barred: Array  # it takes part in no merge
    taken: Array  # the sorted hashes of spellings that no new token may have
    longest: int
    whole_characters: bool


def _hash(spelling: bytes) -> int:
    value = 0
    for byte in spelling:
        value = (value * BASE + byte + 1) & MASK
    return value


def make_tokens(
    order: bytes, count: int, barred: Iterable[int], taken: Iterable[bytes], longest: int | None, whole_characters: bool
) -> Tokens:
    """Room for `count` tokens, of which the first are the bytes in `order`."""
    heads, lacks, hashes, powers, is_barred = np.zeros((5, count), np.int64)
    values = np.frombuffer(order, np.uint8).astype(np.int64)
    heads[:256], lacks[:256] = values >> 6 == 2, np.searchsorted([0xC0, 0xE0, 0xF0], values, "right")
    hashes[:256], powers[:256], is_barred[:256] = values + 1, BASE, np.isin(values, list(barred))
    known = np.array(sorted(map(_hash, taken)), np.int64)
    lengths = np.ones(count, np.int32)
    return Tokens(lengths, heads, lacks, hashes, powers, is_barred, known, longest or ENDLESS, whole_characters)


@inline
def _joined_hash(tokens: Tokens, left: int, right: int) -> int:
    return (at(tokens.hashes, left) * at(tokens.powers, right) + at(tokens.hashes, right)) & MASK


@inline
def may_join(tokens: Tokens, left: int, right: int) -> bool:
    if at(tokens.lengths, left) + at(tokens.lengths, right) > tokens.longest:
        return False
    # Only whole characters join; and an unfinished one grows from its first byte on.
    are_whole = not at(tokens.lacks, left) and not at(tokens.lacks, right)
    if tokens.whole_characters and (at(tokens.heads, left) or not (are_whole or at(tokens.heads, right))):
        return False
    value, low, high = _joined_hash(tokens, left, right), 0, len(tokens.taken)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if at(tokens.taken, middle) < value else (low, middle)
    is_taken = low < len(tokens.taken) and at(tokens.taken, low) == value
    return not (is_taken or at(tokens.is_barred, left) or at(tokens.is_barred, right))


@inline
def define_token(tokens: Tokens, token: int, left: int, right: int) -> None:
    first, second, heads = at(tokens.lengths, left), at(tokens.lengths, right), at(tokens.heads, left)
    put(tokens.lengths, token, first + second)
    put(tokens.heads, token, heads + at(tokens.heads, right) if heads == first else heads)
    only_continues = at(tokens.heads, right) == second
    put(tokens.lacks, token, max(0, at(tokens.lacks, left) - second) if only_continues else at(tokens.lacks, right))
    put(tokens.hashes, token, _joined_hash(tokens, left, right))
    put(tokens.powers, token, at(tokens.powers, left) * at(tokens.powers, right) & MASK)
