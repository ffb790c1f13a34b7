"""The source that machine code is made from: every module in kernels/, as a kernel may use anything in any of them."""

import hashlib
from pathlib import Path

from tokpipe.errors import TryAgainError

KERNELS_PACKAGE = "tokpipe.kernels"
KERNELS_FOLDER = Path(__file__).parents[1]


def _find_modules() -> dict[str, Path]:
    """Return each module's file by its name, without the copies that editors keep under names that no module has."""
    modules = {}
    for path in sorted(KERNELS_FOLDER.rglob("*.py")):
        names = path.relative_to(KERNELS_FOLDER).with_suffix("").parts
        if all(name.isidentifier() for name in names):
            modules[".".join([KERNELS_PACKAGE, *names])] = path
    return modules


def _stamps() -> list[tuple[int, int]]:
    statuses = [path.stat() for path in SOURCE_FILES.values()]
    return [(status.st_mtime_ns, status.st_size) for status in statuses]


# These are taken when the first module of kernels is imported.
SOURCE_FILES = _find_modules()
_FIRST_STAMPS = _stamps()
SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCE_FILES.values())).hexdigest()[:16]


def check_source_unchanged() -> None:
    """Refuse to go on after an edit. A module that is imported after it would not fit the digest's machine code."""
    try:
        is_unchanged = _stamps() == _FIRST_STAMPS
    except FileNotFoundError:
        is_unchanged = False
    if not is_unchanged:
        raise SourceChangedError


class SourceChangedError(TryAgainError):
    """The kernels' source is no longer that which this process began with."""

    def __str__(self) -> str:
        return f"{KERNELS_FOLDER} has changed since this process began. Start it again."
