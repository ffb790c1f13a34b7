"""What surrounds every command: logs, progress, signals, the summary line and the exit code."""

import contextlib
import functools
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import click

from tokpipe.cli.options import given
from tokpipe.errors import TokpipeError, TryAgainError, machine_errors
from tokpipe.runtime.log import log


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
        from tokpipe.cli.terminal import set_up

        set_up(log_format == "json", quiet)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            signal.signal(number, _interrupt)
        try:
            with machine_errors():
                result = command(given(values))
        except KeyboardInterrupt:
            _fail(TryAgainError("Interrupted. Finished shards are kept; run the command again to go on."), as_json)
        except TokpipeError as error:
            _fail(error, as_json)
        with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):  # the work is done, whoever stops listening
            if as_json:
                print(json.dumps(result.summary))
            elif result.show:
                result.show()
        _exit(result.exit_code)

    return run


def _interrupt(number: int, frame: Any) -> None:
    for other in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(other, signal.SIG_IGN)  # a second one must not cut the tidying short
    # Should a library swallow the exception, or tidying hang, the run still ends in time. It resumes from any state.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(TryAgainError.exit_code))
    signal.alarm(3)
    raise KeyboardInterrupt


def _fail(error: TokpipeError, as_json: bool) -> NoReturn:
    log.error("%s", error)
    if as_json:
        print(json.dumps({"error": str(error), "exit_code": error.exit_code}))
    _exit(error.exit_code)


def _exit(code: int) -> NoReturn:
    """At once: Python's own exit would wait for threads that are inside a kernel, and free every table in turn."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(code)
