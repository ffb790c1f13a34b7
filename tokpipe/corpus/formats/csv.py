"""CSV and TSV. Python's csv module, in strict mode, defines what a row means. Arrow's parser is the fast path."""

import csv
import functools
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document
from tokpipe.corpus.formats.csv_dialect import Dialect
from tokpipe.corpus.formats.csv_header import Header, find_header
from tokpipe.corpus.formats.csv_quotes import first_swallowing_row
from tokpipe.corpus.formats.field_names import first_label, wanted_fields
from tokpipe.corpus.formats.fields import first_labels
from tokpipe.corpus.formats.json import JsonFramer
from tokpipe.corpus.formats.json_values import (
    field_in_string,
    field_in_strings,
    kept_in_string,
    kept_in_strings,
    value_in_string,
)
from tokpipe.corpus.formats.reader import OpenSpan, Reader
from tokpipe.corpus.kept import CELL, NO_VALUE, RawColumn, RawValue, cell_value
from tokpipe.corpus.signs import SWALLOWED_ROWS
from tokpipe.corpus.streams.chunking import Framed
from tokpipe.corpus.streams.opening import open_text
from tokpipe.corpus.streams.spans import read_from_start
from tokpipe.corpus.streams.stream import HEAD_SIZE
from tokpipe.kernels.parse.json_framing import LINES
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.storage.compression import DamagedError
from tokpipe.text.arrays import empty_as_null
from tokpipe.text.decoding import utf8_mark_size

_TOO_LARGE_FOR_ARROW = 1 << 30  # it is given a chunk as one block, whose size it holds in 32 bits
_LONGEST_TITLES = 200  # characters that a note quotes
_EMPTY_LIST = r"^\[\]$"
_NUMBER_OR_OBJECT = r"^-?[0-9.]+$|^\{"
_QUOTE_REMEDY = "give --no-quotes if quotes are plain text in this file"
_BACKSLASH_REMEDY = "give --backslash-escapes if a backslash escapes a quote in this file, as Spark writes it"


def _read(opened: OpenSpan, usual_delimiter: str) -> Iterator[Chunk]:
    text = open_text(opened)
    if not text.head.strip():
        # There is no header and no row. The framer of JSON Lines passes over blank lines, and rejects anything else.
        return read_from_start(opened, text.stream, JsonFramer(LINES, wanted_fields(opened.corpus)))
    header = find_header(text.head, usual_delimiter, opened.corpus)
    if header.titles:
        titles = " / ".join(header.titles)[:_LONGEST_TITLES]
        opened.facts.notes.append(f"{opened.span.source.name}: passed over {titles!r} above the header.")
    if header.language_like and opened.looks_for_labels:
        opened.note_label_field(header.language_like)
    text.stream.skip(header.size)
    chunks = read_from_start(opened, text.stream, CsvFramer(header), first_position=header.line + 1)
    return _noting_swallowed_rows(chunks, header, opened)


def _noting_swallowed_rows(chunks: Iterator[Chunk], header: Header, opened: OpenSpan) -> Iterator[Chunk]:
    is_noted = not header.dialect.quotes
    for chunk in chunks:
        if not is_noted and (line := first_swallowing_row(chunk, header)):
            opened.note_sign(SWALLOWED_ROWS, str(line))
            is_noted = True
        yield chunk


def _load_kernels() -> None:
    Dialect(",", quotes=True).frame_rows(bytearray(), final=True)
    is_utf8(b"")


CSV = Reader(functools.partial(_read, usual_delimiter=","), _load_kernels)
TSV = Reader(functools.partial(_read, usual_delimiter="\t"), _load_kernels)


