"""The hash of a span as it is stored, which tells a file that was touched or copied from one that was changed."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import xxhash

from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.storage.locations import open_source

_BUFFER_SIZE = 1 << 17
_CATCH_UP_SIZE = 1 << 20  # bytes in each read of what the reader left out


class _HashingFile(io.RawIOBase):
    """A file that hashes a span as it is read, so that it need not be fetched twice."""

    def __init__(self, file: BinaryIO, span: Span) -> None:
        self._file = file
        self._offset = 0
        self._hash = xxhash.xxh3_128()
        self._hashed_to = span.start
        self._stop = span.stop

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = self._file.seek(offset, whence)
        return self._offset

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        start = self._offset
        end = min(start + size, self._stop)
        if start <= self._hashed_to < end:  # the hash takes bytes only in their order
            self._hash.update(memoryview(buffer)[self._hashed_to - start : end - start])
            self._hashed_to = end
        self._offset += size
        return size

    def finish(self) -> str:
        """Read as much of the span as has not been hashed yet, and return its digest."""
        self.seek(self._hashed_to)
        while self._hashed_to < self._stop:
            if not self.read(min(self._stop - self._hashed_to, _CATCH_UP_SIZE)):
                break
        return self._hash.hexdigest()


@contextlib.contextmanager
def open_hashed(span: Span, facts: SpanFacts) -> Iterator[BinaryIO]:
    """Open a span's source, and put the span's digest in `facts` once it has been read."""
    with open_source(span.source.path) as file:
        hashing = _HashingFile(file, span)
        with io.BufferedReader(hashing, _BUFFER_SIZE) as buffered:
            yield cast(BinaryIO, buffered)
            facts.digest = hashing.finish()


def digest_span(span: Span) -> str:
    """Return a span's digest, reading it for that alone."""
    try:
        with open_source(span.source.path) as file:
            return _HashingFile(file, span).finish()
    except FileNotFoundError:
        span.source.check_unchanged()
        raise
