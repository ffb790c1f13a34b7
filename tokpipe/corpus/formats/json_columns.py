"""The fast path for JSON: kernels take the fields of all a chunk's records, with no Python object for each.

A value is known by its start: the offset of its first byte in the chunk, or ABSENT.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus import kept
from tokpipe.corpus.chunks import Chunk, Columns
from tokpipe.corpus.formats.field_names import FieldNames
from tokpipe.corpus.formats.fields import first_labels
from tokpipe.corpus.formats.json_values import DECODER, field_in_strings, raw_value
from tokpipe.corpus.kept import RawColumn
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.parse.json_fields import ABSENT, find_members, name_bit, write_values
from tokpipe.kernels.text.ascii import BLANK, CLOSE_ARRAY, OPEN_ARRAY, OPEN_OBJECT, QUOTE

_NULL_START = ord("n")
_KIND_BY_FIRST_BYTE = np.full(256, kept.NUMBER, np.uint8)
_KIND_BY_FIRST_BYTE[0] = kept.MISSING
_KIND_BY_FIRST_BYTE[QUOTE] = kept.TEXT
_KIND_BY_FIRST_BYTE[list(b"tf")] = kept.BOOLEAN
_KIND_BY_FIRST_BYTE[[OPEN_ARRAY, OPEN_OBJECT]] = kept.NESTED


class _FoundKeys(NamedTuple):
    starts: dict[str, Array]  # for each key that occurs: where its value starts in each object. A null is ABSENT
    met: int  # the `name_bit` of every key that the objects have


class _DoubtError(Exception):
    """A field has a value that only the full parser can give."""


def read_columns(chunk: Chunk, fields: FieldNames) -> Columns | None:
    """Return the fields of a chunk of valid JSON, or None if a text is no string, or a label has an odd type."""
    records = _Records(chunk, fields)
    try:
        ids = records.ids()
        langs = first_labels(fields, records.languages, chunk.record_count)
        kept_columns = [records.kept(name) for name in fields.kept]
        return Columns(records.texts(), ids, langs, kept_columns)
    except _DoubtError:
        return None


class _Records:
    """The records of a chunk, whose fields are found by the rules of json_values.py."""

    def __init__(self, chunk: Chunk, fields: FieldNames) -> None:
        self._data = np.frombuffer(chunk.data, np.uint8)
        self._scratch = np.empty(len(self._data) + PADDING, np.uint8)
        self._fields = fields
        self._starts = chunk.frames.starts
        self._absent = np.full(chunk.record_count, ABSENT)
        # Each key slows the search, so those of the other usual language fields wait until they are needed.
        first_keys = _outer_keys([fields.text, fields.id, *fields.lang_names[:1], *fields.kept])
        self._outer, met = _find_keys(self._data, self._starts, first_keys, self._scratch)
        other_keys = _outer_keys(fields.lang_names[1:])
        self._waiting_keys = [key for key in other_keys if name_bit(key.encode()) & met and key not in first_keys]

    def texts(self) -> pa.Array:
        """Return the texts. They keep the scratch array as their buffer, so ask for them last."""
        starts, _ = self._find(self._fields.text)
        if (_first_bytes(self._data, starts) != QUOTE).any():
            raise _DoubtError
        return _write_column(self._data, starts, self._scratch, copy=False)

    def ids(self) -> pa.Array:
        name = self._fields.id
        if not any(key in self._outer for key in _outer_keys([name])):
            return pa.nulls(len(self._starts), pa.large_string())
        starts, in_strings = self._find(name)
        return self._labels(name, starts, in_strings)

    def languages(self, name: str) -> pa.Array | None:
        """Return the labels in one of the language fields, or None if no record has it."""
        keys = _outer_keys([name])
        if any(key in self._waiting_keys for key in keys):
            self._outer |= _find_keys(self._data, self._starts, self._waiting_keys, self._scratch).starts
            self._waiting_keys = []
        if not any(key in self._outer for key in keys):
            return None
        starts, in_strings = self._find(name)
        if self._fields.looks_inside:
            starts = self._first_members(starts, takes_any_value=self._fields.takes_any_value(name))
        return self._labels(name, starts, in_strings)

    def kept(self, name: str) -> RawColumn:
        starts, in_strings = self._find(name)
        if in_strings:
            raise _DoubtError
        texts = _write_column(self._data, starts, self._scratch, copy=True)
        kinds = _KIND_BY_FIRST_BYTE[_first_bytes(self._data, starts)]
        is_nested = kinds == kept.NESTED
        if is_nested.any():  # these are written anew, so that their blanks and escapes do not matter
            rewritten = [raw_value(DECODER.decode(text)).text for text in texts.filter(is_nested).to_pylist()]
            texts = pc.replace_with_mask(texts, pa.array(is_nested), pa.array(rewritten, texts.type))
        return RawColumn(texts, kinds)

    def _find(self, name: str) -> tuple[Array, dict[str, Array]]:
        """Return where a field's value starts in each record; and the strings that may hold it, by its name in them."""
        outer_key, *inner_keys = name.split(".")
        nested = self._outer.get(outer_key, self._absent)
        if not inner_keys:
            return nested, {}
        in_strings = {}
        for depth, key in enumerate(inner_keys):
            is_string = _first_bytes(self._data, nested) == QUOTE
            if self._fields.looks_inside and is_string.any():
                in_strings[".".join(inner_keys[depth:])] = np.where(is_string, nested, ABSENT)
            nested = _find_keys(self._data, nested, [key], self._scratch).starts.get(key, self._absent)
        as_written = self._outer.get(name, self._absent)
        if in_strings and name in self._outer:
            raise _DoubtError
        return np.where(as_written == ABSENT, nested, as_written), in_strings

    def _first_members(self, starts: Array, *, takes_any_value: bool) -> Array:
        """Return the starts with that of each array's first member in place of the array's."""
        is_array = _first_bytes(self._data, starts) == OPEN_ARRAY
        if is_array.any():
            starts = starts + is_array
            while (is_blank := is_array & (self._data[starts] <= BLANK)).any():
                starts += is_blank
            starts[is_array & (self._data[starts] == CLOSE_ARRAY)] = ABSENT
        if takes_any_value and not is_array.any():
            return starts
        is_text = _first_bytes(self._data, starts) == QUOTE
        if not takes_any_value:
            return np.where(is_text, starts, ABSENT)
        if (is_array & ~is_text & (starts != ABSENT)).any():
            raise _DoubtError
        return starts

    def _labels(self, name: str, starts: Array, in_strings: dict[str, Array]) -> pa.Array:
        first_bytes = _first_bytes(self._data, starts)
        if ((first_bytes == OPEN_OBJECT) | (first_bytes == OPEN_ARRAY)).any():
            raise _DoubtError
        labels = _write_column(self._data, starts, self._scratch, copy=True)
        for inside, string_starts in in_strings.items():
            strings = _write_column(self._data, string_starts, self._scratch, copy=False)
            labels = pc.coalesce(field_in_strings(strings, inside, self._fields, name=name), labels)
        return labels


