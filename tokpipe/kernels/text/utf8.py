"""Writing UTF-8, and checking it a block at a time: each byte against the three before it."""

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import BLOCK, between

BEHIND = 3


def is_utf8(data: bytes | bytearray) -> bool:
    """Its ends are checked in copies with zeros around them."""
    if len(data) < BEHIND + BLOCK:
        return _is_sound(np.frombuffer(bytes(BEHIND) + data + bytes(BLOCK), np.uint8))
    parts = bytes(BEHIND) + data[:BLOCK], data, bytes(data[-BEHIND:]) + bytes(BLOCK)
    return all(_is_sound(np.frombuffer(memoryview(part).toreadonly(), np.uint8)) for part in parts)


@inline
def _faults(text: Array, i: int) -> int:
    continued = between(text, i - 1, 0xC0, 0xFF) | between(text, i - 2, 0xE0, 0xFF) | between(text, i - 3, 0xF0, 0xFF)
    faults = continued ^ between(text, i, 0x80, 0xBF) | between(text, i, 0xC0, 0xC1) | between(text, i, 0xF5, 0xFF)
    # Too long a form, a surrogate, too long a form, and past the last code point.
    for lead, low, high in ((0xE0, 0x80, 0x9F), (0xED, 0xA0, 0xBF), (0xF0, 0x80, 0x8F), (0xF4, 0x90, 0xBF)):
        faults |= between(text, i - 1, lead, lead) & between(text, i, low, high)
    return faults


@kernel
def _is_sound(text: Array) -> bool:
    faults = 0
    for i in range(BEHIND, len(text), BLOCK):
        faults |= _faults(text, min(i, len(text) - BLOCK))
    return faults == 0


@inline
def spell(point: int) -> tuple[int, int]:
    """A code point's bytes, the first lowest, and their number."""
    two = 0x80C0 | point >> 6 | (point & 0x3F) << 8
    three = 0x8080E0 | point >> 12 | (point << 2 & 0x3F00) | (point & 0x3F) << 16
    four = 0x808080F0 | point >> 18 | (point >> 4 & 0x3F00) | (point << 10 & 0x3F0000) | (point & 0x3F) << 24
    size = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    return (point if point < 0x80 else two) if point < 0x800 else (three if point < 0x10000 else four), size
