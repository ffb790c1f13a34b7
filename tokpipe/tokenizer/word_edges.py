"""Telling whether a match is a whole word, as Hugging Face does for an added token with `single_word`."""

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, LEAD_OF_FOUR, LEAD_OF_THREE, LEAD_OF_TWO
from tokpipe.tokenizer.patterns import sets

_MOST_CONTINUATIONS = 3  # bytes of a character after its first
_CONTINUATION_BITS = 6
_LEAD_MASKS = np.array([0x7F, 0x1F, 0x0F, 0x07])  # by the number of continuation bytes


def word_character_at(data: Array, places: Array) -> Array:
    """Return for some places in padded UTF-8 whether a letter, mark, digit or connector such as _ starts there."""
    flips_before = np.searchsorted(sets.named("word"), _code_points(data, places), "right")
    is_word_character: Array = flips_before % 2 == 1
    return is_word_character


def word_character_before(data: Array, places: Array) -> Array:
    """Return for some places in padded UTF-8 whether such a character ends there."""
    starts = np.maximum(places - 1, 0)
    for _ in range(_MOST_CONTINUATIONS):
        is_inside = (data[starts] >= FIRST_CONTINUATION) & (data[starts] <= LAST_CONTINUATION)
        starts = np.maximum(starts - is_inside, 0)
    return word_character_at(data, starts)


def _code_points(data: Array, starts: Array) -> Array:
    leads = data[starts].astype(np.int64)
    continuations = np.searchsorted([LEAD_OF_TWO, LEAD_OF_THREE, LEAD_OF_FOUR], leads, "right")
    points: Array = leads & _LEAD_MASKS[continuations]
    for step in range(1, _MOST_CONTINUATIONS + 1):
        longer = (points << _CONTINUATION_BITS) | (data[starts + step] - FIRST_CONTINUATION)
        points = np.where(step <= continuations, longer, points)
    return points
