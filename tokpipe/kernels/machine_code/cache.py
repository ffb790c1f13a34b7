"""The cache, for machine code that the package does not have."""

import contextlib
import fcntl
import functools
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tokpipe.kernels.machine_code.compiling import compile_files
from tokpipe.kernels.machine_code.files import CodeFile, DamagedCodeError
from tokpipe.kernels.machine_code.sources import SOURCE_DIGEST
from tokpipe.log import log


def awaits(file: CodeFile) -> bool:
    """Return whether there is a cache that lacks a file, so that any process can compile it for all."""
    root = _cache_root()
    return root is not None and not os.path.exists(root / file.place)


def read_or_compile(file: CodeFile) -> bytes:
    """Return a file's object code from the cache. If it is not there, compile it, and keep it if that is possible."""
    root = _cache_root()
    if root is None:
        return _compile(file)
    with _locked(root / SOURCE_DIGEST / "lock"):
        try:
            code = file.read(root)
        except DamagedCodeError as error:
            log.warning("%s, so it is compiled anew.", error)
            code = None
        if code is None:
            code = _compile(file)
            with contextlib.suppress(OSError):  # a full disk costs only time
                file.write(root, code)
    return code


def _compile(file: CodeFile) -> bytes:
    _announce()
    return compile_files([file])[file]


@functools.cache
def _announce() -> None:
    """Say, once in a process, that kernels are being compiled."""
    root = _cache_root()
    kept = f"once; they are cached in {root}" if root else "for this run; set TOKPIPE_CACHE_DIR to keep them"
    log.warning("Compiling kernels %s", kept, extra={"notice": True})


@functools.cache
def _cache_root() -> Path | None:
    """Return the first place for the cache that can be written to, if there is one."""
    for root in _possible_roots():
        folder = root / SOURCE_DIGEST
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return root
    return None


def _possible_roots() -> Iterator[Path]:
    """Yield the places where the cache may be, the preferred one first."""
    for variable, below in (("TOKPIPE_CACHE_DIR", ""), ("NUMBA_CACHE_DIR", "tokpipe"), ("XDG_CACHE_HOME", "tokpipe")):
        if os.environ.get(variable):
            yield Path(os.environ[variable], below).absolute()
    with contextlib.suppress(RuntimeError):
        yield Path.home() / ".cache" / "tokpipe"
    with contextlib.suppress(OSError):
        private = Path(tempfile.gettempdir(), f"tokpipe-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        status = private.lstat()
        others_can_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if status.st_uid == os.getuid() and not others_can_write:  # code is loaded from here
            yield private


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Let one process or thread compile, while the others wait and then load what it has made."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            lock_file = stack.enter_context(open(path, "ab"))
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, lock_file, fcntl.LOCK_UN)  # a process forked meanwhile has the file open too
        yield
