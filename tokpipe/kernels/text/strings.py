"""Python strings to UTF-8, several times as fast as `str.encode` where most characters are ASCII.

CPython holds a string as an array of code points, of one, two or four bytes each. The kernel reads that array in
place, a step at a time, and a step that is all ASCII only has to be narrowed to bytes.

A lone surrogate becomes three bytes, as with `surrogatepass`, so that every string decodes to itself.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int64s, UInt16s, UInt32s
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.decorators import inline, intrinsic, kernel
from tokpipe.kernels.simd import KEY_BYTES, at, narrow_if_ascii, prefetch, put, put_four_bytes
from tokpipe.kernels.text.string_layout import ASCII, COMPACT, WIDTH_MASK, StringLayout, find_string_layout
from tokpipe.kernels.text.utf8 import encode_point

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

_STEP = KEY_BYTES  # characters
_PREFETCH_AHEAD = 32 * _STEP
_MOST_BYTES = 4  # of a character
_ENCODED, _SIZES = 0, _STEP  # where the scratch array has each of these, for the characters of one step


def to_utf8(texts: Sequence[str], reuse: Array) -> tuple[Array, Array]:
    """Return a buffer that starts with the bytes of some strings, and their offsets in it.

    The buffer is `reuse` if that is surely large enough. Anything but a string raises TypeError.
    """
    layout = find_string_layout()
    if layout is None:
        return _encode_in_python(texts)
    held = np.fromiter(texts, object, len(texts))  # no other thread can free what the kernel reads
    if not all(issubclass(kind, str) for kind in set(map(type, held))):
        raise TypeError("Only strings can be turned into UTF-8.")
    addresses = np.frombuffer(held.tobytes(), np.int64)
    room = _MOST_BYTES * _total_length(addresses, layout) + PADDING  # pages that are never written take no memory
    data = reuse if room <= len(reuse) else np.empty(2 * room, np.uint8)
    offsets = np.zeros(len(held) + 1, np.int64)
    _transcode(addresses, layout, data, offsets, np.empty(2 * _STEP, np.uint32))
    return data, offsets


def _encode_in_python(texts: Sequence[str]) -> tuple[Array, Array]:
    """Return what `to_utf8` does, in a Python whose strings the kernel cannot read."""
    encoded = [str.encode(text, "utf-8", "surrogatepass") for text in texts]
    data = bytearray().join([*encoded, bytes(PADDING)])
    return np.frombuffer(data, np.uint8), np.cumsum([0, *map(len, encoded)])


def _memory(call: "Call", address: "Argument", count: "Argument") -> Any:
    """Return so many elements from an address, as an array."""
    return call.array_at(address, count)


_bytes_at = intrinsic(Bytes)(_memory)
_uint16s_at = intrinsic(UInt16s)(_memory)
_uint32s_at = intrinsic(UInt32s)(_memory)
_int64s_at = intrinsic(Int64s)(_memory)


@inline
def _contents(string: int, layout: StringLayout) -> tuple[int, int, int]:
    """Return where the string at an address has its characters, how many they are, and how many bytes each has."""
    count = at(_int64s_at(string + layout.length, 1), 0)
    state = at(_uint32s_at(string + layout.state, 1), 0) >> layout.state_shift
    if not state & COMPACT:
        start = at(_int64s_at(string + layout.characters, 1), 0)
    elif state & ASCII:
        start = string + layout.ascii_characters
    else:
        start = string + layout.characters
    return start, count, state & WIDTH_MASK


@kernel
def _total_length(addresses: Int64s, layout: StringLayout) -> int:
    """Return how many characters the strings at some addresses have together."""
    total = 0
    for string in range(len(addresses)):
        _, count, _ = _contents(at(addresses, string), layout)
        total += count
    return total


@inline
def _write_step(points: Array, i: int, count: int, out: Array, written: int, scratch: Array) -> int:
    """Write up to a step of code points from `i`, whatever their sizes. Return where they end in `out`."""
    for k in range(count):  # apart from the next loop, so that it becomes SIMD
        encoded, size = encode_point(at(points, i + k))
        put(scratch, _ENCODED + k, encoded)
        put(scratch, _SIZES + k, size)
    for k in range(count):
        put_four_bytes(out, written, at(scratch, _ENCODED + k))
        written += at(scratch, _SIZES + k)
    return written


@inline
def _write_string(points: Any, out: Array, written: int, scratch: Array) -> int:
    """Write the code points of a string, and return where they end in `out`."""
    in_whole_steps = len(points) // _STEP * _STEP
    for i in range(0, in_whole_steps, _STEP):
        prefetch(points, i + _PREFETCH_AHEAD)
        if narrow_if_ascii(out, written, points, i):
            written += _STEP
        else:
            written = _write_step(points, i, _STEP, out, written, scratch)
    return _write_step(points, in_whole_steps, len(points) - in_whole_steps, out, written, scratch)


@kernel
def _transcode(addresses: Int64s, layout: StringLayout, out: Bytes, offsets: Int64s, scratch: UInt32s) -> None:
    """Write the strings at some addresses end to end, and the end of each to `offsets`."""
    written = 0
    for string in range(len(addresses)):
        start, count, width = _contents(at(addresses, string), layout)
        if width == 1:
            written = _write_string(_bytes_at(start, count), out, written, scratch)
        elif width == 2:
            written = _write_string(_uint16s_at(start, count), out, written, scratch)
        else:
            written = _write_string(_uint32s_at(start, count), out, written, scratch)
        put(offsets, string + 1, written)
