"""JSON Lines, a JSON array of records, and objects one after another.

Python's json module defines what a record means. A kernel is the fast path, taken only where the two agree.
"""

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.corpus.chunks import (
    FEW,
    BadRecordError,
    Chunk,
    Columns,
    Record,
    decode,
    no_such_field,
)
from tokpipe.kernels.jit import Array
from tokpipe.kernels.parse.framing import LF, QUOTE, Frames, count_byte, make_frames
from tokpipe.kernels.parse.json_fields import ABSENT, find_members, write_values
from tokpipe.kernels.parse.json_framing import (
    ARRAY,
    CLOSE_OBJECT,
    COMMA,
    LINES,
    OPEN_ARRAY,
    OPEN_OBJECT,
    SEQUENCE,
    frame_json,
)
from tokpipe.kernels.simd import PADDING
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.storage.compression import DamagedError

BLANKS = b" \t\r\n"
_SURROGATE = re.compile("[\ud800-\udfff]")
_MISSING = object()
_NULL = ord("n")


class _Number(str):
    """A number as the file spells it, so that an id such as 1.10 stays what it is."""


_decoder = json.JSONDecoder(parse_float=_Number, parse_int=lambda digits: _Number("0" if digits == "-0" else digits))


def layout_of(head: bytes) -> int:
    """How a file called .json lays out its records. Many are JSON Lines."""
    lines = head.lstrip(BLANKS).split(b"\n", 2)
    if lines[0].startswith(b"["):
        return ARRAY
    text, place = head.decode(errors="replace"), 0
    with contextlib.suppress(ValueError, RecursionError):  # at a broken record, or where the head ends
        for _ in range(20):
            start = len(text) - len(text[place:].lstrip(BLANKS.decode()))
            end = _decoder.raw_decode(text, start)[1]
            if "\n" in text[start:end] or (place and not text[place:start].strip(" \t")):
                return SEQUENCE
            place = end
    one_per_line = place or len(lines) == 1 or lines[0].rstrip(BLANKS).endswith(b"}") or lines[1].startswith(b"{")
    return LINES if one_per_line else SEQUENCE


@dataclass
class Json:
    layout: int
    fields: tuple[str, str, str | None]
    noun: str = "line"
    records: int = 0
    closed: bool = False  # an array's last bracket has been seen

    def frame(self, data: bytearray, final: bool) -> tuple[Frames, int, int]:
        if self.closed:
            if data.strip(BLANKS):
                raise DamagedError("has more after the end of its array. Put each array in its own file", False)
            return make_frames(0), len(data), 0
        view = np.frombuffer(data, np.uint8)
        room = count_byte(view, {LINES: LF, ARRAY: COMMA, SEQUENCE: CLOSE_OBJECT}[self.layout]) + 1
        frames = make_frames(room)
        found, used, lines = frame_json(view, self.layout, final, frames)
        if self.layout == ARRAY:
            self.closed = found > 0 and used == frames.ends[found - 1]
            if self.closed:
                found -= not self.records and found == 1 and frames.starts[0] == used  # the empty array
                self.frame(data[used + 1 :], final)
                used = len(data)
            elif final:
                raise DamagedError(
                    f"is cut short or broken: its array never closes after record {self.records + found}"
                )
        self.records += found
        return Frames(*(column[:found] for column in frames)), used, lines

    def resume_after(self, data: bytearray) -> int | None:
        if self.layout != LINES:
            raise DamagedError("has a record past --max-document-size, whose end cannot be found. Raise that", False)
        return data.find(b"\n") + 1 or None

    def columns(self, chunk: Chunk) -> Columns | None:
        if chunk.size < FEW or not is_utf8(chunk.data):
            return None
        data = np.frombuffer(chunk.data, np.uint8)
        scratch = np.empty(len(data) + PADDING, np.uint8)
        starts = _find_fields(data, chunk.frames.starts, self.fields, scratch)
        firsts = [np.where(own == ABSENT, 0, data[own]) for own in starts]
        if (firsts[0] != QUOTE).any() or any(((own == OPEN_OBJECT) | (own == OPEN_ARRAY)).any() for own in firsts[1:]):
            return None
        labels = [_column(data, own, scratch, is_copied=True) for own in starts[1:]]
        return Columns(_column(data, starts[0], scratch, is_copied=False), *labels)

    def record(self, chunk: Chunk, index: int) -> Record:
        line = decode(chunk.raw(index))
        try:
            value = _decoder.decode(line.removeprefix("\ufeff"))  # files joined by cat keep their marks
        except json.JSONDecodeError as error:
            reason = f"it is not valid JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1:,}"
            if self.layout == LINES and line.strip() in ("[", "{"):
                raise BadRecordError(f"{reason} (for JSON that spans lines, give --input-format json)") from None
            raise BadRecordError(reason, fatal=self.layout != LINES) from None
        if not isinstance(value, dict):
            hint = " (for a file that is one array, give --input-format json)" if isinstance(value, list) else ""
            raise BadRecordError(f"it is {_kind(value)}, not an object{hint}")
        text, identifier, lang = (_lookup(value, name) for name in self.fields)
        if text is _MISSING:
            raise BadRecordError(no_such_field(self.fields[0], _field_names(value)))
        if type(text) is not str:
            raise BadRecordError(f"the field {self.fields[0]!r} is {_kind(text)}, not text")
        text, repaired = _SURROGATE.subn("\ufffd", text) if "\\ud" in line or "\\uD" in line else (text, 0)
        return Record(text, _label(identifier), _label(lang), repaired)


