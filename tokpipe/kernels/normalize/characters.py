"""Replacing characters one by one, and putting a prefix before stretches."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Bytes, Int32s, Int64s
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.normalize.writing import Given, Written, has_room, insert, keep
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.utf8 import read_point

KEPT = 0  # in place of a replacement's number

_LONGEST_CHARACTER = 4


class Replacements(NamedTuple):
    """What characters become. Replacement `r` is `text[bounds[r - 1]:bounds[r]]`."""

    numbers: Int32s  # by code point
    text: Bytes
    bounds: Int64s


@kernel
def replace_characters(given: Given, replacements: Replacements, out: Written) -> bool:
    """Write each stretch with its characters replaced."""
    written = 0
    for stretch in range(len(given.starts)):
        i = at(given.starts, stretch)
        end = at(given.ends, stretch)
        while i < end:
            point, following = read_point(given.text, i, end)
            number = at(replacements.numbers, point)
            if number == KEPT:
                if not has_room(out, written, _LONGEST_CHARACTER):
                    return False
                written = keep(out, written, given.text, i, following)
            else:
                first = at(replacements.bounds, number - 1)
                past = at(replacements.bounds, number)
                if not has_room(out, written, past - first):
                    return False
                written = insert(out, written, replacements.text, first, past, i)
            i = following
        put(out.bounds, stretch + 1, written)
    return True


@kernel
def add_prefix(given: Given, prefix: Bytes, is_wanted: Bytes, unless: Int64s, out: Written) -> bool:
    """Write each stretch, after the padded prefix if that is wanted and it starts with none of the code points."""
    written = 0
    for stretch in range(len(given.starts)):
        start = at(given.starts, stretch)
        end = at(given.ends, stretch)
        prefix_size = (len(prefix) - PADDING) * at(is_wanted, stretch)
        first_point, _ = read_point(given.text, start, end)
        for k in range(len(unless)):
            prefix_size *= first_point != at(unless, k)
        if not has_room(out, written, prefix_size + end - start):
            return False
        written = insert(out, written, prefix, 0, prefix_size, start)
        written = keep(out, written, given.text, start, end)
        put(out.bounds, stretch + 1, written)
    return True
