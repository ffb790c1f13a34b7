"""The two simplest splits, which most words of T5 and XLM-R go through. They skip a vector at a time."""

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.simd import VECTOR, at, between, bits_before, equal_to, lowest_bit, put, without_lowest_bit
from tokpipe.kernels.text.ascii import BLANK, CR, TAB
from tokpipe.kernels.text.utf8 import read_point


@inline
def _add_part(starts: Array, ends: Array, count: int, start: int, end: int) -> int:
    """Add a part unless it is empty, and return how many there are."""
    put(starts, count, start)
    put(ends, count, end)
    return count + (start < end)


@kernel
def cut_before_mark(given: Given, mark: Bytes, starts: Int64s, ends: Int64s, firsts: Int64s) -> None:
    """Cut each stretch before each occurrence of a character, given as its bytes."""
    count = 0
    for stretch in range(len(given.starts)):
        start = at(given.starts, stretch)
        end = at(given.ends, stretch)
        for i in range(start, end, VECTOR):
            marks = bits_before(-1, end - i)
            for place in range(len(mark)):
                marks &= equal_to(given.text, i + place, at(mark, place))
            while marks:
                count = _add_part(starts, ends, count, start, i + lowest_bit(marks))
                start = i + lowest_bit(marks)
                marks = without_lowest_bit(marks)
        count = _add_part(starts, ends, count, start, end)
        put(firsts, stretch + 1, count)


@inline
def _maybe_white(text: Array, i: int) -> int:
    """Return a mask of the bytes that may start white space."""
    in_ascii = between(text, i, TAB, CR) | equal_to(text, i, BLANK)
    in_punctuation = between(text, i, 0xE2, 0xE3) & between(text, i + 1, 0x80, 0x81)
    in_ogham = equal_to(text, i, 0xE1) & equal_to(text, i + 1, 0x9A)
    past_ideographic_space = equal_to(text, i, 0xE3) & ~equal_to(text, i + 2, 0x80)
    return in_ascii | equal_to(text, i, 0xC2) | in_ogham | (in_punctuation & ~past_ideographic_space)


@kernel
def cut_out_white_space(given: Given, is_white: Bytes, starts: Int64s, ends: Int64s, firsts: Int64s) -> None:
    """Cut each stretch at white space, and drop that. `is_white` is by code point."""
    count = 0
    for stretch in range(len(given.starts)):
        start = at(given.starts, stretch)
        end = at(given.ends, stretch)
        for i in range(start, end, VECTOR):
            candidates = bits_before(_maybe_white(given.text, i), end - i)
            while candidates:
                place = i + lowest_bit(candidates)
                point, following = read_point(given.text, place, end)
                if at(is_white, point):
                    count = _add_part(starts, ends, count, start, place)
                    start = following
                candidates = without_lowest_bit(candidates)
        count = _add_part(starts, ends, count, start, end)
        put(firsts, stretch + 1, count)
