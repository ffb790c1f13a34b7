"""GPT-2's alphabet: a visible character for each byte. A byte-level tokenizer.json names its entries in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.vocabulary import EntryBytes

# A byte that is visible in Latin-1 stands for itself. The others take the characters from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = [byte for byte in range(256) if byte not in _VISIBLE]

BYTE_ORDER = bytes(_VISIBLE + _INVISIBLE)  # the order of the bytes' ids in GPT-2
CHARACTERS = {byte: chr(byte) for byte in _VISIBLE} | {byte: chr(point) for point, byte in enumerate(_INVISIBLE, 0x100)}

# By code point. One more place at the end answers for all higher code points.
_NO_BYTE = -1
_BYTE_OF = np.full(0x100 + len(_INVISIBLE) + 1, _NO_BYTE, np.int16)
_BYTE_OF[[ord(character) for character in CHARACTERS.values()]] = list(CHARACTERS)


class DecodedNames(NamedTuple):
    """The bytes that some names stand for."""

    entry_bytes: EntryBytes
    foreign: NDArray[np.intp]  # the places of names with a character outside the alphabet, whose bytes mean nothing


def to_characters(data: bytes) -> str:
    """Write bytes in the alphabet."""
    return data.decode("latin-1").translate(CHARACTERS)


def decode_names(names: Sequence[str]) -> DecodedNames:
    """Turn names in the alphabet into bytes, all in one pass."""
    offsets = np.cumsum(np.fromiter(map(len, ["", *names]), np.int64, len(names) + 1))
    code_points = np.frombuffer("".join(names).encode("utf-32-le", "surrogatepass"), np.uint32)
    data = _BYTE_OF.take(code_points, mode="clip")
    is_foreign = np.zeros(len(names), bool)
    is_foreign[np.searchsorted(offsets[1:], np.flatnonzero(data == _NO_BYTE), "right")] = True
    return DecodedNames(EntryBytes(data.astype(np.uint8), offsets), np.flatnonzero(is_foreign))
