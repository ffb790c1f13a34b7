"""Thrift's compact protocol, in which Parquet describes itself, as far as Parquet's headers and footer need it."""

import functools
from typing import Any

Struct = dict[int, Any]  # values by their field's number, in rising order; spec.py names the numbers


class Byte(int):
    """An integer that is stored in 8 bits. A plain int has 32."""


class Long(int):
    """An integer that is stored in 64 bits. A plain int has 32."""


# The code of a type takes the low half of a byte. The high half holds a short list's length, or the step from the
# number of the field before.
_TYPE_CODES = {Byte: 3, int: 5, Long: 6, bytes: 8, list: 9, dict: 12}
_STRUCT_CODE = _TYPE_CODES[dict]
_TRUE_CODE = 1
_FALSE_CODE = 2
_LONG_LIST = 15  # in place of a length that follows as a varint
_END_OF_STRUCT = 0
_VARINT_SHIFTS = range(0, 64, 7)


@functools.lru_cache(1 << 10)
def varint(number: int) -> bytes:
    """Return a number in groups of seven bits, lowest first. The top bit of a byte says that another follows."""
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def read_varint(content: memoryview, position: int) -> tuple[int, int]:
    """Return the varint at a position, and the position after it."""
    number = 0
    for shift in _VARINT_SHIFTS:
        byte = content[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise ValueError("a varint is longer than 64 bits")


def encode(value: int | bytes | list[Any] | Struct) -> bytes:
    """Return a value in the compact protocol. Its Python type decides its Thrift type."""
    if isinstance(value, Byte):
        return bytes([value])
    if isinstance(value, int):
        zigzag = (value << 1) ^ (value >> 63)  # moves the sign to the lowest bit
        return varint(zigzag)
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        return _encode_list(value)
    return _encode_struct(value)


def _encode_list(items: list[Any]) -> bytes:
    code = _TYPE_CODES[type(items[0])] if items else _STRUCT_CODE
    if len(items) < _LONG_LIST:
        head = bytes([len(items) << 4 | code])
    else:
        head = bytes([_LONG_LIST << 4 | code]) + varint(len(items))
    return head + b"".join(map(encode, items))


def _encode_struct(struct: Struct) -> bytes:
    encoded = bytearray()
    previous = 0
    for number, value in struct.items():
        step = (number - previous) << 4
        if isinstance(value, bool):  # true and false are types of their own, with no content
            encoded.append(step | (_TRUE_CODE if value else _FALSE_CODE))
        else:
            encoded.append(step | _TYPE_CODES[type(value)])
            encoded += encode(value)
        previous = number
    encoded.append(_END_OF_STRUCT)
    return bytes(encoded)


def read_struct(content: memoryview, position: int) -> tuple[Struct, int]:
    """Return the struct at a position, and the position after it. It may hold only plain ints and other structs."""
    struct: Struct = {}
    number = 0
    while True:
        head = content[position]
        position += 1
        if head == _END_OF_STRUCT:
            return struct, position
        number += head >> 4
        if head & 0x0F == _STRUCT_CODE:
            struct[number], position = read_struct(content, position)
        else:
            zigzag, position = read_varint(content, position)
            struct[number] = (zigzag >> 1) ^ -(zigzag & 1)
