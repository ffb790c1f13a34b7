"""Stages report how far they are. Whoever runs them decides what is shown."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]
Display: TypeAlias = Callable[[str, int, str], contextlib.AbstractContextManager[Advance]]


@contextlib.contextmanager
def _silent(title: str, total: int, unit: str) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=_silent)


def stage(title: str, total: int, unit: str = "bytes") -> contextlib.AbstractContextManager[Advance]:
    return display.get()(title, total, unit)
