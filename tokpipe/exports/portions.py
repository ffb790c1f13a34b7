"""A split as a list of portions, each of which any worker can read by itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.dataset.layout import INPUT_IDS, LOSS_MASK
from tokpipe.dataset.seeds import random_keys
from tokpipe.dataset.shard_reader import ShardReader
from tokpipe.dataset.tracing import KEPT
from tokpipe.exports.census import Census
from tokpipe.exports.index import FINGERPRINT
from tokpipe.exports.input_shards import InputShard
from tokpipe.exports.selection import Selection
from tokpipe.exports.sifting.fingerprints import TextIds
from tokpipe.exports.spilling import KEY, KeyedRows
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.text.arrays import id_lists

_COPIED_COLUMNS = ["tokens", "id", "lang", "source", DATASET_COLUMN]  # from a shard, as they are
_SHUFFLE_SEED = 2  # keeps these keys apart from a selection's, where the user gives both the same seed
# For an estimate of the memory that documents take.
_BYTES_PER_TOKEN = 4  # in each token column
_BYTES_PER_DOCUMENT = 100
_BYTES_PER_KEPT_TEXT = 100


class Portion(KeyedRows, Protocol):
    """Documents that follow each other in a split.

    Its tables have the token columns, all that an index may say of a document but its offsets, and a shuffle's key.
    """

    @property
    def tokens(self) -> int: ...


def token_column_names(table: pa.Table) -> list[str]:
    """Return the columns of a portion's table that have a value for each token."""
    return [field.name for field in table.schema if pa.types.is_list(field.type)]


def column_of(table: pa.Table, name: str) -> pa.ChunkedArray:
    """Return a column of a portion's table by the name that a shard has for it."""
    if name in _COPIED_COLUMNS:
        return table[name]
    return pa.chunked_array([table[KEPT].combine_chunks().field(name)])


@dataclass(frozen=True)
class Reading:
    """How the portions of an export are read."""

    selection: Selection
    shuffle_seed: int
    kept_schema: pa.Schema
    has_mask: bool  # then a plain document gets one of ones


@dataclass(frozen=True)
class _ShardEpoch:
    """The documents of one shard that are in one epoch of a split."""

    shard: InputShard
    reading: Reading
    split: str
    epoch: int
    tokens: int

    @property
    def size(self) -> int:
        kept_texts = sum(field.type == pa.string() for field in self.reading.kept_schema)
        per_document = _BYTES_PER_DOCUMENT + _BYTES_PER_KEPT_TEXT * kept_texts
        document_bytes = per_document * self.shard.documents * self.tokens // self.shard.tokens
        token_bytes = _BYTES_PER_TOKEN * len(self.shard.layout.token_schema) * self.tokens
        return token_bytes + document_bytes

    def tables(self) -> Iterator[pa.Table]:
        selection = self.reading.selection
        with self.shard.open() as file:
            is_chosen = selection.copies(selection.candidates(self.shard, file), self.split) > self.epoch
            for group, rows in enumerate(file.group_rows()):
                if is_chosen[rows].all():
                    yield self._read_group(file, group, rows.start)
                elif is_chosen[rows].any():
                    yield self._read_group(file, group, rows.start).filter(is_chosen[rows])

    def _read_group(self, file: ShardReader, group: int, first_row: int) -> pa.Table:
        kept = self.reading.kept_schema.names
        rows = self.shard.read(file, [*_COPIED_COLUMNS, *kept, "position"], group)
        token_columns = file.token_columns(group)
        columns = {name: token_columns[name] for name in token_columns.column_names}
        for name in _COPIED_COLUMNS:
            columns[name] = rows[name]
        if self.reading.has_mask:
            columns = _as_examples(columns, self.shard)
        if kept:
            columns[KEPT] = rows.select(kept).to_struct_array()
        columns["record"] = rows["position"].to_numpy() + self.shard.placed.lines_before
        first_document = self.shard.first_document + first_row
        columns[KEY] = random_keys(first_document, len(rows), self.reading.shuffle_seed, _SHUFFLE_SEED, self.epoch)
        return pa.table(columns)


def _as_examples(columns: dict[str, Any], shard: InputShard) -> dict[str, Any]:
    """Return some documents' columns with a mask and a fingerprint, and cut if the shard says so."""
    ids = columns[INPUT_IDS]
    if shard.has_mask:
        masks = columns[LOSS_MASK]
    else:
        masks = id_lists(np.ones(len(ids.values), np.uint8), ids.offsets.to_numpy())
    hashes = TextIds.of(ids, shard.added).hashes()
    if shard.cut_at:
        ids = pc.list_slice(ids, 0, shard.cut_at)
        masks = pc.list_slice(masks, 0, shard.cut_at)
    fingerprints = pa.FixedSizeListArray.from_arrays(hashes.ravel(), 2)
    changed = {INPUT_IDS: ids, LOSS_MASK: masks, "tokens": ids.value_lengths(), FINGERPRINT: fingerprints}
    # These come first, so that the tables of plain text have their columns in the same order.
    return changed | {name: column for name, column in columns.items() if name not in changed}


def in_dataset_order(census: Census, reading: Reading, split: str, dataset: str | None = None) -> list[Portion]:
    """Return a split's documents in the datasets' order, one epoch after another; or only those of one dataset."""
    tokens_by_shard = census.epoch_tokens[split]
    epochs = max((len(epoch_tokens) for epoch_tokens in tokens_by_shard), default=0)
    portions: list[Portion] = []
    for epoch in range(epochs):
        for shard, epoch_tokens in zip(census.shards, tokens_by_shard, strict=True):
            if epoch < len(epoch_tokens) and dataset in (None, shard.dataset):
                portions.append(_ShardEpoch(shard, reading, split, epoch, tokens=epoch_tokens[epoch]))
    return portions
