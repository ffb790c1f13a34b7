"""Packing documents into rows so that none that fits in a row is split.

A document's last sequence, its *rest*, has from 1 token to a row's length. Any tokens before that fill whole rows: its
*head*. The rests of a window of documents are packed by best-fit decreasing. The rows that this gives are put in a
seeded order, and the heads of each one's documents come right before it, so that a reader finds both parts close by.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.seeds import random_keys
from tokpipe.exports.excerpts import Excerpt, Rows, TokenBatch
from tokpipe.exports.index import REST_OFFSET, head_lengths
from tokpipe.kernels.machine_code.loading import preloading
from tokpipe.kernels.pack.best_fit import fit_into_rows
from tokpipe.text.arrays import id_lists

# A window ends at either limit. Larger ones take more memory, and fill the rows only a little better.
WINDOW_TOKENS = 1 << 24
WINDOW_DOCUMENTS = 1 << 18
_ROW_SEED = 3  # keeps these keys apart from a shuffle's and a selection's

Int64s = NDArray[np.int64]


class _Sequences(NamedTuple):
    """The heads and rests of a window, in the order in which they are stored."""

    numbers: Int64s  # 2d for the head of document d, and 2d + 1 for its rest
    starts: Int64s  # among the window's tokens in that order
    rows: Rows


@dataclass(frozen=True)
class BestFit:
    """The packing of one export."""

    row_length: int
    is_padded: bool
    seeds: tuple[int, ...]

    def packed(self, excerpts: Iterable[Excerpt]) -> Iterator[Excerpt]:
        """Yield the whole documents of one file again, a window at a time, in rows."""
        padding_before = 0
        for window in _windows(excerpts):
            packed = self._pack(window, padding_before)
            padding_before += packed.padding
            yield packed

    @preloading()
    def load_kernels(self) -> None:
        rows_of(np.ones(1, np.int64), self.row_length)

    def _pack(self, window: list[Excerpt], padding_before: int) -> Excerpt:
        offset = window[0].offset
        index_rows = pa.concat_tables(excerpt.index_rows for excerpt in window)
        names = list(window[0].batch.columns)
        columns = {name: np.concatenate([excerpt.batch.columns[name] for excerpt in window]) for name in names}
        window.clear()  # or the tokens would be in memory three times

        lengths = index_rows["tokens"].to_numpy().astype(np.int64)
        heads = head_lengths(lengths, self.row_length)
        sizes = np.column_stack([heads, lengths - heads]).ravel()
        sequences = self._arrange(sizes, offset)
        bounds = np.append(0, np.cumsum(sizes))
        for name in names:
            columns[name] = flat_values(id_lists(columns[name], bounds).take(sequences.numbers))

        starts = np.empty(len(sizes), np.int64)
        starts[sequences.numbers] = sequences.starts
        rest_starts = starts[1::2]
        document_starts = np.where(heads > 0, starts[0::2], rest_starts)
        order = np.argsort(document_starts)
        first_place = offset + padding_before
        offsets = first_place + self._places(document_starts[order], sequences.rows)
        rest_offsets = first_place + self._places(rest_starts[order], sequences.rows)
        index_rows = index_rows.take(order).set_column(0, "offset", [offsets])

        tokens = int(bounds[-1])
        row_count = len(sequences.rows.bounds) - 1
        return Excerpt(
            offset,
            tokens,
            TokenBatch(columns, document_starts[order], sequences.rows),
            index_rows.append_column(REST_OFFSET, [rest_offsets]),
            padding=row_count * self.row_length - tokens if self.is_padded else 0,
        )

    def _arrange(self, sizes: Int64s, offset: int) -> _Sequences:
        """Put the heads and rests in order, given the size of each."""
        rest_rows = rows_of(sizes[1::2], self.row_length)
        row_keys = random_keys(offset, int(rest_rows.max()) + 1, *self.seeds, _ROW_SEED)
        turns = np.argsort(np.argsort(row_keys, kind="stable"))[rest_rows]  # of each rest's row

        # At each turn come the heads, and then the rests, each in the order of the documents.
        groups = np.column_stack([2 * turns, 2 * turns + 1]).ravel()
        numbers = np.argsort(groups, kind="stable")
        bounds = np.append(0, np.cumsum(sizes[numbers]))

        group_starts = bounds[np.flatnonzero(np.diff(groups[numbers], prepend=-1))]
        row_starts = _row_starts(np.append(group_starts, bounds[-1]), self.row_length)
        rest_starts = bounds[:-1][numbers % 2 == 1]
        rows = Rows(bounds=np.append(row_starts, bounds[-1]), sequence_starts=np.union1d(row_starts, rest_starts))
        return _Sequences(numbers, bounds[:-1], rows)

    def _places(self, tokens: Int64s, rows: Rows) -> Int64s:
        """Return where some of a window's tokens lie once its rows are padded."""
        if not self.is_padded:
            return tokens
        row_numbers = np.searchsorted(rows.bounds, tokens, "right") - 1
        return row_numbers * self.row_length + tokens - rows.bounds[row_numbers]


def rows_of(lengths: Int64s, row_length: int) -> Int64s:
    """Return the number of the row that each sequence goes into. None is longer than a row, or empty."""
    longest_first = np.argsort(-lengths, kind="stable")
    stack, heap, found, rows = np.empty((4, len(lengths)), np.int64)
    fit_into_rows(lengths[longest_first], row_length, stack, heap, found)
    rows[longest_first] = found
    return np.asarray(rows)


def _row_starts(bounds: Int64s, row_length: int) -> Int64s:
    """Return where rows start, if the tokens between each two bounds start a row and take as many as they need."""
    counts = -(-np.diff(bounds) // row_length)
    first_rows = np.cumsum(counts) - counts
    within = np.arange(counts.sum()) - np.repeat(first_rows, counts)
    return np.asarray(np.repeat(bounds[:-1], counts) + within * row_length)


def _windows(excerpts: Iterable[Excerpt]) -> Iterator[list[Excerpt]]:
    window = []
    tokens = 0
    documents = 0
    for excerpt in excerpts:
        window.append(excerpt)
        tokens += excerpt.tokens
        documents += len(excerpt.index_rows)
        if tokens >= WINDOW_TOKENS or documents >= WINDOW_DOCUMENTS:
            yield window
            window = []
            tokens = 0
            documents = 0
    if window:
        yield window
