"""Nested Arrow columns as the JSON values that they were made from."""

import itertools
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.kernels.arrays import Array

UNREADABLE = (ValueError, OverflowError, RecursionError, pa.ArrowNotImplementedError)
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def json_values(column: pa.Array) -> list[Any]:
    """Return a value for each row. One that cannot be read, such as text that is not UTF-8, raises an UNREADABLE.

    A struct has a field for every key of any row, so those that are null are left out.
    """
    column = _plain(column)
    if isinstance(column.type, pa.JsonType):
        return [None if text is None else json.loads(text) for text in json_values(column.storage)]
    if pa.types.is_struct(column.type):
        return _with_nulls(_objects(column), column)
    if isinstance(column.type, _LISTS) and not pa.types.is_map(column.type):
        members = json_values(column.flatten())
        return _with_nulls([members[start:end] for start, end in itertools.pairwise(_bounds(column).tolist())], column)
    if pa.types.is_map(column.type):
        pairs = json_values(_as_list(column))
        return [None if one is None else {str(pair["key"]): pair.get("value") for pair in one} for one in pairs]
    if column.type in TEXT_TYPES:
        return list(column.cast(pa.large_binary()).view(pa.large_string()).to_pylist())
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    return [value if isinstance(value, int | float | None) else str(value) for value in column.to_pylist()]


def text_sizes(column: pa.Array) -> Array:
    """Return the bytes of all the strings in each row."""
    column = _plain(column)
    if isinstance(column.type, pa.JsonType):
        return text_sizes(column.storage)
    if pa.types.is_struct(column.type):
        return sum(map(text_sizes, column.flatten()), np.zeros(len(column), np.int64))
    if isinstance(column.type, _LISTS):
        lists = _as_list(column) if pa.types.is_map(column.type) else column
        return np.diff(np.append(0, np.cumsum(text_sizes(lists.flatten())))[_bounds(lists)])
    if column.type in TEXT_TYPES:
        return np.asarray(pc.binary_length(column.cast(pa.large_binary())).fill_null(0), np.int64)
    return np.zeros(len(column), np.int64)


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _as_list(maps: pa.Array) -> pa.Array:
    return maps.cast(pa.list_(pa.struct({"key": maps.type.key_type, "value": maps.type.item_type})))


def _bounds(lists: pa.Array) -> Array:
    return np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()))


def _objects(structs: pa.Array) -> list[Any]:
    objects: list[dict[str, Any]] = [{} for _ in range(len(structs))]
    for field, column in zip(structs.type, structs.flatten(), strict=True):
        if column.null_count < len(column):
            name = field.name
            for one, value in zip(objects, json_values(column), strict=True):
                if value is not None:
                    one[name] = value
    return objects


def _with_nulls(values: list[Any], column: pa.Array) -> list[Any]:
    if column.null_count:
        for row in np.flatnonzero(column.is_null().to_numpy(zero_copy_only=False)).tolist():
            values[row] = None
    return values
