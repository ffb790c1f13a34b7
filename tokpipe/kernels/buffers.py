"""Arrays that are laid out for the kernels: with room after their end, or at chosen places in memory."""

from typing import Any

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.simd import KEY_BYTES, VECTOR

PADDING = 2 * VECTOR  # spare bytes that a text buffer needs after its text
OVERRUN = KEY_BYTES  # spare elements that an output needs after its end, as `copy_run` may write there

_CACHE_LINE = 64
_PAGE = 1 << 12
_HUGE_PAGE = 1 << 21


def padded(data: Any, reuse: Array | None = None) -> Array:
    """Return a copy of some bytes, followed by the room that wide loads need. It is in `reuse` if it fits there."""
    size = len(data)
    if reuse is None or len(reuse) < size + PADDING:
        reuse = np.zeros(size + PADDING, np.uint8)
    reuse[:size] = np.frombuffer(data, np.uint8)
    return reuse


def aligned(size: int) -> Array:
    """Return zero bytes that start at a cache line, or at a huge page if they fill half of one."""
    if size >= _HUGE_PAGE // 2:
        alignment = _HUGE_PAGE
        spare = 3 * _HUGE_PAGE  # NumPy asks for huge pages only from 4 MB
    else:
        alignment = _CACHE_LINE
        spare = _CACHE_LINE
    memory = np.zeros(size + spare, np.uint8)
    start = -memory.ctypes.data % alignment
    return memory[start : start + size]


def staggered(count: int, size: int, dtype: Any = np.int64) -> Array:
    """Return `count` rows of `size` zeros, whose starts are spread evenly over a page.

    This is for arrays that one loop walks side by side: a load waits for a store to the same place in another page.
    """
    item_size = np.dtype(dtype).itemsize
    per_page = _PAGE // item_size
    per_line = _CACHE_LINE // item_size
    pages = (size + per_page - 1) // per_page
    lines_apart = per_page // count // per_line
    stride = pages * per_page + lines_apart * per_line
    rows: Array = aligned(count * stride * item_size).view(dtype).reshape(count, stride)
    return rows[:, :size]
