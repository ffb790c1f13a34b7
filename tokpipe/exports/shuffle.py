"""Shuffling a split that need not fit in memory.

Each document has a random key, and the shuffle sorts by it. That is uniform, and does not depend on how the work is
cut. Ranges of keys are divided, through spill files on disk, until each is small enough to be sorted in memory.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.seeds import MAX_KEY
from tokpipe.exports.portions import SHUFFLE_KEY, Portion, tables_of
from tokpipe.settings import Resources
from tokpipe.settings.sizes import MB
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output
from tokpipe.workers.executor import map_tasks

T = TypeVar("T")

IN_MEMORY = 64 * MB  # of documents, to be sorted at a time
FAN_OUT = 256  # the most ranges that one is divided into at a time
_HEADROOM = 1.5  # ranges come out uneven, so aim this far below IN_MEMORY
_DOCUMENTS_PER_TABLE = 4096


class _Spill(NamedTuple):
    """One batch of a spill file: documents whose keys lie in one range, not yet sorted."""

    path: Location
    batch_number: int
    tokens: int
    size: int
    documents: int

    def tables(self) -> Iterator[pa.Table]:
        with self.path.open("rb") as file:
            yield pa.table(pa.ipc.open_file(file).get_batch(self.batch_number))


@dataclass(frozen=True)
class _KeyRange:
    """The documents whose keys lie from `low` up to `high`. They are sorted as they are read."""

    low: int
    high: int
    inputs: Sequence[Portion]

    @functools.cached_property
    def tokens(self) -> int:
        return sum(portion.tokens for portion in self.inputs)

    @functools.cached_property
    def size(self) -> int:
        return sum(portion.size for portion in self.inputs)

    @property
    def needs_dividing(self) -> bool:
        """Whether the range is too large for memory, and can be divided."""
        first = self.inputs[0]
        is_one_document = len(self.inputs) == 1 and isinstance(first, _Spill) and first.documents == 1
        is_too_narrow = self.high - self.low < FAN_OUT
        return self.size > IN_MEMORY and not is_one_document and not is_too_narrow

    def tables(self) -> Iterator[pa.Table]:
        table = pa.concat_tables(tables_of(self.inputs)).combine_chunks()
        order = np.argsort(table[SHUFFLE_KEY].to_numpy(), kind="stable")
        for start in range(0, len(order), _DOCUMENTS_PER_TABLE):
            yield table.take(order[start : start + _DOCUMENTS_PER_TABLE])


class _ScatterTask(NamedTuple):
    """Documents that one worker deals out over some ranges of keys."""

    bounds: list[int]  # of the ranges: one more than there are ranges
    inputs: list[Portion]

    def __str__(self) -> str:
        return "a task of the shuffle"


def shuffled(portions: list[Portion], output: Output, resources: Resources) -> list[Portion]:
    """Return the same documents in the order of their keys. The spill files go to the output's scratch folder."""
    if not portions:
        return []
    ranges = [_KeyRange(0, MAX_KEY, portions)]
    while any(key_range.needs_dividing for key_range in ranges):
        ranges = _divide_large_ranges(ranges, output, resources)
    return list(ranges)


def _divide_large_ranges(ranges: list[_KeyRange], output: Output, resources: Resources) -> list[_KeyRange]:
    """Replace each range that is too large with smaller ones, and delete the spill files that this uses up."""
    large = [key_range for key_range in ranges if key_range.needs_dividing]
    kept = [key_range for key_range in ranges if not key_range.needs_dividing]
    tasks = [task for key_range in large for task in _scatter_tasks(key_range)]
    results = dict(map_tasks("Shuffling", functools.partial(_scatter, output), tasks, resources))

    spills_by_bounds: dict[tuple[int, int], list[_Spill]] = {}
    for number, task in enumerate(tasks):
        for spill in results[number]:
            low = task.bounds[spill.batch_number]
            high = task.bounds[spill.batch_number + 1]
            spills_by_bounds.setdefault((low, high), []).append(spill)
    divided = [_KeyRange(low, high, spills) for (low, high), spills in spills_by_bounds.items()]

    for path in _spill_files(large) - _spill_files(kept):
        path.unlink()
    return sorted(kept + divided, key=lambda key_range: key_range.low)


def _spill_files(ranges: list[_KeyRange]) -> set[Location]:
    return {portion.path for key_range in ranges for portion in key_range.inputs if isinstance(portion, _Spill)}


def _scatter_tasks(key_range: _KeyRange) -> list[_ScatterTask]:
    """Return the tasks that together divide a range into ranges of equal width."""
    count = min(FAN_OUT, math.ceil(_HEADROOM * key_range.size / IN_MEMORY))
    width = key_range.high - key_range.low
    bounds = [key_range.low + width * k // count for k in range(count + 1)]
    groups = _group_by_size(key_range.inputs, size_of=lambda portion: portion.size)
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


def _scatter(output: Output, task: _ScatterTask) -> list[_Spill]:
    """Write a task's documents to spill files, as many at a time as fit in memory."""
    spills = []
    for tables in _group_by_size(tables_of(task.inputs), size_of=lambda table: table.nbytes):
        documents = pa.concat_tables(tables).combine_chunks().to_batches()[0]
        tables.clear()  # or the documents would be in memory twice
        spills += _write_spill_file(output.private_path(), documents, task.bounds)
    return spills


def _write_spill_file(path: Location, documents: pa.RecordBatch, bounds: list[int]) -> list[_Spill]:
    """Write a batch for each range of keys, and return those that are not empty."""
    range_numbers = np.searchsorted(bounds[1:-1], documents[SHUFFLE_KEY].to_numpy(), "right")
    spills = []
    with path.open("wb") as file, pa.ipc.new_file(file, documents.schema) as writer:
        for number in range(len(bounds) - 1):
            batch = documents.take(np.flatnonzero(range_numbers == number))
            writer.write_batch(batch)
            if len(batch):
                tokens = len(batch[INPUT_IDS].values)
                spills.append(_Spill(path, number, tokens=tokens, size=batch.nbytes, documents=len(batch)))
    return spills
