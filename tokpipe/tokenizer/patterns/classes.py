"""Classes of characters: those that are in just the same sets of a pattern are alike to it, and make one class."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.pretokenize.automaton import CONTINUATION
from tokpipe.kernels.pretokenize.symbols import (
    FIRST_CLASS_SYMBOL,
    MOST_CLASS_SYMBOLS,
    SYMBOLS,
    SymbolTable,
    make_byte_symbol_table,
    make_symbol_table,
)
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION
from tokpipe.tokenizer.alphabet import CHARACTERS
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.patterns.scanning import unsupported
from tokpipe.tokenizer.patterns.sets import PAST_UNICODE, CharacterSet

_MOST_CLASSES = FIRST_CONTINUATION + MOST_CLASS_SYMBOLS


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
        numbers.append(by_bits.setdefault(bits, len(by_bits)))
    if len(by_bits) > _MOST_CLASSES:
        raise _too_many_classes()

    places = range(len(character_sets))
    members = {number: frozenset(place for place in places if bits >> place & 1) for bits, number in by_bits.items()}
    return Classes(np.array(firsts), np.array(numbers), members)


def make_symbols(classes: Classes, on_bytes: bool) -> tuple[SymbolTable, Array]:
    """Return the table that turns text into symbols, and the class of each symbol.

    With `on_bytes`, each byte is a character: the one that GPT-2's alphabet has for it.
    """
    by_symbol = np.full(SYMBOLS, CONTINUATION)
    if on_bytes:
        by_byte = classes.of(np.array([ord(CHARACTERS[byte]) for byte in range(256)]))
        by_symbol[:FIRST_CLASS_SYMBOL] = by_byte[:FIRST_CLASS_SYMBOL]
        needing_symbol = np.unique(by_byte[FIRST_CLASS_SYMBOL:])
    else:
        by_symbol[:FIRST_CONTINUATION] = classes.of(np.arange(FIRST_CONTINUATION))
        reaches_past_ascii = np.append(classes.firsts[1:], PAST_UNICODE) > FIRST_CONTINUATION
        needing_symbol = np.unique(classes.numbers[reaches_past_ascii])
    if len(needing_symbol) > MOST_CLASS_SYMBOLS:
        raise _too_many_classes()

    symbols = FIRST_CLASS_SYMBOL + np.arange(len(needing_symbol))
    by_symbol[symbols] = needing_symbol
    by_class = np.full(len(classes.sets), FIRST_CLASS_SYMBOL)
    by_class[needing_symbol] = symbols
    if on_bytes:
        return make_byte_symbol_table(by_class[by_byte]), by_symbol
    return make_symbol_table(classes.firsts, by_class[classes.numbers]), by_symbol


def _too_many_classes() -> UnsupportedError:
    return unsupported(f"more than {MOST_CLASS_SYMBOLS} kinds of character beyond ASCII")
