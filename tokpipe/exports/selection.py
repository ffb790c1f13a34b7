"""Which documents an export holds, and how often: the validation split, the languages and their mix."""

import functools
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.manifest import Manifest, Placed
from tokpipe.dataset.reader import open_shard
from tokpipe.dataset.seeds import random_keys
from tokpipe.errors import UsageError
from tokpipe.log import some
from tokpipe.settings import Resources
from tokpipe.settings.exporting import Exporting
from tokpipe.storage.locations import Location
from tokpipe.text.languages import matching
from tokpipe.workers.executor import map_tasks

TRAIN, VAL = "train", "val"
MOST_EPOCHS = 1000
BUCKET_BITS = 10
COLUMNS = ["lang", "tokens", "text_hash"]
_DRAW = 1  # keeps these keys apart from a shuffle's

Ints = NDArray[Any]


class Quota(NamedTuple):
    """Every document so many times, and once more those whose key is below a bound."""

    epochs: int = 0
    bound: int = 0


class _Rows(NamedTuple):
    langs: list[str]
    codes: Ints
    tokens: Ints
    keys: Ints
    in_val: Ints
    in_train: Ints


@dataclass(frozen=True)
class Selection:
    validation: float
    seed: int
    quotas: dict[str, Quota]  # by language; others are left out

    def rows(self, table: pa.Table, first: int) -> _Rows:
        """`first` is the number of the table's first document in the dataset."""
        coded, tokens = table["lang"].combine_chunks().dictionary_encode(), table["tokens"].to_numpy().astype(np.int64)
        langs, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        chosen = np.array([lang in self.quotas for lang in langs], bool)[codes] & (tokens > 0)
        held = table["text_hash"].to_numpy() < np.uint64(self.validation * 2**64)
        keys = random_keys(first, len(table), self.seed, _DRAW)
        return _Rows(langs, codes, tokens, keys, chosen & held, chosen & ~held)

    def copies(self, rows: _Rows, split: str) -> Ints:
        if split == VAL:
            return rows.in_val.astype(np.int64)
        epochs, bounds = np.array([self.quotas.get(lang, Quota()) for lang in rows.langs]).T[:, rows.codes]
        copies: Ints = (epochs + (rows.keys < bounds)) * rows.in_train
        return copies


@dataclass
class Census:
    selection: Selection
    shards: list[Placed]
    tokens: dict[str, list[list[int]]] = field(default_factory=dict)  # by split, shard and epoch
    counts: dict[str, Counter[str]] = field(default_factory=dict)  # by language

    def subtract(self, split: str, lost: list[tuple[str, int, bool]]) -> None:
        prefix = "val_" if split == VAL else ""
        for lang, tokens, is_whole in lost:
            self.counts[lang].subtract({f"{prefix}tokens": tokens, f"{prefix}documents": is_whole})

    def languages(self) -> dict[str, dict[str, Any]]:
        total = max(1, sum(row["tokens"] for row in self.counts.values()))
        return {
            lang: {**row, "share": row["tokens"] / total, "epochs": row["tokens"] / max(1, row["available_tokens"])}
            for lang, row in sorted(self.counts.items())
        }


def take_census(folder: Location, manifest: Manifest, settings: Exporting, workers: Resources) -> Census:
    present = manifest.languages()

    def label(query: str) -> str:
        found = matching(query, present, closest=True)
        if len(found) != 1:
            raise UsageError(
                f"{folder} has no language {query!r} as such. Choose from {some(found or list(present), 50)}."
            )
        return found[0]

    weights = {label(lang): weight for lang, weight in settings.mix}
    if len(weights) < len(settings.mix):
        raise UsageError("--mix names one language in two ways. Give each once.")
    wanted = list(weights or map(label, settings.only_lang) if weights or settings.only_lang else present)
    selection = Selection(settings.validation, settings.seed, dict.fromkeys(wanted, Quota(1)))
    shards = [placed for placed in manifest.placed() if not selection.quotas.keys().isdisjoint(placed.shard.languages)]

    def survey(title: str, job: Any, selection: Selection) -> Any:
        return map_tasks(title, functools.partial(_on_rows, folder, job, selection), shards, workers)

    if weights or settings.tokens:
        sums: dict[str, Ints] = {lang: np.zeros(1 << BUCKET_BITS, np.int64) for lang in wanted}
        for _, found in survey("Weighing languages", _by_bucket, selection):
            for lang in found.keys() & sums.keys():
                sums[lang] += found[lang]
        targets = _targets({lang: int(row.sum()) for lang, row in sums.items()}, weights, settings.tokens)
        selection = replace(selection, quotas=_quotas(sums, targets, functools.partial(survey, selection=selection)))

    census, counts = Census(selection, shards), {lang: Counter[str]() for lang in wanted}
    census.tokens = {split: [[] for _ in shards] for split in (TRAIN, VAL)}
    for k, (by_epoch, by_language) in survey("Selecting", _totals, selection):
        for split, tokens in by_epoch.items():
            census.tokens[split][k] = tokens
        for lang in by_language.keys() & counts.keys():
            counts[lang].update(by_language[lang])
    census.counts = counts
    return census


