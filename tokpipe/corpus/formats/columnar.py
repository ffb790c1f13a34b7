"""What Parquet and Arrow files share: finding the fields in a schema, and cutting record batches into chunks."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document, is_valid_text
from tokpipe.corpus.formats.fields import find_column, no_such_field, wanted_fields
from tokpipe.corpus.formats.reader import OpenSpan
from tokpipe.kernels.parse.framing import PLAIN, TOO_LONG, Frames
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())

FieldPath = list[str]  # a column's name, and then the names that lead down through its structs


class FieldPaths(NamedTuple):
    """Where a schema has the fields that are read."""

    text: FieldPath
    id: FieldPath | None
    lang: FieldPath | None


class _ByteColumns(NamedTuple):
    """The data of a chunk: arrays of large binary, which have not been checked to be UTF-8."""

    text: pa.Array
    id: pa.Array
    lang: pa.Array


@contextlib.contextmanager
def reporting_damage(format_title: str) -> Iterator[None]:
    """Turn Arrow's complaints about a file's content into DamagedError. The machine's own errors pass."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        raise DamagedError(f"is not a whole {format_title} file ({str(error).strip()})") from None


def find_fields(schema: pa.Schema, corpus: Corpus) -> FieldPaths:
    """Return where the fields are, or raise BadRecordError if the text field is missing or is not text."""
    names = wanted_fields(corpus)
    text_path = _find_path(schema, names.text)
    id_path = _find_path(schema, names.id)
    lang_path = None if names.lang is None else _find_path(schema, names.lang)
    if text_path is None:
        raise BadRecordError(no_such_field(names.text, _dotted_names(schema)), fatal=True)
    text_type = schema
    for name in text_path:
        text_type = text_type.field(name).type
    value_type = text_type.value_type if pa.types.is_dictionary(text_type) else text_type
    if value_type not in (*_TEXT_TYPES, pa.null()):
        raise BadRecordError(f"the field {names.text!r} holds {text_type}, not text (see --text-field)", fatal=True)
    return FieldPaths(text_path, id_path, lang_path)


def _find_path(fields: pa.Schema | pa.StructType, name: str) -> FieldPath | None:
    """Return the path of the field with this name, dots and all; or else of the nested field that it spells."""
    names = [field.name for field in fields]
    index = find_column(name, names)
    if index is not None:
        return [names[index]]
    outer_name, _, inner_name = name.partition(".")
    index = find_column(outer_name, names) if inner_name else None
    if index is None or not pa.types.is_struct(fields[index].type):
        return None
    inner_path = _find_path(fields[index].type, inner_name)
    return None if inner_path is None else [names[index], *inner_path]


def _dotted_names(fields: pa.Schema | pa.StructType) -> Iterator[str]:
    """Yield the names of the fields, as a.b for a nested one."""
    for field in fields:
        if pa.types.is_struct(field.type):
            for inner in _dotted_names(field.type):
                yield f"{field.name}.{inner}"
        else:
            yield field.name


def cut_rows(
    rows: pa.RecordBatch, paths: FieldPaths, opened: OpenSpan, *, first_position: int, stored: float
) -> Iterator[Chunk]:
    """Yield a record batch as chunks, which share out the `stored` bytes of the file that it came from."""
    columns = _ByteColumns(*(_column_as_bytes(rows, path) for path in paths))
    sizes = pc.binary_length(columns.text).fill_null(0).to_numpy()
    ends = np.cumsum(sizes)
    starts = ends - sizes
    marks = np.where(sizes > opened.corpus.max_document_size, TOO_LONG, PLAIN).astype(np.uint8)
    first = 0
    while first < len(rows):
        fitting = int(np.searchsorted(ends, starts[first] + opened.chunk_size, "right"))
        stop = max(first + 1, fitting)
        count = stop - first
        yield Chunk(
            source=opened.span.source,
            parser=_RowParser(opened.corpus.text_field),
            # A copy, as a slice would take the whole record batch along to another worker.
            data=_ByteColumns(*(pa.concat_arrays([column[first:stop]]) for column in columns)),
            frames=Frames(starts[first:stop], ends[first:stop], np.arange(count), marks[first:stop]),
            start=0,
            first_position=first_position + first,
            size=int(ends[stop - 1] - starts[first]),
            stored=round(stored * count / len(rows)),
        )
        first = stop


def _column_as_bytes(rows: pa.RecordBatch, path: FieldPath | None) -> pa.Array:
    """Return a field of any type as the bytes of its text."""
    if path is None:
        return pa.nulls(len(rows), pa.large_binary())
    column_name, *inner_names = path
    column = rows[column_name]
    if inner_names:
        column = pc.struct_field(column, inner_names)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in _TEXT_TYPES:
        return column.cast(pa.large_binary())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.large_string()).cast(pa.large_binary())
    return pa.array([_as_label(value) for value in column.to_pylist()], pa.large_binary())


def _as_label(value: Any) -> str | None:
    """Return any value as an id or a language. Bytes that are not UTF-8 are written in hexadecimal."""
    if value is None:
        return None
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


@dataclass
class _RowParser:
    """Parses a chunk whose data is `_ByteColumns`."""

    text_field: str
    position_noun: str = "row"

    def parse_all(self, chunk: Chunk) -> Columns | None:
        columns = Columns(*(column.view(pa.large_string()) for column in chunk.data))
        if columns.text.null_count or not all(map(is_valid_text, columns)):
            return None
        return columns

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        columns: _ByteColumns = chunk.data
        content = columns.text[index].as_py()
        if content is None:
            raise BadRecordError(f"the field {self.text_field!r} is null, not text")
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            raise BadRecordError(f"byte {error.start + 1:,} of the text is not valid UTF-8") from None
        return Document(text, _as_label(columns.id[index].as_py()), _as_label(columns.lang[index].as_py()))
