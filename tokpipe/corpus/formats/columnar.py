"""What Parquet and Arrow files share: cutting record batches into chunks."""

import contextlib
import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document, is_valid_text
from tokpipe.corpus.formats.arrow_values import UNREADABLE, json_values, text_sizes
from tokpipe.corpus.formats.field_names import FieldNames, wanted_fields
from tokpipe.corpus.formats.json_values import value_in_string
from tokpipe.corpus.formats.reader import OpenSpan
from tokpipe.corpus.formats.schemas import ByteColumns, ExampleColumn, SchemaFields, as_label
from tokpipe.corpus.kept import RawColumn, RawValue
from tokpipe.kernels.parse.framing import PLAIN, TOO_LONG, Frames
from tokpipe.storage.compression import DamagedError


@contextlib.contextmanager
def reporting_damage(format_title: str) -> Iterator[None]:
    """Turn Arrow's complaints about a file's content into DamagedError. The machine's own errors pass."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        raise DamagedError(f"is not a whole {format_title} file ({str(error).strip()})") from None


def find_fields(schema: pa.Schema, opened: OpenSpan) -> SchemaFields:
    """Return the fields that are read, and note one that seems to hold the language and is not."""
    fields = SchemaFields(schema, opened.corpus)
    if opened.looks_for_labels and (name := fields.language_like_field()):
        opened.note_label_field(name)
    return fields


def cut_rows(
    rows: pa.RecordBatch, fields: SchemaFields, opened: OpenSpan, *, first_position: int, stored: float
) -> Iterator[Chunk]:
    """Yield a record batch as chunks, which share out the `stored` bytes of the file that it came from."""
    columns = fields.take(rows)
    kept = fields.take_kept(rows)
    examples = fields.take_examples(rows)
    sizes = sum((text_sizes(column.values) for column in examples.values()), text_sizes(columns.text))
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
            parser=_RowParser(wanted_fields(opened.corpus)),
            data=_Rows(columns, kept, examples).copy_of(slice(first, stop)),
            frames=Frames(starts[first:stop], ends[first:stop], np.arange(count), marks[first:stop]),
            start=0,
            first_position=first_position + first,
            size=int(ends[stop - 1] - starts[first]),
            stored=round(stored * count / len(rows)),
        )
        first = stop


@dataclass
class _Rows:
    """The data of a chunk."""

    columns: ByteColumns
    kept: list[RawColumn]
    examples: dict[str, ExampleColumn]

    def copy_of(self, rows: slice) -> "_Rows":
        """Copy some rows, as a slice would take the whole record batch along to another worker."""
        columns = ByteColumns(*(pa.concat_arrays([column[rows]]) for column in self.columns))
        kept = [RawColumn(pa.concat_arrays([texts[rows]]), kinds[rows]) for texts, kinds in self.kept]
        examples = {
            name: ExampleColumn(pa.concat_arrays([values[rows]]), inside)
            for name, (values, inside) in self.examples.items()
        }
        return _Rows(columns, kept, examples)

    def example_values(self, index: int, fields: FieldNames) -> dict[str, Any]:
        values = {}
        for name, (column, inside) in self.examples.items():
            try:
                value = self._converted[name][index] if self._converted else json_values(column[index : index + 1])[0]
            except UNREADABLE as error:
                raise BadRecordError(f"a value in the field {name!r} cannot be read ({error!s:.200})") from None
            if inside:
                value = value_in_string(value if isinstance(value, str) else json.dumps(value), inside, fields)
            values[name] = value
        return values

    @functools.cached_property
    def _converted(self) -> dict[str, list[Any]]:
        """The values of all rows, which is far quicker than one by one; or nothing if any is bad."""
        try:
            return {name: json_values(column.values) for name, column in self.examples.items()}
        except UNREADABLE:
            return {}


@dataclass
class _RowParser:
    """Parses a chunk whose data is `_Rows`."""

    fields: FieldNames
    position_noun: str = "row"

    def parse_all(self, chunk: Chunk) -> Columns | None:
        rows: _Rows = chunk.data
        texts, ids, langs = (column.view(pa.large_string()) for column in rows.columns)
        if texts.null_count or not all(map(is_valid_text, (texts, ids, langs))):
            return None
        return Columns(texts, ids, langs, rows.kept)

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        rows: _Rows = chunk.data
        columns = rows.columns
        identifier = as_label(columns.id[index].as_py())
        lang = as_label(columns.lang[index].as_py())
        kept = [RawValue(texts[index].as_py() or "", int(kinds[index])) for texts, kinds in rows.kept]
        if rows.examples:
            return Document("", identifier, lang, kept=kept, example_values=rows.example_values(index, self.fields))
        content = columns.text[index].as_py()
        if content is None:
            raise BadRecordError(f"the field {self.fields.text!r} is null, not text")
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            raise BadRecordError(f"byte {error.start + 1:,} of the text is not valid UTF-8") from None
        return Document(text, identifier, lang, kept=kept)
