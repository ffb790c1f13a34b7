"""JSON Lines, a JSON array of records, and objects one after another.

Python's json module defines what a record means (json_values.py). Kernels are the fast path (json_columns.py), taken
only where the two agree.
"""

import contextlib
import json
from collections.abc import Iterator

import numpy as np

from tokpipe.corpus.chunks import BadRecordError, Chunk, Columns, Document
from tokpipe.corpus.formats import json_columns
from tokpipe.corpus.formats.field_names import FieldNames, wanted_fields
from tokpipe.corpus.formats.json_values import DECODER, decoder_for, document_of, language_like_field
from tokpipe.corpus.formats.reader import OpenSpan, Reader
from tokpipe.corpus.streams.chunking import Framed, find_next_line, first_frames
from tokpipe.corpus.streams.opening import OpenText, open_text
from tokpipe.corpus.streams.spans import read_from_start, read_lines
from tokpipe.kernels.parse.framing import count_byte, make_frames
from tokpipe.kernels.parse.json_framing import ARRAY, LINES, SEQUENCE, frame_json
from tokpipe.kernels.text.ascii import CLOSE_OBJECT, COMMA, LF
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.storage.compression import DamagedError
from tokpipe.text.decoding import without_mark

_BLANKS = b" \t\r\n"
_EXAMINED_RECORDS = 20  # by which a file's style is judged

# The byte that ends a record in each style, so counting it gives an upper bound on the records.
_RECORD_END = {LINES: LF, ARRAY: COMMA, SEQUENCE: CLOSE_OBJECT}


def _read_json_lines(opened: OpenSpan) -> Iterator[Chunk]:
    text = open_text(opened, is_json=True)
    _look_for_labels(opened, text.head)
    return _read_as_lines(opened, text)


def _read_json(opened: OpenSpan) -> Iterator[Chunk]:
    text = open_text(opened, is_json=True)
    _look_for_labels(opened, text.head)
    style = _find_style(text.head)
    if style == LINES:
        return _read_as_lines(opened, text)
    if style == ARRAY:
        text.stream.skip(text.head.index(b"[") + 1)
    return read_from_start(opened, text.stream, JsonFramer(style, wanted_fields(opened.corpus)))


def _read_as_lines(opened: OpenSpan, text: OpenText) -> Iterator[Chunk]:
    framer = JsonFramer(LINES, wanted_fields(opened.corpus))
    has_cr_between_records = b"\r" in text.head and b"}\r{" in text.head.replace(b"\r\r", b"\r")
    return read_lines(opened, text, framer, cr_may_end_lines=has_cr_between_records)


def _look_for_labels(opened: OpenSpan, head: bytes) -> None:
    """Note a field of the first record that seems to hold its language, and is not read."""
    if not opened.looks_for_labels:
        return
    with contextlib.suppress(ValueError, RecursionError):  # at a broken record, or where the head ends
        first_record, _ = DECODER.raw_decode(head.lstrip(b"[" + _BLANKS).decode(errors="replace"))
        if name := language_like_field(first_record, wanted_fields(opened.corpus)):
            opened.note_label_field(name)


def _load_kernels() -> None:
    nothing = np.zeros(0, np.uint8)
    count_byte(nothing, LF)
    frame_json(nothing, LINES, True, make_frames(0))
    is_utf8(b"")
    json_columns.load_kernels()


JSON_LINES = Reader(_read_json_lines, _load_kernels)
JSON = Reader(_read_json, _load_kernels)


def _find_style(head: bytes) -> int:
    """Return how a file called .json lays out its records. Many are JSON Lines."""
    first_line, line_feed, rest = head.lstrip(_BLANKS).partition(b"\n")
    if first_line.startswith(b"["):
        return ARRAY
    is_first = True
    for gap, record in _first_records(head.decode(errors="replace")):
        shares_a_line = not is_first and not gap.strip(" \t")
        if "\n" in record or shares_a_line:
            return SEQUENCE
        is_first = False
    if not is_first:
        return LINES
    # The first record is broken, or longer than the head.
    looks_like_a_line = not line_feed or first_line.rstrip(_BLANKS).endswith(b"}") or rest.startswith(b"{")
    return LINES if looks_like_a_line else SEQUENCE


