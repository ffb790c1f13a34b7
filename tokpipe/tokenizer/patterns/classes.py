"""Classes of characters: those that are in just the same sets of a pattern are alike to it, and make one class."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.pretokenize.automaton import CONTINUATION, MOST_CLASSES
from tokpipe.tokenizer.patterns.scanning import unsupported
from tokpipe.tokenizer.patterns.sets import PAST_UNICODE, CharacterSet

FIRST_CLASS = CONTINUATION + 1


class Classes(NamedTuple):
    """The code points from `firsts[i]` up to the next of `firsts` have the class `numbers[i]`."""

    firsts: Array
    numbers: Array
    sets: dict[int, frozenset[int]]  # by class: the sets that have it, by their places in the given list

    def of(self, points: Array) -> Array:
        """Return the class of each code point."""
        numbers: Array = self.numbers[np.searchsorted(self.firsts, points, side="right") - 1]
        return numbers


def make_classes(character_sets: list[CharacterSet]) -> Classes:
    # Each set is a bit. Going up the code points, a set's bit flips where membership does.
    flips = {0: 0}
    for place, characters in enumerate(character_sets):
        for point in characters:
            flips[point] = flips.get(point, 0) ^ (1 << place)
    flips.pop(PAST_UNICODE, None)
    firsts = sorted(flips)

    by_bits: dict[int, int] = {}
    numbers = []
    bits = 0
    for first in firsts:
        bits ^= flips[first]
        numbers.append(by_bits.setdefault(bits, FIRST_CLASS + len(by_bits)))
    if FIRST_CLASS + len(by_bits) > MOST_CLASSES:
        raise unsupported(f"more than {MOST_CLASSES - FIRST_CLASS} kinds of character")

    places = range(len(character_sets))
    members = {number: frozenset(place for place in places if bits >> place & 1) for bits, number in by_bits.items()}
    return Classes(np.array(firsts), np.array(numbers), members)
