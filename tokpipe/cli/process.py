"""The life of a command's process: a lean start, the signals that stop it, and a quick exit."""

import contextlib
import os
import signal
import sys
import threading
import time
from types import FrameType
from typing import Any, NoReturn

from tokpipe.errors import TryAgainError
from tokpipe.signals import STOP_SIGNALS, ignore_stop_signals

GRACE = 3  # seconds from a stop signal to the exit


def start_lean() -> None:
    """Switch off what would cost a command a second. Only a process that is ours alone may do so."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin, with nothing to do


def keep_pandas_out() -> None:
    """Keep Arrow from importing pandas, which it tries the first time that it converts a list, and never again."""
    import pyarrow as pa

    hider = _PandasHider()
    sys.meta_path.insert(0, hider)
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(hider)


class _PandasHider:
    """An import finder under which pandas seems not to be installed."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def catch_stop_signals() -> None:
    """Turn a stop signal into KeyboardInterrupt, and end the process soon after it whatever becomes of that."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    threading.Thread(target=_watchdog, args=(reader,), daemon=True).start()


def _interrupt(number: int, frame: FrameType | None) -> None:
    ignore_stop_signals()  # a second one must not cut the tidying short
    raise KeyboardInterrupt


def _watchdog(pipe: int) -> None:
    """Exit after a stop signal even if the main thread is inside a kernel, or a library swallows the exception.

    That is safe, as a run can resume from any state.
    """
    # Python writes to the pipe the number of every signal that has a handler, a profiler's or a library's too.
    while ord(os.read(pipe, 1)) not in STOP_SIGNALS:
        pass
    time.sleep(GRACE)
    os._exit(TryAgainError.exit_code)


def exit_at_once(code: int) -> NoReturn:
    """End the process. Python's own exit would wait for threads inside a kernel, and free every table in turn."""
    if "ray" in sys.modules:
        sys.modules["ray"].shutdown()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(code)
