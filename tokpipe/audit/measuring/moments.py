"""What is measured of each sampled document, and the sums that are kept of it.

A document has a row of measures, whose places are named here. The *moments* are the products of each two measures,
summed over documents. That is all that ratios and their intervals need, and the moments of blocks add up.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array

ONE = 0  # always 1, so that its product with a measure sums to that measure's total
SAMPLED_BYTES = 1
WORD_COUNT = 2
SAMPLED_SHARE = 3  # of the document's bytes
_SHARED_MEASURES = 4


class SubjectMeasures(NamedTuple):
    """The places of the measures that each subject has for itself."""

    word_tokens: int  # the tokens of the words, each encoded alone
    continued_words: int  # the words of two or more tokens
    round_trip: int  # SAMPLED_SHARE if the document decodes to its text, and else 0


_MEASURES_PER_SUBJECT = len(SubjectMeasures._fields)


def measures_of(subject_number: int) -> SubjectMeasures:
    """Return the places of one subject's measures."""
    first = _SHARED_MEASURES + _MEASURES_PER_SUBJECT * subject_number
    return SubjectMeasures(word_tokens=first, continued_words=first + 1, round_trip=first + 2)


def blank_measures(documents: int, subjects: int) -> Array:
    """Return a row for each document, in which only ONE is filled in."""
    measures = np.zeros((documents, _SHARED_MEASURES + _MEASURES_PER_SUBJECT * subjects))
    measures[:, ONE] = 1
    return measures


def moments_of(measures: Array) -> Array:
    """Return the moments of some documents, from a row of measures for each."""
    moments: Array = np.einsum("di,dj->ij", measures, measures)  # not by BLAS, whose threads a worker has no cores for
    return moments


def moments_of_tokens(lengths: list[Array]) -> Array:
    """Return the moments of some documents whose measures are ONE, and then their tokens under each tokenizer."""
    return moments_of(np.column_stack([np.ones(len(lengths[0])), *lengths]))


def tokens_of(tokenizer_number: int) -> int:
    """Return the place of one tokenizer's tokens in `moments_of_tokens`."""
    return ONE + 1 + tokenizer_number


def total_of(moments: Array, measure: int) -> float:
    """Return the sum of one measure over all documents."""
    return float(moments[ONE, measure])
