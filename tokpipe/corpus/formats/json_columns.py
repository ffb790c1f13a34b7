"""The fast path for JSON: kernels take the fields of all a chunk's records, with no Python object for each.

A value is known by its start: the offset of its first byte in the chunk, or ABSENT.
"""

import itertools

import numpy as np
import pyarrow as pa

from tokpipe.corpus.chunks import Chunk, Columns
from tokpipe.corpus.formats.fields import FieldNames
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.parse.json_fields import ABSENT, find_members, write_values
from tokpipe.kernels.text.ascii import OPEN_ARRAY, OPEN_OBJECT, QUOTE

_NULL_START = ord("n")


def read_columns(chunk: Chunk, fields: FieldNames) -> Columns | None:
    """Return the fields of a chunk of valid JSON, or None if a text is no string or a label is an object or array."""
    data = np.frombuffer(chunk.data, np.uint8)
    scratch = np.empty(len(data) + PADDING, np.uint8)
    text_starts, id_starts, lang_starts = _find_fields(data, chunk.frames.starts, fields, scratch)
    if (_first_bytes(data, text_starts) != QUOTE).any():
        return None
    if _has_containers(data, id_starts) or _has_containers(data, lang_starts):
        return None
    # The labels are copied out of the scratch array. The texts come last, and keep it as their buffer.
    ids = _write_column(data, id_starts, scratch, copy=True)
    langs = _write_column(data, lang_starts, scratch, copy=True)
    texts = _write_column(data, text_starts, scratch, copy=False)
    return Columns(texts, ids, langs)


def load_kernels() -> None:
    nothing = np.zeros(0, np.uint8)
    no_starts = np.zeros(0, np.int64)
    _find_keys(nothing, no_starts, ["text"], nothing)
    _write_column(nothing, no_starts, nothing, copy=False)


def _find_fields(data: Array, record_starts: Array, fields: FieldNames, scratch: Array) -> list[Array]:
    """Return for each field where its value starts in each record, by the rules of json_values.py."""
    names = [name for name in fields if name]
    outer_keys = {*names, *(name.split(".")[0] for name in names)}
    outer = _find_keys(data, record_starts, list(outer_keys), scratch)
    found = []
    for name in fields:
        if not name:
            found.append(np.full(len(record_starts), ABSENT))
            continue
        outer_key, *inner_keys = name.split(".")
        nested = outer[outer_key]
        for key in inner_keys:
            nested = _find_keys(data, nested, [key], scratch)[key]
        as_written = outer[name]
        found.append(np.where(as_written == ABSENT, nested, as_written))
    return found


def _find_keys(data: Array, object_starts: Array, keys: list[str], scratch: Array) -> dict[str, Array]:
    """Return for each key where its value starts in each object. A null counts as ABSENT."""
    encoded_keys = [key.encode(errors="surrogatepass") for key in keys]
    key_bytes = np.frombuffer(b"".join(encoded_keys), np.uint8)
    key_offsets = np.array([0, *itertools.accumulate(map(len, encoded_keys))])
    starts = np.full((len(keys), len(object_starts)), ABSENT)
    find_members(data, object_starts, key_bytes, key_offsets, scratch, starts.ravel())
    starts[data[starts] == _NULL_START] = ABSENT
    return dict(zip(keys, starts, strict=True))


def _first_bytes(data: Array, starts: Array) -> Array:
    """Return the first byte of each value, which tells its type; 0 for one that is absent."""
    return np.where(starts == ABSENT, 0, data[starts])


def _has_containers(data: Array, starts: Array) -> bool:
    first_bytes = _first_bytes(data, starts)
    return bool(((first_bytes == OPEN_OBJECT) | (first_bytes == OPEN_ARRAY)).any())


def _write_column(data: Array, starts: Array, out: Array, *, copy: bool) -> pa.Array:
    """Write the values into `out` without their escapes, and return them as strings. An absent one is empty."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    write_values(data, starts, out, offsets)
    content = out[: offsets[-1]].copy() if copy else out
    return pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(content))
