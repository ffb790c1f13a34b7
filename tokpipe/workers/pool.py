"""Local worker processes. Unlike multiprocessing's Pool, this gives the task of one that dies or hangs to another."""

import contextlib
import os
import select
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeVar

import multiprocess
from multiprocess.connection import Connection, wait

from tokpipe.forks import is_running_on_another_thread
from tokpipe.log import log
from tokpipe.settings.access import shared_accesses
from tokpipe.signals import held_signals
from tokpipe.storage.stores import Store
from tokpipe.workers import stalls
from tokpipe.workers.processes import Forked, Process, Spawned, pickled
from tokpipe.workers.progress import Advance
from tokpipe.workers.serving import receive, send
from tokpipe.workers.tasks import Attempt, Kind, Link, Message, Work

T = TypeVar("T")
R = TypeVar("R")

# A fork starts at once, with the kernels loaded. Off Linux, system libraries do not survive it.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

# In seconds
_LOOK_EVERY = 1  # at the workers that have sent nothing, and at the progress display
_LONGEST_END = 10  # for killed workers to be gone; one that is stuck in a file system may never be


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


class _Worker:
    """A worker, as the parent sees it."""

    def __init__(self, process: Process, connection: Any) -> None:
        self.process = process
        self.connection = connection
        self.attempt: Attempt | None = None  # None while it is idle
        self.has_spare_core = False  # as it was last told
        self._stall = stalls.Stall(process.pid)
        self._hangs = False

    def send(self, message: Message) -> None:
        with self.sending():
            send(self.connection, message)

    def has_room(self) -> bool:
        """Return whether a small message can be sent without waiting. Many a task reads none until it ends."""
        poller = select.poll()
        poller.register(self.connection, select.POLLOUT)
        return bool(poller.poll(0))

    @contextlib.contextmanager
    def sending(self) -> Iterator[None]:
        """Leave it to the next look to notice a worker that takes no message."""
        try:
            yield
        except BlockingIOError:
            self._hangs = True
        except OSError:
            pass
        self._stall.reset()

    def receive(self) -> Message:
        """Return the message that it has begun to send, or LOST."""
        try:
            message = receive(self.connection)
        except BlockingIOError:
            return self._given_up()
        except (EOFError, OSError):
            self.process.wait(_LONGEST_END)
            return self._ended()
        self._stall.reset()
        return message

    def look(self) -> Message | None:
        """Return LOST if it has died or hangs. Its connection stays open if another process has inherited that."""
        if self.process.exit_code() is not None and not self.connection.poll():
            return self._ended()
        if self._hangs or (self.attempt and self._stall.is_too_long()):
            return self._given_up()
        return None

    def _given_up(self) -> Message:
        return Message(Kind.LOST, f"hung for {stalls.PATIENCE} seconds")

    def _ended(self) -> Message:
        code = self.process.exit_code()
        if code is None:
            return Message(Kind.LOST, "hung up")
        return Message(Kind.LOST, f"was ended by signal {-code}" if code < 0 else f"exited with code {code}")


class _Pool:
    """Deals tasks to workers, which it starts as they are needed."""

    def __init__(self, work: Work, tasks: Iterable[Any], most_workers: int, advance: Advance, may_fork: bool) -> None:
        self._arguments = (work, os.getpid(), shared_accesses())  # for `serve`
        self._pickled_arguments = b""
        self._may_fork = may_fork
        self._waiting = deque(Attempt(task) for task in tasks)
        self._most_workers = most_workers
        self._advance = advance
        self._workers: list[_Worker] = []
        self._next_look = time.monotonic() + _LOOK_EVERY

    def results(self) -> Iterator[Any]:
        while self._waiting or any(worker.attempt for worker in self._workers):
            self._deal_tasks()
            self._deal_spare_cores()
            for worker, message in self._next_messages():
                self._act_on(message, worker)
                if message.kind is Kind.RESULT:
                    yield message.value
                elif message.kind is Kind.WARNING:
                    log.warning("%s", message.value)

    def kill(self) -> None:
        _end(self._workers)

    def _deal_tasks(self) -> None:
        while self._waiting:
            worker = self._idle_worker()
            if worker is None:
                return
            worker.attempt = self._waiting.popleft()
            worker.send(Message(Kind.TASK, worker.attempt.task))

    def _deal_spare_cores(self) -> None:
        """Let as many busy workers use a second core as there are workers without a task."""
        busy = [worker for worker in self._workers if worker.attempt]
        for place, worker in enumerate(busy):
            has_spare_core = place < self._most_workers - len(busy)
            if has_spare_core != worker.has_spare_core and worker.has_room():
                worker.has_spare_core = has_spare_core
                worker.send(Message(Kind.SPARE_CORE, has_spare_core))

    def _next_messages(self) -> Iterator[tuple[_Worker, Message]]:
        """Yield what the workers have sent, and LOST for those that are. After a short wait, that may be nothing."""
        ready = wait([worker.connection for worker in self._workers], timeout=_LOOK_EVERY)
        self._advance(0)
        is_time_to_look = time.monotonic() >= self._next_look
        if is_time_to_look:
            self._next_look = time.monotonic() + _LOOK_EVERY
        for worker in list(self._workers):
            if worker.connection in ready:
                yield worker, worker.receive()
            elif is_time_to_look and (loss := worker.look()):
                yield worker, loss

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
        """Forget a lost worker, and put its task first in line."""
        self._workers.remove(worker)
        has_crashed = worker.process.exit_code() not in (None, -signal.SIGKILL)
        _end([worker])
        if worker.attempt:
            self._waiting.appendleft(worker.attempt.after_loss(how, has_crashed))

    def _idle_worker(self) -> _Worker | None:
        for worker in self._workers:
            if worker.attempt is None:
                return worker
        if len(self._workers) < self._most_workers:
            return self._start_worker()
        return None

    def _start_worker(self) -> _Worker:
        forks = self._may_fork and _can_fork()
        parent_end, worker_end = _connections()
        # Signals are held until the worker is on the list of those to kill, and has set its own handlers.
        with worker_end, held_signals():
            process = Forked(worker_end, self._arguments) if forks else Spawned(worker_end)
            worker = _Worker(process, parent_end)
            self._workers.append(worker)
        if not forks:
            self._pickled_arguments = self._pickled_arguments or pickled(self._arguments)
            with worker.sending():
                parent_end.send_bytes(self._pickled_arguments)
        return worker


def _can_fork() -> bool:
    if START_METHOD != "fork" or Store.in_use:
        return False
    if multiprocess.current_process().daemon:  # as in `datasets.map`; multiprocess lets it have no children
        return False
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # multiprocess would never learn of a child's end
        return False
    return not is_running_on_another_thread()  # which may be holding a lock in any library that tokpipe uses


def _connections() -> tuple[Any, Any]:
    """Return the parent's end and the worker's."""
    ends = socket.socketpair()
    for end in ends:
        end.setblocking(True)  # whatever default timeout the host has set
    parent_end, worker_end = ends
    stalls.limit_waits(parent_end)
    return Connection(parent_end.detach()), Connection(worker_end.detach())


def _end(workers: list[_Worker]) -> None:
    """Kill some workers, and leave neither a zombie nor an open file of them."""
    with held_signals():
        for worker in workers:
            worker.process.kill()
        deadline = time.monotonic() + _LONGEST_END
        for worker in workers:
            worker.process.wait(max(0, deadline - time.monotonic()))
            worker.process.close()
            worker.connection.close()
