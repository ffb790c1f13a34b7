"""CSV and TSV. Python's csv module, in strict mode, defines what a row means. Arrow's parser is the fast path."""

import codecs
import csv
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from tokpipe.corpus.chunks import (
    FEW,
    BadRecordError,
    Chunk,
    Columns,
    Record,
    decode,
    match_name,
    no_such_field,
    wanted_fields,
)
from tokpipe.kernels.parse.framing import CR, LF, Frames, count_byte, frame_csv, make_frames
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.settings import Corpus
from tokpipe.settings.corpus import LARGEST_DOCUMENT
from tokpipe.storage.compression import DamagedError

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # that may stand above the header
_QUOTE_REMEDY = "give --no-quotes if quotes are plain text in this file"


@dataclass
class Csv:
    delimiter: str
    quotes: bool
    width: int = 0
    places: tuple[int | None, ...] = ()  # of the text, id and language
    spaced: bool = False  # the header has a blank after each delimiter, and so will ids and labels
    line: int = 1
    noun: str = "line"

    def frame(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        frames, used, lines = self.rows(data, final)
        self.line += lines
        if final and used < len(data):
            raise DamagedError(
                f"has a quote in the row on line {self.line} that never closes. Mend it, or {_QUOTE_REMEDY}", False
            )
        return frames, used, lines

    def rows(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        view = np.frombuffer(data, np.uint8)
        frames = make_frames(count_byte(view, LF) + count_byte(view, CR) + 1)
        found, used, lines = frame_csv(view, ord(self.delimiter), self.quotes, final, frames)
        return Frames(*(column[:found] for column in frames)), used, lines

    def resume_after(self, data: bytearray) -> int | None:
        raise DamagedError(
            f"has a row on line {self.line} that is past --max-document-size. Raise that, or {_QUOTE_REMEDY}", False
        )

    def cells(self, row: str, strict: bool = True) -> list[str]:
        csv.field_size_limit(LARGEST_DOCUMENT)
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return next(csv.reader([row], delimiter=self.delimiter, quoting=quoting, strict=strict))

    def columns(self, chunk: Chunk) -> Columns | None:
        # Arrow would take a U+FEFF at the start of any chunk for a byte-order mark.
        if not FEW <= chunk.size < 1 << 30 or chunk.data.startswith(codecs.BOM_UTF8) or not is_utf8(chunk.data):
            return None
        if self.spaced:
            return None
        names = [str(place) for place in range(self.width)]
        wanted = {names[place]: pa.large_string() for place in self.places if place is not None}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(chunk.data)),
                arrow_csv.ReadOptions(use_threads=False, block_size=chunk.size + 1, column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self.quotes and '"', newlines_in_values=True
                ),
                arrow_csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(chunk.frames.starts):
            return None
        unknown = pa.nulls(len(table), pa.large_string())
        return Columns(*(unknown if place is None else table[names[place]].combine_chunks() for place in self.places))

    def record(self, chunk: Chunk, index: int) -> Record:
        row = decode(chunk.raw(index))
        try:
            cells = self.cells(row)
        except csv.Error:
            # If the stray quote took in several lines, they may be rows of their own.
            spans_lines = "\n" in row or "\r" in row
            raise BadRecordError(f"text follows a closing quote ({_QUOTE_REMEDY})", fatal=spans_lines) from None
        text, identifier, lang = (None if k is None or k >= len(cells) else cells[k] for k in self.places)
        if any(cells[self.width :]) or (text is None and any(map(str.strip, cells))):
            raise BadRecordError(
                f"the row has {len(cells)} fields and the header has {self.width} "
                f"(a field that holds {self.delimiter!r} needs quotes; --delimiter sets another delimiter)"
            )
        if self.spaced:
            identifier, lang = (label and label.strip() for label in (identifier, lang))
        return Record(text or "", identifier, lang)


class _Header(NamedTuple):
    """A row that names the text field."""

    end: int
    cells: list[str]
    delimiter: str
    above: list[list[str]]
    below: list[list[str]]

    @property
    def fits(self) -> bool:
        return 5 * sum(len(row) == len(self.cells) for row in self.below) > 4 * len(self.below)

    def is_title_of(self, later: "_Header") -> bool:
        """A title can hold the word too. Then the real header is the fuller row, or the only one that fits."""
        fuller = bool(self.cells[0]) and len(_filled(self.cells)) < len(_filled(later.cells))
        return later.end > self.end and later.fits and len(later.cells) > 1 and (fuller or not self.fits)


def _filled(cells: list[str]) -> list[str]:
    return list(filter(str.strip, cells))


def _is_spaced(cells: list[str]) -> bool:
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def _headers(head: bytes, whole: bool, delimiters: Iterable[str], corpus: Corpus) -> Iterator[_Header]:
    for delimiter in delimiters:
        found = list(itertools.islice(_first_rows(Csv(delimiter, corpus.quotes), head, whole), 2 * TITLE_ROWS))
        rows = [cells for _, cells in found]
        for k, (end, cells) in enumerate(found[: TITLE_ROWS + 1]):
            if corpus.text_field.strip().casefold() in (cell.strip().casefold() for cell in cells):
                yield _Header(end, cells, delimiter, rows[:k], rows[k + 1 :])


def find_header(head: bytes, whole: bool, usual: str, corpus: Corpus) -> tuple[Csv, int, list[str]]:
    """A reader for the rows, the bytes up to the first of them, and any titles above the header."""
    headers = list(_headers(head, whole, corpus.delimiter or dict.fromkeys(usual + DELIMITERS), corpus))
    if not headers:
        firsts = (next(_first_rows(Csv(mark, corpus.quotes), head, whole), (0, []))[1] for mark in usual + DELIMITERS)
        raise BadRecordError("in the header, " + no_such_field(corpus.text_field, max(firsts, key=len)), fatal=True)
    headers.sort(key=lambda header: (header.end, -len(header.cells)))
    header = next(filter(headers[0].is_title_of, headers), headers[0])
    places = tuple(match_name(name, header.cells) if name else None for name in wanted_fields(corpus))
    line = 1 + len(head[: header.end].splitlines())
    reader = Csv(header.delimiter, corpus.quotes, len(header.cells), places, _is_spaced(header.cells), line)
    titles = [title for title in map(_filled, header.above) if title]
    for title in titles:
        is_prose = _is_spaced(title) and not reader.spaced
        if len(title) >= max(2, reader.width) and not is_prose:
            raise BadRecordError(
                f"line {line - 1} looks like the header, but full rows stand above it; put the header first", True
            )
    past_break = header.end + (2 if head[header.end : header.end + 2] == b"\r\n" else 1)
    return reader, past_break, list(map(reader.delimiter.join, titles))


def _first_rows(reader: Csv, head: bytes, whole: bool) -> Iterator[tuple[int, list[str]]]:
    frames, _, _ = reader.rows(bytearray(head), whole)
    for start, end in zip(frames.starts, frames.ends, strict=True):
        yield int(end), reader.cells(head[start:end].decode(errors="replace"), strict=False)
