"""Object stores, through pyarrow's file systems: connecting to one, and trying again when it fails."""

import errno
import functools
import itertools
import os
import random
import re
import time
import zlib
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, unquote

from tokpipe.errors import TokpipeError, TryAgainError, UsageError
from tokpipe.extras import require
from tokpipe.log import log
from tokpipe.settings.urls import Access, access_to, redact

R = TypeVar("R")

PATIENCE = 120  # seconds for which a request is tried again, unless TOKPIPE_RETRY_SECONDS says otherwise
LONGEST_PAUSE = 8
NO_VERSION = -1
ENVIRONMENT = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION")  # that is no secret
_DENIED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|PERMISSION_DENIED|UNAUTHENTICATED|\b40[13]\b"
)
_MISSING = re.compile("NO_SUCH_BUCKET|NO_SUCH_KEY|RESOURCE_NOT_FOUND|Bucket .* not found")


class DeniedError(UsageError):
    pass


class Status(NamedTuple):
    st_size: int
    st_mtime_ns: int  # or another number that changes with the content


class Store:
    """A bucket, or whatever fsspec opens."""

    in_use = False  # their libraries keep threads and connections, which a fork would not survive

    def __init__(self, origin: str, access: Access) -> None:
        from pyarrow import fs

        Store.in_use, self._access, self._fsspec = True, access, None
        scheme, _, bucket = origin.partition("://")
        try:
            if scheme in ("s3", "s3a"):
                self.files = _s3(bucket, access)
            elif scheme in ("gs", "gcs"):
                user = f"{access.user}@" * bool(access.user)
                self.files = fs.FileSystem.from_uri(f"gs://{user}{bucket}?retry_limit_seconds=5&{access.query}")[0]
            elif scheme == "memory":
                raise ValueError("each worker would have its own, and lose it")
            else:
                os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
                self._fsspec = require("fsspec", "fsspec", f"{scheme}://").filesystem(scheme, use_listings_cache=False)
                self.files = fs.PyFileSystem(fs.FSSpecHandler(self._fsspec))
        except (ValueError, TypeError, ImportError) as error:
            raise UsageError(
                f"{origin} cannot be opened: {redact(str(error))}. Check the URL and its options."
            ) from None

    def path(self, url: str) -> str:
        scheme, _, path = url.partition("://")
        if self._fsspec is None:
            return path
        user, query = self._access
        return str(
            self._fsspec._strip_protocol(f"{scheme}://{f'{user}@' * bool(user)}{path}{f'?{query}' * bool(query)}")
        )

    def path_to_write(self, url: str) -> str:
        if self._fsspec:  # some have real folders
            self._fsspec.makedirs(self.path(url).rpartition("/")[0], exist_ok=True)
        return self.path(url)

    def status(self, url: str) -> Status | None:
        """None for a folder."""
        if self._fsspec:
            return _described(self._fsspec.info(self.path(url)))
        info = self.files.get_file_info(self.path(url))
        if info.type.name == "NotFound":
            raise FileNotFoundError
        return _listed(info)

    def below(self, url: str, recursive: bool) -> dict[str, Status]:
        """The files below a folder, by their relative paths. The libraries page through long listings."""
        from pyarrow import fs

        root = self.path(url).rstrip("/")
        if self._fsspec:
            found = self._fsspec.find(root, maxdepth=None if recursive else 1, detail=True).items()
            statuses = ((path, _described(about)) for path, about in found)
        else:
            infos = self.files.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=recursive))
            statuses = ((info.path, _listed(info)) for info in infos)
        return {path[len(root) + 1 :]: status for path, status in statuses if status and len(path) > len(root)}


