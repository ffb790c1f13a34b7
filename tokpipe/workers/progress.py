"""The steps of a run report how far they are. Whoever started the run decides what is shown, by setting `display`."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]  # takes the amount just done; 0 only lets the display refresh
Display: TypeAlias = Callable[[str, int, str], contextlib.AbstractContextManager[Advance]]  # title, total, noun


@contextlib.contextmanager
def _show_nothing(title: str, total: int, noun: str) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=_show_nothing)


def showing_progress(title: str, total: int, noun: str = "bytes") -> contextlib.AbstractContextManager[Advance]:
    """Show a step's progress for the length of a `with` block, which gets the function that moves it on."""
    return display.get()(title, total, noun)