def _find_fields(data: Array, records: Array, names: Sequence[str | None], scratch: Array) -> list[Array]:
    """For each name, where each record has the value that `_lookup` would find. A null is ABSENT."""

    def members(objects: Array, keys: list[str]) -> dict[str, Array]:
        spelled, found = (
            [key.encode(errors="surrogatepass") for key in keys],
            np.full((len(keys), len(objects)), ABSENT),
        )
        bounds = np.array([0, *itertools.accumulate(map(len, spelled))])
        find_members(data, objects, np.frombuffer(b"".join(spelled), np.uint8), bounds, scratch, found.ravel())
        found[data[found] == _NULL] = ABSENT
        return dict(zip(keys, found, strict=True))

    def field(name: str) -> Array:
        first, *below = name.split(".")
        nested = functools.reduce(lambda objects, key: members(objects, [key])[key], below, outer[first])
        return np.where(outer[name] == ABSENT, nested, outer[name])

    outer = members(records, [*{key for name in names if name for key in (name, name.split(".")[0])}])
    return [field(name) if name else np.full(len(records), ABSENT) for name in names]


def _column(data: Array, starts: Array, out: Array, is_copied: bool) -> pa.Array:
    offsets = np.zeros(len(starts) + 1, np.int64)
    write_values(data, starts, out, offsets)
    content = pa.py_buffer(out[: offsets[-1]].copy() if is_copied else out)
    return pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(offsets), content)


def load_kernels() -> None:
    nothing, none = np.zeros(0, np.uint8), np.zeros(0, np.int64)
    frame_json(nothing, LINES, True, make_frames(0))
    _column(nothing, _find_fields(nothing, none, ["text"], nothing)[0], nothing, is_copied=False)


def _lookup(record: dict[str, Any], name: str | None) -> Any:
    """A key as it is written, dots and all; or else the nested field that it spells."""
    if name is None or record.get(name) is not None:
        return record[name] if name else _MISSING
    value: Any = record
    for key in name.split("."):
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return record.get(name, _MISSING) if value is _MISSING else value


def _field_names(record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        yield from (f"{key}.{inner}" for inner in _field_names(value)) if isinstance(value, dict) and value else [key]


def _label(value: Any) -> str | None:
    if value is _MISSING or value is None:
        return None
    return _SURROGATE.sub("\ufffd", str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _kind(value: Any) -> str:
    kinds = {type(None): "null", bool: "a boolean", list: "an array", dict: "an object", str: "a string"}
    return kinds.get(type(value), "a number")