def _first_records(head: str) -> Iterator[tuple[str, str]]:
    """Yield the first JSON values in some text as they are spelled, each after the blanks that come before it."""
    blanks = _BLANKS.decode()
    previous_end = 0
    with contextlib.suppress(ValueError, RecursionError):  # at a broken record, or where the head ends
        for _ in range(_EXAMINED_RECORDS):
            start = len(head) - len(head[previous_end:].lstrip(blanks))
            _, end = DECODER.raw_decode(head, start)
            yield head[previous_end:start], head[start:end]
            previous_end = end


class JsonFramer:
    """Frames and parses the records of one file. For an array, the data starts past the opening bracket."""

    def __init__(self, style: int, fields: FieldNames) -> None:
        self.position_noun = "line" if style == LINES else "record"
        self._style = style
        self._fields = fields
        self._records_framed = 0
        self._is_array_closed = False

    def frame(self, data: bytearray, final: bool) -> Framed:
        if self._is_array_closed:
            _refuse_more_after_array(data)
            return Framed(make_frames(0), size=len(data), positions=0)
        view = np.frombuffer(data, np.uint8)
        frames = make_frames(count_byte(view, _RECORD_END[self._style]) + 1)
        count, size, positions = frame_json(view, self._style, final, frames)
        framed = Framed(first_frames(frames, count), size, positions)
        if self._style == ARRAY:
            framed = self._look_for_array_end(framed, data, final)
        self._records_framed += len(framed.frames.starts)
        return framed

    def _look_for_array_end(self, framed: Framed, data: bytearray, final: bool) -> Framed:
        """Return the records as they are, or with all the data used up if the array closes after them."""
        frames = framed.frames
        count = len(frames.starts)
        # The kernel uses up the comma after a record, but stops at the closing bracket.
        self._is_array_closed = count > 0 and framed.size == frames.ends[-1]
        if not self._is_array_closed:
            if final:
                last = self._records_framed + count
                raise DamagedError(f"is cut short or broken: its array never closes after record {last}")
            return framed
        _refuse_more_after_array(data[framed.size + 1 :])
        is_empty_array = not self._records_framed and count == 1 and frames.starts[0] == framed.size
        return Framed(make_frames(0) if is_empty_array else frames, len(data), framed.positions)

    def find_next_record(self, data: bytearray) -> int | None:
        if self._style != LINES:
            raise DamagedError(
                "has a record past --max-document-size, whose end cannot be found. Raise that", remedy=False
            )
        return find_next_line(data)

    def parse_all(self, chunk: Chunk) -> Columns | None:
        if chunk.is_small or not is_utf8(chunk.data):
            return None
        return json_columns.read_columns(chunk, self._fields)

    def parse_one(self, chunk: Chunk, index: int) -> Document:
        record = chunk.decode_record(index)
        try:
            value = decoder_for(self._fields).decode(without_mark(record))  # files joined by cat keep their marks
        except json.JSONDecodeError as error:
            reason = f"it is not valid JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1:,}"
            if self._style == LINES and record.strip() in ("[", "{"):
                reason += " (for JSON that spans lines, give --input-format json)"
            raise BadRecordError(reason, fatal=self._style != LINES) from None
        except ValueError:
            raise BadRecordError("it has a number with too many digits") from None
        may_have_surrogates = not self._fields.example and ("\\ud" in record or "\\uD" in record)
        return document_of(value, self._fields, may_have_surrogates)


def _refuse_more_after_array(rest: bytearray) -> None:
    if rest.strip(_BLANKS):
        raise DamagedError("has more after the end of its array. Put each array in its own file", remedy=False)
