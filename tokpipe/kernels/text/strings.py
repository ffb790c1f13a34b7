"""Python strings to UTF-8, several times as fast as `str.encode` where most characters are ASCII.

A lone surrogate becomes three bytes, as with `surrogatepass`, so that every string decodes to itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.np.arrayobj import populate_array

from tokpipe.kernels.jit import Array, inline, intrinsic, kernel
from tokpipe.kernels.simd import KEY, PADDING, at, narrow_if_ascii, prefetch, put, put_word
from tokpipe.kernels.text.utf8 import spell

STEP = KEY  # characters
AHEAD = 32 * STEP
MOST_BYTES = 4


def to_utf8(texts: Sequence[str], reuse: Array) -> tuple[Array, Array]:
    """A buffer that starts with their bytes, and their offsets. Anything but a string raises TypeError."""
    held = tuple(texts)  # no other thread can free what the kernel reads
    room = MOST_BYTES * sum(map(str.__len__, held)) + PADDING  # pages that are never written take no memory
    data, offsets = reuse if room <= len(reuse) else np.empty(2 * room, np.uint8), np.zeros(len(held) + 1, np.int64)
    _transcode(np.fromiter(map(id, held), np.int64, len(held)), data, offsets, np.empty(2 * STEP, np.uint32))
    return data, offsets


@intrinsic
def _contents(_: Any, address: Any) -> Any:
    """Where a string has its characters, how many they are, and how wide: what Numba itself reads of an argument."""
    result = types.Tuple([types.voidptr, types.intp, types.int32])

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        api = context.get_python_api(builder)
        _, *found = api.string_as_string_size_and_kind(builder.inttoptr(values[0], api.pyobj))
        return context.make_tuple(builder, result, found[:3])

    return result(address), emit


@intrinsic
def _as_array(_: Any, start: Any, count: Any, dtype: Any) -> Any:
    """Numba's own `carray` needs reference counts."""
    result, size = types.Array(dtype.dtype, 1, "C"), dtype.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, step = context.make_array(result)(context, builder), context.get_constant(types.intp, size)
        populate_array(array, builder.bitcast(values[0], array.data.type), [values[1]], [step], step, None)
        return array._getvalue()

    return result(start, count, dtype), emit


@inline
def _write_some(points: Array, i: int, count: int, out: Array, o: int, spelled: Array) -> int:
    for k in range(count):  # apart from the next loop, so that it becomes SIMD
        word, size = spell(at(points, i + k))
        put(spelled, k, word)
        put(spelled, STEP + k, size)
    for k in range(count):
        put_word(out, o, at(spelled, k))
        o += at(spelled, STEP + k)
    return o


@inline
def _write(points: Any, out: Array, o: int, spelled: Array) -> int:
    whole = len(points) // STEP * STEP
    for i in range(0, whole, STEP):
        prefetch(points, i + AHEAD)
        if narrow_if_ascii(out, o, points, i):
            o += STEP
        else:
            o = _write_some(points, i, STEP, out, o, spelled)
    return _write_some(points, whole, len(points) - whole, out, o, spelled)


@kernel
def _transcode(addresses: Array, out: Array, offsets: Array, spelled: Array) -> None:
    o = 0
    for k in range(len(addresses)):
        contents: Any = _contents(at(addresses, k))
        start, count, width = contents
        if width == 1:
            o = _write(_as_array(start, count, np.uint8), out, o, spelled)
        elif width == 2:
            o = _write(_as_array(start, count, np.uint16), out, o, spelled)
        else:
            o = _write(_as_array(start, count, np.uint32), out, o, spelled)
        put(offsets, k + 1, o)
