"""A folder that tokpipe writes to: one writer at a time, whole files only, and nobody else's files touched."""

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tokpipe.errors import TryAgainError, UsageError
from tokpipe.runtime.log import log
from tokpipe.runtime.signals import held_signals

STATE = ".tokpipe"
_locked: set[Path] = set()  # POSIX locks do not tell the threads of one process apart


@dataclass(frozen=True)
class Output:
    root: Path
    _adopted: set[str] = field(default_factory=set, compare=False)

    @property
    def state(self) -> Path:
        return self.root / STATE

    @property
    def scratch(self) -> Path:
        """For unfinished files. Whoever holds the lock may empty it."""
        return self.state / "scratch"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """A POSIX lock: it dies with its owner, and forked workers do not inherit it."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        path = (self.state / "lock").resolve()
        busy = TryAgainError(f"Another tokpipe is writing to {self.root}. Try again when it has ended.")
        if path in _locked:
            raise busy
        with contextlib.ExitStack() as stack:
            _locked.add(path)
            stack.callback(_locked.discard, path)
            try:
                fcntl.lockf(stack.enter_context(open(path, "ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.filename:
                    raise
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    raise busy from None
                log.warning("%s cannot be locked (%s), so see to it that one run writes there.", self.root, error)
            yield

    def clear_scratch(self) -> None:
        for path in self.scratch.glob("*"):
            path.unlink(missing_ok=True)

    def private_path(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def claimed(self) -> set[str]:
        """The paths, below the root, that tokpipe has written or is about to."""
        try:
            return set((self.state / "claimed").read_text().splitlines())
        except (FileNotFoundError, NotADirectoryError):
            return set()

    def adopt(self, witness: str, signature: bytes, names: Iterable[str]) -> None:
        """Take `names` for ours if `witness` shows our signature, as in a folder copied without its hidden files."""
        with contextlib.suppress(OSError), open(self.root / witness, "rb") as file:
            if not self.claimed() and signature in file.read(200):
                self._adopted.update(names)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.claimed() - self._adopted):
            if os.path.lexists(self.root / name):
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

    def stage(self, content: bytes | Iterable[bytes]) -> Path:
        private = self.private_path()
        with open(private, "wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        sync(private)
        return private

    def publish(self, private: Path, name: str) -> None:
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            private.replace(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            raise UsageError(f"{target.parent} is on another disk than {self.root}. Keep them on one.") from None

    def write(self, files: Mapping[str, bytes | Iterable[bytes]]) -> None:
        """Write all the files before any is published, in order, so that a full disk changes none of them."""
        self.refuse_foreign(files)
        self.claim(files)
        staged = {name: self.stage(content) for name, content in files.items()}
        for stamp in self.state.glob("*.stamp") if staged else ():
            stamp.unlink()
        for name, private in staged.items():
            self.publish(private, name)
        sync(self.root)

    def replace_all(self, staged: Mapping[str, Path]) -> None:
        """Put staged files in place of all that we wrote here. The last one vouches for the rest, so it goes first."""
        self.refuse_foreign(staged)
        self.claim(staged)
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
            for name in ours:
                (self.root / name).unlink(missing_ok=True)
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
        shutil.rmtree(self.state / name, ignore_errors=True)


def write_new(files: Mapping[Path, bytes]) -> None:
    """Write files outside any output folder, each whole. One that is there with other content is left alone."""
    for path, content in files.items():
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise UsageError(f"{path} exists, and would be replaced. Move it, or choose another path.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        private = path.with_name(f".{uuid.uuid4().hex}")
        try:
            private.write_bytes(content)
            sync(private)
            private.replace(path)
        finally:
            private.unlink(missing_ok=True)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
