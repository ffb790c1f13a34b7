"""Exact sums per language."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.errors import InputError
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.characters import count_characters
from tokpipe.text.arrays import buffers
from tokpipe.text.labels import LabelNumbers

MOST_LANGUAGES = 5000


class Totals:
    """A running `LanguageTotal` for each language label."""

    def __init__(self) -> None:
        self._labels = LabelNumbers()
        self._sums = np.zeros((0, len(LanguageTotal._fields)), np.int64)  # a row for each label, and spare ones

    def __getitem__(self, lang: str) -> LanguageTotal:
        """Return a language's total, which is all zeros if it has not been seen."""
        number = self._labels.by_label.get(lang)
        return LanguageTotal() if number is None else LanguageTotal(*self._sums[number].tolist())

    def add_documents(
        self, langs: pa.Array, texts: pa.Array, guessed: Array | None = None, tokens: Array | None = None
    ) -> None:
        """Add a batch's documents. Each argument has a value for each document."""
        data, offsets = buffers(texts)
        characters = np.empty(len(texts), np.int64)
        count_characters(data, offsets, characters)
        numbers = self._labels.of_column(langs)
        self._make_room()
        for field, values in enumerate((np.ones_like(characters), np.diff(offsets), characters, guessed, tokens)):
            if values is not None:
                np.add.at(self._sums[:, field], numbers, values.astype(np.int64, copy=False))

    def add(self, languages: Mapping[str, Sequence[int]]) -> None:
        """Add a total for each language, given as a `LanguageTotal` or as its stored list."""
        numbers = self._labels.of(languages)
        self._make_room()
        if languages:
            self._sums[numbers] += np.array([LanguageTotal(*total) for total in languages.values()], np.int64)

    def _make_room(self) -> None:
        refuse_too_many_labels(self._labels.by_label)
        if len(self._labels) > len(self._sums):
            self._sums = np.concatenate([self._sums, np.zeros((len(self._labels), self._sums.shape[1]), np.int64)])

    def by_language(self) -> dict[str, LanguageTotal]:
        """Return the totals, sorted by label."""
        return {lang: self[lang] for lang in sorted(self._labels.by_label)}

    def as_lists(self) -> dict[str, list[int]]:
        """Return the totals as a manifest stores them."""
        return {lang: list(total) for lang, total in self.by_language().items()}


def refuse_too_many_labels(by_label: Mapping[str, object]) -> None:
    if len(by_label) > MOST_LANGUAGES:
        *_, newest = by_label
        raise InputError(
            f"The input has more than {MOST_LANGUAGES:,} different language labels, such as "
            f"{newest[:60]!r}. Check --lang-field (by default lang, language or the like), or give one label "
            "with --lang."
        )


def load_kernels() -> None:
    """Load the kernel that `Totals` calls, so that forked workers need not."""
    nothing = pa.array([], pa.large_string())
    Totals().add_documents(nothing, nothing)
