"""An object in a store as a file, to read or to write."""

import contextlib
import io
import os
import shutil
import tempfile
from typing import Any

from tokpipe.errors import InputChangedError, UsageError
from tokpipe.settings.sizes import GB, format_size
from tokpipe.storage.retries import request
from tokpipe.storage.stores import Store

LARGEST_OBJECT = 5 * GB  # that S3 copies in one request
_FIRST_READ = 256 << 10
_LARGEST_READ = 16 << 20


class Download(io.RawIOBase):
    """Reads an object in ranges, which double in size for as long as each follows the last."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._position = 0
        self._range = memoryview(b"")  # the last that was fetched
        self._range_start = 0
        self._read_ahead = _FIRST_READ
        self._file = request(url, lambda store: store.files.open_input_file(store.path(url)))
        self._size = int(self._file.size())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        bases = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = bases[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not self._range_start <= self._position < self._range_end:
            self._move_range(at_least=len(buffer))
        start = self._position - self._range_start
        content = self._range[start : start + len(buffer)]
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    @property
    def _range_end(self) -> int:
        return self._range_start + len(self._range)

    def _move_range(self, at_least: int) -> None:
        """Fetch the range that starts at the position."""
        if self._range and self._position == self._range_end:
            self._read_ahead = min(2 * self._read_ahead, _LARGEST_READ)
        else:
            self._read_ahead = _FIRST_READ
        size = min(max(self._read_ahead, at_least), self._size - self._position)
        self._range = memoryview(request(self._url, lambda store: self._fetch(store, size)))
        self._range_start = self._position

    def _fetch(self, store: Store, size: int) -> bytes:
        try:
            content: bytes = self._file.read_at(size, self._position)
            if len(content) < size:  # which must never pass for the end of the file
                raise OSError("the answer was cut short")
        except OSError:
            status = store.status(self._url)
            if status is None or status.st_size != self._size:
                raise InputChangedError(str(self._url)) from None
            raise
        return content


class Upload(io.BufferedWriter):
    """Gathers an object on the local disk, so that a failed request can be repeated.

    It is sent when its `with` block ends, and only if that ends without an error.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._local = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it is closed with this file
        super().__init__(self._local)

    def __exit__(self, error_type: Any, *_: Any) -> None:
        with contextlib.closing(self):
            if error_type is not None:
                return
            self.flush()
            size = self.tell()
            if size > LARGEST_OBJECT:
                raise too_large(self._url, size)
            request(self._url, lambda store: self._send(store, size))

    def _send(self, store: Store, size: int) -> None:
        self._local.seek(0)
        with store.files.open_output_stream(store.path_to_write(self._url), compression=None) as stream:
            shutil.copyfileobj(self._local, stream, _LARGEST_READ)
        status = store.status(self._url)
        if status is None or status.st_size != size:
            raise OSError("the upload was cut short")


def too_large(place: object, size: int) -> UsageError:
    """Return the error for a file that is larger than an object may be."""
    return UsageError(
        f"{place} would get a file of {format_size(size)}, and on an object store the limit is "
        f"{format_size(LARGEST_OBJECT)}. Lower --shard-size or --file-tokens, or write to a file system."
    )
