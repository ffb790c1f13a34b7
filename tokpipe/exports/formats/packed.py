"""Parquet files for Hugging Face datasets, with the tokens end to end in rows of one length."""

import contextlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.parquet.reader import Reader
from tokpipe.dataset.parquet.writer import Writer
from tokpipe.errors import UsageError
from tokpipe.exports.formats.base import Format, Request, WriteBatch
from tokpipe.exports.metadata import SplitMetadata
from tokpipe.settings.recipe import Recipe
from tokpipe.text.arrays import id_lists

ROW_GROUP_TOKENS = 1 << 21
NO_PADDING = "none"  # as a value of --pad


class Packed(Format):
    """Numbered files of rows. A row says where documents start in it, and how long each one's share of it is."""

    file_name = "{split}_{number:05}.parquet"
    hint = 'load_dataset("parquet", data_files="{folder}/train_*.parquet")'
    documents_straddle_files = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        assert request.settings.length, "the settings refuse this format without a length"
        self.row_length = request.settings.length
        self._pad_id = _choose_pad_id(request)
        self.drops_short_row = self._pad_id is None

    @contextlib.contextmanager
    def writer(self, file: BinaryIO, tokens: int) -> Iterator[WriteBatch]:
        packer = _Packer(file, self.dtype, self.row_length)
        yield lambda batch: packer.add(self.ids_of(batch), batch.document_starts)
        packer.finish(self._pad_id)

    def remark(self, split: SplitMetadata) -> str:
        return f"; {split['padded']:,} padded, {split['dropped']:,} dropped"

    @classmethod
    def read_ids(cls, file: BinaryIO, start: int, stop: int, dtype: np.dtype[Any], recipe: Recipe) -> NDArray[Any]:
        rows = Reader(file)
        found = []
        group_start = 0
        for group in range(rows.num_row_groups):
            group_stop = group_start + rows.metadata.row_group(group).num_rows * recipe["length"]
            if group_start < stop and start < group_stop:
                ids = flat_values(rows.column(group, INPUT_IDS))
                found.append(ids[max(0, start - group_start) : stop - group_start])
            group_start = group_stop
        return np.concatenate(found)


def _choose_pad_id(request: Request) -> int | None:
    """Return the id that fills a split's last row, or None if that row is to be dropped."""
    pad = request.settings.pad
    if pad == NO_PADDING:
        return None
    pad_id = request.eos_id if pad is None else request.tokenizer.token_id(pad)
    if pad_id is None:
        raise UsageError(
            f"The last row needs padding: give --pad with a token of {request.tokenizer.name}, or --pad none."
        )
    return pad_id


class _Packer:
    """Gathers ids, and writes them to one file a row group at a time."""

    def __init__(self, file: BinaryIO, dtype: np.dtype[Any], row_length: int) -> None:
        self._row_length = row_length
        self._group_tokens = row_length * max(1, ROW_GROUP_TOKENS // row_length)
        self._ids = np.zeros(0, dtype)  # that are not yet written
        self._document_starts = np.zeros(0, np.int64)  # as places in those ids
        self._schema = pa.schema(
            {
                INPUT_IDS: pa.list_(pa.from_numpy_dtype(dtype)),
                "document_starts": pa.list_(pa.int32()),
                "seq_lengths": pa.list_(pa.int32()),
            }
        )
        self._writer = Writer(file, self._schema)

    def add(self, ids: NDArray[Any], document_starts: NDArray[np.int64]) -> None:
        self._document_starts = np.append(self._document_starts, document_starts + len(self._ids))
        self._ids = np.append(self._ids, ids)
        while len(self._ids) >= self._group_tokens:
            self._write_group(self._group_tokens)

    def finish(self, pad_id: int | None) -> None:
        """Write the ids that are left, and the footer. Without a `pad_id`, they must make whole rows."""
        tokens = len(self._ids)
        padding = 0
        if pad_id is not None:
            padding = -tokens % self._row_length
            self._ids = np.append(self._ids, np.full(padding, pad_id, self._ids.dtype))
        if tokens:
            self._write_group(tokens, padding)
        self._writer.finish()

    def _write_group(self, tokens: int, padding: int = 0) -> None:
        """Write the first ids as a row group: `tokens` that belong to documents, then `padding` that do not."""
        size = tokens + padding
        row_bounds = np.arange(0, size + 1, self._row_length)
        document_starts = self._document_starts[self._document_starts < tokens]
        starts_in_row = (document_starts % self._row_length).astype(np.int32)
        # A sequence is as much of one document as lies in one row.
        sequence_starts = np.union1d(row_bounds[:-1], document_starts)
        sequence_lengths = np.diff(sequence_starts, append=tokens).astype(np.int32)
        columns = [
            id_lists(self._ids[:size], row_bounds),
            id_lists(starts_in_row, np.searchsorted(document_starts, row_bounds)),
            id_lists(sequence_lengths, np.searchsorted(sequence_starts, row_bounds)),
        ]
        self._writer.write_group(pa.record_batch(columns, schema=self._schema))
        self._ids = self._ids[size:]
        self._document_starts = self._document_starts[len(document_starts) :] - size
