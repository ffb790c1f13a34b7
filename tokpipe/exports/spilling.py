"""Bringing rows with near keys together, where the rows need not fit in memory.

A range of keys is divided into narrower ones through spill files in the scratch folder, again and again if need be.
The rows of a range keep their order.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.settings import Resources
from tokpipe.settings.sizes import MB
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.workers.executor import map_tasks

KEY = "key"  # a column of int64
IN_MEMORY = 64 * MB  # of rows, that a worker holds at a time
FAN_OUT = 256  # the most ranges that one is divided into at a time
_HEADROOM = 1.5  # ranges come out uneven, so aim this far below IN_MEMORY


class KeyedRows(Protocol):
    """Rows that any worker can read by itself."""

    @property
    def size(self) -> int:
        """About how many bytes they take in memory, or take to make."""

    def tables(self) -> Iterator[pa.Table]:
        """Yield them in order, with a KEY column."""


T = TypeVar("T")
Rows = TypeVar("Rows", bound=KeyedRows, covariant=True)


class Spill(NamedTuple):
    """One batch of a spill file: rows whose keys lie in one range."""

    path: Location
    batch_number: int
    tokens: int  # if the rows have ids
    size: int
    rows: int

    def tables(self) -> Iterator[pa.Table]:
        with self.path.open("rb") as file:
            yield pa.table(pa.ipc.open_file(file).get_batch(self.batch_number))


@dataclass(frozen=True)
class KeyRange(Generic[Rows]):
    """The rows whose keys lie from `low` up to `high`."""

    low: int
    high: int
    inputs: Sequence[Rows]

    @functools.cached_property
    def size(self) -> int:
        return sum(rows.size for rows in self.inputs)


def tables_of(inputs: Iterable[KeyedRows]) -> Iterator[pa.Table]:
    for rows in inputs:
        yield from rows.tables()


def joined_tables(inputs: Iterable[KeyedRows]) -> Iterator[pa.Table]:
    """Yield some rows in order, as many at a time as fit in memory."""
    for tables in _group_by_size(filter(len, tables_of(inputs)), size_of=lambda table: table.nbytes):
        joined = pa.concat_tables(tables).combine_chunks()
        tables.clear()  # or the rows would be in memory twice
        yield joined


def pieces_for(size: int) -> int:
    """Return how many ranges to divide so many bytes into. It is 1 if they fit in memory."""
    return 1 if size <= IN_MEMORY else min(FAN_OUT, math.ceil(_HEADROOM * size / IN_MEMORY))


CountPieces = Callable[[KeyRange[KeyedRows]], int]


@dataclass(frozen=True)
class Divider:
    """Divides a range until `count_pieces` gives 1 for each part of it."""

    title: str
    count_pieces: CountPieces
    output: Output
    resources: Resources

    def divide(self, whole: KeyRange[KeyedRows]) -> list[KeyRange[Spill]]:
        """Return the parts that have rows, in order. All rows are spilled, even if they make one part."""
        done: list[KeyRange[Spill]] = []
        ranges = self._divide_once([whole])
        while ranges:
            large = [key_range for key_range in ranges if self.count_pieces(key_range) > 1]
            done += [key_range for key_range in ranges if self.count_pieces(key_range) == 1]
            ranges = self._divide_once(large)
            self.output.delete(spill_files(large) - spill_files(done))
        return sorted(done, key=lambda key_range: key_range.low)

    def _divide_once(self, ranges: Sequence[KeyRange[KeyedRows]]) -> list[KeyRange[Spill]]:
        tasks = [task for key_range in ranges for task in _scatter_tasks(key_range, self.count_pieces(key_range))]
        results = dict(map_tasks(self.title, functools.partial(_scatter, self.output), tasks, self.resources))
        spills_by_bounds: dict[tuple[int, int], list[Spill]] = {}
        for number, task in enumerate(tasks):
            for spill in results[number]:
                low = task.bounds[spill.batch_number]
                high = task.bounds[spill.batch_number + 1]
                spills_by_bounds.setdefault((low, high), []).append(spill)
        return [KeyRange(low, high, spills) for (low, high), spills in spills_by_bounds.items()]


def spill_files(ranges: Iterable[KeyRange[Spill]]) -> set[Location]:
    return {spill.path for key_range in ranges for spill in key_range.inputs}


class _ScatterTask(NamedTuple):
    """Rows that one worker deals out over some ranges of keys."""

    bounds: list[int]  # of the ranges: one more than there are ranges
    inputs: list[KeyedRows]

    def __str__(self) -> str:
        return "a task that sorts documents"


def _scatter_tasks(key_range: KeyRange[KeyedRows], count: int) -> list[_ScatterTask]:
    """Return the tasks that together divide a range into so many ranges of equal width."""
    width = key_range.high - key_range.low
    bounds = [key_range.low + width * k // count for k in range(count + 1)]
    groups = _group_by_size(key_range.inputs, size_of=lambda rows: rows.size)
    return [_ScatterTask(bounds, inputs) for inputs in groups]


def _group_by_size(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield the items in lists, each of which ends as soon as it holds IN_MEMORY bytes."""
    group = []
    size = 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= IN_MEMORY:
            yield group
            group = []
            size = 0
    if group:
        yield group


def _scatter(output: Output, task: _ScatterTask) -> list[Spill]:
    """Write a task's rows to spill files."""
    spills = []
    for table in joined_tables(task.inputs):
        spills += _write_spill_file(output.private_path(), table.to_batches()[0], task.bounds)
    return spills


def _write_spill_file(path: Location, rows: pa.RecordBatch, bounds: list[int]) -> list[Spill]:
    """Write a batch for each range of keys, and return those that are not empty."""
    range_numbers = np.searchsorted(bounds[1:-1], rows[KEY].to_numpy(), "right").astype(np.uint16)
    order = np.argsort(range_numbers, kind="stable")
    ends = np.cumsum(np.bincount(range_numbers, minlength=len(bounds) - 1))
    spills = []
    with path.open("wb") as file, pa.ipc.new_file(file, rows.schema) as writer:
        for number, in_range in enumerate(np.split(order, ends[:-1])):
            batch = rows.take(in_range)
            writer.write_batch(batch)
            if len(batch):
                tokens = len(batch[INPUT_IDS].values) if INPUT_IDS in batch.column_names else 0
                spills.append(Spill(path, number, tokens=tokens, size=batch.nbytes, rows=len(batch)))
    return spills
