"""From a sample's words to the entries of a Unigram model, and their scores.

Every score is just under -1, so the best way to cut a word is the one with the fewest tokens. Of equally short ways,
the one with the more frequent entries wins.
"""

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.word_train.losses import TOKEN_COST, Tally, tally_best_ways
from tokpipe.training.fewest_tokens.candidates import propose
from tokpipe.training.fewest_tokens.characters import character_counts
from tokpipe.training.fewest_tokens.counted_words import WordSample
from tokpipe.training.fewest_tokens.lattice import Lattice
from tokpipe.training.fewest_tokens.selection import keep_best
from tokpipe.training.unigram.vocabulary import ASCII, UnigramBuilder


def learn_scores(sample: WordSample, builder: UnigramBuilder) -> dict[str, float]:
    """Return the score of each ASCII character, and then of each learned entry, the most used first."""
    characters = character_counts(sample.counted.words)
    merge_counts = propose(sample.counted.words, builder.room, sample.longest, sample)
    candidates = list(dict.fromkeys([*ASCII, *merge_counts, *characters]))
    lattice = Lattice(sample.counted, candidates, sample.threads)

    def may_be_entry(text: str) -> bool:
        is_frequent = text in merge_counts or characters.get(text, 0) >= sample.min_count
        return is_frequent and not builder.is_taken(text)

    is_ascii = lattice.byte_counts == 1
    is_optional = np.array([may_be_entry(text) for text in candidates]) & ~is_ascii
    if sample.longest is not None:
        is_optional &= lattice.byte_counts <= sample.longest
    costs = _Costs(lattice)
    priors = np.array([merge_counts.get(text, 0) for text in candidates], np.int64)
    is_kept = keep_best(costs.tally, is_ascii, is_optional, priors, builder.room)

    uses = costs.tally(is_kept).uses
    learned = np.flatnonzero(is_kept & ~is_ascii)
    most_used_first = learned[np.argsort(-uses[learned], kind="stable")]
    scores = (-costs.as_entry / TOKEN_COST).tolist()
    return {candidates[number]: scores[number] for number in [*range(len(ASCII)), *most_used_first.tolist()]}


class _Costs:
    """What a token of each candidate costs. Each tally brings that up to date."""

    def __init__(self, lattice: Lattice) -> None:
        self._lattice = lattice
        self.as_entry = np.full(len(lattice.byte_counts), TOKEN_COST)

    def tally(self, is_kept: Array) -> Tally:
        as_bytes = TOKEN_COST * self._lattice.byte_counts
        tally = self._lattice.tally(tally_best_ways, is_kept, np.where(is_kept, self.as_entry, as_bytes))
        # Rarity in whole bits keeps the scores, and their sums, exact in every library and on every machine.
        _, bits = np.frexp(tally.uses)
        self.as_entry = TOKEN_COST + bits.max() - bits
        return tally
