"""Framing JSON records, and checking their grammar on the way, so that json_fields.py need not.

The check needs no stack. One number has a bit for each open bracket, set if it is an object's, and another has a bit
for each thing that may come next. A fault does not stop the scan, which still has to find where the record ends. Only
a record that is surely one valid object is marked PLAIN.
"""

from tokpipe.kernels.arrays import Array, Bytes
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.parse.framing import DOUBTFUL, PLAIN, TOO_DEEP, Frames, put_frame
from tokpipe.kernels.simd import VECTOR, at, between, equal_to, lowest_bit
from tokpipe.kernels.text.ascii import (
    BACKSLASH,
    BLANK,
    CASE_BIT,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    CR,
    LF,
    LOWER_A,
    LOWER_E,
    LOWER_F,
    LOWER_U,
    MINUS,
    NINE,
    OPEN_ARRAY,
    OPEN_OBJECT,
    PLUS,
    POINT,
    QUOTE,
    TAB,
    ZERO,
)

# Styles, which say how records follow each other: one per line, between commas, or with white space alone between.
LINES, ARRAY, SEQUENCE = range(3)
MAX_DEPTH = 200
_CHECKED_DEPTH = 60  # the open brackets are the bits of one number

# A surrogate has ten bits of a code point, and above them the bits that say which half of a pair it is.
SURROGATE_BITS = 10
HIGH_SURROGATE = 0xD800 >> SURROGATE_BITS
_LOW_SURROGATE = 0xDC00 >> SURROGATE_BITS

_ESCAPES = tuple(b'n"\\trbf/')  # what may follow a backslash, other than u
_TRUE = int.from_bytes(b"true")
_FALSE = int.from_bytes(b"false")
_NULL = int.from_bytes(b"null")

# What may come next, as bits.
_A_VALUE = 1
_A_NAME = 2
_A_COLON = 4
_A_COMMA = 8
_A_CLOSER = 16  # a closing bracket
_NOTHING = 0


@inline
def _byte_at(data: Array, i: int) -> int:
    """Return the byte at `i`, or a line feed if that is past the end."""
    return at(data, i) if i < len(data) else LF


@inline
def _next_special_byte(data: Array, i: int) -> int:
    """Return the first place from `i` with a quote, a backslash or a control character."""
    while i + VECTOR <= len(data):
        mask = equal_to(data, i, QUOTE) | equal_to(data, i, BACKSLASH) | between(data, i, 0, BLANK - 1)
        if mask:
            return i + lowest_bit(mask)
        i += VECTOR
    while _byte_at(data, i) >= BLANK and _byte_at(data, i) not in (QUOTE, BACKSLASH):
        i += 1
    return i


@inline
def read_four_hex_digits(data: Array, i: int) -> tuple[int, int]:
    """Return the end of up to four hexadecimal digits, and their value, which is -1 if they are fewer."""
    value = 0
    for j in range(i, i + 4):
        byte = _byte_at(data, j)
        small_letter = byte | CASE_BIT
        if not (ZERO <= byte <= NINE or LOWER_A <= small_letter <= LOWER_F):
            return j, -1
        digit = byte - ZERO if byte <= NINE else small_letter - LOWER_A + 10
        value = (value << 4) | digit
    return i + 4, value


@inline
def scan_string(data: Array, i: int) -> tuple[int, bool]:
    """Return the end of the string that `i` is in, or else of the line, and whether the string is valid text."""
    is_valid = True
    while True:
        if _byte_at(data, i) != BACKSLASH:
            i = _next_special_byte(data, i)
        byte = _byte_at(data, i)
        escaped = _byte_at(data, i + 1)
        if byte == QUOTE:
            return i + 1, is_valid
        if byte == LF:
            return i, False
        if byte != BACKSLASH or escaped == LF:  # a control character, or a backslash that ends the line
            i += 1
            is_valid = False
            continue
        i += 2
        if escaped != LOWER_U:
            is_valid &= escaped in _ESCAPES
            continue
        i, code = read_four_hex_digits(data, i)
        half = code >> SURROGATE_BITS
        if half == HIGH_SURROGATE and _byte_at(data, i) == BACKSLASH and _byte_at(data, i + 1) == LOWER_U:
            i, code = read_four_hex_digits(data, i + 2)
            is_valid &= code >> SURROGATE_BITS == _LOW_SURROGATE
        else:
            is_valid &= code >= 0 and half not in (HIGH_SURROGATE, _LOW_SURROGATE)


@inline
def _scan_digits(data: Array, start: int) -> tuple[int, bool]:
    """Return the end of a run of digits, and whether it has any."""
    i = start
    while ZERO <= _byte_at(data, i) <= NINE:
        i += 1
    return i, i > start


