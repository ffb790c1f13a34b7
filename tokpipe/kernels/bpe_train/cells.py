"""The trainer's words as tokens. A word is a 16-bit cell for each byte, and then one for a GAP.

A byte that is still a token, or a GAP, fills its cell alone. Any other token has at least two cells, so its id is cut
into a low and a high part. Its first two cells hold these, and if it is longer, so do its last two. So both neighbours
of a token are one read away. Its other cells are stale, but none of them looks like a start.

    one byte       two bytes           three bytes                   more
    [id]           [FIRST] [HIGH]      [FIRST] [HIGH] [LAST]         [FIRST] [HIGH] ... [HIGH] [LAST]
"""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokpipe.kernels.arrays import Array, ArrayType
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, choose, four_bytes_at, put, put_four_bytes

CellRows: TypeAlias = Annotated[NDArray[np.uint16], ArrayType(("uint16",), dimensions=2)]

BYTES = 256
GAP = -1
MARGIN = 2  # cells before the first word and after the last, as two are read at once

_CELL_BITS = 16
_CELL_MASK = (1 << _CELL_BITS) - 1
_PART_BITS = 13
_PART_MASK = (1 << _PART_BITS) - 1
_FIRST, _HIGH, _LAST = 1 << 15, 1 << 14, 1 << 13  # flags above a part


class Start(NamedTuple):
    """How a token begins: the bits of two cells that belong to it, and their values."""

    mask: int
    bits: int


@inline
def put_single(cells: Array, place: int, token: int) -> None:
    """Write a byte's token, or a GAP."""
    put(cells, place, token - GAP)


@inline
def single_at(cells: Array, place: int) -> int:
    """Return what `put_single` has written."""
    return at(cells, place) + GAP


@inline
def start_of(token: int) -> Start:
    if token < BYTES:
        return Start(_CELL_MASK, token - GAP)
    first = _FIRST | (token & _PART_MASK)
    high = _HIGH | (token >> _PART_BITS)
    return Start(_CELL_MASK << _CELL_BITS | _CELL_MASK, high << _CELL_BITS | first)


@inline
def starts_at(cells: Array, place: int, start: Start) -> bool:
    return four_bytes_at(cells, place) & start.mask == start.bits


@inline
def _token_of(nearest: int, low: int, high: int) -> int:
    """Return the token in a cell if that is alone, or else the one of which two cells hold the parts."""
    joined = (high & _PART_MASK) << _PART_BITS | (low & _PART_MASK)
    return choose(nearest <= _PART_MASK, nearest + GAP, joined)


@inline
def token_from(cells: Array, place: int) -> int:
    """Return the token or the GAP that starts at a place."""
    first = at(cells, place)
    return _token_of(first, first, at(cells, place + 1))


@inline
def token_before(cells: Array, place: int) -> int:
    """Return the token or the GAP that ends at a place."""
    last = at(cells, place - 1)
    other = at(cells, place - 2)
    has_two_cells = last & _HIGH != 0
    return _token_of(last, choose(has_two_cells, other, last), choose(has_two_cells, last, other))


@inline
def join(cells: Array, place: int, left_length: int, length: int, start: Start) -> None:
    """Make one token of the two from a place on. Where the writes overlap, the later one is right."""
    high = start.bits >> _CELL_BITS
    last = _LAST | (start.bits & _PART_MASK)
    put(cells, place + left_length, high)
    put_four_bytes(cells, place + length - 2, last << _CELL_BITS | high)
    put_four_bytes(cells, place, start.bits)
