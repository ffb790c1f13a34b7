"""Python strings to UTF-8, several times as fast as `str.encode` where most characters are ASCII.

CPython holds a string as an array of code points, of one, two or four bytes each. The kernel reads that array in
place, a step at a time, and a step that is all ASCII only has to be narrowed to bytes.

A lone surrogate becomes three bytes, as with `surrogatepass`, so that every string decodes to itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.np.arrayobj import populate_array

from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.jit import Array, inline, intrinsic, kernel
from tokpipe.kernels.simd import KEY_BYTES, at, narrow_if_ascii, prefetch, put, put_four_bytes
from tokpipe.kernels.text.utf8 import encode_point

_STEP = KEY_BYTES  # characters
_PREFETCH_AHEAD = 32 * _STEP
_MOST_BYTES = 4  # of a character
_ENCODED, _SIZES = 0, _STEP  # where the scratch array has each of these, for the characters of one step


def to_utf8(texts: Sequence[str], reuse: Array) -> tuple[Array, Array]:
    """Return a buffer that starts with the bytes of some strings, and their offsets in it.

    The buffer is `reuse` if that is surely large enough. Anything but a string raises TypeError.
    """
    held = tuple(texts)  # no other thread can free what the kernel reads
    room = _MOST_BYTES * sum(map(str.__len__, held)) + PADDING  # pages that are never written take no memory
    data = reuse if room <= len(reuse) else np.empty(2 * room, np.uint8)
    offsets = np.zeros(len(held) + 1, np.int64)
    addresses = np.fromiter(map(id, held), np.int64, len(held))
    _transcode(addresses, data, offsets, np.empty(2 * _STEP, np.uint32))
    return data, offsets


@intrinsic
def _contents(_: Any, address: Any) -> Any:
    """Return where a string has its characters, how many they are, and how wide, as Numba reads them of an argument."""
    result = types.Tuple([types.voidptr, types.intp, types.int32])

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        api = context.get_python_api(builder)
        (address_value,) = values
        string = builder.inttoptr(address_value, api.pyobj)
        _, start, count, width, *_ = api.string_as_string_size_and_kind(string)
        return context.make_tuple(builder, result, [start, count, width])

    return result(address), emit


@intrinsic
def _as_array(_: Any, start: Any, count: Any, dtype: Any) -> Any:
    """Return some memory as an array. Numba's own `carray` needs reference counts."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start_value, count_value, _ = values
        array = context.make_array(result)(context, builder)
        item_size = context.get_constant(types.intp, dtype.dtype.bitwidth // 8)
        data = builder.bitcast(start_value, array.data.type)
        populate_array(array, data, shape=[count_value], strides=[item_size], itemsize=item_size, meminfo=None)
        return array._getvalue()

    return result(start, count, dtype), emit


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
def _transcode(addresses: Array, out: Array, offsets: Array, scratch: Array) -> None:
    """Write the strings at some addresses end to end, and the end of each to `offsets`."""
    written = 0
    for string in range(len(addresses)):
        contents: Any = _contents(at(addresses, string))
        start, count, width = contents
        if width == 1:
            written = _write_string(_as_array(start, count, np.uint8), out, written, scratch)
        elif width == 2:
            written = _write_string(_as_array(start, count, np.uint16), out, written, scratch)
        else:
            written = _write_string(_as_array(start, count, np.uint32), out, written, scratch)
        put(offsets, string + 1, written)
