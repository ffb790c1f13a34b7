"""CSV and TSV. Python's csv module, in strict mode, defines what a row means. Arrow's parser is the fast path."""

import codecs
import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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
    is_utf8,
    match_name,
    no_such_field,
    wanted_fields,
)
from tokpipe.kernels.framing import CR, LF, Frames, count_byte, frame_csv, make_frames
from tokpipe.runtime.compression import DamagedError
from tokpipe.settings import Corpus
from tokpipe.settings.corpus import LARGEST_DOCUMENT

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # that may stand above the header
_QUOTE_REMEDY = "give --no-quotes if quotes are plain text in this file"


@dataclass
class Csv:
    delimiter: str
    quotes: bool
    width: int = 0
    places: tuple[int | None, ...] = ()  # of the text, id and language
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
        if any(cells[self.width :]) or (text is None and any(cells)):
            raise BadRecordError(
                f"the row has {len(cells)} fields and the header has {self.width} "
                f"(a field that holds {self.delimiter!r} needs quotes; --delimiter sets another delimiter)"
            )
        return Record(text or "", identifier, lang)


def find_header(head: bytes, whole: bool, usual: str, corpus: Corpus) -> tuple[Csv, int, list[str]]:
    """A reader for the rows, the bytes up to the first of them, and any titles above the header.

    The header is the first row that, under some delimiter, has a column with the text field's name.
    """
    candidates: list[tuple[int, int, int, Csv, list[str], list[list[str]]]] = []
    for delimiter in corpus.delimiter or dict.fromkeys(usual + DELIMITERS):
        reader = Csv(delimiter, corpus.quotes)
        above: list[list[str]] = []
        for end, cells in itertools.islice(_first_rows(reader, head, whole), TITLE_ROWS + 1):
            if match_name(corpus.text_field, cells) is not None:
                candidates.append((end, -len(cells), len(candidates), reader, cells, above))
                break
            above.append(cells)
    if not candidates:
        firsts = (next(_first_rows(Csv(mark, corpus.quotes), head, whole), (0, []))[1] for mark in usual + DELIMITERS)
        raise BadRecordError("in the header, " + no_such_field(corpus.text_field, max(firsts, key=len)), fatal=True)
    end, _, _, reader, header, above = min(candidates)
    reader.width = len(header)
    reader.places = tuple(name and match_name(name, header) for name in wanted_fields(corpus))  # type: ignore[misc]
    reader.line += len(head[:end].splitlines())
    titles = [list(filter(str.strip, cells)) for cells in above]
    if any(len(title) >= max(2, len(header)) for title in titles):
        raise BadRecordError(
            f"line {reader.line - 1} looks like the header, but full rows stand above it; put the header first", True
        )
    past_break = end + (2 if head[end : end + 2] == b"\r\n" else 1)
    return reader, past_break, [reader.delimiter.join(title) for title in titles if title]


def _first_rows(reader: Csv, head: bytes, whole: bool) -> Iterator[tuple[int, list[str]]]:
    frames, _, _ = reader.rows(bytearray(head), whole)
    for start, end in zip(frames.starts, frames.ends, strict=True):
        yield int(end), reader.cells(head[start:end].decode(errors="replace"), strict=False)
