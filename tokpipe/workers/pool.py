"""Local worker processes. Unlike multiprocessing's Pool, this notices a killed worker and gives its task to another."""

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

from tokpipe.settings.access import Access, shared_accesses, sharing_access
from tokpipe.signals import held_signals, ignore_stop_signals
from tokpipe.storage.stores import Store
from tokpipe.workers.progress import Advance
from tokpipe.workers.tasks import Attempt, Kind, Link, Message, Work, run_task

T = TypeVar("T")
R = TypeVar("R")

# A fork starts at once, with the kernels loaded. Off Linux, system libraries do not survive it.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

# In seconds
_REFRESH_PROGRESS_EVERY = 1
_LOOK_FOR_PARENT_EVERY = 0.05


def run(
    work: Callable[[T, Link], Iterable[R]],
    tasks: Iterable[T],
    most_workers: int,
    advance: Advance,
    may_fork: bool = True,
) -> Generator[R, None, None]:
    """Yield the results of the tasks as they come. The workers are killed when the generator ends or is closed."""
    pool = _Pool(work, tasks, most_workers, advance, may_fork)
    try:
        yield from pool.results()
    finally:
        pool.kill()


def _send(connection: Any, message: Message) -> None:
    # The connection's own `send` would use dill, which is far slower.
    connection.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def _receive(connection: Any) -> Message:
    message: Message = pickle.loads(connection.recv_bytes())
    return message


@dataclass
class _Worker:
    """A worker, as the parent sees it."""

    process: Any
    connection: Any
    attempt: Attempt | None = None  # None while it is idle

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # a dead worker is noticed when it is next read from
            _send(self.connection, message)

    def receive(self) -> Message:
        """Return its next message, or LOST if it has died."""
        try:
            return _receive(self.connection)
        except (EOFError, OSError):
            self.process.join()
        code = self.process.exitcode
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return Message(Kind.LOST, how)


class _Pool:
    """Deals tasks to workers, which it starts as they are needed."""

    def __init__(self, work: Work, tasks: Iterable[Any], most_workers: int, advance: Advance, may_fork: bool) -> None:
        self._work = work
        self._may_fork = may_fork
        self._waiting = deque(Attempt(task) for task in tasks)
        self._most_workers = most_workers
        self._advance = advance
        self._workers: list[_Worker] = []

    def results(self) -> Iterator[Any]:
        while self._waiting or any(worker.attempt for worker in self._workers):
            self._deal_tasks()
            for worker in self._wait_for_messages():
                message = worker.receive()
                self._act_on(message, worker)
                if message.kind is Kind.RESULT:
                    yield message.value

    def kill(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.process.join()
            worker.connection.close()

    def _deal_tasks(self) -> None:
        while self._waiting:
            worker = self._idle_worker()
            if worker is None:
                return
            worker.attempt = self._waiting.popleft()
            worker.send(Message(Kind.TASK, worker.attempt.task))

    def _wait_for_messages(self) -> list[_Worker]:
        """Return the workers that have sent something or have died. After a short wait, that may be none."""
        ready = wait([worker.connection for worker in self._workers], timeout=_REFRESH_PROGRESS_EVERY)
        self._advance(0)
        return [worker for worker in self._workers if worker.connection in ready]

    def _act_on(self, message: Message, worker: _Worker) -> None:
        match message.kind:
            case Kind.RESULT:
                assert worker.attempt
                worker.attempt = worker.attempt.after_result()
            case Kind.PROGRESS:
                self._advance(message.value)
            case Kind.ASK_IF_OTHERS_NEED_WORK:
                other_workers = self._most_workers - 1
                worker.send(Message(Kind.ANSWER, len(self._waiting) < other_workers))
            case Kind.SHARED_TASK:
                self._waiting.appendleft(Attempt(message.value))
            case Kind.DONE:
                worker.attempt = None
            case Kind.ERROR:
                raise message.value
            case Kind.LOST:
                self._remove(worker, how=message.value)

    def _remove(self, worker: _Worker, how: str) -> None:
        """Forget a dead worker, and put its task first in line."""
        self._workers.remove(worker)
        worker.connection.close()
        if worker.attempt:
            self._waiting.appendleft(worker.attempt.after_loss(how))

    def _idle_worker(self) -> _Worker | None:
        for worker in self._workers:
            if worker.attempt is None:
                return worker
        if len(self._workers) < self._most_workers:
            return self._start_worker()
        return None

    def _start_worker(self) -> _Worker:
        context = multiprocess.get_context(START_METHOD if self._may_fork and not Store.in_use else "spawn")
        parent_end, worker_end = context.Pipe()
        arguments = (self._work, worker_end, os.getpid(), shared_accesses())
        worker = _Worker(context.Process(target=_serve, args=arguments, daemon=True), parent_end)
        # Signals are held until the worker is on the list of those to kill, and has set its own handlers.
        with held_signals(), _main_script_hidden():
            worker.process.start()
            self._workers.append(worker)
        worker_end.close()
        return worker


@contextlib.contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep a spawned process from running the user's script again."""
    main = vars(sys.modules["__main__"])
    hidden: dict[str, Any] = {name: main[name] for name in ("__file__", "__spec__") if name in main}
    main.update(dict.fromkeys(hidden))
    try:
        yield
    finally:
        main.update(hidden)


# The rest runs in the workers.


class _PipeLink(Link):
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def advance(self, amount: int) -> None:
        _send(self._connection, Message(Kind.PROGRESS, amount))

    def others_need_work(self) -> bool:
        _send(self._connection, Message(Kind.ASK_IF_OTHERS_NEED_WORK))
        return bool(_receive(self._connection).value)

    def share(self, task: Any) -> None:
        _send(self._connection, Message(Kind.SHARED_TASK, task))


def _serve(work: Work, connection: Any, parent_pid: int, accesses: list[Access]) -> None:
    """Run each task that the parent sends, until it hangs up."""
    ignore_stop_signals()  # terminals and schedulers signal the whole group, and the parent decides what that means
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    link = _PipeLink(connection)
    with sharing_access(accesses), contextlib.suppress(EOFError, OSError):
        while True:
            task = _receive(connection).value
            for message in run_task(work, task, link):
                _send(connection, message)


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_LOOK_FOR_PARENT_EVERY)
    os._exit(1)
