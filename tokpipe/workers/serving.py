"""What a local worker does: it runs the tasks that come through its connection, and answers through it."""

import contextlib
import logging
import os
import pickle
import threading
import time
from typing import Any

from tokpipe.log import log
from tokpipe.settings.access import Access, sharing_access
from tokpipe.signals import ignore_stop_signals
from tokpipe.storage.retries import is_in_request
from tokpipe.workers import stalls
from tokpipe.workers.spare_core import ask_for_spare_core
from tokpipe.workers.tasks import Kind, Link, Message, Work, run_task

_LOOK_FOR_PARENT_EVERY = 0.05  # seconds
_LARGE_BUFFER = 1 << 16  # bytes


def send(connection: Any, message: Message) -> None:
    """Send a message, and after it the memory of its large arrays, which pickling would copy several times.

    The connection's own `send` would use dill, which is far slower.
    """
    large: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        content = buffer.raw()
        if len(content) < _LARGE_BUFFER:
            return True
        large.append(content)
        return False

    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=is_small)
    connection.send_bytes(pickle.dumps((pickled, [len(content) for content in large])))
    for unsent in large:
        while unsent:
            unsent = unsent[os.write(connection.fileno(), unsent) :]


def receive(connection: Any) -> Message:
    pickled, sizes = pickle.loads(connection.recv_bytes())
    large = [bytearray(size) for size in sizes]
    for content in large:
        unfilled = memoryview(content)
        while unfilled:
            size = os.readv(connection.fileno(), [unfilled])
            if not size:
                raise EOFError
            unfilled = unfilled[size:]
    message: Message = pickle.loads(pickled, buffers=large)
    return message


class _PipeLink(Link):
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._sending = threading.Lock()
        self._has_spare_core = False

    def next_value(self) -> Any:
        """Wait for a task or an answer."""
        while (message := receive(self._connection)).kind is Kind.SPARE_CORE:
            self._has_spare_core = message.value
        return message.value

    def has_spare_core(self) -> bool:
        while self._connection.poll():  # during a task, nothing else comes unasked
            self._has_spare_core = receive(self._connection).value
        return self._has_spare_core

    def send(self, message: Message) -> None:
        with self._sending:
            send(self._connection, message)

    def advance(self, amount: int) -> None:
        self.send(Message(Kind.PROGRESS, amount))

    def others_need_work(self) -> bool:
        self.send(Message(Kind.ASK_IF_OTHERS_NEED_WORK))
        return bool(self.next_value())

    def share(self, task: Any) -> None:
        self.send(Message(Kind.SHARED_TASK, task))


class _ToParent(logging.Handler):
    """Passes warnings to the parent, which has the log's format and the run's summary."""

    def __init__(self, link: _PipeLink) -> None:
        super().__init__(logging.WARNING)
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        self._link.send(Message(Kind.WARNING, record.getMessage()))


def serve(connection: Any, work: Work, parent_pid: int, accesses: list[Access]) -> None:
    """Run each task that the parent sends, until it hangs up."""
    ignore_stop_signals()  # terminals and schedulers signal the whole group, and the parent decides what that means
    link = _PipeLink(connection)
    ask_for_spare_core.set(link.has_spare_core)
    if not log.hasHandlers():  # as in a spawned worker
        log.addHandler(_ToParent(link))
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    threading.Thread(target=_tell_of_waits, args=(link,), daemon=True).start()
    with sharing_access(accesses), contextlib.suppress(EOFError, OSError):
        while True:
            task = link.next_value()
            for message in run_task(work, task, link):
                link.send(message)


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_LOOK_FOR_PARENT_EVERY)
    os._exit(1)


def _tell_of_waits(link: Link) -> None:
    """Keep the parent from taking a long wait for a store for a hang."""
    with contextlib.suppress(OSError):
        while True:
            time.sleep(stalls.PATIENCE / 10)
            if is_in_request():
                link.advance(0)
