"""Finding a tokenizer's file from what a user gives: a file, a folder or the name of a model."""

import os
import re
from typing import NamedTuple

from tokpipe.errors import UsageError
from tokpipe.settings.tokenizers import is_model_name
from tokpipe.storage.compression import SUFFIXES
from tokpipe.storage.locations import Location, full_path, location
from tokpipe.tokenizer import hub
from tokpipe.tokenizer.file_names import CONFIG_FILES, MAIN_FILES

_FORMAT_SUFFIX = re.compile(r"(\.tokenizer)?\.json$|\.tiktoken$|\.model$")


class Located(NamedTuple):
    """A tokenizer's file, and the name that the tokenizer goes by."""

    file: Location
    name: str


def locate(given: str) -> Located:
    """Find a tokenizer's file, and download it if `given` names a model."""
    path = location(full_path(location(given)))
    if is_model_name(given, str(path)):
        return Located(hub.download(given, MAIN_FILES, CONFIG_FILES), given)
    file = _main_file(path) if path.is_dir() else path
    if file is None or not file.is_file():
        raise UsageError(f"There is no tokenizer at {given}. Give a tokenizer's file, its folder or a model name.")
    return Located(file, _tokenizer_name(file))


def without_compression_suffix(path: Location) -> Location:
    return path.with_name(path.stem) if path.name.lower().endswith(SUFFIXES) else path


def _main_file(folder: Location) -> Location | None:
    """Return the file with a usual name, or else the folder's only rank file."""
    candidates = [folder / name for name in MAIN_FILES]
    rank_files: list[Location] = list(folder.glob("*.tiktoken"))
    if len(rank_files) == 1:
        candidates += rank_files
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    return None


def _tokenizer_name(file: Location) -> str:
    """Name a tokenizer after its file, or after its folder if the file's name is one that many have."""
    file_name = without_compression_suffix(file).name
    name = file.parent.name if file_name in MAIN_FILES else _FORMAT_SUFFIX.sub("", file_name)
    return os.fsencode(name).decode(errors="replace") or "tokenizer"
