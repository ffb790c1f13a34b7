"""The words of several languages in one table, with how often each language has them.

A language's weight is known only when all blocks are in. So its counts are kept apart, by the words' numbers in the
table, and weighing them hashes no word again.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.tokenizer.stretches import take_strings
from tokpipe.training.words import select_words

ALL_LANGUAGES = ""  # the one label under --classic, which does not tell languages apart

_LEAST_SUMMED = 1 << 23  # counts, shared among the languages. Fewer take too little memory to be worth summing early
_PLACE_BITS = 32


class _Counts(NamedTuple):
    """How often a language has some words."""

    numbers: Array  # of the words
    counts: Array


class LanguageWords:
    """Sums tables of words, by language and over all. A count may be negative, to take back an earlier one."""

    def __init__(self) -> None:
        self._counter = WordCounter()
        self._by_language: dict[str, list[_Counts]] = defaultdict(list)
        self._unsummed: Counter[str] = Counter()  # by language: the counts that came after its last sum

    def add(self, lang: str, words: Words) -> None:
        if lang == ALL_LANGUAGES:
            self._counter.add(words)
            return
        numbers = np.empty(len(words.counts), np.int64)
        self._counter.add(words, numbers)
        listed = self._by_language[lang]
        listed.append(_Counts(numbers.astype(np.int32), words.counts))
        self._unsummed[lang] += len(numbers)
        if self._unsummed[lang] > max(len(listed[0].numbers), _LEAST_SUMMED // len(self._by_language)):
            listed[:] = [_summed(listed)]
            self._unsummed[lang] = 0

    def by_language(self) -> dict[str, Words]:
        """Return each language's words, sorted by label."""
        if not self._by_language:
            return {ALL_LANGUAGES: self.weighted({})}
        text, bounds, _ = self._counter.words()
        tables = {}
        for lang, listed in sorted(self._by_language.items()):
            numbers, counts = _summed(listed)
            tables[lang] = Words(*take_strings(text, bounds, numbers), counts)
        return tables

    def occurrences(self) -> Array:
        """Return the count without weights of each word of `weighted`."""
        counts = self._counter.words().counts
        occurrences: Array = counts[counts > 0]
        return occurrences

    def weighted(self, weights: Mapping[str, int]) -> Words:
        """Return the words of all languages, with each count times its language's weight (by default 1)."""
        words = self._counter.words()
        if any(weights.get(lang, 1) != 1 for lang in self._by_language):
            words = words._replace(counts=np.zeros_like(words.counts))
            for lang, listed in self._by_language.items():
                for numbers, counts in listed:
                    np.add.at(words.counts, numbers, counts * weights.get(lang, 1))
        return words if words.counts.all() else select_words(words, words.counts > 0)


def _summed(listed: list[_Counts]) -> _Counts:
    """Return one count for each word, unless that is zero."""
    numbers, counts = map(np.concatenate, zip(*listed, strict=True))
    # With its place in the same number, this sorts several times as fast as `argsort` would.
    keys = (numbers.astype(np.int64) << _PLACE_BITS) | np.arange(len(numbers))
    keys.sort()
    places = keys & ((1 << _PLACE_BITS) - 1)
    firsts = np.flatnonzero(np.diff(keys >> _PLACE_BITS, prepend=-1))
    sums = np.add.reduceat(counts[places], firsts)
    is_kept = sums != 0
    return _Counts(numbers[places[firsts[is_kept]]], sums[is_kept])
