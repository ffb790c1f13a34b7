"""export.json: what an export holds, and how it was made. It is written last."""

import json
from typing import Any, TypedDict

from tokpipe.errors import InputError, UsageError
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.locations import Location
from tokpipe.storage.owners import Owner

METADATA_FILE = Owner.EXPORT.json_file
FORMAT = Owner.EXPORT.format_name
FORMAT_VERSION = 1


class DataFileMetadata(TypedDict):
    """A file of tokens, and its place in its split."""

    file: str
    offset: int
    tokens: int


class IndexFileMetadata(TypedDict):
    """An index file. It lists the documents that start from `offset` on, and before the next one's offset."""

    file: str
    offset: int


class SplitMetadata(TypedDict):
    """The training split or the validation split."""

    documents: int
    tokens: int  # without those that were padded or dropped
    padded: int  # tokens that fill the last row
    dropped: int  # tokens of a last row that was left out
    files: list[DataFileMetadata]
    index: list[IndexFileMetadata]


class ExportMetadata(TypedDict):
    """The content of export.json."""

    format: str  # of this metadata; the trainer's format is in the recipe
    format_version: int
    tokpipe: str  # the release that wrote it
    recipe: Recipe
    dataset: str  # a digest of its content
    source_root: str
    tokenizer_name: str | None
    dtype: str
    languages: dict[str, dict[str, Any]]
    splits: dict[str, SplitMetadata]
    sizes: dict[str, int]  # in bytes, of every other file of the export


def read_metadata(folder: Location) -> ExportMetadata:
    path = folder / METADATA_FILE
    try:
        metadata: ExportMetadata = json.loads(path.read_bytes())
        if metadata["format"] != FORMAT:
            raise ValueError("it has another format")
        if metadata["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} has format version {metadata['format_version']}. Upgrade tokpipe to read it.")
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not tokpipe's. Remove it and export again.") from None
    return metadata


def has_metadata(folder: Location) -> bool:
    return (folder / METADATA_FILE).is_file()


def first_changed_file(folder: Location, metadata: ExportMetadata) -> Location | None:
    """Return a file of the export that is missing or has another size than was recorded, if there is one."""
    for name, size in metadata["sizes"].items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != size:
            return path
    return None
