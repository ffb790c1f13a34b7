"""Using a core that no worker has a task for, as in a short run or at the end of any."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar

_MOST_WAITING = 3  # calls, each of which holds its arguments in memory

ask_for_spare_core: ContextVar[Callable[[], bool]] = ContextVar("ask_for_spare_core")  # a local worker sets it


def has_spare_core() -> bool:
    """Return whether the running task may use a second core now."""
    ask = ask_for_spare_core.get(None)
    return ask is not None and ask()


class SecondThread:
    """Makes calls in order, beside the caller's own work. A call's error is raised by a later method."""

    def __init__(self, executor: ThreadPoolExecutor) -> None:
        self._executor = executor
        self._waiting: deque[Future[None]] = deque()

    def call(self, function: Callable[[], None]) -> None:
        self.wait(until=_MOST_WAITING - 1)
        self._waiting.append(self._executor.submit(function))

    def wait(self, until: int = 0) -> None:
        """Wait until only so many calls are left. Only the first error is raised, as any others follow from it."""
        while len(self._waiting) > until:
            if error := self._waiting.popleft().exception():
                self._waiting.clear()
                raise error


@contextlib.contextmanager
def second_thread() -> Iterator[SecondThread]:
    """Give a thread that starts at its first call. All its calls have ended when the block has."""
    with ThreadPoolExecutor(1) as executor:
        thread = SecondThread(executor)
        try:
            yield thread
        finally:
            thread.wait()  # a call's error goes before a later one of the caller, as it would on one thread
