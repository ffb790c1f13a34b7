"""Writing UTF-8, and checking it a vector at a time.

A character is a lead byte, which tells its size, and up to three continuation bytes with six bits each. So whether a
byte may stand where it does depends only on the three bytes before it, and all bytes can be checked side by side.
"""

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import VECTOR, at, between, equal_to

FIRST_CONTINUATION, LAST_CONTINUATION = 0x80, 0xBF
LEAD_OF_TWO, LEAD_OF_THREE, LEAD_OF_FOUR = 0xC0, 0xE0, 0xF0  # the lowest lead of a character of so many bytes
LAST_BYTE = 0xFF
SIX_BITS = 0x3F  # of the code point, in a continuation byte
POINT_BITS = 21
POINTS = 1 << POINT_BITS  # every value that four bytes can spell, so that no input indexes past a table of this size

_LOOK_BEHIND = 3  # bytes

# A lead byte, and the lowest and highest continuation byte that may not follow it.
_BAD_SECOND_BYTES = (
    (0xE0, 0x80, 0x9F),  # too long a form
    (0xED, 0xA0, 0xBF),  # a surrogate
    (0xF0, 0x80, 0x8F),  # too long a form
    (0xF4, 0x90, 0xBF),  # past the last code point
)


def is_utf8(data: bytes | bytearray | memoryview) -> bool:
    """Return whether some bytes are valid UTF-8."""
    # The ends are checked in copies with zeros around them.
    zeros_before = bytes(_LOOK_BEHIND)
    zeros_after = bytes(VECTOR)
    if len(data) < _LOOK_BEHIND + VECTOR:
        return _is_faultless(np.frombuffer(zeros_before + data + zeros_after, np.uint8))
    head = zeros_before + data[:VECTOR]
    tail = bytes(data[-_LOOK_BEHIND:]) + zeros_after
    return all(_is_faultless(np.frombuffer(stretch, np.uint8)) for stretch in (head, data, tail))


@inline
def is_continuation(byte: int) -> bool:
    """Return whether a byte continues a character."""
    return byte & 0xC0 == FIRST_CONTINUATION


@inline
def read_point(text: Array, i: int, end: int) -> tuple[int, int]:
    """Return the code point at `i`, which is before `end`, and where the next character starts."""
    lead = at(text, i)
    if lead < FIRST_CONTINUATION:
        return lead, i + 1
    second = at(text, i + 1) & SIX_BITS
    if lead < LEAD_OF_THREE:
        return ((lead & 0x1F) << 6) | second, min(i + 2, end)
    third = at(text, i + 2) & SIX_BITS
    if lead < LEAD_OF_FOUR:
        return ((lead & 0x0F) << 12) | (second << 6) | third, min(i + 3, end)
    fourth = at(text, i + 3) & SIX_BITS
    return ((lead & 0x07) << 18) | (second << 12) | (third << 6) | fourth, min(i + 4, end)


@inline
def character_before(text: Array, i: int, start: int) -> int:
    """Return where the character starts that ends at `i`, which is after `start`."""
    i -= 1
    while i > start and is_continuation(at(text, i)):
        i -= 1
    return i


@inline
def _faults(text: Array, i: int) -> int:
    """Return a mask of the bytes from `i` that may not stand where they do."""
    must_continue = between(text, i - 1, LEAD_OF_TWO, LAST_BYTE)
    must_continue |= between(text, i - 2, LEAD_OF_THREE, LAST_BYTE)
    must_continue |= between(text, i - 3, LEAD_OF_FOUR, LAST_BYTE)
    faults = must_continue ^ between(text, i, FIRST_CONTINUATION, LAST_CONTINUATION)
    faults |= between(text, i, 0xC0, 0xC1)  # too long a form of ASCII
    faults |= between(text, i, 0xF5, LAST_BYTE)  # past the last code point
    for lead, low, high in _BAD_SECOND_BYTES:
        faults |= equal_to(text, i - 1, lead) & between(text, i, low, high)
    return faults


@kernel
def _is_faultless(text: Bytes) -> bool:
    """Return whether each byte after the first three may stand where it does. There must be a vector of those."""
    faults = 0
    for i in range(_LOOK_BEHIND, len(text), VECTOR):
        faults |= _faults(text, min(i, len(text) - VECTOR))
    return faults == 0


@inline
def encode_point(point: int) -> tuple[int, int]:
    """Return a code point's bytes as one number, the first lowest, and how many they are."""
    # Each form is its fixed bits, and then the bits of the code point that go into each byte.
    two = 0x80C0 | (point >> 6) | ((point & 0x3F) << 8)
    three = 0x8080E0 | (point >> 12) | ((point << 2) & 0x3F00) | ((point & 0x3F) << 16)
    four = 0x808080F0 | (point >> 18) | ((point >> 4) & 0x3F00) | ((point << 10) & 0x3F0000) | ((point & 0x3F) << 24)
    size = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    # As one expression, this choice compiles without branches. In three steps it does not.
    encoded = (point if point < 0x80 else two) if point < 0x800 else (three if point < 0x10000 else four)
    return encoded, size
