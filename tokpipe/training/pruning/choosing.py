"""Choosing the entries that save the most tokens.

Under BPE, an entry that is dropped falls into its halves, at the cost of one token each time that it came about, be it
as a token or on the way to a longer one. So the entries that come about most often are the ones to keep. A half comes
about at least as often as its whole, and is therefore kept before it.

Under Unigram and WordPiece, the text of a dropped entry goes to others that cannot be told in advance. So there entries
are dropped in rounds, and the rest are counted again after each.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.training.halves import with_uses_as_half
from tokpipe.training.pruning.candidates import Candidates
from tokpipe.training.pruning.counting import count_uses
from tokpipe.training.pruning.guessing import guess_uses
from tokpipe.training.pruning.source import Source
from tokpipe.training.weighting import WeightedWords

_KEPT_PER_ROUND = 0.75  # of the entries that are in use


class Choice(NamedTuple):
    """The entries that stay, and those that the sample uses. Both are masks by id."""

    is_kept: Array
    is_used: Array


def choose(source: Source, candidates: Candidates, weighted: WeightedWords, size: int) -> Choice:
    """Choose so many of the candidates."""
    words = weighted.words
    is_kept = candidates.may_stay
    uses = count_uses(source, is_kept, words)
    one_use = min(weighted.weights.by_language.values())
    guesses = one_use * guess_uses(source, is_kept & ~candidates.must_stay, words, uses.in_words)
    is_used = np.zeros(source.size, bool)  # in any round
    while True:
        is_used |= with_uses_as_half(uses.in_text > 0, candidates.levels)
        in_use = np.count_nonzero((is_used & is_kept) | candidates.must_stay)
        round_size = size if candidates.levels else max(size, int(in_use * _KEPT_PER_ROUND))
        occurrences = with_uses_as_half((uses.in_text + guesses) * is_kept, candidates.levels)
        is_kept = _best(source, candidates, occurrences * _tokens_saved_per_use(source), round_size)
        if round_size == size:
            return Choice(is_kept, is_used)
        uses = count_uses(source, is_kept, words)


def _tokens_saved_per_use(source: Source) -> Array:
    """Return 1 for each id, or more for a character that would fall back on more than two bytes."""
    saved = np.ones(source.size, np.int64)
    if isinstance(source.model, CharacterBpe | Unigram):
        characters = [entry_id for name, entry_id in source.model.vocab.items() if len(name) == 1]
        saved[characters] = np.maximum(source.spellings.sizes()[characters] - 1, 1)
    return saved


def _best(source: Source, candidates: Candidates, savings: Array, size: int) -> Array:
    """Mark the entries that must stay, and those that save the most. Of equals the shorter wins, as a half must."""
    best_first = np.lexsort((source.spellings.sizes(), -savings, ~candidates.must_stay))
    is_kept = np.zeros(source.size, bool)
    is_kept[best_first[:size]] = True
    return is_kept
