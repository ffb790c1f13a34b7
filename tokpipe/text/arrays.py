"""Passing between Arrow and the flat arrays that kernels take: strings on the way in, and ids on the way out."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.errors import UsageError
from tokpipe.text.strings import SLICE, StringBuffers, is_string, not_a_string

_OFFSET_BYTES = 8  # in an array of large strings
_STRINGS_AT_A_TIME = 512  # taken from a Python iterable
_RESERVED_IDS_PER_CHARACTER = 2  # of text: a byte in Arrow, a character in Python
_MOST_RESERVED_IDS = 1 << 28
_ID_BUFFER_GROWTH = 4  # generous, since pages that are never written take no memory
_MOST_IDS_IN_A_LIST_ARRAY = (1 << 31) - 1


def buffers(texts: pa.Array) -> StringBuffers:
    """Return the bytes of some large strings without copying them, and offsets that start at 0."""
    if not len(texts):
        return StringBuffers(np.zeros(0, np.uint8), np.zeros(1, np.int64))
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, count=len(texts) + 1, offset=_OFFSET_BYTES * texts.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return StringBuffers(data, offsets - offsets[0])


def from_buffers(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> pa.Array:
    """Return large strings that share the memory of these arrays."""
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def with_padding(texts: pa.Array, padding: int) -> StringBuffers:
    """Return what `buffers` does, with up to `padding` more bytes if the strings' buffer has them. Only read it."""
    data, offsets = buffers(texts)
    if not len(data):
        return StringBuffers(data, offsets)
    _, _, data_buffer = texts.buffers()
    start = data.ctypes.data - data_buffer.address
    return StringBuffers(np.frombuffer(data_buffer, np.uint8)[start : start + len(data) + padding], offsets)


def slices(texts: pa.Array) -> Iterator[slice]:
    """Yield runs of rows that hold up to SLICE bytes. A larger text is a run alone."""
    return slices_by_offset(buffers(texts).offsets, SLICE)


def slices_by_offset(offsets: NDArray[np.int64], size: int) -> Iterator[slice]:
    """Yield runs of rows whose offsets span up to `size`. A larger row is a run alone."""
    start = 0
    while start < len(offsets) - 1:
        stop_that_fits = int(np.searchsorted(offsets, offsets[start] + size, "right")) - 1
        stop = max(start + 1, stop_that_fits)
        yield slice(start, stop)
        start = stop


def as_arrays(texts: Any) -> Iterator[pa.Array]:
    """Yield a user's Python, Arrow or polars strings as arrays of large strings. Each may overwrite the one before."""
    if type(texts).__module__.startswith("polars.series"):  # known without importing polars
        texts = texts.to_arrow()
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return _from_arrow(texts)
    if hasattr(type(texts), "columns"):  # iterating over a pandas frame would give the names of its columns
        raise UsageError(f"Give one column of the {type(texts).__name__}, not all of it.")
    if isinstance(texts, str | bytes | Mapping | Set) or not isinstance(texts, Iterable):
        raise UsageError(f"Give a list of strings or an Arrow array, not {type(texts).__name__}.")
    return _from_python(texts)


def _from_arrow(texts: pa.Array | pa.ChunkedArray) -> Iterator[pa.Array]:
    is_dictionary = pa.types.is_dictionary(texts.type)
    value_type = texts.type.value_type if is_dictionary else texts.type
    if len(texts) and value_type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise UsageError(f"Texts must be strings, not {texts.type}.")
    arrays = texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
    rows_before = 0
    for array in arrays:
        if is_dictionary:  # the cast comes first, as Arrow cannot take from string views
            strings = array.dictionary.cast(pa.large_string()).take(array.indices)
        else:
            strings = array.cast(pa.large_string())
        if strings.null_count:
            raise UsageError("A text is null. Drop or fill the nulls first.")
        for rows in slices(strings):  # so that the encoder finds in the CPU's cache what has just been checked
            _check_utf8(strings[rows], rows_before + rows.start)
            yield strings[rows]
        rows_before += len(strings)


