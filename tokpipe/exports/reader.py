"""Reading a finished export back: its documents by their index, and its ids by their offsets."""

import bisect
import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.documents import IN_TOKENS, Counted, Group
from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.layout import INPUT_IDS, LOSS_MASK
from tokpipe.dataset.lists import bounds_of, flat_values
from tokpipe.dataset.stored_tokenizer import load_stored
from tokpipe.dataset.tracing import Found, check_offset, describe_matches
from tokpipe.dataset.versions import Pin, reading
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.formats import FORMATS
from tokpipe.exports.index import INDEX_SCHEMA, REST_OFFSET, about_documents, head_lengths, read_index
from tokpipe.exports.metadata import (
    METADATA_FILE,
    ExportMetadata,
    IndexFileMetadata,
    places_of,
    source_root_of,
)
from tokpipe.exports.opening import open_metadata
from tokpipe.exports.split_names import SPLITS
from tokpipe.settings.exporting import Exporting, Tracing
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.settings.recipe import with_defaults
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import id_lists, slices_by_offset
from tokpipe.tokenizer import Tokenizer

if TYPE_CHECKING:
    import polars as pl

    from tokpipe.dataset.frames import Query

GROUP_TOKENS = 1 << 20  # what random access must read for one document
REWRITE = "Run the export command again with --overwrite."


