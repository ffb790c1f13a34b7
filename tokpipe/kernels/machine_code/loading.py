"""Linking machine code into this process."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias

from tokpipe.forks import fork_lock
from tokpipe.kernels.machine_code.files import PREBUILT_ROOT, CodeFile, DamagedCodeError
from tokpipe.kernels.machine_code.sources import check_source_unchanged
from tokpipe.kernels.machine_code.variants import chosen_variant
from tokpipe.log import log

Entry: TypeAlias = Callable[[tuple[Any, ...]], Any]  # takes a kernel's arguments, and returns its result

_ENTRY_TYPE = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)

_engines: dict[str, Any] = {}  # by module: the LLVM execution engine that holds its machine code
_is_preloading = ContextVar("is_preloading", default=False)


class _NotCompiledError(Exception):
    """Preloading has come to a kernel that has no machine code yet."""


@contextlib.contextmanager
def preloading() -> Iterator[None]:
    """Run code that only loads kernels for workers to inherit, and end it at one that would have to be compiled.

    That is left to the first worker that needs it, so that a run which fails on its input fails before the wait.
    """
    before = _is_preloading.set(True)
    try:
        with contextlib.suppress(_NotCompiledError):
            yield
    finally:
        _is_preloading.reset(before)


def load_entry(module: str, symbol: str) -> Entry:
    """Return an entry point in the machine code of a module's kernels."""
    # A process that was forked while another thread was in llvmlite would wait for llvmlite's own lock for good.
    with fork_lock:
        variant = chosen_variant()
    code = b"" if module in _engines else _object_code(CodeFile(module, variant))
    with fork_lock:
        if module not in _engines:
            _engines[module] = _link(code)
        address = _engines[module].get_function_address(symbol)
    if not address:
        raise LookupError(f"The machine code of {module} has no {symbol}.")
    return _ENTRY_TYPE(address)


def _link(code: bytes) -> Any:
    """Return an LLVM execution engine that holds an object file, ready to run."""
    import llvmlite.binding as llvm  # slow to import, and a run may call no kernel

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    # llvmlite's memory manager keeps code and constants together, which short addresses need.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine, use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _object_code(file: CodeFile) -> bytes:
    check_source_unchanged()
    try:
        code = file.read(PREBUILT_ROOT)
    except DamagedCodeError as error:
        log.warning("%s, so it is not run. Reinstall tokpipe to mend it.", error)
        code = None
    if code is not None:
        return code

    from tokpipe.kernels.machine_code import cache  # which a sound install never needs

    if _is_preloading.get() and cache.awaits(file):
        raise _NotCompiledError
    return cache.read_or_compile(file)
