"""Workers on a Ray cluster, as the driver sees them. Each task is a Ray task that yields a stream of messages."""

import functools
import hashlib
import math
import os
import sys
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import astuple
from typing import Any, TypeAlias

from tokpipe.errors import UsageError
from tokpipe.log import counted, log
from tokpipe.settings.access import shared_accesses
from tokpipe.storage.retries import PATIENCE_VARIABLE
from tokpipe.storage.s3 import PLACE_VARIABLES
from tokpipe.workers import ray_pickling
from tokpipe.workers.progress import Advance
from tokpipe.workers.ray_session import start_ray
from tokpipe.workers.ray_worker import Assignment, make_entry_point
from tokpipe.workers.tasks import Attempt, Kind, Message, Work

# The libraries that decide a shard's bytes or a report's figures. An extra counts only if the run has imported it.
LIBRARIES = ("tokpipe", "numpy", "pyarrow", "zstandard", "xxhash", "icu4py")
EXTRAS = ("tokenizers", "sentencepiece", "tiktoken", "py3langid")

_FORWARDED_VARIABLES = (*PLACE_VARIABLES, "AWS_EC2_METADATA_DISABLED", PATIENCE_VARIABLE)
_TASKS_PER_CPU = 1.25  # in flight, so that no CPU waits for the driver
# In seconds
_COUNT_CPUS_EVERY = 5
_REFRESH_PROGRESS_EVERY = 1

Versions: TypeAlias = dict[str, str | None]  # None for a library that is not installed
Stream: TypeAlias = Any  # Ray's generator of references to what a task yields


class Cluster:
    """A connection to a cluster. `most_tasks` bounds those in flight, and `local_workers` sizes a local cluster."""

    def __init__(self, address: str | None, most_tasks: int | None, local_workers: int) -> None:
        self._ray = start_ray(address, local_workers)
        self._most_tasks = most_tasks
        self._sent: dict[str, Any] = {}
        self._checked_versions: Versions = {}
        self._entry_point = self._ray.remote(num_returns="streaming", max_retries=0)(make_entry_point())
        log.info("Ray: %s, %s", counted(len(self._nodes()), "node"), counted(self._cpus(), "CPU"))
        if not self._cpus():
            log.warning("The cluster has no CPUs yet. Waiting for a node that has some.")

    def run(self, work: Work, tasks: Iterable[Any], advance: Advance) -> Generator[Any, None, None]:
        """Yield the results of the tasks as they come. Those still running are cancelled when the generator ends."""
        waiting = deque(Attempt(task) for task in tasks)
        running: dict[Stream, Attempt] = {}
        versions = self._check_nodes()
        assignment = self._assign(work)._asdict()
        limits = self._task_limits()
        try:
            while waiting or running:
                limit = next(limits)
                while waiting and len(running) < limit:
                    attempt = waiting.popleft()
                    task = ray_pickling.dumps(attempt.task, self._sent)
                    running[self._entry_point.remote(versions, assignment, task)] = attempt
                advance(0)
                yield from self._collect(running, waiting, advance)
        finally:
            for stream in running:
                self._ray.cancel(stream, force=True)

    def _collect(self, running: dict[Stream, Attempt], waiting: deque[Attempt], advance: Advance) -> Iterator[Any]:
        """Act on one message from each task that has one, and yield those that are results."""
        for stream in self._wait_for_messages(list(running)):
            message = self._receive(stream)
            match message.kind:
                case Kind.RESULT:
                    running[stream] = running[stream].after_result()
                    yield message.value
                case Kind.PROGRESS:
                    advance(message.value)
                case Kind.DONE:
                    del running[stream]
                case Kind.ERROR:
                    raise message.value
                case Kind.LOST:
                    waiting.appendleft(running.pop(stream).after_loss(message.value))

    def _wait_for_messages(self, streams: list[Stream]) -> list[Stream]:
        """Return the streams that can be read from. After a short wait, that may be none."""
        self._ray.wait(streams, timeout=_REFRESH_PROGRESS_EVERY)  # for the first
        ready, _ = self._ray.wait(streams, num_returns=len(streams), timeout=0)
        return list(ready)

    def _receive(self, stream: Stream) -> Message:
        """Return a task's next message, or LOST if its worker is gone. Raise UsageError if its node refuses it."""
        try:
            received: Message | str = self._ray.get(next(stream))
        except StopIteration:
            return Message(Kind.LOST, "ended without a result")
        except self._ray.exceptions.RayTaskError:
            raise  # a bug, which another try would meet again
        except self._ray.exceptions.RayError as error:
            return Message(Kind.LOST, f"was lost ({type(error).__name__})")
        if isinstance(received, str):
            raise UsageError(received)
        return received

    def _task_limits(self) -> Iterator[int]:
        """Yield, whenever asked, how many tasks may be in flight. That changes as nodes come and go."""
        while True:
            limit = self._most_tasks or math.floor(self._cpus() * _TASKS_PER_CPU) + 1
            good_until = time.monotonic() + _COUNT_CPUS_EVERY
            while time.monotonic() <= good_until:
                yield limit

    def _nodes(self) -> list[str]:
        """List the ids of the nodes that can run tasks."""
        return [node["NodeID"] for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _cpus(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    def _check_nodes(self) -> Versions:
        """Check that each node has the driver's versions, and return them. A later node is checked by its tasks."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        versions = _own_versions()
        if versions == self._checked_versions:
            return versions
        checks = []
        for node in self._nodes():
            on_node = NodeAffinitySchedulingStrategy(node, soft=True)
            entry_point = self._entry_point.options(num_cpus=0, scheduling_strategy=on_node)
            checks.append(entry_point.remote(versions, assignment=None, task=b""))
        for check in checks:
            self._receive(check)
        self._checked_versions = versions
        return versions

    def _assign(self, work: Work) -> Assignment:
        pickled = ray_pickling.dumps(work, self._sent)
        return Assignment(
            work_hash=hashlib.sha256(pickled).hexdigest(),
            work=self._ray.put(pickled),
            sent=self._sent,
            accesses=[astuple(access) for access in shared_accesses()],
            environment={name: os.environ[name] for name in _FORWARDED_VARIABLES if name in os.environ},
        )


def _own_versions() -> Versions:
    from importlib import metadata

    imported_extras = [name for name in EXTRAS if name in sys.modules]
    versions: Versions = {}
    for name in (*LIBRARIES, *imported_extras):
        versions[name] = next((found.version for found in metadata.distributions(name=name)), None)
    return versions


@functools.cache
def connect(address: str | None, most_tasks: int | None, local_workers: int) -> Cluster:
    """Return the connection that all stages and verbs of this process share."""
    return Cluster(address, most_tasks, local_workers)
