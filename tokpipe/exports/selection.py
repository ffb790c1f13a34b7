"""Which documents go into which split of an export, and how often.

A *group* is the documents with one label in the column that --by names. --mix weighs groups.
"""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.seeds import random_keys
from tokpipe.dataset.shard_reader import ShardReader
from tokpipe.exports.input_shards import InputShard, Removal, Removals
from tokpipe.exports.split_names import VAL
from tokpipe.settings.exporting import LANG_COLUMN

NULL_LABEL = "null"
_DRAW_SEED = 1  # keeps these keys apart from a shuffle's, where the user gives both the same seed


class Quota(NamedTuple):
    """How much of a group is trained on: every document `epochs` times, and once more if its key is low enough."""

    epochs: int = 0
    key_bound: int = 0


class Labels(NamedTuple):
    """The values of a column, as text."""

    distinct: list[str]
    codes: NDArray[np.int32]  # for each document, a place in `distinct`

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Labels":
        coded = pc.fill_null(column.cast(pa.string()), NULL_LABEL).combine_chunks().dictionary_encode()
        return cls(coded.dictionary.to_pylist(), coded.indices.to_numpy())

    def are_among(self, wanted: Container[str]) -> NDArray[np.bool_]:
        return np.array([label in wanted for label in self.distinct], bool)[self.codes]


class Candidates(NamedTuple):
    """A shard's documents, as a selection sees them. Each array has a value for each document."""

    shard: InputShard
    langs: Labels
    groups: Labels
    tokens: NDArray[np.int64]  # without those that are cut off
    cut_tokens: NDArray[np.int64]
    text_hashes: NDArray[np.uint64]
    keys: NDArray[np.int64]  # random numbers, by which a share of a group is drawn
    removals: Removals
    in_val: NDArray[np.bool_]
    in_train: NDArray[np.bool_]  # whether it may be trained on; its group's quota says how often it is


@dataclass(frozen=True)
class Selection:
    """A rule that decides on each document by itself, so that any worker can apply it to any shard."""

    validation: float  # the share that is held out
    seed: int
    langs: frozenset[str]  # others are left out
    by: str
    quotas: dict[str, Quota]  # by group; others are left out

    def candidates(self, shard: InputShard, file: ShardReader) -> Candidates:
        """Assign the documents of an open shard to the splits."""
        table = shard.read(file, [LANG_COLUMN, "tokens", "text_hash", self.by])
        langs = Labels.of(table[LANG_COLUMN])
        groups = langs if self.by == LANG_COLUMN else Labels.of(table[self.by])
        tokens = table["tokens"].to_numpy().astype(np.int64)
        text_hashes = table["text_hash"].to_numpy()

        removals = shard.removals()
        is_selected = langs.are_among(self.langs) & groups.are_among(self.quotas) & (tokens > 0)
        removals[~is_selected & (removals == 0)] = Removal.UNSELECTED
        cut_tokens = np.where(removals == 0, np.maximum(0, tokens - (shard.cut_at or tokens)), 0)
        is_held_out = text_hashes < np.uint64(self.validation * 2**64)
        return Candidates(
            shard,
            langs,
            groups,
            tokens - cut_tokens,
            cut_tokens,
            text_hashes,
            keys=random_keys(shard.first_document, len(table), self.seed, _DRAW_SEED),
            removals=removals,
            in_val=(removals == 0) & is_held_out,
            in_train=(removals == 0) & ~is_held_out,
        )

    def copies(self, candidates: Candidates, split: str) -> NDArray[np.int64]:
        """Return how many times each document occurs in the training split or the validation split."""
        if split == VAL:
            return candidates.in_val.astype(np.int64)
        quotas = [self.quotas.get(group, Quota()) for group in candidates.groups.distinct]
        epochs = np.array([quota.epochs for quota in quotas])[candidates.groups.codes]
        key_bounds = np.array([quota.key_bound for quota in quotas])[candidates.groups.codes]
        is_drawn = candidates.keys < key_bounds
        return np.where(candidates.in_train, epochs + is_drawn, 0)
