"""Folders as a listing walks them: on a disk one by one, and in an object store from one long listing."""

import os
import re
import stat

from tokpipe.errors import InputError, UsageError
from tokpipe.storage.locations import Url, listed_place
from tokpipe.storage.output import STATE, Output
from tokpipe.storage.stores import Status


class Disk:
    def __init__(self) -> None:
        self._claims: dict[str, set[str]] = {}

    def split(self, path: str) -> tuple[str, str]:
        """The folder to start in, and what is left of the path. A name with a * or [ may be a real one."""
        root = path
        while not os.path.isdir(root):
            root = os.path.dirname(root)
        return root, path[len(root) :].lstrip("/")

    def is_file(self, path: str) -> bool:
        return os.path.lexists(path) and not os.path.isdir(path)

    def real(self, folder: str) -> str:
        return os.path.realpath(folder)

    def entries(self, folder: str) -> list[tuple[str, bool]]:
        """Paths, and whether each is a folder."""
        try:
            with os.scandir(folder) as scan:
                return [(entry.path, entry.is_dir()) for entry in scan if entry.name != STATE]
        except PermissionError:
            raise InputError(f"{folder} cannot be listed: permission denied. Allow it, or leave it out.") from None

    def status(self, path: str) -> Status | os.stat_result:
        try:
            status = os.stat(path)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Mend or remove the file or link.") from None
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{path} is not a regular file, so it cannot be read twice. Save it to a file first.")
        return status

    def claimed(self, folder: str) -> set[str]:
        """What tokpipe has written there."""
        if folder not in self._claims:
            self._claims[folder] = Output(listed_place(folder or "/")).claimed()
        return self._claims[folder]


class Bucket(Disk):
    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, Status] = {}
        self._folders: dict[str, dict[str, bool]] = {}

    def split(self, path: str) -> tuple[str, str]:
        wildcard = re.search(r"[*?\[]", path)
        root = path[: wildcard.start()].rpartition("/")[0] if wildcard else path
        rest = path[len(root) + 1 :]
        if root.count("/") < 2:
            raise UsageError(f"{path} has a wildcard in its bucket's name. Name the bucket.")
        for name, status in Url(root).files(recursive=True).items():
            self._add(f"{root}/{name}", status, root)
        return root, rest if root in self._folders else "?"

    def _add(self, path: str, status: Status, root: str) -> None:
        self._files[path], is_folder = status, False
        while path != root:
            siblings = self._folders.setdefault(path.rpartition("/")[0], {})
            if path in siblings:
                return
            siblings[path] = is_folder
            path, is_folder = path.rpartition("/")[0], True

    def is_file(self, path: str) -> bool:
        try:
            self._files[path] = Url(path).stat()
        except (FileNotFoundError, IsADirectoryError):
            return False
        return True

    def real(self, folder: str) -> str:
        return folder

    def entries(self, folder: str) -> list[tuple[str, bool]]:
        return [entry for entry in self._folders.get(folder, {}).items() if not entry[0].endswith(f"/{STATE}")]

    def status(self, path: str) -> Status:
        return self._files[path]

    def claimed(self, folder: str) -> set[str]:
        return super().claimed(folder) if f"{folder}/{STATE}" in self._folders else set()
