"""What a model's kernel writes. It reads pre-tokens, and gives at most one token for each of their bytes."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Int64s, UInt32s
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, put

NO_ID = -1


class Tokens(NamedTuple):
    """The tokens of some pre-tokens, end to end. Pre-token `w` has those from `bounds[w]` up to `bounds[w + 1]`."""

    ids: UInt32s
    bounds: Int64s
    # By token: the bytes of the text that it stands for. Both are empty if nobody asks.
    starts: Int64s
    ends: Int64s


@inline
def add_token(out: Tokens, written: int, token: int, start: int, end: int) -> int:
    """Write a token, and return how many there are then."""
    put(out.ids, written, token)
    if len(out.starts):
        put(out.starts, written, start)
        put(out.ends, written, end)
    return written + 1


@inline
def has_byte_tokens(byte_ids: Array, text: Array, start: int, end: int) -> bool:
    """Return whether each byte of `text[start:end]` has a token to fall back on."""
    all_ids = 0
    for i in range(start, end):
        all_ids |= at(byte_ids, at(text, i))
    return all_ids >= 0
