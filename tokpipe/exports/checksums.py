"""The checksums of an export's files. A file has one for each range that a worker wrote, so no ids are read back."""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import xxhash

from tokpipe.exports.metadata import Checksum
from tokpipe.storage.locations import Location

_READ_SIZE = 1 << 20


class Staged(NamedTuple):
    """A finished file in the scratch folder."""

    path: Location
    checksums: list[Checksum]


class ChecksumWriter:
    """Passes what is written on to a file, and takes its checksum."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._digest = xxhash.xxh3_64()
        self._size = 0

    def write(self, content: Any, /) -> int:
        size = memoryview(content).nbytes
        self._digest.update(content)
        self._file.write(content)
        self._size += size
        return size

    def checksum(self) -> Checksum:
        return Checksum(size=self._size, xxh3=self._digest.hexdigest())


def checksum_of(content: bytes) -> Checksum:
    return Checksum(size=len(content), xxh3=xxhash.xxh3_64_hexdigest(content))


def with_checksum(path: Location) -> Staged:
    """Take the checksum of a whole file."""
    return Staged(path, [range_checksum(path, 0, path.stat().st_size)])


def range_checksum(path: Location, start: int, size: int) -> Checksum:
    digest = xxhash.xxh3_64()
    for content in _read_range(path, start, size):
        digest.update(content)
    return Checksum(size=size, xxh3=digest.hexdigest())


def _read_range(path: Location, start: int, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while size and (content := file.read(min(size, _READ_SIZE))):
            size -= len(content)
            yield content
