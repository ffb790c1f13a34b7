"""Counting what an export holds, by shard and by language, dataset and group, before any of it is written."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.exports.books import DROPPED, READ, Books, books_of, whole_shard
from tokpipe.exports.input_shards import InputShard, Removal
from tokpipe.exports.selection import Candidates, Labels, Selection
from tokpipe.exports.shard_pass import ShardPass
from tokpipe.exports.split_names import SPLITS, TRAIN, VAL
from tokpipe.settings.exporting import LANG_COLUMN
from tokpipe.settings.keeping import DATASET_COLUMN

_COUNTS = ("documents", "tokens", "available_tokens", "val_documents", "val_tokens")  # as export.json has them

CountsByLabel = dict[str, Counter[str]]


class DroppedTokens(NamedTuple):
    """The tokens that one document loses when a split's last row is dropped."""

    labels: dict[str, str]  # by column
    tokens: int
    is_whole_document: bool


class Census:
    """A selection, and how much it takes of each shard and each label."""

    def __init__(self, shard_pass: ShardPass, datasets: list[str], passed_over: Iterable[InputShard]) -> None:
        """Count the documents. `passed_over` are the shards that are known to hold none of the selection."""
        self.selection = selection = shard_pass.selection
        self.shards = shard_pass.shards
        self.books: dict[str, Books] = {name: Counter() for name in datasets}
        # By split, shard and epoch.
        self.epoch_tokens: dict[str, list[list[int]]] = {split: [[] for _ in self.shards] for split in SPLITS}
        labels = {selection.by: list(selection.quotas), LANG_COLUMN: list(selection.langs), DATASET_COLUMN: datasets}
        self._counts = {column: _no_counts(labels[column]) for column in labels}

        for shard in passed_over:
            self.books[shard.dataset].update(whole_shard(shard, READ, Removal.UNSELECTED.name.lower()))
        for place, in_shard in shard_pass.ask("Selecting", functools.partial(_count_shard, selection)):
            self._add(place, in_shard)

    def _add(self, place: int, in_shard: "_ShardCounts") -> None:
        self.books[self.shards[place].dataset].update(in_shard.books)
        for split in SPLITS:
            self.epoch_tokens[split][place] = in_shard.epoch_tokens[split]
        for column, by_label in self._counts.items():
            for label in in_shard.counts[column].keys() & by_label.keys():
                by_label[label].update(in_shard.counts[column][label])

    @property
    def columns(self) -> list[str]:
        """The columns by whose labels documents are counted."""
        return list(self._counts)

    def subtract(self, split: str, dropped: list[DroppedTokens]) -> None:
        """Take dropped tokens out of the counts."""
        prefix = "val_" if split == VAL else ""
        for loss in dropped:
            books = self.books[loss.labels[DATASET_COLUMN]]
            for unit, amount in (("documents", int(loss.is_whole_document)), ("tokens", loss.tokens)):
                books[DROPPED, unit] += amount
                books[split, unit] -= amount
                for column, by_label in self._counts.items():
                    by_label[loss.labels[column]][prefix + unit] -= amount

    def table(self, column: str) -> dict[str, dict[str, Any]]:
        """Return each label's counts, its share of the training tokens, and how often it is repeated."""
        total = sum(counts["tokens"] for counts in self._counts[column].values())
        rows = {}
        for label, counts in sorted(self._counts[column].items()):
            share = counts["tokens"] / max(1, total)
            epochs = counts["tokens"] / max(1, counts["available_tokens"])
            rows[label] = {**counts, "share": share, "epochs": epochs}
        return rows


def _no_counts(labels: Iterable[str]) -> CountsByLabel:
    return {label: Counter(dict.fromkeys(_COUNTS, 0)) for label in labels}


class _ShardCounts(NamedTuple):
    """What a selection takes from one shard."""

    epoch_tokens: dict[str, list[int]]  # by split and epoch
    counts: dict[str, CountsByLabel]  # by column
    books: Books


def _count_shard(selection: Selection, candidates: Candidates) -> _ShardCounts:
    shard = candidates.shard
    copies = {split: selection.copies(candidates, split) for split in SPLITS}
    per_document = {
        "documents": copies[TRAIN],
        "tokens": copies[TRAIN] * candidates.tokens,
        "available_tokens": candidates.in_train * candidates.tokens,
        "val_documents": copies[VAL],
        "val_tokens": copies[VAL] * candidates.tokens,
    }
    in_one_dataset = Labels([shard.dataset], np.zeros(shard.documents, np.int32))
    labels = {selection.by: candidates.groups, LANG_COLUMN: candidates.langs, DATASET_COLUMN: in_one_dataset}
    return _ShardCounts(
        epoch_tokens={split: _tokens_by_epoch(copies[split], candidates.tokens) for split in SPLITS},
        counts={column: _sums_by_label(labels[column], per_document) for column in labels},
        books=books_of(candidates, copies),
    )


def _sums_by_label(labels: Labels, per_document: dict[str, NDArray[np.int64]]) -> CountsByLabel:
    counts: CountsByLabel = defaultdict(Counter)
    for name, values in per_document.items():
        sums = np.bincount(labels.codes, weights=values, minlength=len(labels.distinct))
        for code in np.flatnonzero(sums):
            counts[labels.distinct[code]][name] = int(sums[code])
    return counts


def _tokens_by_epoch(copies: NDArray[np.int64], tokens: NDArray[np.int64]) -> list[int]:
    """Return the tokens of each epoch. A document with n copies is in the first n epochs."""
    by_last_epoch = np.bincount(copies, weights=tokens)[1:]
    sums_from_the_end = np.cumsum(by_last_epoch[::-1])
    return [int(total) for total in reversed(sums_from_the_end)]
