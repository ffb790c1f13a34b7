"""How often each id and each document length occurs, per language.

A shard carries its own in its footer, so that a report need not read every token again.
"""

import base64
import io
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokpipe.kernels.jit import Array
from tokpipe.kernels.measure import tally

FOOTER_KEY = b"tokpipe.counts"
LENGTH_BITS = 12  # that a length keeps, so it is exact up to 4,096 and within 0.05% past that
_HALF = 1 << LENGTH_BITS - 1
_LENGTH_BINS = _HALF * (34 - LENGTH_BITS)
_MOST_DENSE = 1 << 22  # cells


def _length_bins(lengths: Array) -> Array:
    shift = np.maximum(0, np.frexp(lengths)[1] - LENGTH_BITS)
    bins: Array = shift * _HALF + (lengths >> shift)
    return bins


def _bin_length(number: int) -> int:
    shift = max(0, number // _HALF - 1)
    return (number - shift * _HALF) << shift


def percentile(lengths: Array, share: float) -> int:
    """The least length that this share of the documents is within."""
    return _bin_length(int(np.searchsorted(np.cumsum(lengths), share * lengths.sum())))


class Counts:
    """A row of cells per language: the ids, then the lengths. Only the languages in use are held in full."""

    def __init__(self, vocab_size: int) -> None:
        self._vocab_size = vocab_size
        self._dense: dict[str, Array] = {}
        self._sparse: dict[str, tuple[Array, Array]] = {}

    def add_documents(self, lang: pa.Array, ids: Array, starts: Array, ends: Array) -> None:
        coded = lang.dictionary_encode()
        codes = coded.indices.to_numpy()
        for code, label in enumerate(coded.dictionary.to_pylist()):
            rows, cells = np.flatnonzero(codes == code), self._cells(label)
            tally(ids, starts[rows], ends[rows], cells)
            np.add.at(cells, self._vocab_size + _length_bins(ends[rows] - starts[rows]), 1)

    def add(self, table: pa.Table) -> None:
        for lang, places, counts in zip(*(column.combine_chunks() for column in table.columns), strict=True):
            self._cells(lang.as_py())[places.values.to_numpy()] += counts.values.to_numpy()

    def of(self, lang: str) -> tuple[Array, Array]:
        """A language's counts by id, and by length."""
        cells = self._cells(lang)
        return cells[: self._vocab_size], cells[self._vocab_size :]

    def as_table(self) -> pa.Table:
        self._compact()
        langs, numbers = sorted(self._sparse), pa.list_(pa.int64())
        places, counts = (pa.array([self._sparse[lang][k] for lang in langs], numbers) for k in range(2))
        return pa.table({"lang": pa.array(langs, pa.string()), "places": places, "counts": counts})

    def _cells(self, lang: str) -> Array:
        if lang not in self._dense:
            size = self._vocab_size + _LENGTH_BINS
            if len(self._dense) * size > _MOST_DENSE:
                self._compact()
            self._dense[lang] = np.zeros(size, np.int64)
            if lang in self._sparse:
                places, counts = self._sparse.pop(lang)
                self._dense[lang][places] = counts
        return self._dense[lang]

    def _compact(self) -> None:
        for lang, cells in self._dense.items():
            places = np.flatnonzero(cells != 0)
            self._sparse[lang] = places, cells[places]
        self._dense = {}


def as_footer(table: pa.Table) -> dict[bytes, bytes]:
    encodings = {"places.list.element": "DELTA_BINARY_PACKED", "counts.list.element": "BYTE_STREAM_SPLIT"}
    options: dict[str, Any] = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    pq.write_table(table, sink := io.BytesIO(), compression="zstd", column_encoding=encodings, **options)
    return {FOOTER_KEY: base64.b64encode(sink.getvalue())}


def from_footer(file: pq.ParquetFile) -> pa.Table:
    content = base64.b64decode((file.metadata.metadata or {}).get(FOOTER_KEY, b""))
    return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)


def load_kernels(dtype: Any) -> None:
    nothing = np.zeros(0, np.int64)
    tally(np.zeros(0, dtype), nothing, nothing, nothing)
