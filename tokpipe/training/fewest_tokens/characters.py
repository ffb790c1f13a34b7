"""The characters that a table of words consists of."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.kernels.word_train.matches import count_characters


class Characters(NamedTuple):
    """How often each character occurs, by code point, and how many characters each word has."""

    as_first: Array  # of a word
    as_later: Array
    lengths: Array


def characters_of(words: Words) -> Characters:
    as_first, as_later = np.zeros((2, POINTS), np.int64)
    characters = Characters(as_first, as_later, lengths=np.empty_like(words.counts))
    count_characters(words, *characters)
    return characters


def character_counts(words: Words) -> dict[str, int]:
    """Return how often each character occurs, in any place. Words with a count of 0 add none."""
    characters = characters_of(words)
    return by_character(characters.as_first + characters.as_later)


def by_character(counts: Array) -> dict[str, int]:
    """Return the counts that are not 0, given those of all code points."""
    return {chr(point): int(counts[point]) for point in np.flatnonzero(counts).tolist()}
