"""Requests to an object store, which are tried again for as long as it fails in a way that may pass."""

import errno
import os
import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from tokpipe.errors import TokpipeError, TryAgainError, UsageError
from tokpipe.log import log
from tokpipe.settings.access import access_to, origin_of, redact
from tokpipe.storage.stores import Store, connect

R = TypeVar("R")

PATIENCE_VARIABLE = "TOKPIPE_RETRY_SECONDS"
_DEFAULT_PATIENCE = 120  # seconds
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 8
_FAILURES_BEFORE_WARNING = 4

# HTTP statuses
_NOT_FOUND = 404
_GONE = 410

# pyarrow raises a plain OSError for most failures, so only its words tell them apart.
_DENIED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|PERMISSION_DENIED|UNAUTHENTICATED|\b40[13]\b"
)
_MISSING = re.compile("NO_SUCH_BUCKET|NO_SUCH_KEY|RESOURCE_NOT_FOUND|Bucket .* not found")


class DeniedError(UsageError):
    """The store refuses the credentials."""


def request(url: str, action: Callable[[Store], R]) -> R:
    """Return the result of an action on a URL's store. The action must be safe to repeat."""
    origin = origin_of(url)
    deadline = time.monotonic() + _patience()
    full_pause = _FIRST_PAUSE
    failures = 0
    while True:
        try:
            return action(connect(origin, access_to(url)))
        except (TokpipeError, MemoryError):
            raise
        except NotImplementedError:
            raise UsageError(f"{origin} does not support what tokpipe needs for {url}. Use another place.") from None
        except Exception as error:  # noqa: BLE001 - each of fsspec's back ends has its own
            cause = _cause_if_passing(error, url)

        pause = full_pause * random.uniform(0.5, 1)
        if time.monotonic() + pause > deadline:
            raise TryAgainError(f"{url} cannot be reached ({cause}). Run the command again when it can.")
        failures += 1
        if failures == _FAILURES_BEFORE_WARNING:
            log.warning("%s fails (%s). Trying again.", origin, cause)
        time.sleep(pause)
        full_pause = min(2 * full_pause, _LONGEST_PAUSE)


def _patience() -> float:
    """Return the seconds for which a request is tried again."""
    try:
        return float(os.environ.get(PATIENCE_VARIABLE) or _DEFAULT_PATIENCE)
    except ValueError:
        raise UsageError(f"{PATIENCE_VARIABLE} is not a number. Give seconds, such as 120.") from None


def _cause_if_passing(error: Exception, url: str) -> str:
    """Describe a failure that may pass. For one that will not, raise FileNotFoundError or DeniedError."""
    failure = _underlying(error)
    cause = redact(str(failure), access_to(url)).strip() or type(failure).__name__
    if isinstance(failure, FileNotFoundError) or _MISSING.search(cause):
        raise FileNotFoundError(errno.ENOENT, "No such object or bucket", url) from None
    without_path = cause.replace(url.partition("://")[2], "")  # which may have a 403 in it
    if isinstance(error, PermissionError) or _DENIED.search(without_path):
        raise DeniedError(f"Access to {url} is denied ({cause}). Check the credentials.") from None
    return cause


def _underlying(error: Exception) -> BaseException:
    """Return what really failed, since fsspec's HTTP back end reports any failure as a missing file."""
    behind = error.__cause__
    if not isinstance(error, FileNotFoundError) or behind is None:
        return error
    status = getattr(behind, "status", _NOT_FOUND)
    if isinstance(behind, OSError) or status not in (_NOT_FOUND, _GONE):
        return behind
    return error
