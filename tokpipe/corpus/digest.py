"""Opening a source. Its content hash tells a file that was touched or copied from one that was changed."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import xxhash

from tokpipe.corpus.plan import Findings, Span
from tokpipe.storage.locations import open_source


class _Hashing(io.RawIOBase):
    """Hashes a range as it is read, so that it need not be fetched twice."""

    def __init__(self, file: BinaryIO, span: Span) -> None:
        self._file, self._reached, self._stop, self._digest = file, span.start, span.stop, xxhash.xxh3_128()
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = self._file.seek(offset, whence)
        return self._place

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        end = min(self._place + size, self._stop)
        if self._place <= self._reached < end:
            self._digest.update(memoryview(buffer)[self._reached - self._place : end - self._place])
            self._reached = end
        self._place += size
        return size

    def finish(self) -> str:
        self.seek(self._reached)
        while self._reached < self._stop and self.read(min(self._stop - self._reached, 1 << 20)):
            pass
        return self._digest.hexdigest()


@contextlib.contextmanager
def opened_span(span: Span, findings: Findings) -> Iterator[BinaryIO]:
    with open_source(span.source.path) as file:
        if findings.digest is None:
            yield file
            return
        hashing = _Hashing(file, span)
        with io.BufferedReader(hashing, 1 << 17) as buffered:
            yield cast(BinaryIO, buffered)
            findings.digest = hashing.finish()


def digest_range(span: Span) -> str:
    try:
        with open_source(span.source.path) as file:
            return _Hashing(file, span).finish()
    except FileNotFoundError:
        span.source.check_unchanged()
        raise
