"""A split as a list of portions, each of which any worker can read by itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import PlacedShard
from tokpipe.dataset.seeds import random_keys
from tokpipe.dataset.shard_reader import ShardReader, open_shard
from tokpipe.exports.census import Census
from tokpipe.exports.selection import SELECTION_COLUMNS, Selection
from tokpipe.storage.locations import Location

SHUFFLE_KEY = "key"
_COPIED_COLUMNS = ["tokens", "id", "lang", "source"]  # from a shard, as they are
_DOCUMENT_COLUMNS = [*_COPIED_COLUMNS, "record", SHUFFLE_KEY]
_SHUFFLE_SEED = 2  # keeps these keys apart from a selection's, where the user gives both the same seed
# For an estimate of the memory that documents take.
_BYTES_PER_TOKEN = 4  # in each token column
_BYTES_PER_DOCUMENT = 100


class Portion(Protocol):
    """Documents that follow each other in a split."""

    @property
    def tokens(self) -> int: ...

    @property
    def size(self) -> int:
        """About how many bytes the documents take in memory."""

    def tables(self) -> Iterator[pa.Table]:
        """Yield the documents in order, with all of the dataset's token columns and with _DOCUMENT_COLUMNS."""


def tables_of(portions: Iterable[Portion]) -> Iterator[pa.Table]:
    for portion in portions:
        yield from portion.tables()


def token_column_names(table: pa.Table) -> list[str]:
    """Return the columns of a portion's table that have a value for each token."""
    return [name for name in table.column_names if name not in _DOCUMENT_COLUMNS]


@dataclass(frozen=True)
class _ShardEpoch:
    """The documents of one shard that are in one epoch of a split."""

    dataset: Location
    layout: Layout
    placed: PlacedShard
    selection: Selection
    split: str
    epoch: int
    shuffle_seed: int
    tokens: int

    @property
    def size(self) -> int:
        shard = self.placed.shard
        document_bytes = _BYTES_PER_DOCUMENT * shard.documents * self.tokens // shard.tokens
        token_bytes = _BYTES_PER_TOKEN * len(self.layout.token_schema) * self.tokens
        return token_bytes + document_bytes

    def tables(self) -> Iterator[pa.Table]:
        first_document = self.placed.documents_before
        with open_shard(self.dataset, self.placed.shard, self.layout) as file:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, SELECTION_COLUMNS, use_threads=False)
                candidates = self.selection.candidates(rows, first_document)
                is_chosen = self.selection.copies(candidates, self.split) > self.epoch
                if is_chosen.all():
                    yield self._read_group(file, group, first_document)
                elif is_chosen.any():
                    yield self._read_group(file, group, first_document).filter(is_chosen)
                first_document += len(rows)

    def _read_group(self, file: ShardReader, group: int, first_document: int) -> pa.Table:
        rows = file.read_row_group(group, [*_COPIED_COLUMNS, "position"], use_threads=False)
        token_columns = file.token_columns(group)
        columns = {name: token_columns[name] for name in token_columns.column_names}
        for name in _COPIED_COLUMNS:
            columns[name] = rows[name]
        columns["record"] = rows["position"].to_numpy() + self.placed.lines_before
        columns[SHUFFLE_KEY] = random_keys(first_document, len(rows), self.shuffle_seed, _SHUFFLE_SEED, self.epoch)
        return pa.table(columns)


def in_dataset_order(census: Census, split: str, shuffle_seed: int) -> list[Portion]:
    """Return a split's documents in the dataset's order, one epoch after another, with keys for a shuffle."""
    tokens_by_shard = census.epoch_tokens[split]
    epochs = max((len(epoch_tokens) for epoch_tokens in tokens_by_shard), default=0)
    portions: list[Portion] = []
    for epoch in range(epochs):
        for placed, epoch_tokens in zip(census.shards, tokens_by_shard, strict=True):
            if epoch < len(epoch_tokens):
                portion = _ShardEpoch(
                    census.dataset,
                    census.layout,
                    placed,
                    census.selection,
                    split,
                    epoch,
                    shuffle_seed,
                    tokens=epoch_tokens[epoch],
                )
                portions.append(portion)
    return portions
