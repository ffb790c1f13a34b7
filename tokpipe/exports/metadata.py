"""export.json: what an export holds, and how it was made. It is written last."""

import json
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from tokpipe.dataset.manifest import is_dataset
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.split_names import SPLITS
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.locations import Location
from tokpipe.storage.owners import Owner

METADATA_FILE = Owner.EXPORT.json_file
FORMAT = Owner.EXPORT.format_name
FIRST_VERSION = 1
# An export has the lowest version that it can, so that earlier releases read those that use nothing new.
VERSION_WITH_BOOKS = 2  # or with best-fit rows
VERSION = 3  # with a loss mask


class DataFileMetadata(TypedDict):
    """A file of tokens, and its place in its split."""

    file: str
    offset: int
    tokens: int
    mask_file: NotRequired[str]  # if the format keeps the loss mask apart
    padded: NotRequired[int]  # places between its tokens, which count towards later offsets


class IndexFileMetadata(TypedDict):
    """An index file. It lists the documents that start from `offset` on, and before the next one's offset."""

    file: str
    offset: int
    padded_before: NotRequired[int]  # in earlier data files. Its writer could not know it, so its own offsets lack it


class Checksum(TypedDict):
    """The checksum of a range of a file's bytes, which follows the range before."""

    size: int
    xxh3: str


class SplitMetadata(TypedDict):
    """The training split or the validation split."""

    documents: int
    tokens: int  # without those that were padded or dropped
    padded: int  # tokens that fill short rows
    dropped: int  # tokens of a last row that was left out
    files: list[DataFileMetadata]
    index: list[IndexFileMetadata]


class EarlierMetadata(TypedDict):
    """An export that --after named."""

    name: str
    digest: str


class ExportMetadata(TypedDict):
    """The content of export.json."""

    format: str  # of this metadata; the trainer's format is in the recipe
    format_version: int
    tokpipe: str  # the release that wrote it
    recipe: Recipe
    dataset: str  # a digest of the datasets' content
    source_root: str  # that of the first dataset
    tokenizer_name: str | None
    dtype: str
    languages: dict[str, dict[str, Any]]
    splits: dict[str, SplitMetadata]
    sizes: dict[str, int]  # in bytes, of every other file of the export, but for its card
    # The first release did not write these.
    tokenizer: NotRequired[dict[str, Any]]  # as the dataset's manifest describes it
    bos_id: NotRequired[int | None]  # that encoding gave each document
    eos_id: NotRequired[int | None]
    checksums: NotRequired[dict[str, list[Checksum]]]  # of the files in `sizes`
    # Only an export that chooses documents in a way that the first release could not has these.
    datasets: NotRequired[dict[str, dict[str, Any]]]  # as `languages`, and with each one's source_root and books
    groups: NotRequired[dict[str, dict[str, Any]]]  # as `languages`, if --by names another column than those two
    books: NotRequired[dict[str, dict[str, int]]]
    after: NotRequired[list[EarlierMetadata]]
    has_mask: NotRequired[bool]  # only if so


def places_of(file: DataFileMetadata) -> int:
    return file["tokens"] + file.get("padded", 0)


def source_root_of(metadata: ExportMetadata, dataset: str | None) -> str:
    """Return the folder that the names of a dataset's sources start from."""
    return str(metadata.get("datasets", {}).get(dataset or "", metadata)["source_root"])


def read_metadata(folder: Location) -> ExportMetadata:
    path = folder / METADATA_FILE
    try:
        metadata: ExportMetadata = json.loads(path.read_bytes())
        if metadata["format"] != FORMAT:
            raise ValueError("it has another format")
        if metadata["format_version"] > VERSION:
            raise UsageError(f"{path} has format version {metadata['format_version']}. Upgrade tokpipe to read it.")
        has_splits = all(metadata["splits"][split].keys() >= SplitMetadata.__required_keys__ for split in SPLITS)
        if not has_splits or not metadata.keys() >= ExportMetadata.__required_keys__:
            raise ValueError("it lacks a key")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged, or is not tokpipe's. Remove it and export again.") from None
    return metadata


def is_export(folder: Location) -> bool:
    return (folder / METADATA_FILE).is_file() and not is_dataset(folder)


def is_of_first_release(metadata: ExportMetadata) -> bool:
    return "checksums" not in metadata


def changed_files(folder: Location, metadata: ExportMetadata) -> Iterator[str]:
    """Yield the names of an export's files that are missing or have another size than was recorded."""
    for name, size in metadata["sizes"].items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != size:
            yield name
