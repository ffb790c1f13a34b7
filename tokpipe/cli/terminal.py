"""Logs and progress on stderr: bars on a terminal, and plain or JSON lines anywhere else."""

import contextlib
import datetime
import functools
import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokpipe.log import log
from tokpipe.settings.fields import format_size
from tokpipe.text.showing import visible
from tokpipe.workers import progress

if TYPE_CHECKING:
    from rich.console import Console

LINE_EVERY, BAR_EVERY = 10.0, 0.1  # seconds


def set_up(as_json: bool, quiet: bool) -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whoever started us; a file that we open must not take its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    bars = sys.stderr.isatty() and not as_json and not quiet and not _console().is_dumb_terminal
    log.addHandler(_Lines(as_json, bars))
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    log.propagate = False
    progress.display.set(_bar if bars else _lines)


@functools.cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


class _Lines(logging.Handler):
    def __init__(self, as_json: bool, bars: bool) -> None:
        super().__init__()
        self._as_json, self._bars = as_json, bars

    def emit(self, record: logging.LogRecord) -> None:
        level = "info" if hasattr(record, "notice") else record.levelname.lower()
        if self._as_json:
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
            fields = {"time": now, "level": level, "message": record.getMessage(), **getattr(record, "fields", {})}
            line = json.dumps(fields)
        else:
            line = ("" if level == "info" else f"{level.capitalize()}: ") + visible(record.getMessage())
        if self._bars:
            _console().print(line, style={"warning": "yellow", "error": "red"}.get(level), soft_wrap=True)
        else:
            with contextlib.suppress(OSError):  # a full or closed log must not cost the run
                print(line, file=sys.stderr, flush=True)


class _Meter:
    def __init__(self, total: int, unit: str) -> None:
        self.total, self.unit, self.done = total, unit, 0
        self._started = self._shown = time.monotonic()

    def add(self, amount: int, every: float) -> bool:
        """Whether it is time to show it."""
        self.done = min(self.done + amount, self.total)
        if due := time.monotonic() - self._shown >= every:
            self._shown = time.monotonic()
        return due

    def describe(self, finished: bool = False) -> str:
        spent = max(time.monotonic() - self._started, 1e-6)
        rate = self.done / spent
        if finished:
            return f"{self._amount(self.done)} in {spent:.1f} s, {self._amount(rate)}/s"
        left = datetime.timedelta(seconds=round((self.total - self.done) / rate)) if rate else "-:--:--"
        return f"{self.done / max(1, self.total):.0%}, {self._amount(rate)}/s, {left} left"

    def _amount(self, number: float) -> str:
        return format_size(number) if self.unit == "bytes" else f"{number:,.0f} {self.unit}"


@contextlib.contextmanager
def _lines(title: str, total: int, unit: str) -> Iterator[progress.Advance]:
    meter = _Meter(total, unit)

    def tell(finished: bool) -> None:
        fields = {"stage": title, "done": meter.done, "total": total, "unit": unit}
        log.info("%s: %s", title, meter.describe(finished), extra={"fields": fields})

    yield lambda amount: tell(False) if meter.add(amount, LINE_EVERY) else None
    tell(True)


@contextlib.contextmanager
def _bar(title: str, total: int, unit: str) -> Iterator[progress.Advance]:
    from rich.progress import BarColumn, Progress, TextColumn

    meter = _Meter(total, unit)
    columns = TextColumn(title), BarColumn(), TextColumn("{task.description}")
    # No refresh thread and no redirected streams: workers are forked while the bar is up.
    options = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False, "transient": True}
    with Progress(*columns, console=_console(), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(meter.describe(), total=total)

        def advance(amount: int) -> None:
            if meter.add(amount, BAR_EVERY):
                bar.update(task, completed=meter.done, description=meter.describe(), refresh=True)

        yield advance
    log.info("%s: %s", title, meter.describe(finished=True))