class Export:
    """A finished export."""

    def __init__(self, folder: Location, metadata: ExportMetadata, pins: Mapping[str, Pin] = {}) -> None:
        self.folder = folder
        self.metadata = metadata
        self.pins = pins  # by each file's name. Without them, a change under the reader would pass for damage
        self._checked: set[str] = set()
        self.recipe = with_defaults(metadata["recipe"], Exporting)
        if self.recipe["format"] not in FORMATS:
            raise UsageError(f"{folder} has the format {self.recipe['format']!r}. Upgrade tokpipe to read it.")
        self.format = FORMATS[self.recipe["format"]]
        self.has_mask = metadata.get("has_mask", False)

    @classmethod
    def open(cls, folder: Location) -> "Export":
        """Open an export, and refuse one whose files have changed in size."""
        metadata, pins = open_metadata(folder)
        for name, pin in pins.items():
            if pin.stamp is None or pin.stamp.size != metadata["sizes"][name]:
                raise InputError(f"{folder / name} is missing or has changed. Run the export command again.")
        return cls(folder, metadata, pins)

    def reading(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Guard a read of one of its files."""
        return reading(self.folder / name, self.pins.get(name), REWRITE)

    def check_once(self, name: str) -> None:
        """Check the checksum of a small file in a format that would let damage pass, before that is parsed."""
        if name in self.pins and name not in self._checked:
            with self.reading(name):
                if not self.pins[name].is_intact():
                    raise OSError(f"it is missing, or its checksum is not {METADATA_FILE}'s")
            self._checked.add(name)

    def load_tokenizer(self) -> Tokenizer:
        with contextlib.ExitStack() as guards:
            for name in self.pins:
                if name.startswith(f"{TOKENIZER}/"):
                    self.check_once(name)
                    guards.enter_context(self.reading(name))
            tokenizer = load_stored(self.folder, REWRITE)
        if "tokenizer" in self.metadata:
            tokenizer.name = self.metadata["tokenizer"]["name"]
        return tokenizer

    def split(self, name: str) -> "Split":
        return Split(self, name)

    def with_id(self, document_id: str) -> Iterator[Found]:
        for split in SPLITS:
            yield from self.split(split).with_id(document_id)

    def describe(
        self, found: Iterator[Found], tokenizer: Tokenizer, document_id: str | None, path: Location
    ) -> list[dict[str, Any]]:
        def root_of(about: dict[str, Any]) -> str:
            return source_root_of(self.metadata, about.get(DATASET_COLUMN))

        sound = (self._unless_garbled(one, tokenizer) for one in found)
        return describe_matches(sound, tokenizer, root_of=root_of, document_id=document_id, path=path)

    def _unless_garbled(self, found: Found, tokenizer: Tokenizer) -> Found:
        has_unknown_id = ((found.ids < 0) | (found.ids >= tokenizer.vocab_size)).any()
        if has_unknown_id or (found.mask is not None and (found.mask > 1).any()):
            raise InputError(f"{self.folder} holds values that no document can have. {REWRITE}")
        return found


class _GroupPlace(NamedTuple):
    """Where the index has a group's documents, and how much of the split comes before them."""

    documents_before: int
    tokens_before: int
    file: IndexFileMetadata
    batch: int
    rows: slice


class Split:
    """The documents of one split of an export, as its files store them. An offset counts any padding too."""

    def __init__(self, export: Export, name: str) -> None:
        self._export = export
        self._name = name
        self._metadata = export.metadata["splits"][name]
        self._dtype = np.dtype(export.metadata["dtype"])
        self.documents = self._metadata["documents"]
        self.tokens = self._metadata["tokens"]
        self.has_mask = export.has_mask
        self.places = sum(places_of(file) for file in self._metadata["files"])

    def load_tokenizer(self) -> Tokenizer:
        return self._export.load_tokenizer()

    def groups(self) -> Iterator[pa.Array]:
        for file in self._metadata["index"]:
            for _, ids in self.documents_in(file):
                yield ids

    def documents_in(self, file: IndexFileMetadata) -> Iterator[tuple[pa.Table, pa.Array]]:
        """Yield the documents that an index file lists, a group at a time: their rows in it, and their ids."""
        for table in _joined(self._read_index(file)):
            for rows in _groups_of(table):
                yield table[rows], self._ids_of(table[rows])

    def group_at(self, place: int, counted: Counted) -> Group:
        found = self._group_place(place, counted)
        return Group(found.documents_before, found.tokens_before, self._ids_of(self._rows_of(found)))

    def trace_offset(self, token: int) -> int:
        found = self._group_place(token, IN_TOKENS)
        rows = self._rows_of(found)
        bounds = found.tokens_before + bounds_of(rows["tokens"])
        row = int(np.searchsorted(bounds, token, "right")) - 1
        parts = self._parts(rows[row : row + 1])
        within = token - int(bounds[row])
        head = int(parts.sizes[0])
        return int(parts.starts[0]) + within if within < head else int(parts.starts[1]) + within - head

    def scan(self) -> "pl.LazyFrame":
        from tokpipe.dataset.frames import frame_of  # loads polars

        first_rows = (table for file in self._metadata["index"] for table in self._read_index(file))
        index_schema = about_documents(next(first_rows, INDEX_SCHEMA.empty_table())).schema
        schema = index_schema.append(pa.field(INPUT_IDS, pa.list_(pa.from_numpy_dtype(self._dtype))))
        if self.has_mask:
            schema = schema.append(pa.field(LOSS_MASK, pa.list_(pa.uint8())))
        return frame_of(schema, self.documents, self._frames)

    def _frames(self, query: "Query") -> Iterator["pl.DataFrame"]:
        rows_before = 0
        for file in self._metadata["index"]:
            for rows, ids in self.documents_in(file):
                table = about_documents(rows).append_column(INPUT_IDS, ids)
                if self.has_mask:
                    table = table.append_column(LOSS_MASK, self._values_of(rows, LOSS_MASK))
                yield query.answer(table, rows_before)
                rows_before += len(table)
                if rows_before >= query.rows:
                    return

    def trace(self, settings: Tracing, tokenizer: Tokenizer) -> list[dict[str, Any]]:
        if settings.offset is None:
            found = self.with_id(str(settings.id))
        else:
            check_offset(settings.offset, self.places, self._export.folder)
            found = self.at_offset(settings.offset)
        return self._export.describe(found, tokenizer, settings.id, self._export.folder)

    def with_id(self, document_id: str) -> Iterator[Found]:
        for file in self._metadata["index"]:
            for table in self._read_index(file):
                matching = table.filter(pc.field("id") == document_id)
                for row in range(len(matching)):
                    yield self._found(matching[row : row + 1], token=None)

    def at_offset(self, offset: int) -> Iterator[Found]:
        """Yield the document that has a token at an offset."""
        files = self._metadata["index"]
        stop = bisect.bisect_right(files, offset, key=lambda file: file["offset"])
        # A document that straddles files is listed where it starts, which may be one index file earlier.
        for file in files[max(0, stop - 2) : stop]:
            for table in self._read_index(file):
                parts = self._parts(table)
                for part in np.flatnonzero((parts.starts <= offset) & (offset < parts.starts + parts.sizes)):
                    row, is_rest = divmod(int(part), 2)
                    token = offset - parts.starts[part] + (parts.sizes[part - 1] if is_rest else 0)
                    yield self._found(table[row : row + 1], int(token))
                    return
        raise UsageError(f"That place in {self._export.folder} is padding, which no document has. Give another offset.")

    def _found(self, row: pa.Table, token: int | None) -> Found:
        (about,) = about_documents(row).to_pylist()
        ids = flat_values(self._ids_of(row))
        about |= {"split": self._name, "tokens": len(ids), "dropped": about["tokens"] - len(ids)}
        return Found(about, ids, token, flat_values(self._values_of(row, LOSS_MASK)) if self.has_mask else None)

    @functools.cached_property
    def _group_places(self) -> list[_GroupPlace]:
        places = []
        documents = 0
        tokens = 0
        for file in self._metadata["index"]:
            for batch, table in enumerate(self._read_index(file)):
                bounds = bounds_of(table["tokens"])
                for rows in _groups_of(table):
                    tokens_before = tokens + int(bounds[rows.start])
                    places.append(_GroupPlace(documents + rows.start, tokens_before, file, batch, rows))
                documents += len(table)
                tokens += int(bounds[-1])
        return places

    def _group_place(self, place: int, counted: Counted) -> _GroupPlace:
        return self._group_places[bisect.bisect_right(self._group_places, place, key=counted) - 1]

    def _rows_of(self, place: _GroupPlace) -> pa.Table:
        return next(self._read_index(place.file, first_batch=place.batch))[place.rows]

    def _read_index(self, file: IndexFileMetadata, first_batch: int = 0) -> Iterator[pa.Table]:
        name = file["file"]
        self._export.check_once(name)
        tables = read_index(self._export.folder / name, file.get("padded_before", 0), first_batch)
        while (table := self._next_table(name, tables)) is not None:
            yield table

    def _next_table(self, name: str, tables: Iterator[pa.Table]) -> pa.Table | None:
        with self._export.reading(name):
            table = next(tables, None)
            if table is not None:
                _check_index_rows(table)
            return table

    def _parts(self, rows: pa.Table) -> "_Parts":
        offsets = rows["offset"].to_numpy()
        lengths = rows["tokens"].to_numpy().astype(np.int64)
        if REST_OFFSET in rows.column_names:
            heads = head_lengths(lengths, self._export.recipe["length"])
            rest_offsets = rows[REST_OFFSET].to_numpy()
        else:
            heads = np.zeros_like(lengths)
            rest_offsets = offsets
        rests = np.minimum(lengths - heads, self.places - rest_offsets)  # the end may be dropped with the last row
        return _Parts(np.column_stack([offsets, rest_offsets]).ravel(), np.column_stack([heads, rests]).ravel())

    def _ids_of(self, rows: pa.Table) -> pa.Array:
        return self._values_of(rows, INPUT_IDS)

    def _values_of(self, rows: pa.Table, column: str) -> pa.Array:
        """Read the ids or the mask of some documents that lie close together, as a list for each."""
        starts, sizes = self._parts(rows)
        if (starts < 0).any() or (sizes < 0).any():
            raise self._wrong_index()
        first = int(starts.min())
        stored = self._read_values(column, first, int((starts + sizes).max()))
        bounds = np.append(0, np.cumsum(sizes))
        if REST_OFFSET in rows.column_names:
            stored = stored[np.repeat(starts - first - bounds[:-1], sizes) + np.arange(bounds[-1])]
        if len(stored) != bounds[-1]:
            raise self._wrong_index()
        return id_lists(stored, bounds[::2])

    def _wrong_index(self) -> InputError:
        return InputError(f"The index of {self._export.folder} lists tokens that its files lack. {REWRITE}")

    def _read_values(self, column: str, start: int, stop: int) -> NDArray[Any]:
        """Read the ids or the mask between two offsets, from as many files as hold some of them."""
        is_mask = column == LOSS_MASK
        read = self._export.format.read_mask if is_mask else self._export.format.read_ids
        dtype = np.dtype(np.uint8) if is_mask else self._dtype
        found = []
        for file in self._metadata["files"]:
            start_in_file = max(0, start - file["offset"])
            stop_in_file = min(places_of(file), stop - file["offset"])
            if start_in_file < stop_in_file:
                name = file.get("mask_file", file["file"]) if is_mask else file["file"]
                with self._export.reading(name), (self._export.folder / name).open("rb") as opened:
                    found.append(read(opened, start_in_file, stop_in_file, dtype))
        if sum(map(len, found)) != stop - start:
            raise self._wrong_index()
        return np.concatenate(found)


class _Parts(NamedTuple):
    """The head and then the rest of each of some documents. Only best-fit packing gives one a head."""

    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]


def _check_index_rows(rows: pa.Table) -> None:
    """Raise for garbled rows, as Arrow does for a garbled file. The first release's index has no checksum."""
    rows.validate(full=True)
    if not set(INDEX_SCHEMA) <= set(rows.schema):
        raise OSError("its columns are not an index's")
    if any(rows[name].null_count for name in INDEX_SCHEMA.names):
        raise OSError("it holds nulls")


def _joined(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Yield an index's batches, the small ones joined, as each read of ids costs a request or a Parquet row group."""
    gathered = []
    tokens = 0
    for table in tables:
        gathered.append(table)
        tokens += int(bounds_of(table["tokens"])[-1])
        if tokens >= GROUP_TOKENS:
            yield pa.concat_tables(gathered).combine_chunks()
            gathered = []
            tokens = 0
    if gathered:
        yield pa.concat_tables(gathered).combine_chunks()


def _groups_of(index_rows: pa.Table) -> Iterator[slice]:
    return slices_by_offset(bounds_of(index_rows["tokens"]), GROUP_TOKENS)
