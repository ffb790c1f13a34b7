"""A pass of the workers over the shards' small columns. It reads no ids."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import PlacedShard
from tokpipe.dataset.shard_reader import open_shard
from tokpipe.exports.selection import SELECTION_COLUMNS, Candidates, Selection
from tokpipe.settings import Resources
from tokpipe.storage.locations import Location
from tokpipe.workers.executor import map_tasks

R = TypeVar("R")


@dataclass(frozen=True)
class ShardPass:
    """Asks one question of each of some shards."""

    dataset: Location
    layout: Layout
    shards: list[PlacedShard]
    selection: Selection
    resources: Resources

    def ask(self, title: str, question: Callable[[Candidates], R]) -> Iterator[tuple[int, R]]:
        """Yield each shard's place in `shards` with the answer for its documents, in any order."""
        answer = functools.partial(_answer, self.dataset, self.layout, self.selection, question)
        return map_tasks(title, answer, self.shards, self.resources)


def _answer(
    dataset: Location, layout: Layout, selection: Selection, question: Callable[[Candidates], R], placed: PlacedShard
) -> R:
    with open_shard(dataset, placed.shard, layout) as file:
        table = file.read(SELECTION_COLUMNS, use_threads=False)
        return question(selection.candidates(table, placed.documents_before))
