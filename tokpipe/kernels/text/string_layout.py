"""Where CPython keeps the characters of a string.

Its stable ABI gives them only as a copy, and the layout differs between its versions. So the layout is measured in the
running Python, and used only if it explains a string of each sort. All that is read for this lies within the strings.
"""

import ctypes
import functools
import sys
from typing import NamedTuple

# A string's state, shifted right past the bits that say whether it is interned.
WIDTH_MASK = 0b111  # bytes of each character
COMPACT = 1 << 3  # the characters are in the object. A subclass has a pointer to them in their place
ASCII = 1 << 4

_STATE_SHIFTS = (2, 8)  # the second is that of a Python without the GIL
_WORD = 8  # bytes
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}  # by width
_SAMPLE_LETTERS = (("a", 1), ("é", 1), ("ж", 2), ("😀", 4))  # and their widths


class StringLayout(NamedTuple):
    """The offsets of a string's fields, in bytes from its address."""

    length: int
    state: int
    state_shift: int  # in bits
    ascii_characters: int  # of a compact string that is all ASCII
    characters: int  # of any other


class _Subclass(str):
    """A string that is not compact."""


@functools.cache
def find_string_layout() -> StringLayout | None:
    """Return the layout of this Python's strings, or None if it is not one that the kernel can read."""
    if sys.implementation.name != "cpython":
        return None
    for shift in _STATE_SHIFTS:
        layout = StringLayout(
            length=object.__basicsize__,
            state=object.__basicsize__ + 2 * _WORD,  # after the length and the hash
            state_shift=shift,
            ascii_characters=_header_size("a"),
            characters=_header_size("é"),
        )
        if all(_explains(layout, letter, width) for letter, width in _SAMPLE_LETTERS):
            return layout
    return None


def _new_string(letter: str) -> str:
    """Return a string that nothing else has seen, and that so holds no cached UTF-8."""
    return "".join([letter, "b", "c"])


def _header_size(narrow_letter: str) -> int:
    text = _new_string(narrow_letter)
    return text.__sizeof__() - len(text) - 1  # a zero follows the characters


def _explains(layout: StringLayout, letter: str, width: int) -> bool:
    """Return whether a layout fits a string with this letter, both as a str and as a subclass."""
    text = _new_string(letter)
    characters = text.encode(_ENCODINGS[width])
    state = width | (ASCII if text.isascii() else 0)
    offset = layout.ascii_characters if text.isascii() else layout.characters
    if not _has_header(text, layout, state | COMPACT):
        return False
    if ctypes.string_at(id(text) + offset, len(characters)) != characters:
        return False

    copy = _Subclass(text)
    ends_with_pointer = str.__basicsize__ == layout.characters + _WORD
    if not ends_with_pointer or not _has_header(copy, layout, state):
        return False
    pointer = ctypes.c_void_p.from_address(id(copy) + layout.characters)
    return bool(pointer) and ctypes.string_at(pointer, len(characters)) == characters


def _has_header(text: str, layout: StringLayout, state: int) -> bool:
    found_length = ctypes.c_int64.from_address(id(text) + layout.length).value
    found_state = ctypes.c_uint32.from_address(id(text) + layout.state).value >> layout.state_shift
    return found_length == len(text) and found_state & (WIDTH_MASK | COMPACT | ASCII) == state
