"""GPT-2's way of writing bytes as visible characters, which also gives the bytes their order."""

import numpy as np
from numpy.typing import NDArray

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _VISIBLE]

BYTE_ORDER = bytes(_VISIBLE + _OTHERS)
CHARACTERS = {byte: chr(byte) for byte in _VISIBLE} | {byte: chr(256 + k) for k, byte in enumerate(_OTHERS)}

_BYTES = np.full(256 + len(_OTHERS) + 1, -1, np.int16)
_BYTES[[ord(character) for character in CHARACTERS.values()]] = list(CHARACTERS)


def to_characters(spelling: bytes) -> str:
    return spelling.decode("latin-1").translate(CHARACTERS)


def to_bytes(text: str) -> NDArray[np.int16]:
    """The byte that each character stands for; -1 for one outside the alphabet."""
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    return _BYTES.take(points, mode="clip")
