"""A split's documents in their final order, as a row of pieces that any worker can read.

A shuffle gives each document a random key and sorts by it, which is uniform and does not depend on how the work is
cut. Ranges of keys are split through files on disk until each fits in memory.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from tokpipe.dataset.manifest import Placed
from tokpipe.dataset.reader import open_shard
from tokpipe.dataset.seeds import KEYS, random_keys
from tokpipe.exports.selection import COLUMNS, Census, Selection
from tokpipe.settings import Resources
from tokpipe.settings.fields import MB
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.workers.executor import map_tasks

T = TypeVar("T")

IN_MEMORY = 64 * MB  # of documents, to be sorted at a time
FAN_OUT = 256
_BATCH = 4096  # documents
_ORDER = 2  # keeps these keys apart from a selection's


class Piece(Protocol):
    @property
    def tokens(self) -> int: ...

    @property
    def size(self) -> int:
        """About how many bytes it takes in memory."""

    def tables(self) -> Iterator[pa.Table]:
        """With the columns input_ids, tokens, id, lang, source, record and key."""


@dataclass(frozen=True)
class _OfShard:
    """The documents of one shard that are in one epoch."""

    folder: Location
    placed: Placed
    selection: Selection
    split: str
    epoch: int
    shuffle: int
    tokens: int

    @property
    def size(self) -> int:
        return 4 * self.tokens + 100 * self.placed.shard.documents * self.tokens // self.placed.shard.tokens

    def tables(self) -> Iterator[pa.Table]:
        first = self.placed.first
        with open_shard(self.folder, self.placed.shard) as file:
            for group in range(file.num_row_groups):
                rows = self.selection.rows(file.read_row_group(group, COLUMNS, use_threads=False), first)
                chosen = self.selection.copies(rows, self.split) > self.epoch
                if chosen.any():
                    others = [name for name in file.schema_arrow.names if name != "input_ids"]
                    table = file.read_row_group(group, others, use_threads=False).append_column(
                        "input_ids", file.lists(group)
                    )
                    columns = {name: table[name] for name in ("input_ids", "tokens", "id", "lang", "source")}
                    record = table["position"].to_numpy() + self.placed.lines_before
                    key = random_keys(first, len(table), self.shuffle, _ORDER, self.epoch)
                    table = pa.table(columns | {"record": record, "key": key})
                    yield table if chosen.all() else table.filter(chosen)
                first += len(chosen)


class _Spilled(NamedTuple):
    path: Location
    batch: int
    tokens: int
    size: int
    documents: int

    def tables(self) -> Iterator[pa.Table]:
        with self.path.open("rb") as file:
            yield pa.table(pa.ipc.open_file(file).get_batch(self.batch))


@dataclass(frozen=True)
class _Range:
    """The documents whose keys lie in a range."""

    low: int
    high: int
    inputs: Sequence[Piece]

    @functools.cached_property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.inputs)

    @functools.cached_property
    def size(self) -> int:
        return sum(piece.size for piece in self.inputs)

    @property
    def fits(self) -> bool:
        first = self.inputs[0]
        is_one_document = len(self.inputs) == 1 and isinstance(first, _Spilled) and first.documents == 1
        return self.size <= IN_MEMORY or is_one_document or self.high - self.low < FAN_OUT

    def tables(self) -> Iterator[pa.Table]:
        table = pa.concat_tables(table for piece in self.inputs for table in piece.tables()).combine_chunks()
        order = np.argsort(table["key"].to_numpy(), kind="stable")
        return (table.take(order[k : k + _BATCH]) for k in range(0, len(order), _BATCH))


def arrange(
    folder: Location, census: Census, split: str, shuffle: int | None, output: Output, workers: Resources
) -> list[Piece]:
    by_shard = census.tokens[split]
    pieces: list[Piece] = [
        _OfShard(folder, placed, census.selection, split, epoch, shuffle or 0, tokens[epoch])
        for epoch in range(max(map(len, by_shard), default=0))
        for placed, tokens in zip(census.shards, by_shard, strict=True)
        if epoch < len(tokens)
    ]
    if shuffle is None or not pieces:
        return pieces
    ranges = [_Range(0, KEYS, pieces)]
    while not all(one.fits for one in ranges):
        ranges = _split_ranges(ranges, output, workers)
    return list(ranges)


class _Scatter(NamedTuple):
    edges: list[int]
    inputs: list[Piece]

    def __str__(self) -> str:
        return "a part of the shuffle"


def _split_ranges(ranges: list[_Range], output: Output, workers: Resources) -> list[_Range]:
    tasks, spent = list[_Scatter](), set[Location]()
    parts: dict[tuple[int, int], list[Piece]] = {(one.low, one.high): list(one.inputs) for one in ranges if one.fits}
    for one in (one for one in ranges if not one.fits):
        ways = min(FAN_OUT, math.ceil(1.5 * one.size / IN_MEMORY))
        edges = [one.low + (one.high - one.low) * k // ways for k in range(ways + 1)]
        tasks += (_Scatter(edges, inputs) for inputs in _in_lots(one.inputs, lambda piece: piece.size))
        spent.update(piece.path for piece in one.inputs if isinstance(piece, _Spilled))
    spent -= {piece.path for inputs in parts.values() for piece in inputs if isinstance(piece, _Spilled)}
    for k, spills in sorted(map_tasks("Shuffling", functools.partial(_scatter, output), tasks, workers)):
        for spill in spills:
            low, high = tasks[k].edges[spill.batch : spill.batch + 2]
            parts.setdefault((low, high), []).append(spill)
    for path in spent:
        path.unlink()
    return [_Range(*edges, inputs) for edges, inputs in sorted(parts.items())]


def _in_lots(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    lot, room = [], IN_MEMORY
    for item in items:
        lot.append(item)
        if (room := room - size(item)) <= 0:
            yield lot
            lot, room = [], IN_MEMORY
    if lot:
        yield lot


def _scatter(output: Output, task: _Scatter) -> list[_Spilled]:
    spills = []
    tables = (table for piece in task.inputs for table in piece.tables())
    for lot in _in_lots(tables, lambda table: table.nbytes):
        whole, path = pa.concat_tables(lot).combine_chunks().to_batches()[0], output.private_path()
        lot.clear()
        ranges = np.searchsorted(task.edges[1:-1], whole["key"].to_numpy(), "right")
        with path.open("wb") as file, pa.ipc.new_file(file, whole.schema) as writer:
            for k in range(len(task.edges) - 1):
                writer.write_batch(batch := whole.take(np.flatnonzero(ranges == k)))
                if len(batch):
                    spills.append(_Spilled(path, k, len(batch["input_ids"].values), batch.nbytes, len(batch)))
    return spills
