"""The signals with which people and schedulers ask a run to stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)


def ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextlib.contextmanager
def held_signals() -> Iterator[None]:
    """Put off the stop signals, for this thread, until the block has ended."""
    earlier_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier_mask)


@contextlib.contextmanager
def restoring_handlers() -> Iterator[None]:
    """Put the stop signals' handlers back after a block in which a library may set its own."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number, handler in handlers.items():
                signal.signal(number, handler)
