"""The trace verb: from a document's id or a token's offset, in a dataset or an export, to the source and the text."""

from typing import Any, NamedTuple

from tokpipe.dataset.reader import Shards
from tokpipe.dataset.tracing import check_offset
from tokpipe.errors import UsageError
from tokpipe.exports.metadata import is_export, places_of
from tokpipe.exports.reader import Export
from tokpipe.exports.split_names import TRAIN
from tokpipe.settings.exporting import Tracing
from tokpipe.storage.locations import Location


def trace(path: Location, settings: Tracing) -> list[dict[str, Any]]:
    """Describe the documents that have an id, or the one that holds a token.

    `path` is a dataset, an export, or one of an export's data files, from whose first token the offset then counts.
    """
    folder = _export_folder(path)
    if folder is None:
        shards = Shards(path.absolute())
        return shards.trace(settings, shards.load_tokenizer())
    export = Export.open(folder)
    if settings.offset is None:
        found = export.with_id(str(settings.id))
    else:
        extent = _extent_of(path, export)
        check_offset(settings.offset, extent.places, path)
        found = export.split(extent.split).at_offset(extent.offset + settings.offset)
    return export.describe(found, export.load_tokenizer(), settings.id, path)


def _export_folder(path: Location) -> Location | None:
    """Return the export that a path names or lies in, if any."""
    if path.is_file():
        parent = path.absolute().parent
        folders = [parent, parent.parent]  # a format may give each split a folder
    else:
        folders = [path]
    return next((folder for folder in folders if is_export(folder)), None)


class _Extent(NamedTuple):
    """The places of a split through which the user's offset counts."""

    split: str
    offset: int
    places: int


def _extent_of(path: Location, export: Export) -> _Extent:
    """Return the places of a data file, or for the folder, those of all training files."""
    if not path.is_file():
        return _Extent(TRAIN, offset=0, places=export.split(TRAIN).places)
    name = str(path.absolute()).removeprefix(f"{export.folder}/")
    for split, split_metadata in export.metadata["splits"].items():
        for file in split_metadata["files"]:
            if file["file"] == name:
                return _Extent(split, file["offset"], places_of(file))
    raise UsageError(f"{name} is not one of the files of ids in {export.folder}. Name one of those, or the folder.")
