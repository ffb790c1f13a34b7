"""Counting the words of all languages together, so that the time does not go by the number of languages."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from tokpipe.audit.measuring.subjects import Subject
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.uses import Uses, add_uses
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.text.arrays import from_buffers
from tokpipe.text.labels import group_rows

_LEAST_SPARE_ROWS = 1 << 20  # of uses. Memory is only taken as they are filled


class TalliedWords(NamedTuple):
    """What a tally holds. A word's number is its place among the words."""

    words: Words
    lengths: Array  # a row for each subject, with the tokens of each word
    uses: Uses

    def narrowed(self) -> Self:
        """Return the same with its counts in as few bytes as hold them, since sending it takes a copy."""
        uses = self.uses._replace(counts=_narrow(self.uses.counts), held_out=_narrow(self.uses.held_out))
        return self._replace(uses=uses)

    def table_of_all(self, subjects: list[Subject]) -> pa.Table:
        """Return each word with its tokens in each subject's column."""
        lengths = {subject.column: self.lengths[subject.number] for subject in subjects}
        return pa.table({"word": from_buffers(self.words.text, self.words.bounds), **lengths})

    def tables_by_language(self, subjects: list[Subject], languages: int) -> list[pa.Table]:
        """Return each language's table of words, as word_tables.py describes it. The uses must have been summed."""
        table = self.table_of_all(subjects).take(self.uses.words)
        table = table.append_column("count", [self.uses.counts]).append_column("held_out", [self.uses.held_out])
        bounds = self.uses.langs.searchsorted(np.arange(languages + 1))
        return [table.slice(start, end - start) for start, end in itertools.pairwise(bounds.tolist())]


class WordTally:
    """Numbers the distinct words, keeps what each costs, and lists their uses."""

    def __init__(self, subjects: list[Subject]) -> None:
        self._subjects = subjects
        self._counter = WordCounter()
        self._word_count = 0
        self._row_count = 0
        # These have spare room.
        self._lengths = np.zeros((len(subjects), 0), np.int32)
        self._last_rows = np.zeros(0, np.int64)
        self._uses = Uses._make(np.zeros(0, dtype) for dtype in (np.int16, np.int32, np.int64, np.int64))

    def add_occurrences(self, words: Words, langs: Array, is_held_out: Array) -> Array:
        """Count one use of each word. Return a row for each subject, with the tokens of those words."""
        known = self._word_count
        numbers = self._number(words)
        text, bounds, _ = self._counter.words()
        new_words = from_buffers(text, bounds[known:])
        self._lengths[:, known : self._word_count] = [measure(new_words) for measure in self._measures]
        once_each = np.ones(len(numbers), np.int64)
        self._add_uses(Uses(langs.astype(np.int16), numbers, once_each, is_held_out.astype(np.int64)))
        return self._lengths.take(numbers, axis=1)

    def add(self, other: TalliedWords) -> None:
        numbers = self._number(other.words)
        self._lengths[:, numbers] = other.lengths
        langs, words, counts, held_out = other.uses
        self._add_uses(Uses(langs, numbers[words], counts.astype(np.int64), held_out.astype(np.int64)))

    def sum_uses(self, more_rows: int = 0) -> None:
        """Leave one row for each language and word, sorted by language, and room for more."""
        order = group_rows(self.result().uses.langs).rows
        for name in Uses._fields:  # one by one, as a second table would be the peak of a worker's memory
            column = _sorted_with_room(getattr(self._uses, name), order, size=2 * len(order) + more_rows)
            self._uses = self._uses._replace(**{name: column})
        self._last_rows[:] = -1
        self._row_count = add_uses(self.result().uses, self._last_rows, self._uses, 0)

    def result(self) -> TalliedWords:
        uses = Uses._make(column[: self._row_count] for column in self._uses)
        return TalliedWords(self._counter.words(), self._lengths[:, : self._word_count], uses)

    @functools.cached_property
    def _measures(self) -> list[Callable[[pa.Array], Array]]:
        return [subject.word_measure() for subject in self._subjects]

    def _number(self, words: Words) -> Array:
        """Return the number of each word, and make room for those that are new."""
        numbers = np.empty(len(words.counts), np.int64)
        self._counter.add(words, numbers)
        self._word_count = len(self._counter.words().counts)
        if self._word_count > len(self._last_rows):
            self._lengths = np.pad(self._lengths, [(0, 0), (0, self._word_count)])
            self._last_rows = np.pad(self._last_rows, (0, self._word_count), constant_values=-1)
        return numbers.astype(np.int32)

    def _add_uses(self, uses: Uses) -> None:
        count = len(uses.words)
        if self._row_count + count > len(self._uses.words):
            self.sum_uses(more_rows=count + _LEAST_SPARE_ROWS)
        self._row_count = add_uses(uses, self._last_rows, self._uses, self._row_count)


def _sorted_with_room(column: Array, order: Array, size: int) -> Array:
    larger = np.empty(size, column.dtype)
    column.take(order, out=larger[: len(order)], mode="clip")  # the default mode goes by way of a copy
    return larger


def _narrow(counts: Array) -> Array:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))
