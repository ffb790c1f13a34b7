"""The trace verb: from a document's id or a token's offset, in a dataset or an export, to the source and the text."""

import bisect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.reader import Dataset
from tokpipe.dataset.tracing import Found, check_offset, describe_matches
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.formats import FORMATS
from tokpipe.exports.index import read_index
from tokpipe.exports.metadata import IndexFileMetadata, first_changed_file, has_metadata, read_metadata
from tokpipe.exports.selection import TRAIN
from tokpipe.settings.exporting import Exporting, Tracing
from tokpipe.settings.recipe import with_defaults
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer


def trace(path: Location, settings: Tracing) -> list[dict[str, Any]]:
    """Describe the documents that have an id, or the one that holds a token.

    `path` is a dataset, an export, or one of an export's data files, from whose first token the offset then counts.
    """
    folder = _export_folder(path)
    if folder is None:
        return Dataset(path).trace(id=settings.id, offset=settings.offset)
    export = _Export(folder)
    if settings.offset is None:
        offset = None
        found = export.with_id(str(settings.id))
    else:
        extent = export.extent_of(path)
        check_offset(settings.offset, extent.tokens, path)
        offset = extent.offset + settings.offset
        found = export.at_offset(extent.split, offset)
    tokenizer = Tokenizer.load(str(folder / TOKENIZER))
    root = export.metadata["source_root"]
    return describe_matches(found, tokenizer, root=root, document_id=settings.id, offset=offset, path=path)


def _export_folder(path: Location) -> Location | None:
    """Return the export that a path names or lies in, if any."""
    if path.is_file():
        parent = path.absolute().parent
        folders = [parent, parent.parent]  # a format may give each split a folder
    else:
        folders = [path]
    return next((folder for folder in folders if has_metadata(folder)), None)


class _Extent(NamedTuple):
    """The tokens of a split through which the user's offset counts."""

    split: str
    offset: int
    tokens: int


class _Export:
    """A finished export, in which documents are looked up by the index."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self.metadata = read_metadata(folder)
        changed = first_changed_file(folder, self.metadata)
        if changed is not None:
            raise InputError(f"{changed} is missing or has changed. Run the export command again.")
        self._recipe = with_defaults(self.metadata["recipe"], Exporting)
        format_name = self._recipe["format"]
        if format_name not in FORMATS:
            raise UsageError(f"{folder} has the format {format_name!r}. Upgrade tokpipe to read it.")
        self._format = FORMATS[format_name]

    def extent_of(self, path: Location) -> _Extent:
        """Return the tokens of a data file, or for the folder, those of all training files."""
        splits = self.metadata["splits"]
        if not path.is_file():
            return _Extent(TRAIN, offset=0, tokens=splits[TRAIN]["tokens"])
        name = str(path.absolute()).removeprefix(f"{self.folder}/")
        for split, split_metadata in splits.items():
            for file in split_metadata["files"]:
                if file["file"] == name:
                    return _Extent(split, file["offset"], file["tokens"])
        raise UsageError(f"{name} is not one of the files of ids in {self.folder}. Name one of those, or the folder.")

    def with_id(self, document_id: str) -> Iterator[Found]:
        for split, split_metadata in self.metadata["splits"].items():
            yield from self._search(split, split_metadata["index"], pc.field("id") == document_id)

    def at_offset(self, split: str, offset: int) -> Iterator[Found]:
        index_files = self.metadata["splits"][split]["index"]
        stop = bisect.bisect_right(index_files, offset, key=lambda file: file["offset"])
        # A document that straddles files is listed where it starts, which may be one index file earlier.
        start = max(0, stop - 2)
        holds_offset = (pc.field("offset") <= offset) & (pc.field("offset") + pc.field("tokens") > offset)
        yield from self._search(split, index_files[start:stop], holds_offset)

    def _search(self, split: str, index_files: list[IndexFileMetadata], condition: pc.Expression) -> Iterator[Found]:
        for file in index_files:
            for table in read_index(self.folder / file["file"]):
                for row in table.filter(condition).to_pylist():
                    ids = self._read_ids(split, row["offset"], row["offset"] + row["tokens"])
                    dropped = row["tokens"] - len(ids)
                    yield Found(row | {"split": split, "tokens": len(ids), "dropped": dropped}, ids)

    def _read_ids(self, split: str, start: int, stop: int) -> NDArray[Any]:
        """Read a split's ids between two offsets, from as many files as hold some of them."""
        dtype = np.dtype(self.metadata["dtype"])
        found = []
        for file in self.metadata["splits"][split]["files"]:
            start_in_file = max(0, start - file["offset"])
            stop_in_file = min(file["tokens"], stop - file["offset"])
            if start_in_file < stop_in_file:
                with (self.folder / file["file"]).open("rb") as opened:
                    found.append(self._format.read_ids(opened, start_in_file, stop_in_file, dtype, self._recipe))
        return np.concatenate(found)
