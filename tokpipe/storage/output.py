"""A folder that tokpipe writes to: one writer at a time, whole files only, and nobody else's files touched."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from tokpipe.errors import TryAgainError, UsageError
from tokpipe.signals import held_signals
from tokpipe.storage.locations import Location, Url, is_taken
from tokpipe.storage.locks import Check, lock

STATE = ".tokpipe"
R = TypeVar("R")


@dataclass(frozen=True)
class Output:
    root: Location
    _adopted: set[str] = field(default_factory=set, compare=False)
    _checks: list[Check] = field(default_factory=list, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Output, (self.root,)

    @property
    def state(self) -> Location:
        return self.root / STATE

    @property
    def scratch(self) -> Location:
        """For unfinished files. Whoever holds the lock alone may empty it."""
        return self.state / "scratch"

    @contextlib.contextmanager
    def locked(self, shared: bool = False) -> Iterator[None]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        busy = TryAgainError(f"Another tokpipe is writing to {self.root}. Try again when it has ended.")
        with lock(self.state / "lock", busy, shared) as check:
            self._checks[:] = [check]
            yield

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Hold the lock alone, with an empty scratch folder before and after."""
        with self.locked():
            self.clear_scratch()
            try:
                yield
            except BaseException:
                if isinstance(self.root, Path):  # a store may be what failed, and the next run tidies too
                    self.clear_scratch()
                raise
            self.clear_scratch()

    def taking_turns(self) -> contextlib.AbstractContextManager[Check]:
        """For those that share the lock."""
        return lock(self.state / "turn", TryAgainError(f"Another thread is planning {self.root}."), wait=True)

    def check_lock(self) -> None:
        for check in self._checks:
            check()

    def clear_scratch(self) -> None:
        self.delete(self.scratch.glob("*"))

    def delete(self, places: Iterable[Location]) -> None:
        """Only while the lock is still ours."""
        if places := list(places):
            self.check_lock()
            for_each(lambda place: place.unlink(missing_ok=True), places)

    def private_path(self) -> Location:
        return self.scratch / uuid.uuid4().hex

    def claimed(self) -> set[str]:
        """The paths, below the root, that tokpipe has written or is about to."""
        try:
            return set((self.state / "claimed").read_bytes().decode().splitlines())
        except (FileNotFoundError, NotADirectoryError):
            return set()

    def adopt(self, witness: str, signature: bytes, names: Iterable[str]) -> None:
        """Take `names` for ours if `witness` shows our signature, as in a folder copied without its hidden files."""
        with contextlib.suppress(OSError), (self.root / witness).open("rb") as file:
            if not self.claimed() and signature in file.read(200):
                self._adopted.update(names)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.claimed() - self._adopted):
            if is_taken(self.root / name):
                raise UsageError(
                    f"{self.root / name} was not written by tokpipe, and would be replaced. "
                    "Move it, or choose another output folder."
                )

    def claim(self, names: Iterable[str]) -> None:
        known = self.claimed()
        if new := {*names, *self._present()} - known:
            self._note_claims(known | new)

    def _note_claims(self, names: set[str]) -> None:
        self.publish(self.stage("\n".join(sorted(names)).encode()), f"{STATE}/claimed")

    def _present(self) -> set[str]:
        return {name for name in self._adopted if (self.root / name).exists()}

    def stage(self, content: bytes | Iterable[bytes]) -> Location:
        private = self.private_path()
        with private.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        sync(private)
        return private

    def publish(self, private: Location, name: str) -> None:
        target = self.root / name
        if isinstance(target, Path):
            target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _move(private, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            raise UsageError(f"{target.parent} is on another disk than {self.root}. Keep them on one.") from None

    def write(self, files: Mapping[str, bytes | Iterable[bytes]]) -> None:
        """Write all the files before any is published, in order, so that a full disk changes none of them."""
        self.refuse_foreign(files)
        self.claim(files)
        staged = {name: self.stage(content) for name, content in files.items()}
        self.check_lock()
        for stamp in self.state.glob("*.stamp") if staged else ():
            stamp.unlink()
        for name, private in staged.items():
            self.publish(private, name)
        sync(self.root)

    def replace_all(self, staged: Mapping[str, Location]) -> None:
        """Put staged files in place of all that we wrote here. The last one vouches for the rest, so it goes first."""
        self.refuse_foreign(staged)
        self.claim(staged)
        self.check_lock()
        with held_signals():
            for name in (list(staged)[-1], *self.claimed()):
                (self.root / name).unlink(missing_ok=True)
            for name, private in staged.items():
                self.publish(private, name)
            self._note_claims(set(staged))
        sync(self.root)

    def remove(self, names: Iterable[str]) -> None:
        """Also gives the names up: a file that someone puts there later is theirs."""
        claimed = self.claimed()
        if ours := claimed.intersection(names):
            self.delete(self.root / name for name in ours)
            self._note_claims(claimed - ours)

    def stamp(self, kind: str, made_from: object, names: Iterable[str]) -> None:
        """Note what some files were made from, so that a run with nothing new can leave them alone."""
        stamp = {"made_from": _hash(made_from), "sizes": {name: (self.root / name).stat().st_size for name in names}}
        self.publish(self.stage(json.dumps(stamp).encode()), f"{STATE}/{kind}.stamp")

    def has_stamp(self, kind: str, made_from: object) -> bool:
        try:
            stamp = json.loads((self.state / f"{kind}.stamp").read_bytes())
            whole = all((self.root / name).stat().st_size == size for name, size in stamp["sizes"].items())
        except (OSError, ValueError):
            return False
        return whole and stamp["made_from"] == _hash(made_from)

    def remove_state(self, name: str) -> None:
        if isinstance(folder := self.state / name, Url):
            self.delete(folder.glob("*"))
        else:
            shutil.rmtree(folder, ignore_errors=True)


def write_new(files: Mapping[Location, bytes]) -> None:
    """Write files outside any output folder, each whole. One that is there with other content is left alone."""
    for path, content in files.items():
        if is_taken(path) and not (path.is_file() and path.read_bytes() == content):
            raise UsageError(f"{path} exists, and would be replaced. Move it, or choose another path.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        private = path.with_name(f".{uuid.uuid4().hex}")
        try:
            private.write_bytes(content)
            sync(private)
            _move(private, path)
        finally:
            private.unlink(missing_ok=True)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _move(private: Location, target: Location) -> None:
    private.replace(target)  # type: ignore[arg-type]  # both are of one kind


def for_each(function: Callable[[Location], R], places: Iterable[Location]) -> list[R]:
    """On a store many at a time, as each is a round trip."""
    places = list(places)
    if not places or isinstance(places[0], Path):
        return list(map(function, places))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(function, places))


def sync(path: Location) -> None:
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
