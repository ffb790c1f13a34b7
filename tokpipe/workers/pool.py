"""Local worker processes. Unlike a Pool, this notices a killed worker and gives its task to another."""

import contextlib
import os
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import multiprocess
from multiprocess.connection import wait

from tokpipe.settings import urls
from tokpipe.signals import held_signals, ignore_stop_signals
from tokpipe.storage.stores import Store
from tokpipe.workers.progress import Advance
from tokpipe.workers.tasks import Link, another_try, outcomes

T = TypeVar("T")
R = TypeVar("R")

# A fork starts at once, with the kernels loaded. Off Linux, system libraries do not survive it.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class _Pipe(Link):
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


def run(
    work: Callable[[T, Link], Iterable[R]], tasks: Iterable[T], workers: int, advance: Advance
) -> Generator[R, None, None]:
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
                    kind, value = _Pipe(worker.connection).receive()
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


def _tell(worker: _Worker, value: Any) -> None:
    with contextlib.suppress(OSError):  # a dead worker is noticed when it is next read from
        _Pipe(worker.connection).send("value", value)


def _bury(worker: _Worker) -> list[tuple[Any, int]]:
    """The dead worker's task, if it had one that deserves another try."""
    worker.process.join()
    worker.connection.close()
    if worker.task is None:
        return []
    code = worker.process.exitcode
    fate = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
    return [another_try(worker.task, worker.failures, fate)]


def _free_worker(crew: list[_Worker], workers: int, work: Callable[..., Any]) -> _Worker | None:
    for worker in crew:
        if worker.task is None:
            return worker
    if len(crew) >= workers:
        return None
    context = multiprocess.get_context("spawn" if Store.in_use else START_METHOD)
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs, os.getpid(), urls.known), daemon=True)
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


def _serve(
    work: Callable[[Any, Link], Iterable[Any]], connection: Any, parent: int, access: dict[str, urls.Access]
) -> None:
    # Terminals and schedulers signal the whole group. The parent alone decides what that means.
    ignore_stop_signals()
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    urls.known.update(access)
    link = _Pipe(connection)
    with contextlib.suppress(EOFError, OSError):
        while True:
            _, task = link.receive()
            for kind, value in outcomes(work, task, link):
                link.send(kind, value)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.05)
    os._exit(1)
