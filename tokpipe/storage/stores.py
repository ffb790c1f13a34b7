"""Connections to object stores: to S3 and GCS through pyarrow, and to the others through fsspec."""

import os
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from tokpipe.errors import UsageError
from tokpipe.extras import require
from tokpipe.settings.access import Access, redact
from tokpipe.storage import s3

NANOSECONDS = 10**9  # in a second
NO_VERSION = -1  # as `st_mtime_ns`, where a server gives neither a time nor an ETag

_GCS_RETRY_SECONDS = 5  # of pyarrow's own retries, within each of ours
# The names, in lower case, under which fsspec's back ends give a file's time, or another mark of its content.
_TIME_KEYS = ("mtime", "lastmodified", "last_modified")
_VERSION_KEYS = ("etag", "content-md5", "blob_id", "updated")


class Status(NamedTuple):
    """What is known of an object, under the names that os.stat gives it."""

    st_size: int
    st_mtime_ns: int  # or another number that changes with the content


class Store(ABC):
    """A bucket, or whatever fsspec opens. `files` is its pyarrow file system."""

    in_use = False  # by this process: their libraries keep threads and connections, which a fork would not survive

    def __init__(self, files: Any) -> None:
        self.files = files

    @abstractmethod
    def path(self, url: str) -> str:
        """Return the path by which `files` knows a URL."""

    def path_to_write(self, url: str) -> str:
        """Return the same, once a file can be written there."""
        return self.path(url)

    @abstractmethod
    def status(self, url: str) -> Status | None:
        """Return a file's status, or None for a folder. Raise FileNotFoundError if it is neither."""

    def below(self, url: str, recursive: bool) -> dict[str, Status]:
        """Return the files below a folder, by their relative paths."""
        root = self.path(url).rstrip("/")
        files = {}
        for path, status in self._list(root, recursive):
            if status and len(path) > len(root):
                files[path[len(root) + 1 :]] = status
        return files

    @abstractmethod
    def _list(self, root: str, recursive: bool) -> Iterator[tuple[str, Status | None]]:
        """Yield the path and status of all that is in a folder. The libraries page through long listings."""


class _ArrowStore(Store):
    def path(self, url: str) -> str:
        return url.partition("://")[2]

    def status(self, url: str) -> Status | None:
        info = self.files.get_file_info(self.path(url))
        if info.type.name == "NotFound":
            raise FileNotFoundError
        return _arrow_status(info)

    def _list(self, root: str, recursive: bool) -> Iterator[tuple[str, Status | None]]:
        from pyarrow import fs

        selector = fs.FileSelector(root, allow_not_found=True, recursive=recursive)
        for info in self.files.get_file_info(selector):
            yield info.path, _arrow_status(info)


def _arrow_status(info: Any) -> Status | None:
    if not info.is_file:
        return None
    seconds = (info.mtime_ns or 0) // NANOSECONDS  # a listing's times are finer than those of a single object
    return Status(info.size, seconds * NANOSECONDS)


class _FsspecStore(Store):
    def __init__(self, scheme: str, user: str, query: str) -> None:
        from pyarrow import fs

        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        self._fsspec = require("fsspec", "fsspec", f"{scheme}://")
        self._backend = self._fsspec.filesystem(scheme, use_listings_cache=False)
        self._before_place = f"{user}@" if user else ""
        self._after_place = f"?{query}" if query else ""
        super().__init__(fs.PyFileSystem(fs.FSSpecHandler(self._backend)))

    def path(self, url: str) -> str:
        scheme, _, place = url.partition("://")
        as_given = f"{scheme}://{self._before_place}{place}{self._after_place}"
        return str(self._fsspec.core.strip_protocol(as_given))

    def path_to_write(self, url: str) -> str:
        path = self.path(url)
        self._backend.makedirs(path.rpartition("/")[0], exist_ok=True)  # some back ends have real folders
        return path

    def status(self, url: str) -> Status | None:
        return _fsspec_status(self._backend.info(self.path(url)))

    def _list(self, root: str, recursive: bool) -> Iterator[tuple[str, Status | None]]:
        found = self._backend.find(root, maxdepth=None if recursive else 1, detail=True)
        for path, info in found.items():
            yield path, _fsspec_status(info)


def _fsspec_status(info: dict[str, Any]) -> Status | None:
    if info.get("type", "directory") == "directory":
        return None
    if info["size"] is None:
        raise UsageError("The server does not tell a file's size, so it cannot be read in ranges. Download it first.")
    return Status(info["size"], _version({key.lower(): value for key, value in info.items()}))


def _version(info: dict[str, Any]) -> int:
    """Return a file's time in nanoseconds, or else a hash of its ETag or the like, or else NO_VERSION."""
    for key in _TIME_KEYS:
        moment = info.get(key)
        if isinstance(moment, datetime):
            moment = moment.timestamp()
        if isinstance(moment, int | float):
            return int(moment * NANOSECONDS)
    for key in _VERSION_KEYS:
        if info.get(key):
            return zlib.crc32(str(info[key]).encode())
    return NO_VERSION


# A connection ends with the last URL that has its credentials, so a Store must not keep the Access itself.
_connections: weakref.WeakKeyDictionary[Access, dict[tuple[object, ...], Store]] = weakref.WeakKeyDictionary()


def connect(origin: str, access: Access) -> Store:
    """Return this process's connection to a bucket or host, which is opened anew if the AWS variables have changed."""
    variables = [os.environ.get(name) for name in (*s3.PLACE_VARIABLES, "AWS_ACCESS_KEY_ID")]
    key = (origin, os.getpid(), *variables)
    stores = _connections.setdefault(access, {})
    Store.in_use = True
    if key not in stores:
        try:
            stores[key] = _open(origin, access.user, access.query)
        except (ValueError, TypeError, ImportError) as error:
            cause = redact(str(error), access)
            raise UsageError(f"{origin} cannot be opened: {cause}. Check the URL and its options.") from None
    return stores[key]


def _open(origin: str, user: str, query: str) -> Store:
    scheme, _, bucket = origin.partition("://")
    if scheme in ("s3", "s3a"):
        return _ArrowStore(s3.open_bucket(bucket, user, query))
    if scheme in ("gs", "gcs"):
        return _ArrowStore(_open_gcs_bucket(bucket, user, query))
    if scheme == "memory":
        raise ValueError("each worker would have its own, and lose it")
    return _FsspecStore(scheme, user, query)


def _open_gcs_bucket(bucket: str, user: str, query: str) -> Any:
    from pyarrow import fs

    authority = f"{user}@{bucket}" if user else bucket
    files, _ = fs.FileSystem.from_uri(f"gs://{authority}?retry_limit_seconds={_GCS_RETRY_SECONDS}&{query}")
    return files
