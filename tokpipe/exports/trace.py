"""From a document's id or a token's offset, in a dataset or an export, back to the source and the text."""

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.manifest import TOKENIZER
from tokpipe.dataset.reader import Dataset
from tokpipe.dataset.shard import flat_ids
from tokpipe.dataset.shard_file import ShardFile
from tokpipe.dataset.tracing import Found, check_offset, describe
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.formats import LLMC_HEADER
from tokpipe.exports.record import RECORD, read_record
from tokpipe.exports.selection import TRAIN
from tokpipe.exports.writing import read_index
from tokpipe.settings.exporting import Tracing
from tokpipe.storage.locations import Location
from tokpipe.tokenizer import Tokenizer


def trace(path: Location, settings: Tracing) -> list[dict[str, Any]]:
    """`path` is a dataset, an export, or one of an export's files, from whose first token the offset then counts."""
    folders = [path.absolute().parent, path.absolute().parent.parent] if path.is_file() else [path]
    folder = next((folder for folder in folders if (folder / RECORD).is_file()), None)
    if folder is None:
        return Dataset(path).trace(id=settings.id, offset=settings.offset)
    export = _Export(folder)
    if settings.offset is None:
        found, offset = export.with_id(str(settings.id)), None
    else:
        split, first, tokens = export.locate(
            str(path.absolute()).removeprefix(f"{folder}/") if path.is_file() else None
        )
        check_offset(settings.offset, tokens, path)
        offset = first + settings.offset
        found = export.at(split, offset)
    return describe(
        found, Tokenizer.load(str(folder / TOKENIZER)), export.record["source_root"], settings, offset, path
    )


class _Export:
    def __init__(self, folder: Location) -> None:
        self.folder, self.record = folder, read_record(folder) or {}
        for name, size in self.record["sizes"].items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                raise InputError(f"{folder / name} is missing or has changed. Run the export command again.")

    def locate(self, name: str | None) -> tuple[str, int, int]:
        """A file's split, offset and tokens; without a name, those of all training files."""
        if name is None:
            return TRAIN, 0, self.record["splits"][TRAIN]["tokens"]
        for split, about in self.record["splits"].items():
            for file in about["files"]:
                if file["file"] == name:
                    return split, file["offset"], file["tokens"]
        raise UsageError(f"{name} is not one of the files of ids in {self.folder}. Name one of those, or the folder.")

    def with_id(self, identifier: str) -> Iterator[Found]:
        for split, about in self.record["splits"].items():
            for table in (table for part in about["index"] for table in read_index(self.folder / part["file"])):
                yield from (self._found(split, row) for row in table.filter(pc.field("id") == identifier).to_pylist())

    def at(self, split: str, offset: int) -> Iterator[Found]:
        parts = self.record["splits"][split]["index"]
        last = bisect.bisect_right(parts, offset, key=lambda part: part["offset"])
        # A document that straddles files is listed with the part before.
        for table in (
            table for part in parts[max(0, last - 2) : last] for table in read_index(self.folder / part["file"])
        ):
            holds = (pc.field("offset") <= offset) & (pc.field("offset") + pc.field("tokens") > offset)
            yield from (self._found(split, row) for row in table.filter(holds).to_pylist())

    def _found(self, split: str, row: dict[str, Any]) -> Found:
        ids = []
        for file in self.record["splits"][split]["files"]:
            start = row["offset"] - file["offset"]
            if (low := max(0, start)) < (high := min(file["tokens"], start + row["tokens"])):
                ids.append(self._read(self.folder / file["file"], low, high))
        return Found(
            row | {"split": split, "tokens": sum(map(len, ids)), "dropped": row["tokens"] - sum(map(len, ids))},
            np.concatenate(ids),
        )

    def _read(self, path: Location, low: int, high: int) -> NDArray[Any]:
        dtype, recipe = np.dtype(self.record["dtype"]), self.record["recipe"]
        with path.open("rb") as raw:
            if recipe["format"] != "packed":
                raw.seek((LLMC_HEADER if recipe["format"] == "llmc" else 0) + low * dtype.itemsize)
                return np.frombuffer(raw.read((high - low) * dtype.itemsize), dtype)
            file = ShardFile(raw)
            sizes = (file.metadata.row_group(k).num_rows * recipe["length"] for k in range(file.num_row_groups))
            groups = enumerate(itertools.pairwise(itertools.accumulate(sizes, initial=0)))
            return np.concatenate(
                [
                    flat_ids(file.column(group, "input_ids"))[max(0, low - start) : high - start]
                    for group, (start, end) in groups
                    if start < high and low < end
                ]
            )
