"""What local and Ray workers have in common: running a task, telling the parent of it, and trying it again."""

import enum
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from tokpipe.errors import TokpipeError, TryAgainError, address_space_limit, machine_errors, out_of_memory
from tokpipe.log import log

ATTEMPTS = 4  # at a task whose workers keep dying or hanging


class Link:
    """What a running task can tell or ask the parent."""

    def advance(self, amount: int) -> None:
        """Move the progress display on."""
        raise NotImplementedError

    def others_need_work(self) -> bool:
        """Return whether a task given to `share` would keep another worker from idling."""
        return False

    def share(self, task: Any) -> None:
        """Hand the parent a new task for the next free worker."""
        raise NotImplementedError


Work: TypeAlias = Callable[[Any, Link], Iterable[Any]]  # takes a task, and yields its results


class Kind(enum.Enum):
    """What a message says. The comments name its value, if it has one."""

    # From a worker
    RESULT = enum.auto()  # one that the task yielded
    PROGRESS = enum.auto()  # the amount
    WARNING = enum.auto()  # its text
    DONE = enum.auto()
    ERROR = enum.auto()  # the exception to raise
    ASK_IF_OTHERS_NEED_WORK = enum.auto()
    SHARED_TASK = enum.auto()  # the task
    # From the parent
    TASK = enum.auto()  # the task
    ANSWER = enum.auto()  # whether others need work
    SPARE_CORE = enum.auto()  # whether the worker may use a second core from now on
    # In place of a message from a worker that is gone
    LOST = enum.auto()  # what became of it, to follow "A worker"


class Message(NamedTuple):
    kind: Kind
    value: Any = None


def run_task(work: Work, task: Any, link: Link) -> Iterator[Message]:
    """Run a task in a worker. Yield a message for each result, and then one that it is done or has failed."""
    try:
        with machine_errors():
            for result in work(task, link):
                yield Message(Kind.RESULT, result)
        yield Message(Kind.DONE)
    except TokpipeError as error:
        yield Message(Kind.ERROR, error)
    except Exception:  # noqa: BLE001 - a bug, raised again in the parent
        yield Message(Kind.ERROR, RuntimeError(f"A worker failed on {task}:\n{traceback.format_exc()}"))


class Attempt(NamedTuple):
    """A task that is waiting or running."""

    task: Any
    failures: int = 0  # workers that it has lost since its last result

    def after_result(self) -> "Attempt":
        return Attempt(self.task)

    def after_loss(self, how: str, has_crashed: bool = False) -> "Attempt":
        """Return the next attempt after its worker died, or raise TryAgainError if this was the last.

        A worker has crashed if it ended by itself, as a library makes it do at the limit of `ulimit -v`.
        """
        failures = self.failures + 1
        if failures >= ATTEMPTS:
            problem = f"A worker {how} on {self.task}, as with the {ATTEMPTS - 1} before it."
            if has_crashed and address_space_limit():
                raise out_of_memory(problem)
            raise TryAgainError(
                f"{problem} If memory ran out, use fewer --workers or allow more, then run the command again."
            )
        log.warning("A worker %s on %s. Trying again.", how, self.task)
        return Attempt(self.task, failures)
