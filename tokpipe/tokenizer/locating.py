"""Finding a tokenizer's file from what a user gives: a file, a folder or the name of a model."""

import os
import re
from typing import NamedTuple

from tokpipe.errors import UsageError
from tokpipe.settings.tokenizers import is_model_name
from tokpipe.storage.compression import SUFFIXES
from tokpipe.storage.locations import Location, full_path, location
from tokpipe.tokenizer import hub
from tokpipe.tokenizer.file_names import (
    BPE_VOCABULARY,
    CONFIG_FILES,
    MAIN_FILES,
    MERGES_FILE,
    MODEL_CONFIG_FILE,
    OTHER_MAIN_FILES,
    WORDPIECE_VOCABULARY,
)

_RANK_SUFFIX = ".tiktoken"
_FORMAT_SUFFIX = re.compile(r"(\.tokenizer)?\.json$|\.tiktoken$|\.model$")
# By a main file's name: the files of a model that belong to it.
_COMPANIONS = {
    **dict.fromkeys((*MAIN_FILES, *OTHER_MAIN_FILES), CONFIG_FILES),
    BPE_VOCABULARY: (*CONFIG_FILES, MODEL_CONFIG_FILE, MERGES_FILE),
    WORDPIECE_VOCABULARY: (*CONFIG_FILES, MODEL_CONFIG_FILE),
}


class Located(NamedTuple):
    """A tokenizer's file, and the name that the tokenizer goes by."""

    file: Location
    name: str
    is_named: bool = False  # the user gave the file itself, and not its folder or model


def locate(given: str) -> Located:
    """Find a tokenizer's file, and download it if `given` names a model."""
    path = location(full_path(location(given)))
    if is_model_name(given, str(path)):
        return Located(hub.download(given, _COMPANIONS), given)
    file = _main_file(path) if path.is_dir() else path
    if file is None or not file.is_file():
        raise UsageError(f"There is no tokenizer at {given}. Give a tokenizer's file, its folder or a model name.")
    return Located(file, _tokenizer_name(file), is_named=file is path)


def name_when_alone(located: Located) -> str:
    """Return the name of a tokenizer that takes nothing from its folder."""
    if not located.is_named:
        return located.name
    return _printable(_FORMAT_SUFFIX.sub("", without_compression_suffix(located.file).name))


def without_compression_suffix(path: Location) -> Location:
    return path.with_name(path.stem) if path.name.lower().endswith(SUFFIXES) else path


def _main_file(folder: Location) -> Location | None:
    """Return the file that a folder's tokenizer is loaded from: one with a usual name, or its only rank file."""
    for name in MAIN_FILES:  # without listing the folder, which may be large or remote
        if (folder / name).is_file():
            return folder / name
    listed: list[Location] = list(folder.glob("*"))
    by_name = {without_compression_suffix(path).name: path for path in sorted(listed, key=str, reverse=True)}
    if MERGES_FILE not in by_name and WORDPIECE_VOCABULARY in by_name:
        by_name.pop(BPE_VOCABULARY, None)
    candidates = [
        *_if_alone([path for path in listed if path.name.endswith(_RANK_SUFFIX)]),
        *(by_name[name] for name in MAIN_FILES if name in by_name),
        *_if_alone([path for name, path in by_name.items() if name.endswith(_RANK_SUFFIX)]),
        *(by_name[name] for name in OTHER_MAIN_FILES if name in by_name),
    ]
    return next((path for path in candidates if path.is_file()), None)


def _if_alone(paths: list[Location]) -> list[Location]:
    return paths if len(paths) == 1 else []


def _tokenizer_name(file: Location) -> str:
    """Name a tokenizer after its file, or after its folder if the file's name is one that many have."""
    file_name = without_compression_suffix(file).name
    return _printable(file.parent.name if file_name in _COMPANIONS else _FORMAT_SUFFIX.sub("", file_name))


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace") or "tokenizer"
