"""Taking fields out of JSON records that json_framing.py has found PLAIN, and so valid."""

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.parse.framing import QUOTE, find_any
from tokpipe.kernels.parse.json_framing import (
    BACKSLASH,
    BLANK,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    HIGH_SURROGATE,
    MINUS,
    OPEN_ARRAY,
    OPEN_OBJECT,
    ZERO,
    U,
    code_unit,
)
from tokpipe.kernels.simd import BLOCK, KEY, at, between, copy_key, lowest_bit, put, put_word
from tokpipe.kernels.text.utf8 import spell

ABSENT = -1
_ESCAPED = np.arange(256, dtype=np.uint8)
_ESCAPED[list(b"nrtbf")] = list(b"\n\r\t\b\f")


@inline
def _past_blanks(data: Array, i: int) -> int:
    while at(data, i) <= BLANK:
        i += 1
    return i


@inline
def _past_string(data: Array, i: int) -> int:
    i += 1
    while True:
        i = find_any(data, i, len(data), QUOTE, QUOTE, QUOTE)
        before = i - 1
        while at(data, before) == BACKSLASH:
            before -= 1
        i += 1
        if (i - before) % 2 == 0:  # the backslashes pair off
            return i


@inline
def _past_value(data: Array, i: int) -> int:
    depth = 0
    while depth or (at(data, i) > BLANK and at(data, i) not in (COMMA, CLOSE_OBJECT)):
        byte = at(data, i)
        depth += (byte in (OPEN_OBJECT, OPEN_ARRAY)) - (byte in (CLOSE_OBJECT, CLOSE_ARRAY))
        i = _past_string(data, i) if byte == QUOTE else i + 1
    return i


@inline
def _unescape(data: Array, i: int, out: Array, o: int) -> tuple[int, int]:
    """Write the string that opens at `i`, and up to BLOCK bytes more. Returns where it ends in both."""
    i += 1
    while True:
        while i + BLOCK <= len(data) and at(data, i) != BACKSLASH:
            size = lowest_bit(between(data, i, QUOTE, QUOTE) | between(data, i, BACKSLASH, BACKSLASH))
            copy_key(out, o, data, i)
            copy_key(out, o + KEY, data, i + KEY)
            if size < BLOCK:
                i, o = i + size, o + size
                break
            i, o = i + BLOCK, o + BLOCK
        if at(data, i) == QUOTE:
            return i + 1, o
        if at(data, i) != BACKSLASH:  # near the end of the data
            put(out, o, at(data, i))
            i, o = i + 1, o + 1
        elif at(data, i + 1) != U:
            put(out, o, at(_ESCAPED, at(data, i + 1)))
            i, o = i + 2, o + 1
        else:
            i, point = code_unit(data, i + 2)
            if point >> 10 == HIGH_SURROGATE:
                i, low = code_unit(data, i + 2)
                point = 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF)
            word, size = spell(point)
            put_word(out, o, word)
            o += size


@kernel
def find_members(data: Array, objects: Array, names: Array, bounds: Array, scratch: Array, found: Array) -> None:
    """For each name and each value that is an object, note in `found` where the last member so called has its value."""
    for k in range(len(objects)):
        i = at(objects, k)
        if i == ABSENT or at(data, _past_blanks(data, i)) != OPEN_OBJECT:
            continue
        i = _past_blanks(data, i)
        while at(data, i) != CLOSE_OBJECT:
            i = _past_blanks(data, i + 1)
            if at(data, i) == QUOTE:
                i, size = _unescape(data, i, scratch, 0)
                i = _past_blanks(data, _past_blanks(data, i) + 1)
                for name in range(len(bounds) - 1):
                    same = size == at(bounds, name + 1) - at(bounds, name)
                    for j in range(size if same else 0):
                        same &= at(scratch, j) == at(names, at(bounds, name) + j)
                    if same:
                        put(found, name * len(objects) + k, i)
                i = _past_blanks(data, _past_value(data, i))


@kernel
def write_values(data: Array, values: Array, out: Array, offsets: Array) -> None:
    """Strings as their text, and other values as they are spelled. An ABSENT one is empty."""
    o = 0
    for k in range(len(values)):
        i = at(values, k)
        if i != ABSENT and at(data, i) == QUOTE:
            o = _unescape(data, i, out, o)[1]
        elif i != ABSENT:
            past = _past_value(data, i)
            i += past - i == 2 and at(data, i) == MINUS and at(data, i + 1) == ZERO  # -0 is 0
            for j in range(i, past):
                put(out, o + j - i, at(data, j))
            o += past - i
        put(offsets, k + 1, o)
