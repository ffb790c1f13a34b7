"""Steps on whole files that are the same on a disk and in an object store."""

import contextlib
import contextvars
import errno
import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tokpipe.errors import DeniedError, UsageError
from tokpipe.storage.connections import UnwritableError
from tokpipe.storage.locations import Location, Url, is_taken

R = TypeVar("R")

_PARALLEL_REQUESTS = 16
_READ_SIZE = 1 << 20
_FORMAT_WITHIN = 200  # bytes from the start of a JSON file


def has_format(path: Location, format_name: str) -> bool:
    """Return whether a JSON file names this format at its start, as each that tokpipe writes does."""
    try:
        with path.open("rb") as file:
            return f'"{format_name}"'.encode() in file.read(_FORMAT_WITHIN)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return False


@contextlib.contextmanager
def unless_read_only() -> Iterator[None]:
    """End a block quietly if a disk or a store does not let it write."""
    try:
        yield
    except (PermissionError, DeniedError, UnwritableError):
        pass
    except OSError as error:
        if error.errno != errno.EROFS:
            raise


def can_write_in(folder: Location) -> bool:
    """Return whether a file can be written in a folder, which is made if need be. A store tells that only by a try."""
    with unless_read_only():
        folder.mkdir(parents=True, exist_ok=True)
        trial = folder / uuid.uuid4().hex
        trial.write_bytes(b"")
        trial.unlink(missing_ok=True)
        return True
    return False


def hash_of(value: object) -> str:
    """Return a hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def sha256_of(buffers: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for buffer in buffers:
        digest.update(buffer)
    return digest.hexdigest()


def sha256_of_file(path: Location) -> str:
    with path.open("rb") as file:
        return sha256_of(iter(lambda: file.read(_READ_SIZE), b""))


def same_content(path: Location, content: bytes) -> bool:
    """Return whether a file exists and holds exactly this content."""
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def write_new(files: Mapping[Location, bytes]) -> None:
    """Write files outside any output folder, each whole. If one exists with other content, write none."""
    for path, content in files.items():
        if is_taken(path) and not same_content(path, content):
            raise UsageError(f"{path} exists, and would be replaced. Move it, or choose another path.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        private = path.with_name(f".{uuid.uuid4().hex}")
        try:
            private.write_bytes(content)
            sync(private)
            move(private, path)
        finally:
            private.unlink(missing_ok=True)


def move(source: Location, target: Location) -> None:
    """Put a file in the place of another, in one step. Both are on one disk, or both in one store."""
    source.replace(target)  # type: ignore[arg-type]


def sync(path: Location) -> None:
    """Wait until a file or folder is on the disk. An object in a store is safe once it is written."""
    if isinstance(path, Url):
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def for_each(function: Callable[[Location], R], places: Iterable[Location]) -> list[R]:
    """Return the function's result for each place. In a store many run at a time, as each is a round trip."""
    places = list(places)
    if not places or isinstance(places[0], Path):
        return [function(place) for place in places]
    context = contextvars.copy_context()  # it has the run's credentials, which a new thread would lack

    def call_in_context(place: Location) -> R:
        return context.copy().run(function, place)

    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(call_in_context, places))
