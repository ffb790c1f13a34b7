"""Guessing how much more text of the same kind would use the entries that the sample does not.

Entries are grouped by two things: how common the base takes them to be, and how often the sample has their rarest three
bytes. Good and Turing's estimate then holds for each group: its unused entries will come up about as often as those
that were used just once. So spare room goes to the corpus's own scripts and spellings, and after those to the base's
commonest entries.
"""

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.training.pruning.counting import in_batches
from tokpipe.training.pruning.source import Source

_LONGEST_RUN = 3  # bytes
_RANK_GROUPS = 16
_TIE_BREAK = 1e-6  # is below any estimate that rests on a use


def guess_uses(source: Source, is_open: Array, words: Words, uses_in_words: Array) -> Array:
    """Return for each id a number of uses above 0, and up to about 1. `is_open` marks those to choose among."""
    ranks = _ranks_in_base(source)
    # An entry's own uses are left out, or the used ones would be in other groups than the unused.
    familiarity = np.maximum(_counts_of_rarest_runs(source, words) - uses_in_words, 0)
    _, binary_digits = np.frexp(familiarity)
    groups = binary_digits * _RANK_GROUPS + ranks * _RANK_GROUPS // source.size
    used_once = np.bincount(groups, is_open & (uses_in_words == 1))
    unused = np.bincount(groups, is_open & (uses_in_words == 0))
    estimates = np.minimum(used_once / (unused + 1), 1)
    guesses: Array = estimates[groups] + _TIE_BREAK / (ranks + 1)
    return guesses


def _ranks_in_base(source: Source) -> Array:
    """Return each id's place from the commonest on. Trainers number entries in that order, unless they score them."""
    if not isinstance(source.model, Unigram):
        return np.arange(source.size)
    ranks = np.arange(source.size)
    best_first = np.argsort(-source.model.scores, kind="stable")
    ranks[best_first] = np.arange(len(best_first))
    return ranks


def _counts_of_rarest_runs(source: Source, words: Words) -> Array:
    """Return for each id how often the distinct words have the rarest run of a few bytes in its text."""
    rarest = np.full(source.size, words.bounds[-1])
    for length in range(1, _LONGEST_RUN + 1):
        counts = np.zeros(256**length, np.int64)
        for batch in in_batches(words):
            runs, _ = _runs(batch.text, batch.bounds, length)
            np.add.at(counts, runs, 1)
        runs, ids = _runs(source.spellings.data, source.spellings.offsets, length)
        np.minimum.at(rarest, ids, counts[runs])
    return rarest


def _runs(text: Array, bounds: Array, length: int) -> tuple[Array, Array]:
    """Return each run of so many bytes in some strings as one number, and the string that it is in."""
    strings = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    starts = np.arange(bounds[0], bounds[-1])
    fits = starts + length <= bounds[strings + 1]
    starts = starts[fits]
    runs = np.zeros(len(starts), np.int64)
    for place in range(length):
        runs = (runs << 8) | text[starts + place]
    return runs, strings[fits]
