"""How often each id and each document length occurs, per language.

A shard carries its own counts in its footer, so that a report need not read every token again.

A language's counts are one row of cells: a cell for each id, then one for each bin of lengths. Only the cells that are
not zero are kept. Between processes they travel as a table, in which a language has their `places` and `counts`.
"""

import base64
import functools
import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import DTypeLike

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.ids import Cells, LabelledRanges, count_ids, sum_cells
from tokpipe.kernels.simd import VECTOR
from tokpipe.text.labels import LabelNumbers, group_rows

FOOTER_KEY = b"tokpipe.counts"
# A length is binned by its leading bits, like a float, so it is exact up to 4,096 and within 0.05% past that.
LENGTH_BITS = 12
_BINS_PER_DOUBLING = 1 << (LENGTH_BITS - 1)
_LENGTH_BINS = _BINS_PER_DOUBLING * (32 - LENGTH_BITS + 2)  # enough for any length of 32 bits
_LEAST_SPARE_CELLS = 1 << 23  # after the sums. Memory is only taken as they are filled
_NUMBER_BYTES = 8  # in a footer


class LanguageCounts(NamedTuple):
    """The ids and the bins of lengths that occur, both rising, and how often each does."""

    ids: Array
    id_counts: Array
    length_bins: Array
    length_counts: Array

    def count_of(self, token_id: int) -> int:
        return int(self.id_counts[self.ids == token_id].sum())

    def by_id(self, vocab_size: int) -> Array:
        """Return a count for every id."""
        counts = np.zeros(vocab_size, np.int64)
        counts[self.ids] = self.id_counts
        return counts

    def length_percentile(self, share: float) -> int:
        """Return the least length that this share of the documents is within."""
        place = np.searchsorted(np.cumsum(self.length_counts), share * self.length_counts.sum())
        return _least_length(int(self.length_bins[place])) if len(self.length_bins) else 0


class _Rows(NamedTuple):
    """Where some rows lie among the cells of a `Counts`."""

    labels: Array  # the number of each row's language
    starts: Array
    ends: Array


class Counts:
    """Running counts for any number of languages.

    One array of cells holds a row of sums for each language, sorted by label, and then the rows that have come since.
    When it is full, all are summed into a new one.
    """

    def __init__(self, vocab_size: int) -> None:
        self._vocab_size = vocab_size
        self._row_size = vocab_size + _LENGTH_BINS
        self._labels = LabelNumbers()
        self._cells = _room_for_cells(0)
        self._used = 0
        self._rows: list[_Rows] = []
        self._sums: dict[str, slice] | None = {}  # each language's cells, or None if rows have come since

    def add_documents(self, langs: pa.Array, ids: Array, starts: Array, ends: Array) -> None:
        """Count some documents, each of which has a language and the ids from its start to its end."""
        labels, order, bounds = group_rows(self._labels.of_column(langs))
        documents = LabelledRanges(starts[order].astype(np.int64), ends[order].astype(np.int64), bounds)
        lengths = documents.ends - documents.starts
        most_cells = min(int(lengths.sum()) + len(lengths), len(labels) * self._row_size)
        room = self._make_room(most_cells + 1)
        row_bounds = np.zeros_like(bounds)
        count_ids(ids, documents, self._vocab_size + _length_bins(lengths), self._batch_row, room, row_bounds[1:])
        self._note_rows(labels, row_bounds)

    def add(self, table: pa.Table) -> None:
        """Add counts that came from `as_table` or `from_footer`."""
        for batch in table.to_batches():
            places = batch["places"].values.to_numpy()
            if len(places) and not 0 <= places.min() <= places.max() < self._row_size:
                raise OSError("its counts are of ids past the vocabulary")
            room = self._make_room(len(places))
            room.places[:] = places
            room.counts[:] = batch["counts"].values.to_numpy()
            self._note_rows(self._labels.of(batch["lang"].to_pylist()), batch["places"].offsets.to_numpy())

    def of(self, lang: str) -> LanguageCounts:
        return self._split(self._cells_of(lang))

    def of_all(self, langs: Iterable[str]) -> LanguageCounts:
        """Return the counts of some languages together."""
        row = np.zeros(self._row_size, np.int64)
        for lang in langs:
            places, counts = self._cells_of(lang)
            row[places] += counts
        places = np.flatnonzero(row).astype(np.int32)
        return self._split(Cells(places, row[places]))

    def as_table(self) -> pa.Table:
        sums = self._summed()
        bounds = np.array([0, *(own.stop for own in sums.values())])
        return _table(sums, bounds, _some_cells(self._cells, slice(self._used)))

    @functools.cached_property
    def _batch_row(self) -> Array:
        return np.zeros(self._row_size, np.uint32)

    def _make_room(self, count: int) -> Cells:
        """Return so many free cells."""
        if self._used + count > len(self._cells.places):
            self._sum_rows(more_cells=count)
        return _some_cells(self._cells, slice(self._used, self._used + count))

    def _note_rows(self, labels: Array, bounds: Array) -> None:
        """Take in the rows that were written to the free cells."""
        self._rows.append(_Rows(labels, self._used + bounds[:-1], self._used + bounds[1:]))
        self._used += int(bounds[-1])
        self._sums = None

    def _sum_rows(self, more_cells: int) -> dict[str, slice]:
        """Sum all rows into a new array, which has room for more cells. Return where each language's are."""
        langs = sorted(self._labels.by_label)
        labels = self._labels.of(langs)
        sums = _room_for_cells(self._cells_wanted(more_cells))
        bounds = np.zeros(len(langs) + 1, np.int64)
        if self._rows:
            row = np.zeros(self._row_size + -self._row_size % VECTOR, np.int64)
            sum_cells(self._cells, _as_ranges(self._rows, labels), row, np.zeros(len(row), np.uint8), sums, bounds[1:])
        self._used = int(bounds[-1])
        self._cells = _some_cells(sums, slice(self._cells_wanted(more_cells)))
        self._rows = [_Rows(labels, bounds[:-1], bounds[1:])]
        return dict(zip(langs, map(slice, bounds[:-1].tolist(), bounds[1:].tolist()), strict=True))

    def _cells_wanted(self, more_cells: int) -> int:
        """Return a size for the cells in use and some more, with enough to spare that summing is seldom needed."""
        return self._used + more_cells + max(self._used, _LEAST_SPARE_CELLS)

    def _summed(self) -> dict[str, slice]:
        if self._sums is None:
            self._sums = self._sum_rows(more_cells=0)
        return self._sums

    def _cells_of(self, lang: str) -> Cells:
        """Return a language's cells, by rising place."""
        own = self._summed().get(lang, slice(0))
        return _some_cells(self._cells, own)

    def _split(self, cells: Cells) -> LanguageCounts:
        places, counts = cells
        ids = places.searchsorted(np.int32(self._vocab_size))
        return LanguageCounts(places[:ids].astype(np.intp), counts[:ids], places[ids:] - self._vocab_size, counts[ids:])


