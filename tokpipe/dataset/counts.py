"""How often each id and each document length occurs, per language.

A shard carries its own in its footer, so that a report need not read every token again.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import zstandard

from tokpipe.kernels.count.measure import tally
from tokpipe.kernels.jit import Array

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
    """The languages and their numbers of cells as a line of JSON; then the steps between places, and the counts."""
    places, counts = (table[name].combine_chunks() for name in ("places", "counts"))
    numbers = np.append(np.diff(places.values.to_numpy(), prepend=0), counts.values).astype("<i8")
    sizes = dict(zip(table["lang"].to_pylist(), np.diff(places.offsets).tolist(), strict=True))
    planes = numbers.view(np.uint8).reshape(-1, 8).T.tobytes()  # all lowest bytes first, as most others are zero
    return {FOOTER_KEY: base64.b64encode(_compress(json.dumps(sizes).encode() + b"\n" + planes))}


def from_footer(metadata: Mapping[bytes, bytes] | None) -> pa.Table:
    """Damage raises OSError, as in Arrow's reader."""
    try:
        line, _, planes = zstandard.decompress(base64.b64decode((metadata or {})[FOOTER_KEY])).partition(b"\n")
    except (KeyError, ValueError, zstandard.ZstdError):
        raise OSError("the counts in its footer are damaged") from None
    sizes = json.loads(line)
    steps, counts = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8").reshape(2, -1)
    bounds = np.cumsum([0, *sizes.values()], dtype=np.int32)
    columns = [pa.ListArray.from_arrays(bounds, values) for values in (np.cumsum(steps), counts)]
    return pa.table([pa.array(sizes, pa.string()), *columns], ["lang", "places", "counts"])


def _compress(content: bytes) -> bytes:
    return zstandard.ZstdCompressor(1, write_checksum=True).compress(content)


def load_kernels(dtype: Any) -> None:
    nothing = np.zeros(0, np.int64)
    tally(np.zeros(0, dtype), nothing, nothing, nothing)
