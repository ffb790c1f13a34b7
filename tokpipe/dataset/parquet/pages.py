"""Turning a column into Parquet pages, not yet compressed.

A page holds its levels, which say where lists start and which values are there, and then its values. Levels and
dictionary indices are in Parquet's RLE encoding: a sequence of runs, each of one repeated value or of packed values.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.parquet.spec import BIT_PACKED_GROUP, LENGTH_BYTES, Encoding, PageType
from tokpipe.dataset.parquet.thrift import varint

PAGE_VALUES = 1 << 18  # at most, in a page of lists
INDEX_BITS = 16  # of an index into the dictionary
_WIDEST_SIGNED_RANGE = 1 << 21  # which holds the labels of any vocabulary. Numbering takes a table as long
_STORED_BYTES = 4  # Parquet has no narrower integer
_DEFINED = b"\1"  # the definition level of a value that is not null, outside a list


class Page(NamedTuple):
    """A page before it is compressed."""

    type: int
    num_values: int  # as Parquet counts them: an empty list is one
    encoding: int
    buffers: list[Any]  # its content, when they are joined


class _Dictionary(NamedTuple):
    values: NDArray[np.uint32]  # the distinct ones, in the order in which they are met
    indices: NDArray[np.uint16]  # of each value of the column


class _Levels(NamedTuple):
    content: bytes
    num_values: int


def pages_of(column: pa.Array) -> Iterator[Page]:
    """Yield the pages of one row group's column. One of lists has no nulls."""
    if pa.types.is_list(column.type):
        assert not column.null_count
        yield from _list_pages(column)
    else:
        levels = _with_length(_definition_levels(column))
        values = _plain_values(column.drop_null() if column.null_count else column)
        yield Page(PageType.DATA_PAGE, len(column), Encoding.PLAIN, [levels, values])


def load_kernels(schema: pa.Schema) -> None:
    """Load the kernels that the lists of a schema need, so that workers that are forked later have them."""
    for field in schema:
        if pa.types.is_list(field.type):
            list(_list_pages(pa.ListArray.from_arrays([0, 1], pa.repeat(0, 1).cast(field.type.value_type))))


def _definition_levels(column: pa.Array) -> bytes:
    """Return the run that says which values of a column without lists are not null."""
    if not column.null_count:
        return _repeated_run(len(column), _DEFINED)
    bits = np.packbits(column.is_valid().to_numpy(zero_copy_only=False), bitorder="little")
    return _packed_run_header(groups=len(bits)) + bits.tobytes()


def _plain_values(column: pa.Array) -> Any:
    """Return a buffer with the values of a column that holds no lists, in the plain encoding."""
    if not len(column):
        return b""
    if column.type == pa.string():
        lengths = pc.binary_length(column).view(pa.binary(LENGTH_BYTES)).cast(pa.binary())
        with_lengths = pc.binary_join_element_wise(lengths, column.cast(pa.binary()), b"")
        _, offsets, data = with_lengths.buffers()
        size = np.frombuffer(offsets, np.int32)[len(with_lengths)]
        return data[:size]
    if column.type == pa.bool_():
        return np.packbits(column.to_numpy(zero_copy_only=False), bitorder="little")
    values = column.to_numpy()
    return values.astype(np.int32) if values.itemsize < _STORED_BYTES else values


def _list_pages(lists: pa.Array) -> Iterator[Page]:
    """Yield the pages of lists of integers. A page ends where a list does, unless that list is longer than a page."""
    values = flat_values(lists)
    dictionary = _dictionary_of(values)
    if dictionary:
        yield Page(PageType.DICTIONARY_PAGE, len(dictionary.values), Encoding.PLAIN, [dictionary.values])
    bounds = np.subtract(lists.offsets.to_numpy(), lists.offsets[0].as_py(), dtype=np.int64)
    row = 0  # the first list that is not yet written to its end
    start = 0  # the first value that is not yet written
    while row < len(lists):
        end_row = int(bounds.searchsorted(start + PAGE_VALUES, "right")) - 1  # the lists before it end in this page
        page_bounds = bounds[row : max(end_row, row + 1) + 1]
        stop = min(int(page_bounds[-1]), start + PAGE_VALUES)
        levels = _list_levels(page_bounds, start, stop)
        if dictionary:
            encoding = Encoding.RLE_DICTIONARY
            buffers = _index_runs(dictionary.indices[start:stop])
        else:
            encoding = Encoding.PLAIN
            buffers = [values[start:stop].astype(np.uint32)]
        yield Page(PageType.DATA_PAGE, levels.num_values, encoding, [levels.content, *buffers])
        row = max(end_row, row)
        start = stop


def _dictionary_of(values: NDArray[Any]) -> _Dictionary | None:
    """Number the distinct values. Return None if there are none, if there are too many, or if they lie far apart."""
    if values.dtype.kind == "u":
        return _number_unsigned(values)
    lowest = int(values.min(initial=0))
    if int(values.max(initial=0)) - lowest > _WIDEST_SIGNED_RANGE:
        return None
    dictionary = _number_unsigned(np.subtract(values, lowest, dtype=np.int32).view(np.uint32))
    if dictionary is None:
        return None
    return dictionary._replace(values=(dictionary.values.view(np.int32) + lowest).view(np.uint32))


def _number_unsigned(values: NDArray[Any]) -> _Dictionary | None:
    from tokpipe.kernels.parquet.pages import number_as_met  # which reading does not need

    possible_values = 1 << 16 if values.itemsize <= 2 else int(values.max(initial=0)) + 1
    index_by_value = np.full(possible_values, -1, np.int32)
    distinct = np.empty(1 << INDEX_BITS, np.uint32)
    indices = np.empty(len(values), np.uint16)
    count = number_as_met(values, index_by_value, distinct, indices)
    return _Dictionary(distinct[:count], indices) if count else None


def _list_levels(bounds: NDArray[np.int64], start: int, stop: int) -> _Levels:
    """Return the repetition and definition levels of the values from `start` to `stop`, in lists with these bounds."""
    from tokpipe.kernels.parquet.pages import MAX_RUN_BYTES, write_levels

    room = 2 * MAX_RUN_BYTES * len(bounds)  # a list takes at most two runs of each kind of level
    repetition = np.empty(room, np.uint8)
    definition = np.empty(room, np.uint8)
    repetition_size, definition_size, num_values = write_levels(bounds, start, stop, repetition, definition)
    content = _with_length(repetition[:repetition_size].tobytes())
    content += _with_length(definition[:definition_size].tobytes())
    return _Levels(content, num_values)


def _index_runs(indices: NDArray[np.uint16]) -> list[Any]:
    """Return buffers with the indices' width, one packed run of all whole groups, and a run for each index left.

    At a width of 16 bits, packed indices are the array's bytes as they are.
    """
    groups = len(indices) // BIT_PACKED_GROUP
    packed = groups * BIT_PACKED_GROUP
    head = bytes([INDEX_BITS])
    if groups:
        head += _packed_run_header(groups)
    rest = b"".join(_repeated_run(1, index.tobytes()) for index in indices[packed:])
    return [head, indices[:packed], rest]


def _packed_run_header(groups: int) -> bytes:
    return varint(groups << 1 | 1)  # the lowest bit marks a packed run


def _repeated_run(count: int, value: bytes) -> bytes:
    return varint(count << 1) + value


def _with_length(levels: bytes) -> bytes:
    return len(levels).to_bytes(LENGTH_BYTES, "little") + levels