class CsvFramer:
    """Frames and parses the rows below one file's header."""

    position_noun = "line"

    def __init__(self, header: Header) -> None:
        self._header = header
        self._next_line = header.line + 1

    def frame(self, data: bytearray, final: bool) -> Framed:
        framed = self._header.dialect.frame_rows(data, final)
        self._next_line += framed.positions
        if final and framed.size < len(data):
            raise DamagedError(
                f"has a quote in the row on line {self._next_line} that never closes. "
                f"Mend it, or {self._quote_remedy(data[framed.size :])}",
                remedy=False,
            )
        return framed

    def find_next_record(self, data: bytearray) -> int | None:
        raise DamagedError(
            f"has a row on line {self._next_line} that is past --max-document-size. Raise that, or {_QUOTE_REMEDY}",
            remedy=False,
        )

    def parse_all(self, chunk: Chunk) -> Columns | None:
        header = self._header
        if chunk.is_small or chunk.size >= _TOO_LARGE_FOR_ARROW or header.is_spaced:
            return None
        # Arrow would take a U+FEFF at the start of any chunk for a byte-order mark, and drop it.
        if utf8_mark_size(chunk.data) or not is_utf8(chunk.data):
            return None
        if header.dialect.backslashes and b"\\" in chunk.data:
            return None
        try:
            table = _read_with_arrow(chunk, header, [place.column for place in header.places.values()])
        except pa.ArrowInvalid:
            return None
        if len(table) != chunk.record_count:
            return None
        column_of = functools.partial(_column_of, table, header)
        texts = column_of(header.fields.text)
        if texts is None or texts.null_count:
            return None
        ids = column_of(header.fields.id)
        langs = first_labels(header.fields, functools.partial(_languages_of, table, header), len(table))
        kept = [_kept_column(table, header, name) for name in header.fields.kept]
        return Columns(texts, pa.nulls(len(table), pa.large_string()) if ids is None else ids, langs, kept)

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        header = self._header
        row = chunk.decode_record(index)
        try:
            cells = header.dialect.split_cells(row, strict=True)
        except csv.Error:
            # If the stray quote took in several lines, they may be rows of their own.
            spans_lines = "\n" in row or "\r" in row
            remedy = self._quote_remedy(row.encode())
            raise BadRecordError(f"text follows a closing quote ({remedy})", fatal=spans_lines) from None
        self._check_width(cells, row)
        identifier = self._label_of(cells, header.fields.id)
        lang = first_label(header.fields.langs, functools.partial(self._language_of, cells))
        kept = [self._kept_value(cells, name) for name in header.fields.kept]
        if header.fields.example:
            values = {name: self._example_value(cells, name) for name in header.fields.example_names}
            return Document("", identifier, lang, kept=kept, example_values={} if _is_blank(cells) else values)
        text = self._field_of(cells, header.fields.text)
        if text is None and not _is_blank(cells):
            raise BadRecordError(f"the JSON in its column has no text at {header.fields.text!r}")
        return Document(text or "", identifier, lang, kept=kept)

    def _example_value(self, cells: list[str], name: str) -> Any:
        place = self._header.places.get(name)
        if place is None or place.column >= len(cells):
            return None
        cell = cells[place.column]
        return value_in_string(cell, place.inside, self._header.fields) if place.inside else cell

    def _check_width(self, cells: list[str], row: str) -> None:
        header = self._header
        is_too_wide = any(cells[header.width :])
        is_too_narrow = header.places[header.fields.text].column >= len(cells) and any(cell.strip() for cell in cells)
        if not is_too_wide and not is_too_narrow:
            return
        remedy = f"a field that holds {header.dialect.delimiter!r} needs quotes; --delimiter sets another delimiter"
        if self._quote_remedy(row.encode()) == _BACKSLASH_REMEDY:
            remedy = _BACKSLASH_REMEDY
        others = "the header has" if header.line else "the first rows have"
        raise BadRecordError(f"the row has {len(cells)} fields and {others} {header.width} ({remedy})")

    def _quote_remedy(self, rows: bytes | bytearray) -> str:
        dialect = self._header.dialect
        has_escaped_quote = dialect.quotes and not dialect.backslashes and rows.find(b'\\"', 0, HEAD_SIZE) >= 0
        return _BACKSLASH_REMEDY if has_escaped_quote else _QUOTE_REMEDY

    def _field_of(self, cells: list[str], name: str) -> str | None:
        place = self._header.places.get(name)
        if place is None or place.column >= len(cells):
            return None
        cell = cells[place.column]
        return field_in_string(cell, place.inside, self._header.fields, name=name) if place.inside else cell

    def _label_of(self, cells: list[str], name: str) -> str | None:
        label = self._field_of(cells, name)
        return label.strip() if label and self._header.is_spaced else label

    def _kept_value(self, cells: list[str], name: str) -> RawValue:
        place = self._header.places.get(name)
        if place is None or place.column >= len(cells):
            return NO_VALUE
        if place.inside:
            return kept_in_string(cells[place.column], place.inside, self._header.fields)
        return cell_value(self._label_of(cells, name))

    def _language_of(self, cells: list[str], name: str) -> str | None:
        label = self._label_of(cells, name)
        no_label = _no_label_pattern(self._header, name)
        return None if label and no_label and re.search(no_label, label) else label


def _no_label_pattern(header: Header, name: str) -> str | None:
    """Return a pattern for the cells that are no label in a field, as their values would be none in JSON."""
    if not header.fields.looks_inside:
        return None
    return _EMPTY_LIST if header.fields.takes_any_value(name) else f"{_EMPTY_LIST}|{_NUMBER_OR_OBJECT}"


def _languages_of(table: pa.Table, header: Header, name: str) -> pa.Array | None:
    labels = _column_of(table, header, name)
    no_label = _no_label_pattern(header, name)
    if labels is None or no_label is None:
        return labels
    return pc.if_else(pc.match_substring_regex(labels, no_label), None, labels)


def _column_of(table: pa.Table, header: Header, name: str) -> pa.Array | None:
    place = header.places.get(name)
    if place is None:
        return None
    column = table[str(place.column)].combine_chunks()
    return field_in_strings(column, place.inside, header.fields, name=name) if place.inside else column


def _kept_column(table: pa.Table, header: Header, name: str) -> RawColumn:
    place = header.places.get(name)
    if place is None:
        return RawColumn.missing(len(table))
    cells = table[str(place.column)].combine_chunks()
    if place.inside:
        return kept_in_strings(cells, place.inside, header.fields)
    return RawColumn.of_kind(empty_as_null(cells), CELL)


def _read_with_arrow(chunk: Chunk, header: Header, columns: list[int]) -> pa.Table:
    """Return some columns of a chunk as strings, each named by its index."""
    names = [str(column) for column in range(header.width)]
    types = {str(column): pa.large_string() for column in columns}
    quote_char = '"' if header.dialect.quotes else False
    return arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(chunk.data)),
        arrow_csv.ReadOptions(use_threads=False, block_size=chunk.size + 1, column_names=names),
        arrow_csv.ParseOptions(delimiter=header.dialect.delimiter, quote_char=quote_char, newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False),
    )


def _is_blank(cells: list[str]) -> bool:
    return not any(cell.strip() for cell in cells)
