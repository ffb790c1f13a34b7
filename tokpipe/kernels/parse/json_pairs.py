"""Reading a JSON list of pairs of strings, which is how a tokenizer.json has its merges."""

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.parse.json_fields import unescape
from tokpipe.kernels.parse.json_framing import scan_string
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.ascii import BLANK, CLOSE_ARRAY, COMMA, CR, LF, OPEN_ARRAY, QUOTE, TAB

NO_PAIRS = -1  # in place of a place in the data


@inline
def _past_byte(data: Array, i: int, byte: int) -> int:
    """Return the place after a byte, if only white space is before it from `i`. Else return NO_PAIRS."""
    if i == NO_PAIRS:
        return NO_PAIRS
    while i < len(data) and at(data, i) in (BLANK, LF, CR, TAB):
        i += 1
    return i + 1 if i < len(data) and at(data, i) == byte else NO_PAIRS


@inline
def _take_string(data: Array, i: int, out: Array, offsets: Array, count: int) -> int:
    """Write the string that comes next as number `count`. Return the place after it, or NO_PAIRS."""
    i = _past_byte(data, i, QUOTE)
    if i == NO_PAIRS:
        return NO_PAIRS
    past, is_valid = scan_string(data, i)
    if not is_valid:
        return NO_PAIRS
    _, written = unescape(data, i - 1, out, at(offsets, count))
    put(offsets, count + 1, written)
    return past


@kernel
def read_pairs(data: Bytes, i: int, out: Bytes, offsets: Int64s) -> tuple[int, int]:
    """Write the strings of the list that opens before `i` end to end. Return the list's end and their number.

    The end is NO_PAIRS if the list has anything else, or nothing. `offsets` needs a place for every two bytes.
    """
    count = 0
    while True:
        i = _take_string(data, _past_byte(data, i, OPEN_ARRAY), out, offsets, count)
        i = _take_string(data, _past_byte(data, i, COMMA), out, offsets, count + 1)
        i = _past_byte(data, i, CLOSE_ARRAY)
        count += 2
        if _past_byte(data, i, COMMA) == NO_PAIRS:
            return _past_byte(data, i, CLOSE_ARRAY), count
        i = _past_byte(data, i, COMMA)
