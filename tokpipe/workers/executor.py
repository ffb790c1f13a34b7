"""Running tasks, on local workers or on a cluster, as the resources say."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tokpipe.settings import Resources
from tokpipe.workers import cluster, pool
from tokpipe.workers.limits import worker_count
from tokpipe.workers.progress import Advance, showing_progress
from tokpipe.workers.tasks import Link

T = TypeVar("T")
R = TypeVar("R")


def run_tasks(
    work: Callable[[T, Link], Iterable[R]],
    tasks: Iterable[T],
    resources: Resources,
    advance: Advance,
    may_fork: bool = True,
) -> Generator[R, None, None]:
    """Yield what `work` yields, as it comes. A task whose worker dies starts over, so a result can come twice."""
    local_workers = worker_count(resources)
    if resources.executor == "ray":
        return cluster.connect(resources.ray_address, resources.workers, local_workers).run(work, tasks, advance)
    return pool.run(work, tasks, local_workers, advance, may_fork)


def map_tasks(
    title: str,
    function: Callable[[T], R],
    tasks: Sequence[T],
    resources: Resources,
    sizes: Sequence[int] = (),
    noun: str = "tasks",
    may_fork: bool = True,
) -> Iterator[tuple[int, R]]:
    """Call a function on each task. Yield each task's index and result once, as they come.

    Progress is shown under `title`. It counts the tasks' `sizes`, or else the tasks, and calls them `noun`. Without
    `may_fork`, local workers are new processes, which take longer to start.
    """
    if not tasks:
        return
    sizes_left = dict(enumerate(sizes or [1] * len(tasks)))
    numbered = (_Numbered(number, task) for number, task in enumerate(tasks))
    work = functools.partial(_call_numbered, function)
    with (
        showing_progress(title, sum(sizes_left.values()), noun) as advance,
        contextlib.closing(run_tasks(work, numbered, resources, advance, may_fork)) as results,
    ):
        for number, result in results:
            if number in sizes_left:
                advance(sizes_left.pop(number))
                yield number, result


@dataclass(frozen=True)
class _Numbered:
    """A task with its index. A message names it as it would the task."""

    number: int
    task: Any

    def __str__(self) -> str:
        return str(self.task)


def _call_numbered(function: Callable[[Any], R], numbered: _Numbered, link: Link) -> Iterator[tuple[int, R]]:
    yield numbered.number, function(numbered.task)
