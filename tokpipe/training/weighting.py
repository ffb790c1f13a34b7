"""Turning a sample into the one table of words that a model learns from."""

from typing import NamedTuple

from tokpipe.kernels.count.words import Words
from tokpipe.training.memory import MemoryCost, MemoryUse, fit_in_memory
from tokpipe.training.sampling.balance import Weights
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.words import select_words


class WeightedWords(NamedTuple):
    """The distinct words of a sample that fit in memory, with counts that are weighted by language."""

    words: Words
    weights: Weights  # that the counts were multiplied by
    memory: MemoryUse


def weighted_words(sample: Sample, weights: Weights, cost: MemoryCost, memory_limit: int | None) -> WeightedWords:
    """Take the words out of a sample, sum them over its languages, and drop the rarest if they need too much memory."""
    words = sample.pop_weighted_words(weights.by_language)
    is_kept, memory = fit_in_memory(words, cost, memory_limit)
    return WeightedWords(select_words(words, is_kept), weights, memory)
