"""A place on a local disk or in an object store. A Url offers the part of Path that tokpipe uses."""

import contextlib
import fnmatch
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TypeAlias, cast

from tokpipe.errors import InputChangedError, UsageError
from tokpipe.settings import urls
from tokpipe.settings.fields import GB, format_size
from tokpipe.storage.stores import DeniedError, Status, Store, request

LARGEST_OBJECT = 5 * GB  # that S3 copies in one request
FIRST_READ, LARGEST_READ = 1 << 18, 1 << 24


@dataclass(frozen=True, order=True)
class Url:
    text: str

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self.text}/{name}".rstrip("/"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self.text, urls.known)

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "Url":
        return Url(self.text.rpartition("/")[0]) if self.text.count("/") > 2 else self

    def with_name(self, name: str) -> "Url":
        return self.parent / name

    def absolute(self) -> "Url":
        return self

    def resolve(self) -> "Url":
        return self

    def stat(self) -> Status:
        status = request(self.text, lambda store: store.status(self.text))
        if status is None:
            raise IsADirectoryError(21, "It is a folder", self.text)
        return status

    def _kind(self) -> str | None:
        try:
            return "file" if self.stat() else None
        except IsADirectoryError:
            return "folder"
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self._kind() is not None

    def is_file(self) -> bool:
        return self._kind() == "file"

    def is_dir(self) -> bool:
        return self._kind() == "folder"

    def files(self, recursive: bool = False) -> dict[str, Status]:
        try:
            return request(self.text, lambda store: store.below(self.text, recursive))
        except FileNotFoundError:
            return {}

    def glob(self, pattern: str) -> Iterator["Url"]:
        return (self / name for name in self.files() if fnmatch.fnmatchcase(name, pattern))

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        """A store makes folders as it needs them, and some would make one in an object's place."""
        folder = self
        with contextlib.suppress(DeniedError):  # credentials may be for one prefix
            while folder != folder.parent:
                if folder.is_file():
                    raise UsageError(f"{folder} is an object, not a folder. Choose another output folder.")
                folder = folder.parent

    def open(self, mode: str) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(_Download(self.text)) if mode == "rb" else _Upload(self))

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def write_bytes(self, content: bytes) -> None:
        with self.open("wb") as file:
            file.write(content)

    def unlink(self, missing_ok: bool = True) -> None:
        with contextlib.suppress(FileNotFoundError):
            request(self.text, lambda store: store.files.delete_file(store.path(self.text)))

    def replace(self, target: "Location") -> None:
        """A copy within the store appears whole or not at all. An upload that fails can leave a part behind."""
        request(self.text, lambda store: store.files.copy_file(store.path(self.text), store.path_to_write(str(target))))
        self.unlink()


Location: TypeAlias = Path | Url


def _revive(text: str, known: dict[str, urls.Access]) -> Url:
    urls.known.update(known)
    return Url(text)


def location(given: "str | os.PathLike[str] | Url") -> Location:
    return given if isinstance(given, Url) else listed_place(os.path.expanduser(urls.set_aside(os.fspath(given))))


def listed_place(path: str) -> Location:
    """A path that a listing gave, in which a ? or an @ is part of the name."""
    return Url(path.rstrip("/")) if urls.is_url(path) else Path(path)


def full_path(place: Location) -> str:
    return str(place) if isinstance(place, Url) else os.path.abspath(place)


def join(root: str, name: str) -> str:
    """Inputs from different places have an empty root."""
    return f"{root.rstrip('/')}/{name}" if root else name


def is_taken(place: Location) -> bool:
    return place.exists() if isinstance(place, Url) else os.path.lexists(place)


def sizes_in(folder: Location) -> dict[str, int]:
    """Of what a folder holds, if it exists; -1 for what is no file."""
    if isinstance(folder, Url):
        return {name: status.st_size for name, status in folder.files().items()}
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.stat().st_size if entry.is_file() else -1 for entry in entries}
    except FileNotFoundError:
        return {}


class _Download(io.RawIOBase):
    """Ranged reads, which grow for as long as they follow each other."""

    def __init__(self, url: str) -> None:
        self._url, self._place, self._start, self._ahead = url, 0, 0, FIRST_READ
        self._held = memoryview(b"")
        self._file = request(url, lambda store: store.files.open_input_file(store.path(url)))
        self._size = int(self._file.size())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        if self._place >= self._size:
            return 0
        if not 0 <= self._place - self._start < len(self._held):
            follows = self._held and self._place == self._start + len(self._held)
            self._ahead = min(2 * self._ahead, LARGEST_READ) if follows else FIRST_READ
            size = min(max(self._ahead, len(buffer)), self._size - self._place)
            self._start, self._held = (
                self._place,
                memoryview(request(self._url, lambda store: self._fetch(store, size))),
            )
        piece = self._held[self._place - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._place += len(piece)
        return len(piece)

    def _fetch(self, store: Store, size: int) -> bytes:
        try:
            content: bytes = self._file.read_at(size, self._place)
            if len(content) < size:  # which must never pass for the end of the file
                raise OSError("the answer was cut short")
        except OSError:
            if getattr(store.status(self._url), "st_size", None) != self._size:
                raise InputChangedError(f"{self._url} changed while it was read. Run the command again.") from None
            raise
        return content


class _Upload(io.BufferedWriter):
    """Gathered on the local disk, so that it can be sent again. Nothing is sent after an error."""

    def __init__(self, url: Url) -> None:
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        super().__init__(self._spool)
        self._url = url

    def __exit__(self, kind: Any, *_: Any) -> None:
        with contextlib.closing(self):
            if kind is None:
                self.flush()
                if (size := self.tell()) > LARGEST_OBJECT:
                    raise too_large(self._url, size)
                request(self._url.text, lambda store: self._send(store, size))

    def _send(self, store: Store, size: int) -> None:
        self._spool.seek(0)
        with store.files.open_output_stream(store.path_to_write(self._url.text), compression=None) as stream:
            shutil.copyfileobj(self._spool, stream, LARGEST_READ)
        status = store.status(self._url.text)
        if not status or status.st_size != size:
            raise OSError("the upload was cut short")


def too_large(place: object, size: int) -> UsageError:
    return UsageError(
        f"{place} would get a file of {format_size(size)}, and on an object store the limit is "
        f"{format_size(LARGEST_OBJECT)}. Lower --shard-size or --file-tokens, or write to a file system."
    )


def open_source(path: str) -> BinaryIO:
    return Url(path).open("rb") if urls.is_url(path) else open(path, "rb")