@inline
def _scan_scalar(data: Array, start: int) -> tuple[int, bool]:
    """Return the end of a number, true, false or null, and True. For anything else, the end of one byte, and False."""
    letters = 0
    for size in range(1, 6):
        letters = (letters << 8) | _byte_at(data, start + size - 1)
        if (size == 4 and letters in (_TRUE, _NULL)) or (size == 5 and letters == _FALSE):
            return start + size, True
    i = start + (_byte_at(data, start) == MINUS)
    if _byte_at(data, i) == ZERO:  # no digit may follow a leading zero
        i += 1
        is_valid = True
    else:
        i, is_valid = _scan_digits(data, i)
    if is_valid and _byte_at(data, i) == POINT:
        i, is_valid = _scan_digits(data, i + 1)
    if is_valid and (_byte_at(data, i) | CASE_BIT) == LOWER_E:
        has_sign = _byte_at(data, i + 1) in (MINUS, PLUS)
        i, is_valid = _scan_digits(data, i + 1 + has_sign)
    end = i if is_valid else start + 1
    return end, is_valid


@inline
def _scan_record(data: Array, i: int, style: int) -> tuple[int, int, int]:
    """Return where the record at `i` starts, after any white space, where it ends, and its mark."""
    start = -1
    byte = depth = deepest = 0
    objects = 0  # a bit for each open bracket, the innermost lowest
    allowed = _A_VALUE
    is_valid = True
    while i < len(data):
        previous = byte
        byte = at(data, i)
        if style == LINES:
            if byte == LF:
                break
        elif depth <= 0:
            is_over = byte in (COMMA, CLOSE_ARRAY) if style == ARRAY else previous == CLOSE_OBJECT
            if is_over:
                break
        if byte in (BLANK, TAB, CR, LF):
            i += 1
            continue
        if start < 0:
            start = i
            is_valid = byte == OPEN_OBJECT

        # Each branch says what it has found, and what may follow that.
        past = i + 1
        is_well_formed = True
        if byte in (OPEN_OBJECT, OPEN_ARRAY):
            depth += 1
            objects = (objects << 1) | (byte == OPEN_OBJECT)
            deepest = max(deepest, depth)
            found = _A_VALUE
            following = _A_CLOSER | (_A_NAME if objects & 1 else _A_VALUE)
        elif byte in (CLOSE_OBJECT, CLOSE_ARRAY):
            is_well_formed = (objects & 1) == (byte == CLOSE_OBJECT)
            depth -= 1
            objects >>= 1
            found = _A_CLOSER
            following = (_A_COMMA | _A_CLOSER) if depth else _NOTHING
        elif byte == COMMA:
            found = _A_COMMA
            following = _A_NAME if objects & 1 else _A_VALUE
        elif byte == COLON:
            found = _A_COLON
            following = _A_VALUE
        elif byte == QUOTE:
            past, is_well_formed = scan_string(data, i + 1)
            found = _A_NAME | _A_VALUE
            following = _A_COLON if allowed & _A_NAME else (_A_COMMA | _A_CLOSER)
        else:
            past, is_well_formed = _scan_scalar(data, i)
            found = _A_VALUE
            following = _A_COMMA | _A_CLOSER
        is_valid &= is_well_formed and (allowed & found) != 0
        i = past
        allowed = following

    if deepest > MAX_DEPTH:
        mark = TOO_DEEP
    elif is_valid and allowed == _NOTHING and deepest <= _CHECKED_DEPTH:
        mark = PLAIN
    else:
        mark = DOUBTFUL
    if start < 0:  # all was white space
        start = i
    return start, i, mark


@kernel
def frame_json(data: Bytes, style: int, final: bool, frames: Frames) -> tuple[int, int, int]:
    """Frame JSON records. Return their number, and the bytes and lines that they use up.

    Outside LINES, each record counts as a line. `final` means that no more data follows.
    An ARRAY's opening bracket has been taken off. Its frames end at the first closing one, which is left over.
    """
    i = count = line = 0
    while i < len(data):
        start, end, mark = _scan_record(data, i, style)
        if end == len(data) and (style == ARRAY or not final):
            break
        if start < end or style == ARRAY:
            frame_start = i if style == LINES else start
            put_frame(frames, count, frame_start, end, line, mark)
            count += 1
        line += 1
        if style == ARRAY and at(data, end) == CLOSE_ARRAY:
            return count, end, line
        has_separator = style != SEQUENCE
        i = min(end + has_separator, len(data))
    return count, i, line
