"""The words that entries are chosen for."""

from typing import Any, NamedTuple

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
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
        occurrences = self._sample.occurrences()
        self.counted = CountedWords(self._sample.pop_weighted_words(self._weights.by_language), occurrences)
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
