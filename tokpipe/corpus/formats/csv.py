"""CSV and TSV. Python's csv module, in strict mode, defines what a row means. Arrow's parser is the fast path."""

import csv
import functools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv as arrow_csv

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document
from tokpipe.corpus.formats.csv_dialect import Dialect
from tokpipe.corpus.formats.csv_header import Header, find_header
from tokpipe.corpus.formats.fields import wanted_fields
from tokpipe.corpus.formats.json import JsonFramer
from tokpipe.corpus.formats.reader import OpenSpan, Reader
from tokpipe.corpus.streams.chunking import Framed
from tokpipe.corpus.streams.opening import open_text
from tokpipe.corpus.streams.spans import read_from_start
from tokpipe.kernels.parse.json_framing import LINES
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.storage.compression import DamagedError
from tokpipe.text.decoding import utf8_mark_size

_TOO_LARGE_FOR_ARROW = 1 << 30  # it is given a chunk as one block, whose size it holds in 32 bits
_LONGEST_TITLES = 200  # characters that a note quotes
_QUOTE_REMEDY = "give --no-quotes if quotes are plain text in this file"


def _read(opened: OpenSpan, usual_delimiter: str) -> Iterator[Chunk]:
    text = open_text(opened)
    if not text.head.strip():
        # There is no header and no row. The framer of JSON Lines passes over blank lines, and rejects anything else.
        return read_from_start(opened, text.stream, JsonFramer(LINES, wanted_fields(opened.corpus)))
    header = find_header(text.head, usual_delimiter, opened.corpus)
    if header.titles:
        titles = " / ".join(header.titles)[:_LONGEST_TITLES]
        opened.facts.notes.append(f"{opened.span.source.name}: passed over {titles!r} above the header.")
    text.stream.skip(header.size)
    return read_from_start(opened, text.stream, CsvFramer(header), first_position=header.line + 1)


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
                f"has a quote in the row on line {self._next_line} that never closes. Mend it, or {_QUOTE_REMEDY}",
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
        indexes = (header.text_column, header.id_column, header.lang_column)
        try:
            table = _read_with_arrow(chunk, header, [index for index in indexes if index is not None])
        except pa.ArrowInvalid:
            return None
        if len(table) != chunk.record_count:
            return None
        missing = pa.nulls(len(table), pa.large_string())
        return Columns(*(missing if index is None else table[str(index)].combine_chunks() for index in indexes))

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        header = self._header
        row = chunk.decode_record(index)
        try:
            cells = header.dialect.split_cells(row, strict=True)
        except csv.Error:
            # If the stray quote took in several lines, they may be rows of their own.
            spans_lines = "\n" in row or "\r" in row
            raise BadRecordError(f"text follows a closing quote ({_QUOTE_REMEDY})", fatal=spans_lines) from None
        text = _cell_at(cells, header.text_column)
        is_too_wide = any(cells[header.width :])
        is_too_narrow = text is None and any(cell.strip() for cell in cells)
        if is_too_wide or is_too_narrow:
            raise BadRecordError(
                f"the row has {len(cells)} fields and the header has {header.width} "
                f"(a field that holds {header.dialect.delimiter!r} needs quotes; --delimiter sets another delimiter)"
            )
        return Document(text or "", self._label_at(cells, header.id_column), self._label_at(cells, header.lang_column))

    def _label_at(self, cells: list[str], column: int | None) -> str | None:
        label = _cell_at(cells, column)
        if label and self._header.is_spaced:
            return label.strip()
        return label


def _cell_at(cells: list[str], column: int | None) -> str | None:
    if column is None or column >= len(cells):
        return None
    return cells[column]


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
