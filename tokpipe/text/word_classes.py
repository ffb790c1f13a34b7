"""Learning from ICU which class each character has in the rules for word boundaries.

ICU's binding tells no properties, and Python's follow another version of Unicode. So a character is put into a few
short texts, and gets the class of the known character whose texts ICU cuts at the same places.
"""

from collections.abc import Sequence

import numpy as np
from icu4py.breakers import WordBreaker

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.text import word_breaks

_ROOT_LOCALE = ""
# The ranges of code points that have no script which ICU cuts by a dictionary, and no kana or flags.
RULED_RANGES = (
    *((0, 0xE00), (0xF00, 0x1000), (0x10A0, 0x1100), (0x1200, 0x1780), (0x1B00, 0x2E80)),
    *((0xFB00, 0xFF00), (0xFFF0, 0x10000), (0x1F300, 0x1FB00)),
)

_KNOWN = {
    "\r": word_breaks.CR,
    "\n": word_breaks.LF,
    "\v": word_breaks.NEWLINE,
    "\u0301": word_breaks.EXTEND,
    "\u200d": word_breaks.ZWJ,
    "!": word_breaks.OTHER,
    "©": word_breaks.PICTOGRAPH,
    " ": word_breaks.SPACE,
    "a": word_breaks.LETTER,
    "\u05d0": word_breaks.HEBREW_LETTER,
    "1": word_breaks.NUMERIC,
    "_": word_breaks.CONNECTOR,
    "·": word_breaks.MID_LETTER,
    ",": word_breaks.MID_NUM,
    ".": word_breaks.MID_NUM_LET,
    "'": word_breaks.SINGLE_QUOTE,
    '"': word_breaks.DOUBLE_QUOTE,
}
# The character takes the place of each X. No rule looks across a vertical tab.
_TRIALS = "aXa\v1X1\v\u05d0X\u05d0X\vX.X'\v!X©\v X\u0301\v\u200dX\v\rX\n\vX.a\vX,1\vXa\v"


def slice_lengths(text: str) -> Array:
    """Return the number of characters from each of ICU's word boundaries to the next."""
    return np.fromiter(map(len, WordBreaker(text, _ROOT_LOCALE)), np.int64)


def classes_of(points: Array) -> Array:
    """Return the class of each code point. One that behaves like no known character is UNRULED."""
    is_ruled = np.searchsorted(np.ravel(RULED_RANGES), points, "right") % 2 == 1
    classes = np.full(len(points), word_breaks.UNRULED, np.uint8)
    if is_ruled.any():
        outcomes = _outcomes([*_KNOWN, *map(chr, points[is_ruled].tolist())])
        by_outcome = dict(zip(outcomes, _KNOWN.values(), strict=False))
        if len(by_outcome) == len(_KNOWN):  # if not, this version of ICU has other rules
            classes[is_ruled] = [by_outcome.get(outcome, word_breaks.UNRULED) for outcome in outcomes[len(_KNOWN) :]]
    return classes


def _outcomes(characters: Sequence[str]) -> list[bytes]:
    """Return for each character where its trials are cut."""
    text = "".join(_TRIALS.replace("X", character) for character in characters)
    ends_slice = np.zeros(len(text), bool)
    ends_slice[np.cumsum(slice_lengths(text)) - 1] = True
    return [row.tobytes() for row in ends_slice.reshape(len(characters), -1)]
