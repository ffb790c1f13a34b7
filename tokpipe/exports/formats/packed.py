"""Parquet files with the tokens of several documents in each row."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.parquet.writer import Writable, Writer
from tokpipe.errors import UsageError
from tokpipe.exports.best_fit import BestFit
from tokpipe.exports.excerpts import Excerpt, Rows, TokenBatch
from tokpipe.exports.formats.base import Finished, Request, WriteBatch
from tokpipe.exports.formats.parquet import (
    IGNORED_LABEL,
    LABEL_DTYPE,
    LABELS,
    ROW_GROUP_TOKENS,
    ParquetFormat,
    Tokens,
    loading_lines,
    trl_lines,
)
from tokpipe.exports.index import BEST_FIT_INDEX_SCHEMA
from tokpipe.exports.metadata import SplitMetadata
from tokpipe.settings.exporting import BEST_FIT
from tokpipe.text.arrays import id_lists

NO_PADDING = "none"  # as a value of --pad


class Packed(ParquetFormat):
    """Numbered files of rows. A row says where documents start in it, and how long each one's share of it is."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        settings = request.settings
        assert settings.length, "the settings refuse this format without a length"
        self._length = settings.length
        self._pad_id = _choose_pad_id(request)
        self._best_fit = None
        if settings.pack == BEST_FIT:
            seeds = (settings.seed,) if settings.shuffle is None else (settings.seed, settings.shuffle)
            self._best_fit = BestFit(self._length, is_padded=self._pad_id is not None, seeds=seeds)
            self.index_schema = BEST_FIT_INDEX_SCHEMA
        else:
            self.documents_straddle_files = True
            self.row_length = self._length
            self.drops_short_row = self._pad_id is None
        self.about_rows = (
            f"A row has up to {self._length:,} `input_ids`, of one or more documents. `seq_lengths` has the length of "
            "each one's share of the row, and `document_starts` the places where one begins."
        )
        if self.has_mask:
            self.about_rows += f" `labels` are the ids, or {IGNORED_LABEL} where nothing is trained."
        if self._pad_id is not None:
            self.about_rows += f" Padding is a last sequence, whose `labels` are {IGNORED_LABEL}."

    @property
    def value_types(self) -> dict[str, DTypeLike]:
        types: dict[str, DTypeLike] = {INPUT_IDS: self.dtype, "document_starts": np.int32, "seq_lengths": np.int32}
        if self._pad_id is not None or self.has_mask:
            types[LABELS] = LABEL_DTYPE
        return types

    def load_kernels(self) -> None:
        super().load_kernels()
        if self._best_fit:
            self._best_fit.load_kernels()

    def arranged(self, excerpts: Iterable[Excerpt]) -> Iterable[Excerpt]:
        return self._best_fit.packed(excerpts) if self._best_fit else excerpts

    @contextlib.contextmanager
    def writer(self, file: Writable, tokens: int) -> Iterator[WriteBatch]:
        rows = _RowWriter(file, self.schema, self._length, self._pad_id)
        stream = _Stream(rows, self.dtype, self._length)

        def write(batch: TokenBatch) -> None:
            if batch.rows is None:
                stream.add(self.tokens_of(batch), batch.document_starts)
            else:
                rows.write(self.tokens_of(batch), batch.document_starts, batch.rows)

        yield write
        stream.flush()
        rows.finish()

    def remark(self, split: SplitMetadata) -> str:
        remark = f"; {split['padded']:,} padded, {split['dropped']:,} dropped"
        if self._best_fit and self._pad_id is not None:
            remark += f"; {split['tokens'] / (split['tokens'] + split['padded']):.2%} of the places hold real tokens"
        return remark

    def instructions(self, export: Finished) -> list[str]:
        return [*loading_lines(export), *trl_lines(export)]


def _choose_pad_id(request: Request) -> int | None:
    """Return the id that fills a short row, or None if rows are not to be padded."""
    pad = request.settings.pad
    if pad == NO_PADDING:
        return None
    pad_id = request.marks.eos_id if pad is None else request.tokenizer.token_id(pad)
    if pad_id is None:
        raise UsageError(
            f"A short row needs padding: give --pad with a token of {request.tokenizer.name}, or --pad none."
        )
    return pad_id


