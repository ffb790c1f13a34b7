"""Thrift's compact protocol, in which Parquet describes itself. A struct is a dict by field number, in order."""

import functools
from typing import Any

_TRUE, _FALSE = 1, 2


class Byte(int):
    pass


class Long(int):
    """A plain int has 32 bits."""


_TYPES = {Byte: 3, int: 5, Long: 6, bytes: 8, list: 9, dict: 12}


@functools.lru_cache(1 << 10)
def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def read_varint(content: memoryview, i: int) -> tuple[int, int]:
    value, past = (0, i + 1) if content[i] < 0x80 else read_varint(content, i + 1)
    return value << 7 | content[i] & 0x7F, past


def encode(value: Any) -> bytes:
    if isinstance(value, Byte):
        return bytes([value])
    if isinstance(value, int):
        return varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        kind, count = _TYPES[type(value[0]) if value else dict], len(value)
        head = bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + varint(count)
        return head + b"".join(map(encode, value))
    parts, previous = list[bytes](), 0
    for number, field in value.items():
        is_flag = isinstance(field, bool)  # its value is its type
        kind = (_TRUE if field else _FALSE) if is_flag else _TYPES[type(field)]
        parts += bytes([number - previous << 4 | kind]), b"" if is_flag else encode(field)
        previous = number
    return b"".join(parts) + b"\0"


def decode(content: memoryview, i: int) -> tuple[dict[int, Any], int]:
    """The struct at `i`, which may hold only plain ints and structs; and where it ends."""
    fields, number = dict[int, Any](), 0
    while head := content[i]:
        number, i = number + (head >> 4), i + 1
        if head & 0x0F == _TYPES[dict]:
            fields[number], i = decode(content, i)
            continue
        value, i = read_varint(content, i)
        fields[number] = value >> 1 ^ -(value & 1)
    return fields, i + 1
