"""The words that entries are chosen for."""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.training import defaults
from tokpipe.training.bpe.merges import MEMORY_COST, thread_count
from tokpipe.training.memory import MemoryUse, fit_in_memory
from tokpipe.training.sampling.sampler import Sampler
from tokpipe.training.words import select_words


class CountedWords(NamedTuple):
    """Distinct words, whose counts are weighted by language."""

    words: Words
    occurrences: Array  # by word, without the weights


class WordSample:
    """The sample's words, and the settings for learning from them."""

    def __init__(self, sampler: Sampler, splitter: Tokenizer, settings: Training) -> None:
        self._sampler = sampler
        self._sample = sampler.count(splitter)
        self._weights = sampler.weights(self._sample)
        self._max_memory = defaults.max_memory(settings)
        self.counted = _sum_languages(self._sample.pop_words(), self._weights.by_language)
        # On the scale of the weighted counts.
        self.min_count = 1 if settings.min_count == 1 else round(settings.min_count * self._weights.mean)
        self.longest = defaults.longest_token(settings)  # in bytes
        self.threads = thread_count(sampler.resources)

    def keep_only(self, is_kept: Array | None) -> None:
        """Drop the words that a mask does not mark. Without a mask, all stay."""
        if is_kept is not None and not is_kept.all():
            words, occurrences = self.counted
            self.counted = CountedWords(select_words(words, is_kept), occurrences[is_kept])

    def fit_in_memory(self) -> MemoryUse:
        """Drop the rarest words if they would not fit. Proposing candidates takes more than choosing among them."""
        is_kept, memory = fit_in_memory(self.counted.words, MEMORY_COST, self._max_memory)
        self.keep_only(is_kept)
        return memory

    def describe(self) -> dict[str, Any]:
        """Log what was drawn, and return the `sample` of training.json."""
        return self._sampler.describe(self._sample, self._weights, distinct_words=len(self.counted.occurrences))


def _sum_languages(tables: dict[str, Words], weights: dict[str, int]) -> CountedWords:
    most_words = sum(len(words.counts) for words in tables.values())
    counter = WordCounter()
    counter.make_room(most_words, more_bytes=sum(len(words.text) for words in tables.values()))
    occurrences = np.zeros(most_words, np.int64)
    for lang, words in tables.items():
        numbers = np.empty_like(words.counts)
        counter.add(words._replace(counts=words.counts * weights[lang]), numbers)
        occurrences[numbers] += words.counts
    summed = counter.words()
    return CountedWords(summed, occurrences[: len(summed.counts)])
