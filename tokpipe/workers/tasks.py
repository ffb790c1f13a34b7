"""What local and Ray workers have in common: running a task, and giving it another try."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tokpipe.errors import TokpipeError, TryAgainError, machine_errors
from tokpipe.log import log

ATTEMPTS = 4


class Link:
    """A worker's line to the parent."""

    def advance(self, amount: int) -> None:
        raise NotImplementedError

    def others_need_work(self) -> bool:
        return False

    def share(self, task: Any) -> None:
        raise NotImplementedError


def outcomes(work: Callable[[Any, Link], Iterable[Any]], task: Any, link: Link) -> Iterator[tuple[str, Any]]:
    try:
        with machine_errors():
            for result in work(task, link):
                yield "result", result
        yield "done", None
    except TokpipeError as error:
        yield "error", error
    except Exception:  # noqa: BLE001 - a bug, raised again in the parent
        yield "error", RuntimeError(f"A worker failed on {task}:\n{traceback.format_exc()}")


def another_try(task: Any, failures: int, fate: str) -> tuple[Any, int]:
    if failures + 1 >= ATTEMPTS:
        raise TryAgainError(
            f"A worker {fate} on {task}, as were the {ATTEMPTS - 1} before it. "
            "If memory ran out, use fewer --workers or allow more, then run the command again."
        )
    log.warning("A worker %s on %s. Trying again.", fate, task)
    return task, failures + 1
