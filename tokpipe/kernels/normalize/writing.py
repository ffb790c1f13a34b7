"""What a normalizer's kernel reads and writes.

Each such kernel returns whether its output had room. If not, it is called again with more.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import copy_run, put


class Given(NamedTuple):
    """Stretches of a padded text."""

    text: Bytes
    starts: Int64s
    ends: Int64s


class Written(NamedTuple):
    """The normalized stretches, end to end."""

    text: Bytes
    bounds: Int64s
    sources: Int64s  # by byte: the given byte that it stems from. Empty if nobody asks


@inline
def has_room(out: Written, written: int, size: int) -> bool:
    """Return whether so many more bytes fit, with the padding after them."""
    return written + size + PADDING <= len(out.text)


@inline
def keep(out: Written, written: int, text: Array, start: int, end: int) -> int:
    """Write `text[start:end]` as it is, and return where it ends."""
    if len(out.sources):
        for i in range(start, end):
            put(out.sources, written + i - start, i)
    return copy_run(out.text, written, text, start, end)


@inline
def insert(out: Written, written: int, content: Array, start: int, end: int, source: int) -> int:
    """Write `content[start:end]` as stemming from the given byte at `source`, and return where it ends."""
    if len(out.sources):
        for i in range(end - start):
            put(out.sources, written + i, source)
    return copy_run(out.text, written, content, start, end)
