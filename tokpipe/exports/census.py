"""Settling what an export holds, and counting it by shard and by language, before any id is read."""

import functools
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import Manifest, PlacedShard
from tokpipe.errors import UsageError
from tokpipe.exports.mixing import find_quotas
from tokpipe.exports.selection import SPLITS, TRAIN, VAL, Candidates, Quota, Selection
from tokpipe.exports.shard_pass import ShardPass
from tokpipe.log import some
from tokpipe.settings import Resources
from tokpipe.settings.exporting import Exporting
from tokpipe.storage.locations import Location
from tokpipe.text.languages import closest_matching

_MOST_LABELS_SHOWN = 50


class DroppedTokens(NamedTuple):
    """The tokens that one document loses when a split's last row is dropped."""

    lang: str
    tokens: int
    is_whole_document: bool


@dataclass(frozen=True)
class Census:
    """A selection, and how much it takes from each shard and each language."""

    dataset: Location
    layout: Layout
    selection: Selection
    shards: list[PlacedShard]  # those that have a wanted language
    epoch_tokens: dict[str, list[list[int]]]  # by split, shard and epoch
    counts: dict[str, Counter[str]]  # by language, under the names that export.json has

    def subtract(self, split: str, dropped: list[DroppedTokens]) -> None:
        """Take dropped tokens out of their languages' counts."""
        prefix = "val_" if split == VAL else ""
        for loss in dropped:
            counts = self.counts[loss.lang]
            counts[f"{prefix}tokens"] -= loss.tokens
            if loss.is_whole_document:
                counts[f"{prefix}documents"] -= 1

    def languages(self) -> dict[str, dict[str, Any]]:
        """Return each language's counts, its share of the training tokens, and how often it is repeated."""
        total = sum(counts["tokens"] for counts in self.counts.values())
        rows = {}
        for lang, counts in sorted(self.counts.items()):
            share = counts["tokens"] / max(1, total)
            epochs = counts["tokens"] / max(1, counts["available_tokens"])
            rows[lang] = {**counts, "share": share, "epochs": epochs}
        return rows


def take_census(dataset: Location, manifest: Manifest, settings: Exporting, resources: Resources) -> Census:
    """Work out the selection that the settings ask for, and count what it takes."""
    labels = list(manifest.languages())
    weights = {_find_label(query, labels, dataset): weight for query, weight in settings.mix}
    if len(weights) < len(settings.mix):
        raise UsageError("--mix names one language in two ways. Give each once.")
    if weights:
        wanted = list(weights)
    elif settings.only_lang:
        wanted = [_find_label(query, labels, dataset) for query in settings.only_lang]
    else:
        wanted = labels

    quotas = dict.fromkeys(wanted, Quota(epochs=1))
    selection = Selection(settings.validation, settings.seed, quotas)
    shards = [placed for placed in manifest.placed_shards() if not quotas.keys().isdisjoint(placed.shard.languages)]
    shard_pass = ShardPass(dataset, manifest.layout, shards, selection, resources)
    if weights or settings.tokens:
        mixed = replace(selection, quotas=find_quotas(shard_pass, weights, settings.tokens))
        shard_pass = replace(shard_pass, selection=mixed)
    return _count(shard_pass)


def _find_label(query: str, labels: list[str], dataset: Location) -> str:
    """Return the one label of the dataset that the user's name for a language means."""
    found = closest_matching(query, labels)
    if len(found) != 1:
        choices = some(found or labels, _MOST_LABELS_SHOWN)
        raise UsageError(f"{dataset} has no language {query!r} as such. Choose from {choices}.")
    return found[0]


class _ShardCounts(NamedTuple):
    """What a selection takes from one shard."""

    epoch_tokens: dict[str, list[int]]  # by split and epoch
    languages: dict[str, dict[str, int]]


def _count(shard_pass: ShardPass) -> Census:
    selection = shard_pass.selection
    epoch_tokens: dict[str, list[list[int]]] = {split: [[] for _ in shard_pass.shards] for split in SPLITS}
    counts: dict[str, Counter[str]] = {lang: Counter() for lang in selection.quotas}
    for place, in_shard in shard_pass.ask("Selecting", functools.partial(_count_shard, selection)):
        for split in SPLITS:
            epoch_tokens[split][place] = in_shard.epoch_tokens[split]
        for lang in in_shard.languages.keys() & counts.keys():
            counts[lang].update(in_shard.languages[lang])
    return Census(shard_pass.dataset, shard_pass.layout, selection, shard_pass.shards, epoch_tokens, counts)


def _count_shard(selection: Selection, candidates: Candidates) -> _ShardCounts:
    copies = {split: selection.copies(candidates, split) for split in SPLITS}
    per_document = {
        "documents": copies[TRAIN],
        "tokens": copies[TRAIN] * candidates.tokens,
        "available_tokens": candidates.in_train * candidates.tokens,
        "val_documents": copies[VAL],
        "val_tokens": copies[VAL] * candidates.tokens,
    }
    languages: dict[str, dict[str, int]] = {lang: {} for lang in candidates.langs}
    for name, values in per_document.items():
        sums = np.bincount(candidates.lang_codes, weights=values, minlength=len(candidates.langs))
        for lang, total in zip(candidates.langs, sums, strict=True):
            languages[lang][name] = int(total)
    epoch_tokens = {split: _tokens_by_epoch(copies[split], candidates.tokens) for split in SPLITS}
    return _ShardCounts(epoch_tokens, languages)


def _tokens_by_epoch(copies: NDArray[np.int64], tokens: NDArray[np.int64]) -> list[int]:
    """Return the tokens of each epoch. A document with n copies is in the first n epochs."""
    by_last_epoch = np.bincount(copies, weights=tokens)[1:]
    sums_from_the_end = np.cumsum(by_last_epoch[::-1])
    return [int(total) for total in reversed(sums_from_the_end)]
