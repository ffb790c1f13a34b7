"""Taking fields out of JSON records that json_framing.py has found PLAIN.

Such a record is one valid object. So nothing here checks the grammar, and every scan is sure to stop within the record.
"""

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.parse.framing import find_any
from tokpipe.kernels.parse.json_framing import HIGH_SURROGATE, SURROGATE_BITS, read_four_hex_digits
from tokpipe.kernels.simd import KEY_BYTES, VECTOR, at, copy_key, equal_to, lowest_bit, put, put_four_bytes
from tokpipe.kernels.text.ascii import (
    BACKSLASH,
    BLANK,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    LOWER_U,
    MINUS,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    ZERO,
)
from tokpipe.kernels.text.utf8 import encode_point

ABSENT = -1  # in place of the start of a value

_SURROGATE_MASK = (1 << SURROGATE_BITS) - 1
_FIRST_PAIRED_POINT = 0x10000
_UNESCAPED = np.arange(256, dtype=np.uint8)  # by the byte after a backslash: the byte that the two stand for
_UNESCAPED[list(b"nrtbf")] = list(b"\n\r\t\b\f")

_NAME_BITS = 61
_SIZE_FACTOR = 27


def name_bit(name: bytes) -> int:
    """Return a hash of a member's name, which is not empty, as a number with one bit."""
    return 1 << ((_SIZE_FACTOR * len(name) + name[0]) % _NAME_BITS)


@inline
def _past_white_space(data: Array, i: int) -> int:
    """Return the first place from `i` that is not white space."""
    while at(data, i) <= BLANK:
        i += 1
    return i


@inline
def _past_string(data: Array, i: int) -> int:
    """Return the end of the string that opens at `i`."""
    i += 1
    while True:
        quote = find_any(data, i, len(data), QUOTE, QUOTE, QUOTE)
        before_backslashes = quote - 1
        while at(data, before_backslashes) == BACKSLASH:
            before_backslashes -= 1
        i = quote + 1
        if (i - before_backslashes) % 2 == 0:  # the backslashes pair off, so the quote is not escaped
            return i


@inline
def _past_value(data: Array, i: int) -> int:
    """Return the end of the value of an object's member, which starts at `i`."""
    depth = 0
    while depth or (at(data, i) > BLANK and at(data, i) not in (COMMA, CLOSE_OBJECT)):
        byte = at(data, i)
        opens = byte in (OPEN_OBJECT, OPEN_ARRAY)
        closes = byte in (CLOSE_OBJECT, CLOSE_ARRAY)
        depth += opens - closes
        i = _past_string(data, i) if byte == QUOTE else i + 1
    return i


@inline
def unescape(data: Array, i: int, out: Array, written: int) -> tuple[int, int]:
    """Write the string that opens at `i`, and up to VECTOR bytes more. Return its ends in `data` and in `out`."""
    i += 1
    while True:
        while i + VECTOR <= len(data) and at(data, i) != BACKSLASH:
            plain_bytes = lowest_bit(equal_to(data, i, QUOTE) | equal_to(data, i, BACKSLASH))
            copy_key(out, written, data, i)
            copy_key(out, written + KEY_BYTES, data, i + KEY_BYTES)
            if plain_bytes < VECTOR:
                i += plain_bytes
                written += plain_bytes
                break
            i += VECTOR
            written += VECTOR
        if at(data, i) == QUOTE:
            return i + 1, written
        if at(data, i) != BACKSLASH:  # near the end of the data
            put(out, written, at(data, i))
            i += 1
            written += 1
        elif at(data, i + 1) != LOWER_U:
            put(out, written, at(_UNESCAPED, at(data, i + 1)))
            i += 2
            written += 1
        else:
            i, point = read_four_hex_digits(data, i + 2)
            if point >> SURROGATE_BITS == HIGH_SURROGATE:
                i, low = read_four_hex_digits(data, i + 2)
                high_bits = (point & _SURROGATE_MASK) << SURROGATE_BITS
                point = _FIRST_PAIRED_POINT + (high_bits | (low & _SURROGATE_MASK))
            encoded, size = encode_point(point)
            put_four_bytes(out, written, encoded)
            written += size


@kernel
def find_members(data: Bytes, values: Int64s, names: Bytes, bounds: Int64s, scratch: Bytes, found: Int64s) -> int:
    """Write to `found` where the members with some names have their values, in those of `values` that are objects.

    Name `n` is `names[bounds[n]:bounds[n + 1]]`. `found` has a row for each name and a column for each of `values`,
    and is left alone where there is no such member. Of several members with one name, the last counts.

    Return the `name_bit` of every member that was met, by which the caller can tell what is not worth a search.
    """
    met = 0
    for column in range(len(values)):
        i = at(values, column)
        if i == ABSENT or at(data, _past_white_space(data, i)) != OPEN_OBJECT:
            continue
        i = _past_white_space(data, i)
        while at(data, i) != CLOSE_OBJECT:
            i = _past_white_space(data, i + 1)  # after the opening bracket or a comma
            if at(data, i) == QUOTE:
                i, name_size = unescape(data, i, scratch, 0)
                colon = _past_white_space(data, i)
                i = _past_white_space(data, colon + 1)
                met |= 1 << ((_SIZE_FACTOR * name_size + at(scratch, 0)) % _NAME_BITS) if name_size else 0
                for name in range(len(bounds) - 1):
                    is_same = name_size == at(bounds, name + 1) - at(bounds, name)
                    for j in range(name_size if is_same else 0):
                        is_same &= at(scratch, j) == at(names, at(bounds, name) + j)
                    if is_same:
                        put(found, name * len(values) + column, i)
                i = _past_white_space(data, _past_value(data, i))
    return met


@kernel
def write_values(data: Bytes, values: Int64s, out: Bytes, offsets: Int64s) -> None:
    """Write the values that start at some places end to end, and the end of each to `offsets`.

    A string is written as its text, and any other value as it is spelled. An ABSENT one is empty.
    """
    written = 0
    for value in range(len(values)):
        i = at(values, value)
        if i != ABSENT and at(data, i) == QUOTE:
            _, written = unescape(data, i, out, written)
        elif i != ABSENT:
            past = _past_value(data, i)
            is_minus_zero = past - i == 2 and at(data, i) == MINUS and at(data, i + 1) == ZERO
            i += is_minus_zero  # which is written as 0
            for j in range(i, past):
                put(out, written + j - i, at(data, j))
            written += past - i
        put(offsets, value + 1, written)
