"""One writer at a time, or several that share: POSIX locks on a file system, and leases on an object store."""

import contextlib
import errno
import fcntl
import hashlib
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from tokpipe.errors import TokpipeError, TryAgainError
from tokpipe.log import log
from tokpipe.storage.locations import Location, Url

RENEW_EVERY, EXPIRY = 10, 60  # seconds
_held: set[Path] = set()  # POSIX locks do not tell the threads of one process apart

Check = Callable[[], None]  # raises if the lock has been lost


@contextlib.contextmanager
def lock(place: Location, busy: TryAgainError, shared: bool = False, wait: bool = False) -> Iterator[Check]:
    if isinstance(place, Url):
        with _Lease(place, busy, shared).held(wait) as check:
            yield check
    else:
        with _posix_lock(place.resolve(), busy, shared, wait):
            yield lambda: None


@contextlib.contextmanager
def _posix_lock(path: Path, busy: TryAgainError, shared: bool, wait: bool) -> Iterator[None]:
    """It dies with its owner, and forked workers do not inherit it."""
    if path in _held:
        raise busy
    with contextlib.ExitStack() as stack:
        _held.add(path)
        stack.callback(_held.discard, path)
        try:
            mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
            fcntl.lockf(stack.enter_context(open(path, "a+b")), mode)
        except OSError as error:
            if error.filename:
                raise
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise busy from None
            log.warning("%s cannot be locked (%s), so see to it that one run writes there.", path, error)
        yield


def _machine() -> str:
    """The same for processes that can see each other's ids."""
    marks = [socket.gethostname()]
    with contextlib.suppress(OSError):
        marks += Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]


def _has_died(name: str) -> bool:
    """Known only of a lease from this machine."""
    _, machine, process, _ = name.split("-")
    try:
        if machine == _machine():
            os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class _Lease:
    """Each run writes an object and then lists the others. Of two that start together, one at least sees the other."""

    def __init__(self, folder: Url, busy: TryAgainError, shared: bool) -> None:
        self._folder, self._busy, self._shared = folder, busy, shared
        self._own = folder / f"{'shared' if shared else 'sole'}-{_machine()}-{os.getpid()}-{uuid.uuid4().hex}"

    @contextlib.contextmanager
    def held(self, wait: bool) -> Iterator[Check]:
        attempts = 0
        while not self._take():
            if (attempts := attempts + 1) > 3 and not wait:
                raise self._busy
            time.sleep(random.uniform(0.1, 0.3) * min(attempts, 30))  # both may have stepped back
        ended = threading.Event()
        renewing = threading.Thread(target=self._renew, args=(ended,), daemon=True)
        renewing.start()
        try:
            yield self._check
        except BaseException:
            ended.set()
            release = threading.Thread(target=self._release, daemon=True)  # the store may be what failed
            release.start()
            release.join(2)
            raise
        ended.set()
        renewing.join()
        self._release()

    def _take(self) -> bool:
        self._own.write_bytes(b"lease")
        if self._rivals():
            self._own.unlink()
            return False
        return True

    def _rivals(self) -> bool:
        """Ages are by the store's own clock. An expired lease is removed, which its owner will notice."""
        leases = {name: status.st_mtime_ns for name, status in self._folder.files().items() if name.count("-") == 3}
        now = leases.pop(self._own.name, None)
        for name, renewed in list(leases.items()):
            if now and (now - renewed > EXPIRY * 10**9 or _has_died(name)):
                (self._folder / name).unlink()
                del leases[name]
        return now is None or any(not (self._shared and name.startswith("shared")) for name in leases)

    def _renew(self, ended: threading.Event) -> None:
        while not ended.wait(RENEW_EVERY):
            with contextlib.suppress(TokpipeError, OSError):
                if self._own.is_file() and not ended.is_set():
                    self._own.write_bytes(b"lease")

    def _check(self) -> None:
        if not self._own.is_file() and not (self._shared and self._take()):
            raise TryAgainError(f"Another run took over {self._folder.parent.parent} while this one was out of touch.")

    def _release(self) -> None:
        with contextlib.suppress(TokpipeError, OSError):
            self._own.unlink()
