"""What surrounds every command: logs, progress, signals, the summary line and the exit code."""

import contextlib
import functools
import gc
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import click

from tokpipe.cli.options import given
from tokpipe.cli.terminal import set_up
from tokpipe.errors import TokpipeError, TryAgainError, machine_errors
from tokpipe.log import log
from tokpipe.signals import STOP_SIGNALS, ignore_stop_signals

GRACE = 3  # seconds from a signal to the exit


class Result(NamedTuple):
    summary: dict[str, Any]
    show: Callable[[], None] | None = None  # prints it for a person
    exit_code: int = 0


def runs(command: Callable[[dict[str, Any]], Result]) -> Callable[..., None]:
    @click.option("--json", "as_json", is_flag=True, help="Print one summary line of JSON, in place of any table.")
    @click.option("--log-format", type=click.Choice(["text", "json"]), default="text", help="Of the lines on stderr.")
    @click.option("-q", "--quiet", is_flag=True, help="Log only warnings and errors.")
    @functools.wraps(command)
    def run(as_json: bool, log_format: str, quiet: bool, **values: Any) -> None:
        try:
            _catch_signals()
            start_lean()
            set_up(log_format == "json", quiet)
            with machine_errors():
                result = command(given(values))
        except KeyboardInterrupt:
            _fail(TryAgainError("Interrupted. Finished shards are kept; run the command again to go on."), as_json)
        except TokpipeError as error:
            _fail(error, as_json)
        try:
            with machine_errors(), contextlib.suppress(BrokenPipeError, KeyboardInterrupt):  # whoever stops listening
                if as_json:
                    print(json.dumps(result.summary))
                elif result.show:
                    result.show()
                sys.stdout.flush()
        except TokpipeError as error:
            _fail(TryAgainError(f"The work is done, but its summary could not be printed: {error}"), False)
        _exit(result.exit_code)

    return run


def start_lean() -> None:
    """This process is ours alone, so it can go without some things that would cost it a second."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin, with nothing to do
    gc.set_threshold(1_000_000)  # imports and tokenizer files make many objects, and little garbage
    import pyarrow as pa

    # Arrow tries once to import pandas, to see whether a list is a Series.
    sys.meta_path.insert(0, hider := _NoPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(hider)


class _NoPandas:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _catch_signals() -> None:
    def interrupt(number: int, frame: Any) -> None:
        ignore_stop_signals()  # a second one must not cut the tidying short
        raise KeyboardInterrupt

    def end_in_time() -> None:
        """Even if the main thread is inside a kernel, or a library swallows the exception. Any state resumes."""
        os.read(reader, 1)
        time.sleep(GRACE)
        os._exit(TryAgainError.exit_code)

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    threading.Thread(target=end_in_time, daemon=True).start()


def _fail(error: TokpipeError, as_json: bool) -> NoReturn:
    log.error("%s", error)
    if as_json:
        print_failure(str(error), error.exit_code)
    _exit(error.exit_code)


def print_failure(message: str, code: int) -> None:
    with contextlib.suppress(OSError):
        print(json.dumps({"error": message, "exit_code": code}), flush=True)


def _exit(code: int) -> NoReturn:
    """At once: Python's own exit would wait for threads that are inside a kernel, and free every table in turn."""
    if "ray" in sys.modules:
        sys.modules["ray"].shutdown()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(code)