def _as_ranges(several: list[_Rows], labels_in_order: Array) -> LabelledRanges:
    """Sort rows by their labels, all of which are given in the order that is wanted."""
    labels, starts, ends = (np.concatenate(column) for column in zip(*several, strict=True))
    ranks = np.argsort(labels_in_order)[labels]
    order = np.argsort(ranks)
    return LabelledRanges(starts[order], ends[order], ranks[order].searchsorted(np.arange(len(labels_in_order) + 1)))


def _room_for_cells(count: int) -> Cells:
    return Cells(np.empty(count, np.int32), np.empty(count, np.int64))


def _some_cells(cells: Cells, chosen: slice) -> Cells:
    return Cells(cells.places[chosen], cells.counts[chosen])


def _table(langs: Iterable[str], bounds: Array, cells: Cells) -> pa.Table:
    columns = {
        "lang": pa.array(langs, pa.string()),
        "places": pa.LargeListArray.from_arrays(bounds, cells.places),
        "counts": pa.LargeListArray.from_arrays(bounds, cells.counts),
    }
    return pa.table(columns)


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
    each place to the next, then the counts, as byte planes. Most high bytes are zero, and compress well.
    """
    places = table["places"].chunk(0)
    counts = table["counts"].chunk(0).values.to_numpy()
    sizes = dict(zip(table["lang"].to_pylist(), np.diff(places.offsets).tolist(), strict=True))
    steps = np.diff(places.values.to_numpy(), prepend=np.int32(0))
    line = json.dumps(sizes).encode() + b"\n"

    # Filled in place, and only where it is not zero, as thousands of languages have millions of cells.
    content = np.zeros(len(line) + 2 * len(steps) * _NUMBER_BYTES, np.uint8)
    content[: len(line)] = np.frombuffer(line, np.uint8)
    of_steps, of_counts = np.hsplit(content[len(line) :].reshape(_NUMBER_BYTES, -1), 2)
    of_steps[: steps.itemsize] = _byte_planes(steps)
    of_steps[steps.itemsize :, np.flatnonzero(steps < 0)] = 0xFF
    narrow_counts = counts.astype(np.min_scalar_type(counts.max(initial=0)))
    of_counts[: narrow_counts.itemsize] = _byte_planes(narrow_counts)
    compressed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content.data)
    return {FOOTER_KEY: base64.b64encode(compressed)}


def from_footer(metadata: Mapping[bytes, bytes] | None) -> pa.Table:
    """Return the table of counts in a shard's footer. Damage raises OSError, as in Arrow's reader."""
    try:
        stored = (metadata or {})[FOOTER_KEY]
        content = zstandard.decompress(base64.b64decode(stored))
    except (KeyError, ValueError, zstandard.ZstdError):
        raise OSError("the counts in its footer are damaged") from None
    line_size = content.index(b"\n") + 1
    sizes = json.loads(content[:line_size])
    planes = np.frombuffer(content, np.uint8)[line_size:].reshape(_NUMBER_BYTES, 2 * sum(sizes.values()))
    numbers = np.zeros(planes.shape[1], np.int64)
    for target, plane in zip(_byte_planes(numbers), planes, strict=True):  # all at once is several times slower
        target[:] = plane
    steps, counts = np.split(numbers, 2)
    return _table(sizes, np.cumsum([0, *sizes.values()]), Cells(np.cumsum(steps, dtype=np.int32), counts))


def _byte_planes(numbers: Array) -> Array:
    """Return a view with a row for the lowest byte of every number, one for the next, and so on."""
    return numbers.view(np.uint8).reshape(-1, numbers.itemsize).T


def load_kernels(id_dtype: DTypeLike) -> None:
    """Load the kernels that `Counts` calls, so that workers that are forked later have them."""
    nothing = np.zeros(0, np.int64)
    Counts(0).add_documents(pa.array([], pa.string()), np.zeros(0, id_dtype), nothing, nothing)