def load_kernels() -> None:
    nothing = np.zeros(0, np.uint8)
    no_starts = np.zeros(0, np.int64)
    _find_keys(nothing, no_starts, ["text"], nothing)
    _write_column(nothing, no_starts, nothing, copy=False)


def _outer_keys(names: list[str]) -> list[str]:
    """Return the keys that a record may have some fields under: a.b as it is written, or a."""
    return list(dict.fromkeys(key for name in names for key in (name, name.partition(".")[0])))


def _find_keys(data: Array, object_starts: Array, keys: list[str], scratch: Array) -> _FoundKeys:
    encoded_keys = [key.encode(errors="surrogatepass") for key in keys]
    key_bytes = np.frombuffer(b"".join(encoded_keys), np.uint8)
    key_offsets = np.array([0, *itertools.accumulate(map(len, encoded_keys))])
    starts = np.full((len(keys), len(object_starts)), ABSENT)
    met = find_members(data, object_starts, key_bytes, key_offsets, scratch, starts.ravel())
    found = {}
    for place in np.flatnonzero(starts.max(axis=1, initial=ABSENT) != ABSENT):
        row = starts[place]
        row[data.take(row) == _NULL_START] = ABSENT
        found[keys[place]] = row
    return _FoundKeys(found, met)


def _first_bytes(data: Array, starts: Array) -> Array:
    """Return the first byte of each value, which tells its type; 0 for one that is absent."""
    first_bytes: Array = data.take(starts)
    first_bytes[starts == ABSENT] = 0
    return first_bytes


def _write_column(data: Array, starts: Array, out: Array, *, copy: bool) -> pa.Array:
    """Write the values into `out` without their escapes, and return them as strings. An absent one is empty."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    write_values(data, starts, out, offsets)
    content = out[: offsets[-1]].copy() if copy else out
    return pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(content))
