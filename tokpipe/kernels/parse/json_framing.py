"""Framing JSON records, and checking their grammar on the way, so that json_fields.py need not."""

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.parse.framing import CR, LF, ODD, PLAIN, QUOTE, TOO_DEEP, Frames, add_frame
from tokpipe.kernels.simd import BLOCK, at, between, lowest_bit

# How records follow each other: one per line, between commas, or with white space alone between them.
LINES, ARRAY, SEQUENCE = range(3)
MAX_DEPTH = 200
CHECKED_DEPTH = 60  # the open brackets are the bits of one number

TAB, BLANK, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO, NINE = b"\t \\,:-+.09"
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
A, E, F, U = b"aefu"
CASE_BIT = 0x20
HIGH_SURROGATE, LOW_SURROGATE = 0xD800 >> 10, 0xDC00 >> 10
ESCAPES = tuple(b'n"\\trbf/')
TRUE, FALSE, NULL = (int.from_bytes(word) for word in (b"true", b"false", b"null"))

# What may come next, as bits.
VALUE, NAME, PAST_NAME, PAST_VALUE, CLOSER = (1 << bit for bit in range(5))


@inline
def _byte(data: Array, i: int) -> int:
    """Past the end, a line feed."""
    return at(data, i) if i < len(data) else LF


@inline
def _special_byte(data: Array, i: int) -> int:
    """The first place from `i` with a quote, a backslash or a control character."""
    while i + BLOCK <= len(data):
        mask = between(data, i, QUOTE, QUOTE) | between(data, i, BACKSLASH, BACKSLASH) | between(data, i, 0, BLANK - 1)
        if mask:
            return i + lowest_bit(mask)
        i += BLOCK
    while _byte(data, i) >= BLANK and _byte(data, i) not in (QUOTE, BACKSLASH):
        i += 1
    return i


@inline
def code_unit(data: Array, i: int) -> tuple[int, int]:
    """Past up to four hexadecimal digits, and their value, or -1 if they are fewer."""
    unit = 0
    for j in range(i, i + 4):
        byte = _byte(data, j)
        if not (ZERO <= byte <= NINE or A <= byte | CASE_BIT <= F):
            return j, -1
        unit = unit << 4 | (byte - ZERO if byte <= NINE else (byte | CASE_BIT) - A + 10)
    return i + 4, unit


@inline
def _string(data: Array, i: int) -> tuple[int, bool]:
    """From inside a string: past its closing quote, or else at the end of the line; and whether it is valid text."""
    valid = True
    while True:
        if _byte(data, i) != BACKSLASH:
            i = _special_byte(data, i)
        byte, escaped = _byte(data, i), _byte(data, i + 1)
        if byte == QUOTE:
            return i + 1, valid
        if byte == LF:
            return i, False
        if byte != BACKSLASH or escaped == LF:
            i, valid = i + 1, False
            continue
        i += 2
        if escaped != U:
            valid &= escaped in ESCAPES
            continue
        i, unit = code_unit(data, i)
        if unit >> 10 == HIGH_SURROGATE and _byte(data, i) == BACKSLASH and _byte(data, i + 1) == U:
            i, unit = code_unit(data, i + 2)
            valid &= unit >> 10 == LOW_SURROGATE
        else:
            valid &= unit >= 0 and unit >> 10 not in (HIGH_SURROGATE, LOW_SURROGATE)


@inline
def _digits(data: Array, i: int) -> tuple[int, bool]:
    start = i
    while ZERO <= _byte(data, i) <= NINE:
        i += 1
    return i, i > start


@inline
def _scalar(data: Array, start: int) -> tuple[int, bool]:
    """Past a number, true, false or null; or, for anything else, past one byte and False."""
    word = 0
    for size in range(1, 6):
        word = word << 8 | _byte(data, start + size - 1)
        if (size == 4 and word in (TRUE, NULL)) or (size == 5 and word == FALSE):
            return start + size, True
    i = start + (_byte(data, start) == MINUS)
    i, valid = (i + 1, True) if _byte(data, i) == ZERO else _digits(data, i)
    if valid and _byte(data, i) == POINT:
        i, valid = _digits(data, i + 1)
    if valid and _byte(data, i) | CASE_BIT == E:
        i, valid = _digits(data, i + 1 + (_byte(data, i + 1) in (MINUS, PLUS)))
    return i if valid else start + 1, valid


@inline
def _record(data: Array, i: int, layout: int) -> tuple[int, int, int]:
    """Where the record at `i` starts, past blanks; where it stops; and its mark, PLAIN for one valid object."""
    start, byte, depth, deepest, objects, allowed, valid = -1, 0, 0, 0, 0, VALUE, True
    while i < len(data):
        previous, byte = byte, at(data, i)
        if layout == LINES:
            if byte == LF:
                break
        elif depth <= 0 and (byte in (COMMA, CLOSE_ARRAY) if layout == ARRAY else previous == CLOSE_OBJECT):
            break
        if byte in (BLANK, TAB, CR, LF):
            i += 1
            continue
        if start < 0:
            start, valid = i, byte == OPEN_OBJECT
        past, sound = i + 1, True
        if byte in (OPEN_OBJECT, OPEN_ARRAY):
            depth, objects = depth + 1, objects << 1 | (byte == OPEN_OBJECT)
            deepest = max(deepest, depth)
            needed, following = VALUE, CLOSER | (NAME if objects & 1 else VALUE)
        elif byte in (CLOSE_OBJECT, CLOSE_ARRAY):
            sound = objects & 1 == (byte == CLOSE_OBJECT)
            depth, objects = depth - 1, objects >> 1
            needed, following = CLOSER, PAST_VALUE | CLOSER if depth else 0
        elif byte == COMMA:
            needed, following = PAST_VALUE, NAME if objects & 1 else VALUE
        elif byte == COLON:
            needed, following = PAST_NAME, VALUE
        elif byte == QUOTE:
            past, sound = _string(data, i + 1)
            needed, following = NAME | VALUE, PAST_NAME if allowed & NAME else PAST_VALUE | CLOSER
        else:
            past, sound = _scalar(data, i)
            needed, following = VALUE, PAST_VALUE | CLOSER
        valid &= sound and (allowed & needed) != 0
        i, allowed = past, following
    mark = TOO_DEEP if deepest > MAX_DEPTH else PLAIN if valid and not allowed and deepest <= CHECKED_DEPTH else ODD
    return i if start < 0 else start, i, mark


@kernel
def frame_json(data: Array, layout: int, final: bool, frames: Frames) -> tuple[int, int, int]:
    """Returns the number of frames, and the bytes and lines that they use up. Outside LINES, a line is a record.

    An ARRAY's opening bracket has been taken off. Its frames end at the first closing one, which is left over.
    """
    i = count = line = 0
    while i < len(data):
        start, end, mark = _record(data, i, layout)
        if end == len(data) and (layout == ARRAY or not final):
            break
        if start < end or layout == ARRAY:
            add_frame(frames, count, i if layout == LINES else start, end, line, mark)
            count += 1
        line += 1
        if layout == ARRAY and at(data, end) == CLOSE_ARRAY:
            return count, end, line
        i = min(end + (layout != SEQUENCE), len(data))
    return count, i, line
