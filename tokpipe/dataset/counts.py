"""How often each id and each document length occurs, per language.

A shard carries its own counts in its footer, so that a report need not read every token again.

A language's counts are one row of cells: a cell for each id, then one for each bin of lengths. Between processes they
travel as a table, in which a language has the `places` of the cells that are not zero, and their `counts`.
"""

import base64
import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import DTypeLike

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.ids import count_ids

FOOTER_KEY = b"tokpipe.counts"
# A length is binned by its leading bits, like a float, so it is exact up to 4,096 and within 0.05% past that.
LENGTH_BITS = 12
_BINS_PER_DOUBLING = 1 << (LENGTH_BITS - 1)
_LENGTH_BINS = _BINS_PER_DOUBLING * (32 - LENGTH_BITS + 2)  # enough for any length of 32 bits
_MOST_DENSE_CELLS = 1 << 22
_NUMBER = np.dtype("<i8")  # in a footer


class LanguageCounts(NamedTuple):
    by_id: Array
    by_length: Array  # in bins, for `percentile`


class _SparseCells(NamedTuple):
    places: Array
    counts: Array


class Counts:
    """Running counts for any number of languages. Only those in use are held in full, and the others sparsely."""

    def __init__(self, vocab_size: int) -> None:
        self._vocab_size = vocab_size
        self._dense: dict[str, Array] = {}
        self._sparse: dict[str, _SparseCells] = {}

    def add_documents(self, langs: pa.Array, ids: Array, starts: Array, ends: Array) -> None:
        """Count some documents, each of which has a language and the ids from its start to its end."""
        coded = langs.dictionary_encode()
        codes = coded.indices.to_numpy()
        for code, lang in enumerate(coded.dictionary.to_pylist()):
            rows = np.flatnonzero(codes == code)
            cells = self._cells(lang)
            count_ids(ids, starts[rows], ends[rows], cells)
            np.add.at(cells, self._vocab_size + _length_bins(ends[rows] - starts[rows]), 1)

    def add(self, table: pa.Table) -> None:
        """Add counts that came from `as_table` or `from_footer`."""
        columns = [table[name].combine_chunks() for name in ("lang", "places", "counts")]
        for lang, places, counts in zip(*columns, strict=True):
            cells = self._cells(lang.as_py())
            cells[places.values.to_numpy()] += counts.values.to_numpy()

    def of(self, lang: str) -> LanguageCounts:
        cells = self._cells(lang)
        return LanguageCounts(by_id=cells[: self._vocab_size], by_length=cells[self._vocab_size :])

    def as_table(self) -> pa.Table:
        self._make_all_sparse()
        langs = sorted(self._sparse)
        numbers = pa.list_(pa.int64())
        columns = {
            "lang": pa.array(langs, pa.string()),
            "places": pa.array([self._sparse[lang].places for lang in langs], numbers),
            "counts": pa.array([self._sparse[lang].counts for lang in langs], numbers),
        }
        return pa.table(columns)

    def _cells(self, lang: str) -> Array:
        """Return a language's whole row of cells, to be read or changed."""
        if lang in self._dense:
            return self._dense[lang]
        size = self._vocab_size + _LENGTH_BINS
        if len(self._dense) * size > _MOST_DENSE_CELLS:
            self._make_all_sparse()
        cells = np.zeros(size, np.int64)
        if lang in self._sparse:
            sparse = self._sparse.pop(lang)
            cells[sparse.places] = sparse.counts
        self._dense[lang] = cells
        return cells

    def _make_all_sparse(self) -> None:
        for lang, cells in self._dense.items():
            places = np.flatnonzero(cells != 0)
            self._sparse[lang] = _SparseCells(places, cells[places])
        self._dense = {}


def percentile(by_length: Array, share: float) -> int:
    """Return the least length that this share of the documents is within."""
    length_bin = np.searchsorted(np.cumsum(by_length), share * by_length.sum())
    return _least_length(int(length_bin))


def _length_bins(lengths: Array) -> Array:
    _, bit_lengths = np.frexp(lengths)
    dropped_bits = np.maximum(0, bit_lengths - LENGTH_BITS)
    bins: Array = dropped_bits * _BINS_PER_DOUBLING + (lengths >> dropped_bits)
    return bins


def _least_length(length_bin: int) -> int:
    dropped_bits = max(0, length_bin // _BINS_PER_DOUBLING - 1)
    return (length_bin - dropped_bits * _BINS_PER_DOUBLING) << dropped_bits


def as_footer(table: pa.Table) -> dict[bytes, bytes]:
    """Return a table of counts as a key and value for a shard's footer.

    The value is zstd in base64. It holds a line of JSON with each language's number of places, then the steps from
    each place to the next, then the counts.
    """
    places = table["places"].combine_chunks()
    counts = table["counts"].combine_chunks()
    sizes = dict(zip(table["lang"].to_pylist(), np.diff(places.offsets).tolist(), strict=True))
    steps = np.diff(places.values.to_numpy(), prepend=0)
    content = json.dumps(sizes).encode() + b"\n" + _to_byte_planes(np.append(steps, counts.values))
    compressed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content)
    return {FOOTER_KEY: base64.b64encode(compressed)}


def from_footer(metadata: Mapping[bytes, bytes] | None) -> pa.Table:
    """Return the table of counts in a shard's footer. Damage raises OSError, as in Arrow's reader."""
    try:
        stored = (metadata or {})[FOOTER_KEY]
        content = zstandard.decompress(base64.b64decode(stored))
    except (KeyError, ValueError, zstandard.ZstdError):
        raise OSError("the counts in its footer are damaged") from None
    line, _, planes = content.partition(b"\n")
    sizes = json.loads(line)
    steps, counts = _from_byte_planes(planes).reshape(2, -1)
    bounds = np.cumsum([0, *sizes.values()], dtype=np.int32)
    columns = {
        "lang": pa.array(sizes, pa.string()),
        "places": pa.ListArray.from_arrays(bounds, np.cumsum(steps)),
        "counts": pa.ListArray.from_arrays(bounds, counts),
    }
    return pa.table(columns)


def _to_byte_planes(numbers: Array) -> bytes:
    """Return the lowest byte of every number, then the next, and so on. Most high bytes are zero, and compress well."""
    return numbers.astype(_NUMBER).view(np.uint8).reshape(-1, _NUMBER.itemsize).T.tobytes()


def _from_byte_planes(planes: bytes) -> Array:
    by_number = np.frombuffer(planes, np.uint8).reshape(_NUMBER.itemsize, -1).T.copy()
    return by_number.view(_NUMBER).ravel()


def load_kernels(id_dtype: DTypeLike) -> None:
    """Load the kernel that `Counts` calls, so that workers that are forked later have it."""
    nothing = np.zeros(0, np.int64)
    count_ids(np.zeros(0, id_dtype), nothing, nothing, nothing)