def _listed(info: Any) -> Status | None:
    """In whole seconds, since a listing's times are finer than those of a single object."""
    return Status(info.size, (info.mtime_ns or 0) // 10**9 * 10**9) if info.is_file else None


def _described(about: dict[str, Any]) -> Status | None:
    if about.get("type", "directory") == "directory":
        return None
    if about["size"] is None:
        raise UsageError("The server does not tell a file's size, so it cannot be read in ranges. Download it first.")
    marks = {key.lower(): value for key, value in about.items()}
    for moment in (marks.get(key) for key in ("mtime", "lastmodified", "last_modified")):
        if isinstance(moment, int | float | datetime):
            return Status(about["size"], int((moment.timestamp() if isinstance(moment, datetime) else moment) * 10**9))
    version = next((marks[key] for key in ("etag", "content-md5", "blob_id", "updated") if marks.get(key)), None)
    return Status(about["size"], NO_VERSION if version is None else zlib.crc32(str(version).encode()))


def _s3(bucket: str, access: Access) -> Any:
    from pyarrow import fs

    given, (key, _, secret) = dict(parse_qsl(access.query)), access.user.partition(":")
    endpoint = given.pop("endpoint_override", "") or next(filter(None, map(os.environ.get, ENVIRONMENT[:2])), None)
    region = given.pop("region", "") or next(filter(None, map(os.environ.get, ENVIRONMENT[2:])), None)
    options: dict[str, Any] = {"scheme": given.pop("scheme", None), "connect_timeout": 10, "request_timeout": 60}
    if given.pop("anonymous", "").lower() == "true":
        options["anonymous"] = True
    elif key:
        options |= {"access_key": unquote(key), "secret_key": unquote(secret)}
    if given:
        raise ValueError(f"its options can be endpoint_override, scheme, region and anonymous, not {min(given)}")
    if key or "anonymous" in options or os.environ.get("AWS_ACCESS_KEY_ID"):
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # nothing is needed from there
    if endpoint and "://" in endpoint:
        options["scheme"], endpoint = endpoint.rstrip("/").split("://", 1)
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    options |= {"retry_strategy": fs.AwsStandardS3RetryStrategy(1), "background_writes": False}
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_delayed_open=True, **options)


@functools.cache
def _connect(origin: str, access: Access, *surroundings: object) -> Store:
    return Store(origin, access)


def request(url: str, action: Callable[[Store], R]) -> R:
    """Do something that may be done twice, with growing pauses for as long as the store fails."""
    origin, started = "/".join(url.split("/", 3)[:3]), time.monotonic()
    surroundings = os.getpid(), *map(os.environ.get, (*ENVIRONMENT, "AWS_ACCESS_KEY_ID"))
    try:
        patience = float(os.environ.get("TOKPIPE_RETRY_SECONDS") or PATIENCE)
    except ValueError:
        raise UsageError("TOKPIPE_RETRY_SECONDS is not a number. Give seconds, such as 120.") from None
    for attempt in itertools.count():
        try:
            return action(_connect(origin, access_to(url), *surroundings))
        except (TokpipeError, MemoryError):
            raise
        except NotImplementedError:
            raise UsageError(f"{origin} does not support what tokpipe needs for {url}. Use another place.") from None
        except Exception as error:  # noqa: BLE001 - each of fsspec's back ends has its own
            # fsspec's HTTP reports any failure as a missing file.
            behind = error.__cause__ if isinstance(error, FileNotFoundError) else None
            failure = (
                behind if isinstance(behind, OSError) or getattr(behind, "status", 404) not in (404, 410) else error
            )
            cause = redact(str(failure)).strip() or type(failure).__name__
            is_missing = isinstance(failure, FileNotFoundError)
            if is_missing or _MISSING.search(cause):
                raise FileNotFoundError(errno.ENOENT, "No such object or bucket", url) from None
            if isinstance(error, PermissionError) or _DENIED.search(cause.replace(url.partition("://")[2], "")):
                raise DeniedError(f"Access to {url} is denied ({cause}). Check the credentials.") from None
        pause = min(LONGEST_PAUSE, 0.1 * 2**attempt) * random.uniform(0.5, 1)
        if time.monotonic() + pause - started > patience:
            raise TryAgainError(f"{url} cannot be reached ({cause}). Run the command again when it can.")
        if attempt == 3:
            log.warning("%s fails (%s). Trying again.", origin, cause)
        time.sleep(pause)
    raise AssertionError
