"""Text as an automaton reads it: a symbol for each byte.

Most bytes are their own symbol, so most text is only copied. The first byte of a longer character gives way to a symbol
for that character's class.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, UInt16s
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import VECTOR, at, between, lowest_bit, put, without_lowest_bit
from tokpipe.kernels.text.utf8 import LAST_BYTE, LEAD_OF_FOUR, LEAD_OF_THREE, LEAD_OF_TWO, POINTS, SIX_BITS

SYMBOLS = 256
FIRST_CLASS_SYMBOL = LEAD_OF_TWO
END_OF_STRETCH = SYMBOLS - 1
MOST_CLASS_SYMBOLS = END_OF_STRETCH - FIRST_CLASS_SYMBOL

_BLOCK = 64  # values of a continuation byte


class SymbolTable(NamedTuple):
    """The symbol for a character's first byte, in the same two steps for all but the longest characters."""

    pairs: UInt16s  # by six bits each of the first byte and the second: a block
    blocks: UInt16s  # by block and six bits of the third byte: a symbol, or SYMBOLS plus a block for the fourth


def make_symbol_table(firsts: Array, symbols: Array) -> SymbolTable:
    """Return the table for UTF-8 in which the code points from `firsts[i]` up to the next have `symbols[i]`."""

    def symbols_of(points: Array) -> Array:
        found: Array = symbols[np.searchsorted(firsts, points, side="right") - 1]
        return found

    # Most blocks of code points have one symbol throughout. Only the others, the mixed ones, are stored.
    first_blocks = -(-firsts // _BLOCK)
    block_of = np.repeat(symbols, np.diff(first_blocks, append=POINTS // _BLOCK))
    mixed = np.unique(firsts[firsts % _BLOCK > 0] // _BLOCK)
    block_of[mixed] = SYMBOLS + np.arange(len(mixed))
    mixed_blocks = symbols_of(mixed[:, None] * _BLOCK + np.arange(_BLOCK))

    of_two = symbols_of(np.arange((LEAD_OF_THREE - LEAD_OF_TWO) * _BLOCK))
    of_three = block_of[: (LEAD_OF_FOUR - LEAD_OF_THREE) * _BLOCK]
    first_long_block = SYMBOLS + len(mixed)
    of_four = first_long_block + np.arange((SYMBOLS - LEAD_OF_FOUR) * _BLOCK) % (POINTS // _BLOCK**2)
    pairs = np.concatenate([of_two, of_three, of_four])
    blocks = np.concatenate([_plain_blocks(), mixed_blocks.ravel(), SYMBOLS + block_of])
    return SymbolTable(pairs.astype(np.uint16), blocks.astype(np.uint16))


def make_byte_symbol_table(symbols: Array) -> SymbolTable:
    """Return the table in which each byte is a character of its own, and has `symbols[byte]`."""
    return SymbolTable(np.repeat(symbols[LEAD_OF_TWO:], _BLOCK).astype(np.uint16), _plain_blocks())


def _plain_blocks() -> Array:
    """Return the first blocks of a table. Each has its own number throughout."""
    return np.repeat(np.arange(SYMBOLS, dtype=np.uint16), _BLOCK)


@inline
def _in_block(blocks: Array, block: int, byte: int) -> int:
    return at(blocks, block * _BLOCK + (byte & SIX_BITS))


@inline
def to_symbols(text: Array, size: int, table: SymbolTable) -> None:
    """Turn the first `size` bytes of a text into symbols, in place."""
    for start in range(0, size, VECTOR):
        leads = between(text, start, LEAD_OF_TWO, LAST_BYTE)
        while leads:
            i = start + lowest_bit(leads)
            leads = without_lowest_bit(leads)
            block = _in_block(table.pairs, at(text, i) & SIX_BITS, at(text, i + 1))
            symbol = _in_block(table.blocks, block, at(text, i + 2))
            if symbol >= SYMBOLS:
                symbol = _in_block(table.blocks, symbol - SYMBOLS, at(text, i + 3))
            put(text, i, symbol)
