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

from tokpipe.log import counted, log
from tokpipe.settings.sizes import format_size
from tokpipe.text.showing import visible
from tokpipe.workers import progress

if TYPE_CHECKING:
    from rich.console import Console

SECONDS_BETWEEN_LINES = 10.0
SECONDS_BETWEEN_BARS = 0.1
_COLOURS = {"warning": "yellow", "error": "red"}


def set_up_logging(as_json: bool, quiet: bool) -> None:
    """Send the package's log and progress to stderr, in the form that suits what is there."""
    _prepare_streams()
    has_bars = sys.stderr.isatty() and not as_json and not quiet and not _console().is_dumb_terminal
    log.addHandler(_StderrHandler(as_json, has_bars))
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    log.propagate = False
    progress.display.set(_progress_as_bar if has_bars else _progress_as_lines)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whoever started us; a file that we open must not take its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@functools.cache
def _console() -> "Console":
    from rich.console import Console  # slow to load, and only a terminal needs it

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


class _StderrHandler(logging.Handler):
    """Writes each log record as one line, of text or of JSON."""

    def __init__(self, as_json: bool, has_bars: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._has_bars = has_bars

    def emit(self, record: logging.LogRecord) -> None:
        # A notice is logged as a warning so that it passes --quiet, but it is shown as plain information.
        level = "info" if hasattr(record, "notice") else record.levelname.lower()
        line = _json_line(record, level) if self._as_json else _text_line(record, level)
        if self._has_bars:  # the console moves the bar out of the way
            _console().print(line, style=_COLOURS.get(level), soft_wrap=True)
            return
        with contextlib.suppress(OSError):  # a full or closed log must not cost the run
            print(line, file=sys.stderr, flush=True)


def _json_line(record: logging.LogRecord, level: str) -> str:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    fields = getattr(record, "fields", {})
    return json.dumps({"time": now, "level": level, "message": record.getMessage(), **fields})


def _text_line(record: logging.LogRecord, level: str) -> str:
    message = visible(record.getMessage())
    return message if level == "info" else f"{level.capitalize()}: {message}"


class _Meter:
    """How far a stage is, and how fast it goes."""

    def __init__(self, total: int, unit: str, seconds_between: float) -> None:
        self.done = 0
        self._total = total
        self._unit = unit
        self._seconds_between = seconds_between
        self._started = time.monotonic()
        self._last_shown = self._started

    def add(self, amount: int) -> bool:
        """Count more work as done, and say whether it is time to show the progress again."""
        self.done = min(self.done + amount, self._total)
        now = time.monotonic()
        if now - self._last_shown < self._seconds_between:
            return False
        self._last_shown = now
        return True

    def so_far(self) -> str:
        """Describe a stage that is under way, as in "40%, 12 MB/s, 0:01:30 left"."""
        rate = self.done / self._seconds_spent()
        left = datetime.timedelta(seconds=round((self._total - self.done) / rate)) if rate else "-:--:--"
        return f"{self.done / max(1, self._total):.0%}, {self._amount(rate)}/s, {left} left"

    def in_all(self) -> str:
        """Describe a stage that has ended, as in "1.8 GB in 150.0 s, 12 MB/s"."""
        seconds = self._seconds_spent()
        return f"{self._amount(self.done)} in {seconds:.1f} s, {self._amount(self.done / seconds)}/s"

    def _seconds_spent(self) -> float:
        return max(time.monotonic() - self._started, 1e-6)

    def _amount(self, number: float) -> str:
        if self._unit == "bytes":
            return format_size(number)
        return counted(round(number), self._unit.removesuffix("s"))


@contextlib.contextmanager
def _progress_as_lines(title: str, total: int, unit: str) -> Iterator[progress.Advance]:
    meter = _Meter(total, unit, SECONDS_BETWEEN_LINES)

    def log_line(description: str) -> None:
        fields = {"stage": title, "done": meter.done, "total": total, "unit": unit}
        log.info("%s: %s", title, description, extra={"fields": fields})

    def advance(amount: int) -> None:
        if meter.add(amount):
            log_line(meter.so_far())

    yield advance
    log_line(meter.in_all())


@contextlib.contextmanager
def _progress_as_bar(title: str, total: int, unit: str) -> Iterator[progress.Advance]:
    from rich.progress import BarColumn, Progress, TextColumn

    meter = _Meter(total, unit, SECONDS_BETWEEN_BARS)
    bar = Progress(
        TextColumn(title),
        BarColumn(),
        TextColumn("{task.description}"),
        console=_console(),
        transient=True,
        # No refresh thread and no redirected streams: workers are forked while the bar is up.
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    with bar:
        task = bar.add_task(meter.so_far(), total=total)

        def advance(amount: int) -> None:
            if meter.add(amount):
                bar.update(task, completed=meter.done, description=meter.so_far(), refresh=True)

        yield advance
    log.info("%s: %s", title, meter.in_all())
