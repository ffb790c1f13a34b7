"""Finding where records start and end in a buffer, without parsing them."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import BLOCK, at, between, count_bits, lowest_bit, put

LF, CR, QUOTE = b'\n\r"'

# What a scan can tell of a record.
PLAIN, ODD, TOO_DEEP, TOO_LONG = range(4)


class Frames(NamedTuple):
    starts: Array
    ends: Array
    lines: Array  # the line on which each record starts, from 0
    marks: Array


def make_frames(room: int) -> Frames:
    return Frames(
        np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.uint8)
    )


@inline
def add_frame(frames: Frames, k: int, start: int, end: int, line: int, mark: int) -> None:
    put(frames.starts, k, start)
    put(frames.ends, k, end)
    put(frames.lines, k, line)
    put(frames.marks, k, mark)


@inline
def find_any(data: Array, i: int, end: int, first: int, second: int, third: int) -> int:
    """The first place from `i` that holds one of three bytes, or `end`."""
    while i + BLOCK <= end:
        mask = between(data, i, first, first) | between(data, i, second, second) | between(data, i, third, third)
        if mask:
            return i + lowest_bit(mask)
        i += BLOCK
    while i < end and at(data, i) not in (first, second, third):
        i += 1
    return min(i, end)


@kernel
def count_byte(data: Array, byte: int) -> int:
    whole = len(data) - len(data) % BLOCK
    count = 0
    for i in range(0, whole, BLOCK):
        count += count_bits(between(data, i, byte, byte))
    for i in range(whole, len(data)):
        count += at(data, i) == byte
    return count


@kernel
def frame_lines(data: Array, final: bool, frames: Frames) -> tuple[int, int, int]:
    """Returns the number of frames, and the bytes and lines that they use up. A frame leaves out the LF or CRLF."""
    i = count = 0
    while i < len(data):
        end = find_any(data, i, len(data), LF, LF, LF)
        if end == len(data) and not final:
            break
        add_frame(frames, count, i, end - (i < end < len(data) and at(data, end - 1) == CR), count, PLAIN)
        i, count = min(end + 1, len(data)), count + 1
    return count, i, count


@inline
def _past_break(data: Array, i: int) -> int:
    return i + 2 if at(data, i) == CR and i + 1 < len(data) and at(data, i + 1) == LF else i + 1


@kernel
def frame_csv(data: Array, delimiter: int, quotes: bool, final: bool, frames: Frames) -> tuple[int, int, int]:
    """As `frame_lines`, for rows as Python's csv module finds them. A row that it refuses when strict is ODD."""
    start = count = first_line = 0
    while start < len(data):
        i, line, mark = start, first_line, PLAIN
        while i < len(data):
            if quotes and at(data, i) == QUOTE:
                i += 1
                while True:
                    i = find_any(data, i, len(data), QUOTE, CR, LF)
                    if i == len(data):
                        return count, start, first_line
                    if at(data, i) != QUOTE:
                        i, line = _past_break(data, i), line + 1
                    elif i + 1 < len(data) and at(data, i + 1) == QUOTE:
                        i += 2
                    else:
                        break
                i += 1
                if i < len(data) and at(data, i) not in (delimiter, CR, LF):
                    mark = ODD
            i = find_any(data, i, len(data), delimiter, CR, LF)
            if i == len(data) or at(data, i) != delimiter:
                break
            i += 1
        if not final and i + 1 >= len(data):  # more of the row, or the LF of a CRLF, may follow
            break
        if i > start:
            add_frame(frames, count, start, i, first_line, mark)
            count += 1
        start, first_line = _past_break(data, i) if i < len(data) else i, line + 1
    return count, start, first_line
