"""The words that entries are chosen for."""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.settings import Training
from tokpipe.tokenizer import Tokenizer
from tokpipe.training import defaults
from tokpipe.training.bpe.merges import MEMORY_COST
from tokpipe.training.memory import MemoryUse, fit_in_memory
from tokpipe.training.sampling.sampler import Sampler
from tokpipe.training.words import select_words
from tokpipe.workers.limits import cpu_limit, worker_count


class CountedWords(NamedTuple):
    """Distinct words, whose counts are weighted by language."""

    words: Words
    occurrences: Array  # by word, without the weights

    def only(self, is_kept: Array | None) -> "CountedWords":
        """Return the words that a mask marks, or all of them if there is no mask."""
        if is_kept is None or is_kept.all():
            return self
        return CountedWords(select_words(self.words, is_kept), self.occurrences[is_kept])


class Drawn(NamedTuple):
    """What is known of a sample beside its words."""

    described: dict[str, Any]  # for training.json
    memory: MemoryUse
    min_count: int  # --min-count, on the scale of the weighted counts
    threads: int


def draw_words(sampler: Sampler, splitter: Tokenizer, settings: Training) -> tuple[CountedWords, Drawn]:
    """Count the words of the sample, less the rarest if those would not fit in the memory."""
    sample = sampler.count(splitter)
    weights = sampler.weights(sample)
    counted = _sum_languages(sample.pop_words(), weights.by_language)
    # Proposing the candidates takes more than choosing among them.
    is_kept, memory = fit_in_memory(counted.words, MEMORY_COST, defaults.max_memory(settings))
    counted = counted.only(is_kept)
    drawn = Drawn(
        described=sampler.describe(sample, weights, distinct_words=len(counted.occurrences)),
        memory=memory,
        min_count=1 if settings.min_count == 1 else round(settings.min_count * weights.mean),
        threads=min(worker_count(sampler.resources), cpu_limit()),
    )
    return counted, drawn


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
