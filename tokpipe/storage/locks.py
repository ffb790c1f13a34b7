"""One writer at a time, or several that share: POSIX locks on a file system, and leases in an object store."""

import contextlib
import errno
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from tokpipe.errors import TryAgainError
from tokpipe.log import log
from tokpipe.storage.leases import Lease
from tokpipe.storage.locations import Location, Url

Check: TypeAlias = Callable[[], None]  # raises TryAgainError if the lock has been lost

_held: set[Path] = set()  # POSIX locks do not tell the threads of one process apart


@contextlib.contextmanager
def lock(place: Location, busy: TryAgainError, *, shared: bool = False, wait: bool = False) -> Iterator[Check]:
    """Hold a lock, and yield a check that it is still held. If another run has it, wait or else raise `busy`."""
    if isinstance(place, Url):
        lease = Lease(place, shared)
        with lease.held(busy, wait):
            yield lease.check
    else:
        with _posix_lock(place.resolve(), busy, shared, wait):
            yield lambda: None


@contextlib.contextmanager
def _posix_lock(path: Path, busy: TryAgainError, shared: bool, wait: bool) -> Iterator[None]:
    """Hold a lock that ends when its process does, and that forked workers do not inherit."""
    if path in _held:
        raise busy
    _held.add(path)
    try:
        with open(path, "a+b") as file:
            _lock_file(file, busy, shared, wait)
            yield
    finally:
        _held.discard(path)


def _lock_file(file: BinaryIO, busy: TryAgainError, shared: bool, wait: bool) -> None:
    """Lock a file until it is closed. On a file system without locks, warn and go on."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if not wait:
        mode |= fcntl.LOCK_NB
    try:
        fcntl.lockf(file, mode)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            raise busy from None
        log.warning("%s cannot be locked (%s), so see to it that one run writes there.", file.name, error)
