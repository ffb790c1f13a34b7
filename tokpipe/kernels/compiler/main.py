"""The compiler's process, which machine_code/compiling.py starts."""

import functools
import importlib
import pickle
import sys

from tokpipe.kernels.compiler.backend import emit_object
from tokpipe.kernels.compiler.frontend import translate
from tokpipe.kernels.machine_code.compiling import RESULT_MARK
from tokpipe.kernels.machine_code.sources import SOURCE_DIGEST, SourceChangedError, check_source_unchanged


def main() -> None:
    """Read a pickled list of `CodeFile` from stdin. Write the source's digest and their object code to stdout."""
    files = pickle.load(sys.stdin.buffer)
    for file in files:
        importlib.import_module(file.module)
    sys.pycache_prefix = None  # what Numba imports from here on may come from its bytecode
    try:
        check_source_unchanged()
    except SourceChangedError:
        _write_result(digest=None, codes=[])
        return
    translate_once = functools.cache(translate)
    _write_result(SOURCE_DIGEST, [emit_object(translate_once(file.module), file.variant) for file in files])


def _write_result(digest: str | None, codes: list[bytes]) -> None:
    sys.stdout.buffer.write(RESULT_MARK + pickle.dumps((digest, codes)))