def _check_utf8(strings: pa.Array, first_row: int) -> None:
    """Refuse what the kernels would read on into the next text. Arrow does not check a view, a buffer or a file."""
    from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, is_utf8

    data, offsets = buffers(strings)
    first_bytes = data[offsets[offsets < len(data)]]
    starts_within_character = (first_bytes >= FIRST_CONTINUATION) & (first_bytes <= LAST_CONTINUATION)
    if is_utf8(data.data) and not starts_within_character.any():
        return
    texts = StringBuffers(data, offsets).as_list()
    row = first_row + next(row for row, text in enumerate(texts) if not is_utf8(text))
    raise UsageError(f"The text at index {row} is not valid UTF-8. Mend or drop it first.")


def _from_python(texts: Iterable[Any]) -> Iterator[pa.Array]:
    from tokpipe.kernels.text.strings import to_utf8  # which reading a dataset does not need

    remaining = iter(texts)
    data = np.empty(0, np.uint8)
    while strings := list(itertools.islice(remaining, _STRINGS_AT_A_TIME)):
        try:
            # Unlike len, this refuses whatever is not a string, and a subclass cannot override it.
            character_offsets = np.cumsum([0, *map(str.__len__, strings)])
        except TypeError:
            raise not_a_string(next(text for text in strings if not is_string(text))) from None
        for rows in slices_by_offset(character_offsets, SLICE):
            data, offsets = to_utf8(strings[rows], data)
            yield from_buffers(data, offsets)


def likely_id_count(texts: Any) -> int:
    """Return room that the ids of a user's texts will seldom pass, or 0 if their size cannot be seen."""
    if isinstance(texts, pa.Array | pa.ChunkedArray) and texts.type in (pa.string(), pa.large_string()):
        size = int(texts.nbytes)
    elif isinstance(texts, list | tuple):
        size = sum(map(operator.length_hint, texts))
    else:
        size = 0
    return min(_RESERVED_IDS_PER_CHARACTER * size, _MOST_RESERVED_IDS)


class IdBuffer:
    """Gathers ids in one array. Those that were written straight into `room` are not copied."""

    def __init__(self, size: int, dtype: Any) -> None:
        self._array = np.empty(size, dtype)
        self.size = 0

    @property
    def ids(self) -> NDArray[Any]:
        """The ids that have been added."""
        return self._array[: self.size]

    @property
    def room(self) -> NDArray[Any]:
        """The free places after them."""
        return self._array[self.size :]

    def add(self, ids: NDArray[Any]) -> None:
        if len(ids) > len(self.room):
            larger = np.empty(_ID_BUFFER_GROWTH * (self.size + len(ids)), ids.dtype)
            larger[: self.size] = self.ids
            self._array = larger
        self.room[: len(ids)] = ids  # NumPy skips a copy onto itself
        self.size += len(ids)


def id_lists(ids: NDArray[Any], bounds: NDArray[np.int64]) -> pa.Array:
    """Return an Arrow array in which list `i` is `ids[bounds[i]:bounds[i + 1]]`, without copying the ids."""
    if len(ids) > _MOST_IDS_IN_A_LIST_ARRAY:
        return pa.LargeListArray.from_arrays(bounds, ids)
    return pa.ListArray.from_arrays(bounds.astype(np.int32), ids)


def take_ranges(data: NDArray[np.uint8], starts: NDArray[Any], ends: NDArray[Any]) -> pa.Array:
    """Return the strings `data[starts[i]:ends[i]]`, which are in order and do not overlap."""
    # An Arrow array has no gaps, so this one holds each range and then what lies before the next.
    ranges_and_gaps = from_buffers(data, np.stack([starts, ends], axis=1).ravel())
    return ranges_and_gaps.take(np.arange(0, len(ranges_and_gaps), 2))


def empty_as_null(strings: pa.Array) -> pa.Array:
    """Return large strings with a null for each that is empty."""
    if strings.null_count == len(strings):
        return strings
    offsets = buffers(strings).offsets
    is_empty = offsets[1:] == offsets[:-1]
    if not is_empty.any():
        return strings
    if is_empty.all():
        return pa.nulls(len(strings), strings.type)
    return strings.take(pa.array(np.arange(len(strings)), mask=is_empty))
