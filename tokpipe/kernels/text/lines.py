"""Finding the lines of texts whose size, without the white space around them, is a multiple of a stride."""

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import VECTOR, at, equal_to, lowest_bit, put
from tokpipe.kernels.text.ascii import LF, is_ascii_white


@inline
def _line_end(text: Array, i: int, end: int) -> int:
    """Return the place of the first line feed from `i`, or `end` if that comes first."""
    while i < end and i + VECTOR <= len(text):
        feeds = equal_to(text, i, LF)
        if feeds:
            return min(i + lowest_bit(feeds), end)
        i += VECTOR
    while i < end and at(text, i) != LF:
        i += 1
    return min(i, end)


@kernel
def find_lines(text: Bytes, offsets: Int64s, stride: int, starts: Int64s, ends: Int64s, rows: Int64s) -> int:
    """Write each such line's range and the number of its text. Return how many there are. No padding is needed."""
    found = 0
    for row in range(len(offsets) - 1):
        i = at(offsets, row)
        text_end = at(offsets, row + 1)
        while i < text_end:
            start = i
            end = _line_end(text, i, text_end)
            i = end + 1
            while start < end and is_ascii_white(at(text, start)):
                start += 1
            while start < end and is_ascii_white(at(text, end - 1)):
                end -= 1
            if start < end and (end - start) % stride == 0:
                put(starts, found, start)
                put(ends, found, end)
                put(rows, found, row)
                found += 1
    return found