class _RowWriter:
    """Writes rows to one file, in row groups of about ROW_GROUP_TOKENS. With a `pad_id`, it fills up the short ones."""

    def __init__(self, file: Writable, schema: pa.Schema, row_length: int, pad_id: int | None) -> None:
        self._writer = Writer(file, schema)
        self._row_length = row_length
        self._pad_id = pad_id
        self.group_rows = max(1, ROW_GROUP_TOKENS // row_length)

    def write(self, tokens: Tokens, document_starts: NDArray[np.int64], rows: Rows) -> None:
        for first in range(0, len(rows.bounds) - 1, self.group_rows):
            bounds = rows.bounds[first : first + self.group_rows + 1]
            start = bounds[0]
            end = bounds[-1]
            group = Rows(bounds - start, _between(rows.sequence_starts, start, end))
            self._write_group(tokens.between(start, end), _between(document_starts, start, end), group)

    def finish(self) -> None:
        self._writer.finish()

    def _write_group(self, tokens: Tokens, document_starts: NDArray[np.int64], rows: Rows) -> None:
        ids = tokens.ids
        first_documents = np.searchsorted(document_starts, rows.bounds)
        starts_in_row = document_starts - np.repeat(rows.bounds[:-1], np.diff(first_documents))
        first_sequences = np.searchsorted(rows.sequence_starts, rows.bounds)
        sequence_lengths = np.diff(rows.sequence_starts, append=len(ids))
        columns = {"document_starts": id_lists(starts_in_row.astype(np.int32), first_documents)}
        row_tokens = np.diff(rows.bounds)
        padding = self._row_length - row_tokens
        copies = {}
        if self._pad_id is None or not padding.any():
            columns[INPUT_IDS] = id_lists(ids, rows.bounds)
            if tokens.mask is None:
                copies[LABELS] = INPUT_IDS
            else:
                columns[LABELS] = id_lists(tokens.labels(), rows.bounds)
        else:
            columns[INPUT_IDS] = self._padded(ids, row_tokens, self._pad_id)
            columns[LABELS] = self._padded(tokens.labels(), row_tokens, IGNORED_LABEL)
            # The padding is a sequence of its own, so that the lengths sum to the row's.
            is_short = padding > 0
            sequence_lengths = np.insert(sequence_lengths, first_sequences[1:][is_short], padding[is_short])
            first_sequences += np.append(0, np.cumsum(is_short))
        columns["seq_lengths"] = id_lists(sequence_lengths.astype(np.int32), first_sequences)
        self._writer.write_group(pa.record_batch(columns), copies)

    def _padded(self, values: NDArray[Any], row_tokens: NDArray[np.int64], filler: int) -> pa.Array:
        """Return a list for each row, with its share of the values and then the filler."""
        places = len(row_tokens) * self._row_length
        has_token = np.arange(self._row_length, dtype=np.int32) < row_tokens.astype(np.int32)[:, None]
        filled = np.full(places, filler, values.dtype)
        filled[has_token.ravel()] = values
        return id_lists(filled, np.arange(0, places + 1, self._row_length))


def _between(places: NDArray[np.int64], start: int, end: int) -> NDArray[np.int64]:
    """Return those of some sorted places that lie from `start` to before `end`, counted from `start`."""
    return places[np.searchsorted(places, start) : np.searchsorted(places, end)] - start


class _Stream:
    """Gathers ids, and cuts them into rows wherever one is full."""

    def __init__(self, writer: _RowWriter, dtype: np.dtype[Any], row_length: int) -> None:
        self._writer = writer
        self._row_length = row_length
        self._waiting = Tokens(np.zeros(0, dtype), mask=None)  # that are not yet written
        self._document_starts = np.zeros(0, np.int64)  # as places in those ids

    def add(self, tokens: Tokens, document_starts: NDArray[np.int64]) -> None:
        self._document_starts = np.append(self._document_starts, document_starts + len(self._waiting.ids))
        self._waiting = Tokens.joined([self._waiting, tokens])
        in_last_group = len(self._waiting.ids) % (self._writer.group_rows * self._row_length)
        self._write(len(self._waiting.ids) - in_last_group)

    def flush(self) -> None:
        self._write(len(self._waiting.ids))

    def _write(self, tokens: int) -> None:
        document_starts = _between(self._document_starts, 0, tokens)
        row_starts = np.arange(0, tokens, self._row_length)
        rows = Rows(np.append(row_starts, tokens), np.union1d(row_starts, document_starts))
        self._writer.write(self._waiting.between(0, tokens), document_starts, rows)
        self._waiting = self._waiting.between(tokens, len(self._waiting.ids))
        self._document_starts = self._document_starts[len(document_starts) :] - tokens
