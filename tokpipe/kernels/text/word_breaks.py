"""Cutting texts at word boundaries, by the rules of Unicode's annex 29, and listing the words between those.

The caller gives each code point's class. A boundary is marked by a 1 at the byte that follows it. Texts are padded.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import VECTOR, at, copy_run, equal_to, lowest_bit, put
from tokpipe.kernels.text.ascii import BLANK
from tokpipe.kernels.text.utf8 import read_point

# The classes, by the annex's names where it has one.
UNSEEN = 0  # it has no class yet
UNRULED = 1  # these rules do not cover it
CR, LF, NEWLINE = range(2, 5)
EXTEND, ZWJ = range(5, 7)
OTHER, PICTOGRAPH, SPACE, LETTER, HEBREW_LETTER, NUMERIC, CONNECTOR = range(7, 14)
MID_LETTER, MID_NUM, MID_NUM_LET, SINGLE_QUOTE, DOUBLE_QUOTE = range(14, 19)
_CLASSES = 19

_LETTERS = [LETTER, HEBREW_LETTER]
_IN_WORDS = [*_LETTERS, NUMERIC, CONNECTOR]

# Whether there is no boundary between two classes.
_JOINED = np.zeros((_CLASSES, _CLASSES), np.uint8)
_JOINED[CR, LF] = 1  # rule 3
_JOINED[SPACE, SPACE] = 1  # 3d
_JOINED[HEBREW_LETTER, SINGLE_QUOTE] = 1  # 7a
_JOINED[np.ix_(_IN_WORDS, _IN_WORDS)] = 1  # 5, 8 to 10, 13a and 13b
_JOINS = _JOINED.ravel()

# Whether there is none on either side of the middle one of three.
_BRIDGED = np.zeros((_CLASSES, _CLASSES, _CLASSES), np.uint8)
_BRIDGED[np.ix_(_LETTERS, [MID_LETTER, MID_NUM_LET, SINGLE_QUOTE], _LETTERS)] = 1  # 6 and 7
_BRIDGED[HEBREW_LETTER, DOUBLE_QUOTE, HEBREW_LETTER] = 1  # 7b and 7c
_BRIDGED[NUMERIC, [MID_NUM, MID_NUM_LET, SINGLE_QUOTE], NUMERIC] = 1  # 11 and 12
_BRIDGES = _BRIDGED.ravel()


class FoundWords(NamedTuple):
    """Each occurrence of a word in some texts."""

    words: Words  # each with the space before it, if it has one
    text_numbers: Int64s  # which of the texts it is in
    places: Int64s  # how many slices of that text come before it


@kernel
def list_unseen(text: Bytes, size: int, classes: Bytes, points: Int64s) -> int:
    """List the UNSEEN code points in a text's first `size` bytes, each once. Return their number."""
    i = count = 0
    while i < size:
        point, i = read_point(text, i, size)
        if at(classes, point) == UNSEEN:
            put(classes, point, UNRULED)
            put(points, count, point)
            count += 1
    for number in range(count):  # they stay UNSEEN until the caller has their classes
        put(classes, at(points, number), UNSEEN)
    return count


@inline
def _mark_text(text: Array, i: int, end: int, classes: Array, marks: Array) -> bool:
    """Mark one text's boundaries. Return False, with only some marked, if the rules do not cover it."""
    earlier = before = previous = NEWLINE  # the first two pass over what extends a character
    start_of_before = i
    while i < end:
        point, past = read_point(text, i, end)
        current = at(classes, point)
        if current == UNRULED or (previous == ZWJ and current == PICTOGRAPH):
            return False
        if current in (EXTEND, ZWJ) and before > NEWLINE:  # rule 4
            before = OTHER if before == SPACE else before
        else:
            is_bridged = at(_BRIDGES, (earlier * _CLASSES + before) * _CLASSES + current)
            if is_bridged:
                put(marks, start_of_before, 0)
            put(marks, i, 1 - (is_bridged | at(_JOINS, before * _CLASSES + current)))
            earlier = before
            before = current
            start_of_before = i
        previous = current
        i = past
    return True


@kernel
def mark_boundaries(text: Bytes, offsets: Int64s, classes: Bytes, marks: Bytes, unruled: Int64s) -> int:
    """Mark the boundaries of some texts. List those that the rules do not cover, and return their number."""
    count = 0
    for number in range(len(offsets) - 1):
        if not _mark_text(text, at(offsets, number), at(offsets, number + 1), classes, marks):
            for i in range(at(offsets, number), at(offsets, number + 1)):
                put(marks, i, 0)
            put(unruled, count, number)
            count += 1
    return count


@kernel
def mark_slices(text: Bytes, i: int, end: int, lengths: Int64s, marks: Bytes) -> None:
    """Mark the boundaries of the text from `i` to `end`, given the number of characters in each of its slices."""
    for number in range(len(lengths)):
        put(marks, i, 1)
        for _ in range(at(lengths, number)):
            _, i = read_point(text, i, end)


@inline
def _next_boundary(marks: Array, i: int) -> int:
    while True:
        distance = lowest_bit(equal_to(marks, i, 1))
        i += distance
        if distance < VECTOR:
            return i


@inline
def _is_word(text: Array, i: int, end: int, makes_word: Array) -> bool:
    while i < end:
        point, i = read_point(text, i, end)
        if at(makes_word, point):
            return True
    return False


@kernel
def list_words(
    text: Bytes, offsets: Int64s, marks: Bytes, makes_word: Bytes, i: int, place: int, out: FoundWords
) -> tuple[int, int, int]:
    """List the slices from `i` that have a code point which makes a word, until `out` is full.

    The end of the last text is marked too. `place` is that of the slice at `i`. Return the number of words, and the `i`
    and `place` to go on from.
    """
    count = written = number = 0
    while i < at(offsets, len(offsets) - 1) and count < len(out.places):
        while at(offsets, number + 1) <= i:
            number += 1
        is_first = i == at(offsets, number)
        place = 0 if is_first else place
        end = _next_boundary(marks, i + 1)
        if _is_word(text, i, end, makes_word):
            follows_space = not is_first and at(text, i - 1) == BLANK
            written = copy_run(out.words.text, written, text, i - follows_space, end)
            put(out.words.bounds, count + 1, written)
            put(out.text_numbers, count, number)
            put(out.places, count, place)
            count += 1
        place += 1
        i = end
    return count, i, place
