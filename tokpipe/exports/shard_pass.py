"""A pass of the workers over the shards' small columns. It reads no ids."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tokpipe.exports.input_shards import InputShard
from tokpipe.exports.selection import Candidates, Selection
from tokpipe.settings import Resources
from tokpipe.workers.executor import map_tasks

R = TypeVar("R")


@dataclass(frozen=True)
class ShardPass:
    """Asks one question of each of some shards."""

    shards: list[InputShard]
    selection: Selection
    resources: Resources

    def ask(self, title: str, question: Callable[[Candidates], R]) -> Iterator[tuple[int, R]]:
        """Yield each shard's place in `shards` with the answer for its documents, in any order."""
        return map_tasks(title, functools.partial(_answer, self.selection, question), self.shards, self.resources)


def _answer(selection: Selection, question: Callable[[Candidates], R], shard: InputShard) -> R:
    with shard.open() as file:
        return question(selection.candidates(shard, file))
