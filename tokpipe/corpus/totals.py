"""Exact sums per language."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tokpipe.errors import InputError
from tokpipe.kernels.count.measure import count_characters
from tokpipe.kernels.jit import Array
from tokpipe.text.arrays import buffers, read_only

MOST_LANGUAGES = 5000
DOCUMENTS, BYTES, CHARACTERS, GUESSED, TOKENS = range(5)  # the last two where they are given


class Totals:
    def __init__(self) -> None:
        self.rows: dict[str, Array] = {}

    def add_documents(self, lang: pa.Array, texts: pa.Array, *more: Array) -> None:
        data, offsets = buffers(texts)
        characters = np.empty(len(texts), np.int64)
        count_characters(read_only(data), offsets, characters)
        coded = lang.dictionary_encode()
        codes, labels = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        # Weights are summed as floats, which is exact up to 2^53: far more than a batch holds.
        sums = [np.bincount(codes, column, len(labels)) for column in (None, np.diff(offsets), characters, *more)]
        self.add(dict(zip(labels, np.array(sums, np.int64).T, strict=True)))

    def add(self, rows: Mapping[str, Sequence[int] | Array]) -> None:
        for lang, row in rows.items():
            self.rows[lang] = self.rows.get(lang, 0) + np.asarray(row, np.int64)
        if len(self.rows) > MOST_LANGUAGES:
            raise InputError(
                f"The input has more than {MOST_LANGUAGES:,} different language labels, such as "
                f"{next(reversed(self.rows))[:60]!r}. Check --lang-field, or give one label with --lang."
            )

    def as_lists(self) -> dict[str, list[int]]:
        return {lang: row.tolist() for lang, row in sorted(self.rows.items())}


def load_kernels() -> None:
    nothing = pa.array([], pa.large_string())
    Totals().add_documents(nothing, nothing)