def _targets(available: dict[str, int], weights: dict[str, float], budget: int | None) -> dict[str, int]:
    """Without a budget, as much as the weights allow with no document repeated."""
    if starved := [lang for lang in weights or [max(available, key=available.__getitem__)] if not available[lang]]:
        raise UsageError(f"No tokens of {starved[0]!r} are left for training. Lower --validation, or leave it out.")
    weights = weights or {lang: float(tokens) for lang, tokens in available.items() if tokens}
    scale = budget / sum(weights.values()) if budget else min(available[lang] / w for lang, w in weights.items())
    targets = {lang: round(scale * weight) for lang, weight in weights.items()}
    for lang, target in targets.items():
        if target > MOST_EPOCHS * available[lang]:
            raise UsageError(
                f"{lang!r} has {available[lang]:,} tokens, and would be repeated over {MOST_EPOCHS:,} times to give "
                f"{target:,}. Lower its weight or --tokens."
            )
    return targets


def _quotas(sums: dict[str, Ints], targets: dict[str, int], survey: Any) -> dict[str, Quota]:
    """The bound lies in one bucket of keys. Only that bucket's documents are fetched, to place it exactly."""
    buckets, rests = {}, {}
    for lang, target in targets.items():
        rest, filled = target % int(sums[lang].sum()), np.cumsum(sums[lang])
        buckets[lang] = int(np.searchsorted(filled, rest, "right"))
        rests[lang] = rest - int(filled[buckets[lang]] - sums[lang][buckets[lang]])
    members: dict[str, list[Ints]] = {lang: [] for lang in targets}
    for _, found in survey("Drawing documents", functools.partial(_in_buckets, buckets)):
        for lang, rows in found.items():
            members[lang].append(rows)
    quotas = dict.fromkeys(sums, Quota())
    for lang, found in members.items():
        keys, tokens = np.concatenate(found, axis=1)
        order = np.argsort(keys)
        first_left_out = order[np.searchsorted(np.cumsum(tokens[order]), rests[lang], "right")]
        quotas[lang] = Quota(targets[lang] // int(sums[lang].sum()), int(keys[first_left_out]))
    return quotas


def _on_rows(folder: Location, job: Any, selection: Selection, placed: Placed) -> Any:
    with open_shard(folder, placed.shard) as file:
        return job(selection, selection.rows(file.read(COLUMNS, use_threads=False), placed.first))


def _bucket(rows: _Rows) -> Ints:
    return rows.keys >> (63 - BUCKET_BITS)


def _by_bucket(selection: Selection, rows: _Rows) -> dict[str, Ints]:
    cells = rows.codes.astype(np.int64) << BUCKET_BITS | _bucket(rows)
    sums = np.bincount(cells, rows.tokens * rows.in_train, len(rows.langs) << BUCKET_BITS).astype(np.int64)
    return dict(zip(rows.langs, sums.reshape(len(rows.langs), -1), strict=True))


def _in_buckets(buckets: dict[str, int], selection: Selection, rows: _Rows) -> dict[str, Ints]:
    inside = rows.in_train & (_bucket(rows) == np.array([buckets.get(lang, -1) for lang in rows.langs])[rows.codes])
    found = np.stack([rows.keys[inside], rows.tokens[inside]])
    return {rows.langs[code]: found[:, rows.codes[inside] == code] for code in np.unique(rows.codes[inside])}


def _totals(selection: Selection, rows: _Rows) -> tuple[dict[str, list[int]], dict[str, dict[str, int]]]:
    copies = {split: selection.copies(rows, split) for split in (TRAIN, VAL)}
    by_epoch = {
        split: np.cumsum(np.bincount(counts, rows.tokens)[:0:-1])[::-1].astype(np.int64).tolist()
        for split, counts in copies.items()
    }
    columns = {
        "documents": copies[TRAIN],
        "tokens": copies[TRAIN] * rows.tokens,
        "available_tokens": rows.in_train * rows.tokens,
        "val_documents": copies[VAL],
        "val_tokens": copies[VAL] * rows.tokens,
    }
    sums = {name: np.bincount(rows.codes, column, len(rows.langs)) for name, column in columns.items()}
    return by_epoch, {lang: {name: int(sums[name][k]) for name in sums} for k, lang in enumerate(rows.langs)}
