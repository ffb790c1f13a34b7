"""The errors that a user can act on, each with its exit code."""

import contextlib
import errno
from collections.abc import Iterator


class TokpipeError(Exception):
    """A problem with the settings, the data or the machine. The message says what to do."""

    exit_code = 1


class UsageError(TokpipeError):
    exit_code = 2


class InputError(TokpipeError):
    exit_code = 3


class TextRefusedError(InputError):
    """Another library failed on one text of a batch."""

    row = 0


class CheckError(TokpipeError):
    exit_code = 4


class TryAgainError(TokpipeError):
    exit_code = 75


class InputChangedError(TryAgainError):
    pass


_WRONG_PATH = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG}


@contextlib.contextmanager
def machine_errors() -> Iterator[None]:
    """Turn failures of storage and memory, which are no bugs, into errors with a remedy."""
    try:
        yield
    except MemoryError as error:
        raise TryAgainError("Out of memory. Use fewer --workers or a smaller --sample, or allow more.") from error
    except OSError as error:
        what = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        if error.errno in _WRONG_PATH:
            raise UsageError(f"{what}. Check the path and its permissions.") from error
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Check the storage"
        raise TryAgainError(f"{what}. {remedy} and run the command again.") from error
