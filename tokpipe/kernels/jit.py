"""How kernels are compiled, and where the machine code is kept between runs."""

import contextlib
import fcntl
import functools
import hashlib
import logging
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger("tokpipe")

# Kernels never allocate, so they need no reference counts, which would cost more than most of them do.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inline(function: F) -> F:
    """Mark a helper that only kernels call. It is folded into each caller."""
    dispatcher = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    # Numba would compile it again for each constant that it is called with, which folding it in takes care of.
    template_for = dispatcher.get_call_template

    def template_without_constants(positional: Any, named: Any) -> Any:
        return template_for(tuple(map(numba.types.unliteral, positional)), named)

    dispatcher.get_call_template = template_without_constants
    return cast(F, dispatcher)


def intrinsic(typer: Callable[..., Any]) -> Callable[..., int]:
    """Mark a helper that writes its own LLVM."""
    return cast(Callable[..., int], numba.extending.intrinsic(typer))


def kernel(function: F) -> F:
    """Mark a function that Python calls. It is compiled on first use and cached on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    folder = cache_folder()
    if folder is not None:
        _enable_caching(dispatcher, folder)
        _recompile_if_damaged(dispatcher._cache)
    dispatcher._compilation_chain_init_hook = lambda: None  # it imports every plug-in; compiling does so anyway
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with _compile_lock.hold(folder), event.install_listener("numba:compile", _Announcer()):
            try:
                return load_or_compile(signature)
            except OSError:  # compiled, but the cache's disk is full: the second call finds it in memory
                return load_or_compile(signature)

    dispatcher.compile = compile_once
    return cast(F, dispatcher)


def _enable_caching(dispatcher: Any, folder: Path) -> None:
    """Have Numba keep a kernel's machine code in a folder."""
    # Numba takes its folder from a global, which the user's own Numba code must find unchanged.
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_folder


def _recompile_if_damaged(cache: Any) -> None:
    """Make a kernel's cache treat a file that it cannot load as missing."""
    # The public method first imports all that Numba could compile, which takes a third of a second.
    load = cache._load_overload

    def load_or_forget(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # noqa: BLE001 - a cut or scrambled pickle can raise anything
            with contextlib.suppress(OSError):
                cache.flush()
            return None

    cache.load_overload = load_or_forget


@functools.cache
def cache_folder() -> Path | None:
    """Return the first folder for machine code that can be written to, if there is one.

    It is named after the code of all the kernels, since Numba alone misses edits to a callee's file.
    """
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for module in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(module.read_bytes())
    for root in _cache_roots():
        folder = root / digest.hexdigest()[:16]
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _cache_roots() -> Iterator[Path]:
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


class _CompileLock:
    """Lets one process compile while the others wait and then load. Numba's cache index has no lock of its own."""

    def __init__(self) -> None:
        self.held = False

    @contextlib.contextmanager
    def hold(self, folder: Path | None) -> Iterator[None]:
        with numba.core.compiler_lock.global_compiler_lock, contextlib.ExitStack() as stack:
            if folder is not None and not self.held:  # a kernel may call a kernel
                with contextlib.suppress(OSError):  # some network file systems have no locks
                    lock_file = stack.enter_context(open(folder / "lock", "ab"))
                    fcntl.lockf(lock_file, fcntl.LOCK_EX)
                self.held = True
                stack.callback(setattr, self, "held", False)
            yield


_compile_lock = _CompileLock()


class _Announcer(event.Listener):  # type: ignore[misc]
    """Tells the user when Numba starts to compile."""

    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


@functools.cache
def _announce() -> None:
    """Say, once in a process, that kernels are being compiled."""
    folder = cache_folder()
    kept = f"once; they are cached in {folder}" if folder else "for this run; set TOKPIPE_CACHE_DIR to keep them"
    log.warning("Compiling kernels %s", kept, extra={"notice": True})
