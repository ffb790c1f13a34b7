"""Arrow strings as the flat buffers that kernels take, and lists of ids as Arrow."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Set
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.errors import UsageError

SLICE = 1 << 21  # bytes of text per call of a kernel
_ROWS = 512
_MOST_RESERVED = 1 << 28


def buffers(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of some large strings, and their offsets in those bytes."""
    _, bounds, data = texts.buffers()
    if not len(texts):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    offsets = np.frombuffer(bounds, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def with_more(texts: pa.Array, spare: int) -> NDArray[np.uint8] | None:
    """The bytes of some large strings and `spare` more, if their buffer goes on so far. They must not be written to."""
    data, owner = buffers(texts)[0], texts.buffers()[2]
    if not len(data) or data.ctypes.data + len(data) + spare > owner.address + owner.size:
        return None
    # Typed as writable, like the copy that stands in for it, or Numba would compile each kernel twice.
    layout = data.__array_interface__ | {"data": (data.ctypes.data, False), "shape": (len(data) + spare,)}
    return np.asarray(SimpleNamespace(__array_interface__=layout, owner=owner))


def read_only(data: NDArray[Any]) -> NDArray[Any]:
    """Arrow's buffers are writable or not, and Numba would compile a kernel for each."""
    view = data.view()
    view.flags.writeable = False
    return view


def from_buffers(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def slices(texts: pa.Array) -> Iterator[slice]:
    """Runs of about SLICE bytes. A larger text is a run alone."""
    return _runs(buffers(texts)[1])


def _runs(offsets: NDArray[np.int64]) -> Iterator[slice]:
    low = 0
    while low < len(offsets) - 1:
        high = max(low + 1, int(np.searchsorted(offsets, offsets[low] + SLICE, "right")) - 1)
        yield slice(low, high)
        low = high


def as_arrays(texts: Any) -> Iterator[pa.Array]:
    """Python or Arrow strings as arrays of large strings, a few at a time. Each may overwrite the one before."""
    if type(texts).__module__.startswith("polars.series"):
        texts = texts.to_arrow()
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        kind = texts.type.value_type if pa.types.is_dictionary(texts.type) else texts.type
        if len(texts) and kind not in (pa.string(), pa.large_string(), pa.string_view()):
            raise UsageError(f"Texts must be strings, not {texts.type}.")
        for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
            if pa.types.is_dictionary(chunk.type):  # Arrow cannot take from string views
                chunk = chunk.dictionary.cast(pa.large_string()).take(chunk.indices)
            chunk = chunk.cast(pa.large_string())
            if chunk.null_count:
                raise UsageError("A text is null. Drop or fill the nulls first.")
            yield chunk
        return
    if hasattr(type(texts), "columns"):  # pandas would give their names
        raise UsageError(f"Give one column of the {type(texts).__name__}, not all of it.")
    if isinstance(texts, str | bytes | Mapping | Set) or not isinstance(texts, Iterable):
        raise UsageError(f"Give a list of strings or an Arrow array, not {type(texts).__name__}.")
    from tokpipe.kernels.text.strings import to_utf8  # loads Numba, which reading a dataset does not need

    remaining, data = iter(texts), np.empty(0, np.uint8)
    while some := list(itertools.islice(remaining, _ROWS)):
        try:
            characters = np.cumsum([0, *map(str.__len__, some)])
        except TypeError:
            raise _not_text(next(text for text in some if not issubclass(type(text), str))) from None
        for rows in _runs(characters):
            data, offsets = to_utf8(some[rows], data)
            yield from_buffers(data, offsets)


def one_text(text: Any) -> pa.Array:
    """As `as_arrays` would give it, but without loading a kernel."""
    if not issubclass(type(text), str):
        raise _not_text(text)
    return pa.array([str.encode(text, "utf-8", "surrogatepass")], pa.large_binary()).view(pa.large_string())


def _not_text(value: Any) -> UsageError:
    return UsageError(f"A text must be a string, not {type(value).__name__}.")


def likely_ids(texts: Any) -> int:
    """Room that the ids of some texts will seldom pass. Pages that are never written take no memory."""
    if isinstance(texts, pa.Array | pa.ChunkedArray) and texts.type in (pa.string(), pa.large_string()):
        return min(2 * int(texts.nbytes), _MOST_RESERVED)
    if isinstance(texts, list | tuple):
        return min(2 * sum(map(operator.length_hint, texts)), _MOST_RESERVED)
    return 0


class IdBuffer:
    """Gathers ids. Those that were written straight into `room` are not copied."""

    def __init__(self, size: int, dtype: Any) -> None:
        self._ids, self.size = np.empty(size, dtype), 0

    @property
    def room(self) -> NDArray[Any]:
        return self._ids[self.size :]

    @property
    def ids(self) -> NDArray[Any]:
        return self._ids[: self.size]

    def add(self, ids: NDArray[Any]) -> None:
        if len(ids) > len(self.room):
            kept, self._ids = self.ids, np.empty(4 * (self.size + len(ids)), ids.dtype)  # unwritten pages cost nothing
            self.ids[:] = kept
        self.room[: len(ids)] = ids  # NumPy skips a copy onto itself
        self.size += len(ids)


def id_lists(ids: NDArray[Any], bounds: NDArray[np.int64]) -> pa.Array:
    if len(ids) >= 1 << 31:
        return pa.LargeListArray.from_arrays(bounds, ids)
    return pa.ListArray.from_arrays(bounds.astype(np.int32), ids)
