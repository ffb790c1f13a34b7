"""What the trainer knows of each token, and so which pairs it may not merge.

A token's bytes are never stored. The rules need only a few numbers about them, and each of those follows from the
numbers of the token's two halves.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int32s, Int64s
from tokpipe.kernels.bpe_train.cells import BYTES
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, LEAD_OF_FOUR, LEAD_OF_THREE, LEAD_OF_TWO

_HASH_BASE = 0x100000001B3
_HASH_MASK = (1 << 63) - 1
_ANY_LENGTH = 1 << 40


class Tokens(NamedTuple):
    """Arrays by token, and then the rules for new tokens."""

    lengths: Int32s  # in bytes
    continuing: Int64s  # bytes at its start that continue a character
    missing: Int64s  # bytes that its last character still needs
    hashes: Int64s  # a polynomial of its bytes, so that a pair's follows from its halves'
    powers: Int64s  # the hash's base to the power of its length
    is_barred: Int64s  # it takes part in no merge
    taken: Int64s  # the sorted hashes of what no new token may spell
    longest: int
    whole_characters: bool


def _hash(content: bytes) -> int:
    """Return the hash that a token with these bytes has."""
    value = 0
    for byte in content:
        value = (value * _HASH_BASE + byte + 1) & _HASH_MASK
    return value


def make_tokens(
    order: bytes, count: int, barred: Iterable[int], taken: Iterable[bytes], longest: int | None, whole_characters: bool
) -> Tokens:
    """Return room for `count` tokens, of which the first are the bytes in `order`."""
    continuing, missing, hashes, powers, is_barred = np.zeros((5, count), np.int64)
    byte_values = np.frombuffer(order, np.uint8).astype(np.int64)
    continuing[:BYTES] = (byte_values >= FIRST_CONTINUATION) & (byte_values <= LAST_CONTINUATION)
    missing[:BYTES] = np.searchsorted([LEAD_OF_TWO, LEAD_OF_THREE, LEAD_OF_FOUR], byte_values, "right")
    hashes[:BYTES] = byte_values + 1
    powers[:BYTES] = _HASH_BASE
    is_barred[:BYTES] = np.isin(byte_values, list(barred))
    return Tokens(
        lengths=np.ones(count, np.int32),
        continuing=continuing,
        missing=missing,
        hashes=hashes,
        powers=powers,
        is_barred=is_barred,
        taken=np.array(sorted(map(_hash, taken)), np.int64),
        longest=longest or _ANY_LENGTH,
        whole_characters=whole_characters,
    )


@inline
def _joined_hash(tokens: Tokens, left: int, right: int) -> int:
    """Return the hash of two tokens' bytes together."""
    return (at(tokens.hashes, left) * at(tokens.powers, right) + at(tokens.hashes, right)) & _HASH_MASK


@inline
def _contains(ascending: Array, value: int) -> bool:
    """Return whether a sorted array has a value."""
    low = 0
    high = len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if at(ascending, middle) < value:
            low = middle + 1
        else:
            high = middle
    return low < len(ascending) and at(ascending, low) == value


@inline
def may_join(tokens: Tokens, left: int, right: int) -> bool:
    """Return whether the rules allow a pair to be merged."""
    if at(tokens.lengths, left) + at(tokens.lengths, right) > tokens.longest:
        return False
    if tokens.whole_characters:
        # Only whole characters join; and an unfinished one grows from its first byte on.
        if at(tokens.continuing, left):
            return False
        are_whole = not at(tokens.missing, left) and not at(tokens.missing, right)
        if not are_whole and not at(tokens.continuing, right):
            return False
    is_taken = _contains(tokens.taken, _joined_hash(tokens, left, right))
    return not (is_taken or at(tokens.is_barred, left) or at(tokens.is_barred, right))


@kernel
def mark_allowed_byte_pairs(tokens: Tokens, out: Bytes) -> None:
    """Write for each pair of byte tokens whether the rules allow it to be merged."""
    for pair in range(len(out)):
        put(out, pair, may_join(tokens, pair // BYTES, pair % BYTES))


@inline
def may_lift_refusal(tokens: Tokens, left: int, right: int) -> bool:
    """Return whether the merge of a pair may be allowed to join a neighbour that the half beside it may not."""
    has_part_of_character = (
        at(tokens.continuing, left)
        | at(tokens.missing, left)
        | at(tokens.continuing, right)
        | at(tokens.missing, right)
    )
    return len(tokens.taken) > 0 or (tokens.whole_characters and has_part_of_character != 0)


@inline
def define_token(tokens: Tokens, token: int, left: int, right: int) -> None:
    """Write what is known of a new token, from its two halves."""
    left_length = at(tokens.lengths, left)
    right_length = at(tokens.lengths, right)
    put(tokens.lengths, token, left_length + right_length)

    continuing = at(tokens.continuing, left)
    if continuing == left_length:
        continuing += at(tokens.continuing, right)
    put(tokens.continuing, token, continuing)

    if at(tokens.continuing, right) == right_length:  # the last character begins in the left half
        put(tokens.missing, token, max(0, at(tokens.missing, left) - right_length))
    else:
        put(tokens.missing, token, at(tokens.missing, right))

    put(tokens.hashes, token, _joined_hash(tokens, left, right))
    put(tokens.powers, token, (at(tokens.powers, left) * at(tokens.powers, right)) & _HASH_MASK)
