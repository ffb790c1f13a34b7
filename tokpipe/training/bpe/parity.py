"""Grouping a sample's words for parity-aware training, in which each merge goes to the language that is worst off.

The merge loop counts the pairs of each group apart. With n languages in both the corpus and the development set:

- groups 0 to n - 1 are the sample's words in those languages,
- group n is its words in all other languages,
- groups n + 1 to 2n are the development set's words, which only measure how well off each language is.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.tokenizer import Tokenizer
from tokpipe.training.bpe.development_set import match_languages
from tokpipe.training.bpe.merges import MEMORY_COST, Parity
from tokpipe.training.memory import fit_in_memory
from tokpipe.training.sampling.balance import Weights
from tokpipe.training.sampling.sample import Sample
from tokpipe.training.weighting import WeightedWords
from tokpipe.training.words import concatenate_tables, count_pre_tokens, select_words, sum_tables

# Languages take turns, so their counts need no weights to be comparable.
_UNWEIGHTED = Weights(by_language={}, mean=1.0)


def grouped_words(
    sample: Sample,
    development: pa.Table,
    *,
    splitter: Tokenizer,
    shares: Mapping[str, float],
    weights: Weights,
    memory_limit: int | None,
) -> tuple[WeightedWords, Parity]:
    """Take the words out of a sample, and return them with those of the development set, each in its group."""
    by_label = sample.pop_words()
    languages = match_languages(development, list(by_label))
    tables = []
    for language in languages:
        tables.append(sum_tables({label: by_label.pop(label) for label in language.labels}, weights={}))
    # The labels that are left are the other languages'.
    others_share = sum(shares[label] for label in by_label)
    tables.append(_sum_others(by_label, weights))

    words = concatenate_tables(tables)
    groups = _group_numbers(tables, first=0)
    del tables, by_label  # so that the words are not held twice
    is_kept, memory = fit_in_memory(words, MEMORY_COST, memory_limit)
    if is_kept is not None:
        words = select_words(words, is_kept)
        groups = groups[is_kept]

    development_tables = [_count(language.texts, splitter) for language in languages]
    words = concatenate_tables([words, *development_tables])
    groups = np.append(groups, _group_numbers(development_tables, first=len(languages) + 1))
    return WeightedWords(words, _UNWEIGHTED, memory), Parity(groups, len(languages), others_share)


def _sum_others(tables: Mapping[str, Words], weights: Weights) -> Words:
    """Sum the languages that share a group. They keep their balance, scaled so that counts stay near occurrences."""
    least = min((weights.by_language[lang] for lang in tables), default=1)
    return sum_tables(tables, {lang: round(weights.by_language[lang] / least) for lang in tables})


def _count(texts: pa.Array, splitter: Tokenizer) -> Words:
    counter = WordCounter()
    count_pre_tokens(counter, texts, splitter)
    return counter.words()


def _group_numbers(tables: Sequence[Words], first: int) -> Array:
    """Return the group of each word, if the tables stand end to end and are numbered from `first`."""
    numbers = np.arange(first, first + len(tables), dtype=np.int16)
    return np.repeat(numbers, [len(words.counts) for words in tables])
