"""Removing the documents that came before: in the datasets for --dedup, or in an earlier export for --after.

No process holds a row for every document. The rows are divided by fingerprint, so that equal documents meet in one
range. Those that a range removes are divided by shard, and each shard's are written to a file of its own.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.seeds import MAX_KEY
from tokpipe.exports.input_shards import InputShard, Removal, Removals, stage_removals
from tokpipe.exports.shard_pass import ShardPass
from tokpipe.exports.sifting.earlier import EarlierExport, earlier_fingerprints
from tokpipe.exports.sifting.fingerprints import EARLIER, ROW_BYTES, SCHEMA, ShardFingerprints
from tokpipe.exports.spilling import (
    KEY,
    Divider,
    KeyedRows,
    KeyRange,
    Spill,
    joined_tables,
    pieces_for,
    spill_files,
    tables_of,
)
from tokpipe.settings import Resources
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.workers.executor import map_tasks


def without_repeats(
    shard_pass: ShardPass, earlier: Sequence[EarlierExport], output: Output, *, dedup: bool
) -> list[InputShard]:
    """Return the shards without the documents of earlier exports, and with `dedup` without any second copy."""
    shards = shard_pass.shards
    resources = shard_pass.resources
    rows = earlier_fingerprints(earlier, shards, resources)  # first, which `_Judged` relies on
    rows += [ShardFingerprints(shard, place, shard_pass.selection) for place, shard in enumerate(shards)]
    size = ROW_BYTES * (sum(one.documents for one in earlier) + sum(shard.documents for shard in shards))

    def count_pieces(key_range: KeyRange[KeyedRows]) -> int:
        """Go by a range's share of all keys. More rows than that are copies, which no dividing would part."""
        return pieces_for(size * (key_range.high - key_range.low) // MAX_KEY)

    by_fingerprint = Divider("Hashing", count_pieces, output, resources).divide(KeyRange(0, MAX_KEY, rows))
    removal_files = _note_removals([_Judged(one, dedup) for one in by_fingerprint], shards, output, resources)
    output.delete(spill_files(by_fingerprint))
    return [shard.with_removal_file(removal_files.get(place)) for place, shard in enumerate(shards)]


# Judging the documents of one range of fingerprints.


class _Verdicts(NamedTuple):
    removals: Removals
    is_first: NDArray[np.bool_]  # whether no row before it has its fingerprint and text hash


@dataclass(frozen=True)
class _Judged:
    """The documents that one range removes, as rows with the shard for a key, the row in it, and the removal."""

    fingerprints: KeyRange[Spill]
    dedup: bool

    @property
    def size(self) -> int:
        return self.fingerprints.size

    def tables(self) -> Iterator[pa.Table]:
        firsts = SCHEMA.empty_table()  # of the rows so far. So a text with millions of copies takes no more memory
        for new in joined_tables(self.fingerprints.inputs):
            table = pa.concat_tables([firsts, new])
            verdicts = _judge(table, self.dedup)
            removals = verdicts.removals[len(firsts) :]
            removed = pa.table({KEY: new["shard"].cast(pa.int64()), "row": new["row"], "removal": removals})
            yield removed.filter(removals != 0)
            firsts = table.filter(verdicts.is_first)


def _judge(table: pa.Table, dedup: bool) -> _Verdicts:
    """Decide on some rows, in which those of earlier exports come first and the others keep the documents' order."""
    rows = _with_shared_key(table[KEY].to_numpy())
    key, rest, text_hash, shard = (table[name].to_numpy()[rows] for name in (KEY, "rest", "text_hash", "shard"))
    is_earlier = shard == EARLIER
    order = np.lexsort((rows, text_hash, ~is_earlier, rest, key))
    rows = rows[order]
    is_earlier = is_earlier[order]

    starts_fingerprint = _differs_from_previous(key[order], rest[order])
    starts_text = starts_fingerprint | _differs_from_previous(is_earlier, text_hash[order])
    is_in_earlier = is_earlier[starts_fingerprint][np.cumsum(starts_fingerprint) - 1]

    removals = np.zeros(len(table), np.uint8)
    removals[rows[is_in_earlier & ~is_earlier]] = Removal.AFTER
    if dedup:
        removals[rows[~starts_text & ~is_earlier]] = Removal.DEDUP
    is_first = np.ones(len(table), bool)
    is_first[rows] = starts_text
    return _Verdicts(removals, is_first)


def _with_shared_key(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the rows whose key another row has too. Sorting only those by all their columns is far faster."""
    order = np.argsort(keys)
    is_like_previous = ~_differs_from_previous(keys[order])
    return order[is_like_previous | np.roll(is_like_previous, -1)]


def _differs_from_previous(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return differs


# From the removals of all ranges to those of each shard.


class _SomeShards(NamedTuple):
    """The removals of some consecutive shards."""

    removals: KeyRange[Spill]
    documents: list[int]  # of each shard

    def __str__(self) -> str:
        return f"shards {self.removals.low:,} to {self.removals.high:,}"


def _note_removals(
    judged: list[_Judged], shards: list[InputShard], output: Output, resources: Resources
) -> dict[int, Location | None]:
    """Return the file of removals of each shard that may have any, by its place."""
    documents = [shard.documents for shard in shards]

    def count_pieces(places: KeyRange[KeyedRows]) -> int:
        """A worker holds a byte for each document of its shards."""
        return min(pieces_for(sum(documents[places.low : places.high])), places.high - places.low)

    if not judged:
        return {}
    by_shard = Divider("Finding repeats", count_pieces, output, resources).divide(KeyRange(0, len(shards), judged))
    tasks = [_SomeShards(places, documents[places.low : places.high]) for places in by_shard]
    files = {}
    for _, staged in map_tasks("Removing repeats", functools.partial(_stage, output), tasks, resources):
        files.update(staged)
    output.delete(spill_files(by_shard))
    return files


def _stage(output: Output, task: _SomeShards) -> dict[int, Location | None]:
    first_place = task.removals.low
    bounds = np.array([0, *itertools.accumulate(task.documents)])
    removals = np.zeros(bounds[-1], np.uint8)
    for table in tables_of(task.removals.inputs):
        removals[bounds[table[KEY].to_numpy() - first_place] + table["row"].to_numpy()] = table["removal"].to_numpy()
    by_shard = np.split(removals, bounds[1:-1])
    return {place: stage_removals(output, in_shard) for place, in_shard in enumerate(by_shard, first_place)}
