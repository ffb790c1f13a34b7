"""Building all machine code ahead of time.

`python -m tokpipe.kernels.machine_code.building` brings a checkout's own up to date.
"""

import contextlib
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tokpipe.kernels.machine_code.compiling import compile_files
from tokpipe.kernels.machine_code.files import PREBUILT_ROOT, CodeFile, DamagedCodeError
from tokpipe.kernels.machine_code.sources import SOURCE_DIGEST, SOURCE_FILES
from tokpipe.kernels.machine_code.variants import PREBUILT, prebuilt_for_platform, this_machine

_KERNEL_MARK = re.compile(rb"^@kernel\b", re.MULTILINE)
_MOST_COMPILERS = 4  # at once. More would only wait for the largest module, and each takes up to 1 GB


def kernel_modules() -> list[str]:
    """Return the names of the modules that have kernels."""
    return [name for name, path in SOURCE_FILES.items() if _KERNEL_MARK.search(path.read_bytes())]


def build(root: Path) -> None:
    """Write the machine code of every variant below a root. What the package has already is copied."""
    machine = this_machine()
    variants = PREBUILT if prebuilt_for_platform(machine.triple) else (*PREBUILT, machine)

    def build_module(module: str) -> None:
        codes = {file: _prebuilt(file) for file in (CodeFile(module, variant) for variant in variants)}
        intact = {file: code for file, code in codes.items() if code is not None}
        missing = [file for file in codes if file not in intact]
        compiled = compile_files(missing) if missing else {}
        for file, code in (intact | compiled).items():
            file.write(root, code)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_COMPILERS)) as pool:
        list(pool.map(build_module, kernel_modules()))


def build_in_place() -> None:
    """Give the package itself its machine code, and remove that of any earlier source."""
    build(PREBUILT_ROOT)
    for folder in PREBUILT_ROOT.glob("*/"):
        if folder.name != SOURCE_DIGEST:
            shutil.rmtree(folder)


def _prebuilt(file: CodeFile) -> bytes | None:
    with contextlib.suppress(DamagedCodeError):
        return file.read(PREBUILT_ROOT)
    return None


if __name__ == "__main__":
    build_in_place()
