"""The columns of a shard, by format version.

A new dataset gets the lowest version that has its columns, and keeps that, so whatever reads it or adds to it goes by
`manifest.layout`. To add a column, describe it in COLUMNS under the next version, and say in column_values.py how its
values are made.
The columns of --keep follow those, and settings/keeping.py lists the names that they may not have.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from tokpipe.settings import keeping
from tokpipe.settings.recipe import Recipe

INPUT_IDS = "input_ids"
LOSS_MASK = "loss_mask"
KEPT_SINCE = 2  # the format version that brought kept columns
_KEPT_TYPES = {keeping.INT: pa.int64(), keeping.FLOAT: pa.float64(), keeping.BOOL: pa.bool_()}  # the others are text


class Column(NamedTuple):
    """One column of a shard, which has a row for each document. Only a kept one holds nulls."""

    name: str
    type: pa.DataType | None  # of one value; None stands for the type of the tokenizer's ids
    since: int  # the format version that brought it
    per_token: bool = False  # whether a row holds a list, with an integer of up to 32 bits for each token
    only_with: str | None = None  # the setting that asks for it, unless every dataset has it
    is_kept: bool = False


COLUMNS = (
    Column("id", pa.string(), since=1),
    Column("lang", pa.string(), since=1),
    Column(INPUT_IDS, None, since=1, per_token=True),
    Column("source", pa.string(), since=1),
    Column("position", pa.int64(), since=1),
    Column("bytes", pa.int64(), since=1),
    Column("tokens", pa.int32(), since=1),
    Column("text_hash", pa.uint64(), since=1),
    Column("lang_guessed", pa.bool_(), since=1),
    Column(LOSS_MASK, pa.uint8(), since=3, per_token=True, only_with="loss"),
)


@dataclass(frozen=True)
class Layout:
    """The columns of one dataset's shards, in their order."""

    columns: tuple[Column, ...]
    token_type: pa.DataType

    @functools.cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(self._field(column) for column in self.columns)

    @functools.cached_property
    def token_schema(self) -> pa.Schema:
        """The token columns: those with a value for each token."""
        return pa.schema(self._field(column) for column in self.columns if column.per_token)

    @functools.cached_property
    def document_schema(self) -> pa.Schema:
        """The document columns: those with one value for each document."""
        return pa.schema(self._field(column) for column in self.columns if not column.per_token)

    @functools.cached_property
    def kept_schema(self) -> pa.Schema:
        """Those of the document columns that --keep asked for."""
        return pa.schema(self._field(column) for column in self.columns if column.is_kept)

    def _field(self, column: Column) -> pa.Field:
        value_type = self.token_type if column.type is None else column.type
        return pa.field(column.name, pa.list_(value_type) if column.per_token else value_type)


def layout_of(version: int, id_dtype: DTypeLike, recipe: Recipe, kept_types: Mapping[str, str] = {}) -> Layout:
    """Return the layout of a format version, for a recipe and a tokenizer whose ids have this type."""
    columns = [column for column in _columns_for(recipe) if column.since <= version]
    for name, kept_type in kept_types.items():
        columns.append(Column(name, _KEPT_TYPES.get(kept_type, pa.string()), KEPT_SINCE, is_kept=True))
    return Layout(tuple(columns), pa.from_numpy_dtype(np.dtype(id_dtype)))


def version_for(recipe: Recipe) -> int:
    """Return the format version of a new dataset. Earlier releases can read one that uses nothing new."""
    version = max(column.since for column in _columns_for(recipe))
    return max(version, KEPT_SINCE) if recipe.get("keep") else version


def _columns_for(recipe: Recipe) -> list[Column]:
    return [column for column in COLUMNS if column.only_with is None or recipe.get(column.only_with)]
