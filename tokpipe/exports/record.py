"""export.json: what an export holds, and how it was made. It is written last."""

import json
from typing import Any, TypedDict

from tokpipe.errors import InputError, UsageError
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.locations import Location

RECORD = "export.json"
RECORD_FORMAT = "tokpipe-export"
RECORD_VERSION = 1


class DataFileRecord(TypedDict):
    """A file of tokens, and its place in its split."""

    file: str
    offset: int
    tokens: int


class IndexFileRecord(TypedDict):
    """An index file. It lists the documents that start from `offset` on, and before the next one's offset."""

    file: str
    offset: int


class SplitRecord(TypedDict):
    """The training split or the validation split."""

    documents: int
    tokens: int  # without those that were padded or dropped
    padded: int  # tokens that fill the last row
    dropped: int  # tokens of a last row that was left out
    files: list[DataFileRecord]
    index: list[IndexFileRecord]


class ExportRecord(TypedDict):
    """The content of export.json."""

    format: str  # of this record; the trainer's format is in the recipe
    format_version: int
    tokpipe: str  # the release that wrote it
    recipe: Recipe
    dataset: str  # a digest of its content
    source_root: str
    tokenizer_name: str | None
    dtype: str
    languages: dict[str, dict[str, Any]]
    splits: dict[str, SplitRecord]
    sizes: dict[str, int]  # in bytes, of every other file of the export


def record_bytes(record: ExportRecord) -> bytes:
    return json.dumps(record, indent=1).encode() + b"\n"


def read_record(folder: Location) -> ExportRecord:
    path = folder / RECORD
    try:
        record: ExportRecord = json.loads(path.read_bytes())
        if record["format"] != RECORD_FORMAT:
            raise ValueError("it has another format")
        if record["format_version"] > RECORD_VERSION:
            raise UsageError(f"{path} has format version {record['format_version']}. Upgrade tokpipe to read it.")
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not tokpipe's. Remove it and export again.") from None
    return record


def has_record(folder: Location) -> bool:
    return (folder / RECORD).is_file()


def first_changed_file(folder: Location, record: ExportRecord) -> Location | None:
    """Return a file of the export that is missing or has another size than was recorded, if there is one."""
    for name, size in record["sizes"].items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != size:
            return path
    return None
