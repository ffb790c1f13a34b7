"""Running tasks, on whichever workers the settings name."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tokpipe.settings import Resources
from tokpipe.workers import cluster, pool
from tokpipe.workers.limits import worker_count
from tokpipe.workers.progress import Advance, stage
from tokpipe.workers.tasks import Link

T = TypeVar("T")
R = TypeVar("R")


def run_tasks(
    work: Callable[[T, Link], Iterable[R]], tasks: Iterable[T], workers: Resources, advance: Advance
) -> Generator[R, None, None]:
    """Yield what `work` yields, as it comes. A task whose worker dies starts over, so a result can come twice."""
    if workers.executor == "ray":
        return cluster.connect(workers.ray_address, workers.workers, worker_count(workers)).run(work, tasks, advance)
    return pool.run(work, tasks, worker_count(workers), advance)


@dataclass(frozen=True)
class _Numbered:
    number: int
    task: Any

    def __str__(self) -> str:
        return str(self.task)


def _call(function: Callable[[Any], R], numbered: _Numbered, link: Link) -> Iterator[tuple[int, R]]:
    yield numbered.number, function(numbered.task)


def map_tasks(
    title: str,
    function: Callable[[T], R],
    tasks: Sequence[T],
    workers: Resources,
    sizes: Sequence[int] = (),
    unit: str = "parts",
) -> Iterator[tuple[int, R]]:
    """Each task's number and result, once, as they come."""
    if not tasks:
        return
    waiting, numbered = dict(enumerate(sizes or [1] * len(tasks))), itertools.starmap(_Numbered, enumerate(tasks))
    with (
        stage(title, sum(waiting.values()), unit) as advance,
        contextlib.closing(run_tasks(functools.partial(_call, function), numbered, workers, advance)) as results,
    ):
        for number, result in results:
            if number in waiting:
                advance(waiting.pop(number))
                yield number, result
