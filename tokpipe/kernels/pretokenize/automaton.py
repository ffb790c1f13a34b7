"""Cutting text by any pattern, in two passes that each take one step for each character.

A regex engine goes back when a way fails, which can take quadratic time or worse. Here a first automaton reads the text
backwards, and so knows at each character which ways will succeed from there: the character's *outlook*. A second reads
the outlooks forwards, always takes the way that the engine would have ended up with, and marks where parts start and
end. Neither has a branch that depends on the text, but for characters of four bytes.

tokenizer/patterns/ makes the automata.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int64s, UInt16s, UInt32s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LEAD_OF_FOUR, LEAD_OF_THREE, LEAD_OF_TWO, SIX_BITS

CONTINUATION = 0  # the class of a byte that does not start a character
MOST_CLASSES = 256
STARTS_PART, ENDS_PART = 1, 2

_BLOCK = 64  # values of a continuation byte
_POINTS = 1 << 21  # every value that four bytes can spell
_ROW_BITS = 24  # of a note, whose other bits are the character's place
_ROW_MASK = (1 << _ROW_BITS) - 1


class ClassTable(NamedTuple):
    """The class of the character that starts at a byte, in the same two steps for all but the longest characters."""

    pairs: UInt16s  # by the byte and six bits of the next: a block
    blocks: UInt16s  # by block and six bits of the third byte: a class, or MOST_CLASSES plus a block for the fourth


class Automaton(NamedTuple):
    """The tables have a row for each outlook: a cell for each class, then one for each state of the forward pass.

    An outlook is known by where its row starts, and a forward state by its place in a row.
    """

    classes: ClassTable
    moves: UInt32s  # the next outlook, or the next forward state
    marks: Bytes  # STARTS_PART and ENDS_PART
    first_state: int


def make_class_table(firsts: Array, numbers: Array) -> ClassTable:
    """Return the table for UTF-8 in which the code points from `firsts[i]` up to the next have class `numbers[i]`."""

    def class_of(points: Array) -> Array:
        classes: Array = numbers[np.searchsorted(firsts, points, side="right") - 1]
        return classes

    # The first blocks each have one class throughout, and its number. Most code points are in such a block.
    plain = _plain_blocks(int(numbers.max()) + 1)
    first_blocks = -(-firsts // _BLOCK)
    block_of = np.repeat(numbers, np.diff(first_blocks, append=_POINTS // _BLOCK))
    mixed = np.unique(firsts[firsts % _BLOCK > 0] // _BLOCK)
    block_of[mixed] = len(plain) + np.arange(len(mixed))
    mixed_blocks = class_of(mixed[:, None] * _BLOCK + np.arange(_BLOCK))
    block_rows = block_of.reshape(-1, _BLOCK)

    pairs = np.full((256, _BLOCK), CONTINUATION)
    pairs[:FIRST_CONTINUATION] = class_of(np.arange(FIRST_CONTINUATION))[:, None]
    pairs[LEAD_OF_TWO:LEAD_OF_THREE] = class_of(np.arange(32 * _BLOCK)).reshape(-1, _BLOCK)
    pairs[LEAD_OF_THREE:LEAD_OF_FOUR] = block_rows[:16]
    long_starts = np.arange(16 * _BLOCK) % len(block_rows)
    pairs[LEAD_OF_FOUR:] = len(plain) + len(mixed) + long_starts.reshape(-1, _BLOCK)
    blocks = np.concatenate([plain, mixed_blocks, MOST_CLASSES + block_rows])
    return ClassTable(pairs.astype(np.uint16).ravel(), blocks.astype(np.uint16).ravel())


def make_byte_class_table(numbers: Array) -> ClassTable:
    """Return the table in which each byte is a character of its own, with class `numbers[byte]`."""
    blocks = _plain_blocks(int(numbers.max()) + 1)
    return ClassTable(np.repeat(numbers, _BLOCK).astype(np.uint16), blocks.astype(np.uint16).ravel())


def _plain_blocks(count: int) -> Array:
    return np.repeat(np.arange(count), _BLOCK).reshape(count, _BLOCK)


def make_automaton(classes: ClassTable, backward: Array, forward: Array, marks: Array) -> Automaton:
    """Lay out the tables of patterns/automata.py."""
    first_state = backward.shape[1]
    row_size = first_state + forward.shape[1]
    moves = np.hstack([backward * row_size, forward + first_state])
    assert moves.size <= _ROW_MASK
    all_marks = np.hstack([np.zeros_like(backward), marks])
    return Automaton(classes, moves.astype(np.uint32).ravel(), all_marks.astype(np.uint8).ravel(), first_state)


@inline
def _class_at(text: Array, i: int, classes: ClassTable) -> int:
    block = at(classes.pairs, at(text, i) * _BLOCK + (at(text, i + 1) & SIX_BITS))
    kind = at(classes.blocks, block * _BLOCK + (at(text, i + 2) & SIX_BITS))
    if kind >= MOST_CLASSES:
        kind = at(classes.blocks, (kind - MOST_CLASSES) * _BLOCK + (at(text, i + 3) & SIX_BITS))
    return kind


@inline
def _note_outlooks(text: Array, start: int, end: int, automaton: Automaton, notes: Array) -> int:
    """Note the place and the outlook of each character, the last first. Return how many there are."""
    outlook = count = 0
    for i in range(end - 1, start - 1, -1):
        kind = _class_at(text, i, automaton.classes)
        outlook = at(automaton.moves, outlook + kind)
        put(notes, count, (i << _ROW_BITS) | outlook)
        count += kind != CONTINUATION
    return count


@kernel
def cut_stretches(
    text: Bytes,
    starts: Int64s,
    ends: Int64s,
    automaton: Automaton,
    notes: Int64s,
    part_starts: Int64s,
    part_ends: Int64s,
    firsts: Int64s,
) -> int:
    """Write the parts of some stretches, and in `firsts` how many lie before each stretch. Return their number.

    `notes` needs a place for each byte of the longest stretch. The parts need one for each byte of all, and one more.
    """
    begun = 0
    for stretch in range(len(starts)):
        put(firsts, stretch, begun)
        finished = begun
        end = at(ends, stretch)
        count = _note_outlooks(text, at(starts, stretch), end, automaton, notes)
        state = automaton.first_state
        for character in range(count - 1, -1, -1):
            note = at(notes, character)
            cell = (note & _ROW_MASK) + state
            state = at(automaton.moves, cell)
            marks = at(automaton.marks, cell)
            put(part_ends, finished, note >> _ROW_BITS)
            finished += marks >= ENDS_PART
            put(part_starts, begun, note >> _ROW_BITS)
            begun += marks & STARTS_PART
        put(part_ends, finished, end)
    return begun
