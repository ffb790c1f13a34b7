"""Where graphemes begin, by Unicode's Annex 29.

Flags are left out: a regional indicator has four bytes, and so is in no short grapheme but alone.
"""

import functools

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.pretokenize.unicode import make_table, read_character
from tokpipe.kernels.simd import at
from tokpipe.kernels.text.ascii import CR, LF
from tokpipe.kernels.text.utf8 import character_before

_CONTROL = 1 << 0
_PREPEND = 1 << 1
_ATTACHED = 1 << 2  # joins whatever is before it
_EXTEND = 1 << 3  # may stand between a pictograph and a joiner
_JOINER = 1 << 4
_PICTOGRAPH = 1 << 5
_CONSONANT = 1 << 6
_LINKER = 1 << 7
_CONJUNCT = 1 << 8  # may stand between two linked consonants

# Hangul. A character has a bit for what it is, and above those a bit for each kind that it joins to itself.
_LEAD_OR_SYLLABLE = 1 << 9
_VOWEL = 1 << 10
_TAIL = 1 << 11
_HANGUL = _LEAD_OR_SYLLABLE | _VOWEL | _TAIL
_TAKES_SHIFT = 3

_ROWS = {
    "grapheme_control": _CONTROL,
    "grapheme_prepend": _PREPEND,
    "grapheme_attached": _ATTACHED,
    "grapheme_extend": _EXTEND,
    "grapheme_pictograph": _PICTOGRAPH,
    "grapheme_consonant": _CONSONANT,
    "grapheme_linker": _LINKER,
    "grapheme_conjunct": _CONJUNCT,
}
_ZERO_WIDTH_JOINER = 0x200D
_LEADS = np.r_[0x1100:0x1160, 0xA960:0xA97D]
_VOWELS = np.r_[0x1160:0x11A8, 0xD7B0:0xD7C7, 0x16D63, 0x16D67:0x16D6B]
_TAILS = np.r_[0x11A8:0x1200, 0xD7CB:0xD7FC]
_SYLLABLES = slice(0xAC00, 0xD7A4)
_SYLLABLES_WITHOUT_TAIL = slice(0xAC00, 0xD7A4, 28)


@functools.cache
def grapheme_classes() -> Array:
    """Return the table by code point that `starts_grapheme` takes."""
    classes = make_table({}, 0)
    for name, bit in _ROWS.items():
        classes |= make_table({name: bit}, 0)
    classes[_ZERO_WIDTH_JOINER] = _ATTACHED | _JOINER | _CONJUNCT
    classes[_LEADS] |= _LEAD_OR_SYLLABLE | (_LEAD_OR_SYLLABLE | _VOWEL) << _TAKES_SHIFT
    classes[_VOWELS] |= _VOWEL | (_VOWEL | _TAIL) << _TAKES_SHIFT
    classes[_TAILS] |= _TAIL | _TAIL << _TAKES_SHIFT
    classes[_SYLLABLES] |= _LEAD_OR_SYLLABLE | _TAIL << _TAKES_SHIFT
    classes[_SYLLABLES_WITHOUT_TAIL] |= _VOWEL << _TAKES_SHIFT
    return classes


@inline
def _before_run(text: Array, i: int, start: int, classes: Array, in_run: int) -> tuple[int, int]:
    """Go back from `i` over a run of some classes. Return the classes of what is before it, and all that were in it."""
    seen = 0
    while i > start:
        previous = character_before(text, i, start)
        kind, _ = read_character(text, previous, i, classes)
        if not kind & in_run:
            return kind, seen
        seen |= kind
        i = previous
    return 0, seen


@inline
def starts_grapheme(text: Array, i: int, start: int, end: int, classes: Array) -> bool:
    """Return whether a grapheme begins or ends at `i`, in the text from `start` to `end`."""
    if i in (start, end):
        return True
    previous = character_before(text, i, start)
    before, _ = read_character(text, previous, i, classes)
    after, _ = read_character(text, i, end, classes)
    if (before | after) & _CONTROL:
        return not (at(text, previous) == CR and at(text, i) == LF)
    if after & _ATTACHED or before & _PREPEND or (before >> _TAKES_SHIFT) & after & _HANGUL:
        return False
    if after & _CONSONANT:
        first, between = _before_run(text, i, start, classes, _CONJUNCT)
        return not (first & _CONSONANT and between & _LINKER)
    if after & _PICTOGRAPH and before & _JOINER:
        first, _ = _before_run(text, previous, start, classes, _EXTEND)
        return not first & _PICTOGRAPH
    return True
