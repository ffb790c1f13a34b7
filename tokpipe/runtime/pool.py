"""Local worker processes. Unlike a Pool, this notices a killed worker and gives its task to another."""

import contextlib
import functools
import itertools
import os
import pickle
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import multiprocess
from multiprocess.connection import wait

from tokpipe.errors import TokpipeError, TryAgainError, machine_errors
from tokpipe.runtime.log import log
from tokpipe.runtime.progress import Advance, stage
from tokpipe.runtime.signals import held_signals, ignore_stop_signals

T = TypeVar("T")
R = TypeVar("R")

ATTEMPTS = 4
# A fork starts at once, with the kernels loaded. Off Linux, system libraries do not survive it.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class Link:
    """A worker's line to the parent."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def send(self, kind: str, value: Any = None) -> None:
        self._connection.send_bytes(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        return pickle.loads(self._connection.recv_bytes())

    def advance(self, amount: int) -> None:
        self.send("advance", amount)

    def others_need_work(self) -> bool:
        self.send("ask")
        return bool(self.receive()[1])

    def share(self, task: Any) -> None:
        self.send("share", task)


@dataclass
class _Worker:
    process: Any
    connection: Any
    task: Any = None
    failures: int = 0  # of the task, since it last gave a result


def run_tasks(
    work: Callable[[T, Link], Iterable[R]], tasks: Iterable[T], workers: int, advance: Advance
) -> Generator[R, None, None]:
    """Yield what `work` yields, as it comes. A task whose worker dies starts over, so a result can come twice."""
    waiting: deque[tuple[T, int]] = deque((task, 0) for task in tasks)
    crew: list[_Worker] = []
    try:
        while waiting or any(worker.task is not None for worker in crew):
            while waiting and (free := _free_worker(crew, workers, work)):
                free.task, free.failures = waiting.popleft()
                _tell(free, free.task)
            ready = wait([worker.connection for worker in crew], timeout=1)
            advance(0)
            for worker in [worker for worker in crew if worker.connection in ready]:
                try:
                    kind, value = Link(worker.connection).receive()
                except (EOFError, OSError):
                    crew.remove(worker)
                    waiting.extendleft(_bury(worker))
                    continue
                if kind == "result":
                    worker.failures = 0
                    yield value
                elif kind == "advance":
                    advance(value)
                elif kind == "ask":
                    _tell(worker, len(waiting) < workers - 1)
                elif kind == "share":
                    waiting.appendleft((value, 0))
                elif kind == "error":
                    raise value
                else:
                    worker.task = None
    finally:
        for worker in crew:
            worker.process.kill()
        for worker in crew:
            worker.process.join()
            worker.connection.close()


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
    workers: int,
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


def _tell(worker: _Worker, value: Any) -> None:
    with contextlib.suppress(OSError):  # a dead worker is noticed when it is next read from
        Link(worker.connection).send("value", value)


def _bury(worker: _Worker) -> list[tuple[Any, int]]:
    """The dead worker's task, if it had one that deserves another try."""
    worker.process.join()
    worker.connection.close()
    if worker.task is None:
        return []
    code = worker.process.exitcode
    fate = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
    if worker.failures + 1 >= ATTEMPTS:
        raise TryAgainError(
            f"A worker {fate} on {worker.task}, as were the {ATTEMPTS - 1} before it. "
            "If memory ran out, use fewer --workers or allow more, then run the command again."
        )
    log.warning("A worker %s on %s. Trying again.", fate, worker.task)
    return [(worker.task, worker.failures + 1)]


def _free_worker(crew: list[_Worker], workers: int, work: Callable[..., Any]) -> _Worker | None:
    for worker in crew:
        if worker.task is None:
            return worker
    if len(crew) >= workers:
        return None
    context = multiprocess.get_context(START_METHOD)
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs, os.getpid()), daemon=True)
    with _starting():
        process.start()
        crew.append(_Worker(process, ours))
    theirs.close()
    return crew[-1]


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    """Hold signals until the worker has set its own handlers. Hide the main script, which a spawn would run again."""
    main = vars(sys.modules["__main__"])
    hidden: dict[str, Any] = {name: main[name] for name in ("__file__", "__spec__") if name in main}
    with held_signals():
        main.update(dict.fromkeys(hidden))
        try:
            yield
        finally:
            main.update(hidden)


def _serve(work: Callable[[Any, Link], Iterable[Any]], connection: Any, parent: int) -> None:
    # Terminals and schedulers signal the whole group. The parent alone decides what that means.
    ignore_stop_signals()
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    link = Link(connection)
    with contextlib.suppress(EOFError, OSError):
        while True:
            _, task = link.receive()
            try:
                with machine_errors():
                    for result in work(task, link):
                        link.send("result", result)
                link.send("done")
            except TokpipeError as error:
                link.send("error", error)
            except Exception:  # noqa: BLE001 - a bug, raised again in the parent
                link.send("error", RuntimeError(f"A worker failed on {task}:\n{traceback.format_exc()}"))


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.05)
    os._exit(1)
