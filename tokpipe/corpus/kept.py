"""The values of the fields that --keep names, from the way a format has them to a typed column.

Each format gives a value as its text and its kind. So one set of rules says what fits a type, whatever the format.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.settings.keeping import ANY, BOOL, FLOAT, INT, JSON, STRING, KeptField

# The kinds of value.
MISSING = 0
TEXT = 1
WHOLE_NUMBER = 2
FRACTION = 3  # any other number
BOOLEAN = 4
NESTED = 5  # a list or an object, whose text is JSON
# A format may leave it to the spelling which of those a value is.
NUMBER = 6
CELL = 7  # of a format that has no types, such as CSV

# What pandas, R, spreadsheets and databases write for a missing number.
_NO_VALUE = r"^(?i:[-+]?nan|na|#?n/a|null|none|\\N|)$"
_WHOLE_NUMBER = r"^[-+]?(0|[1-9]\d*)$"  # with a zero in front, it is a code
_FRACTION = r"^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"
_BOOLEAN = r"^(?i:true|false)$"
_LARGEST_INT = str(2**63 - 1)
_SMALLEST_INT = str(-(2**63))
_EXACT_FLOATS = float(2**53)  # from here on, a float may have been rounded
_LONGEST_SHOWN = 40  # characters of a value

_FITTING_KINDS = {STRING: [TEXT], FLOAT: [WHOLE_NUMBER, FRACTION], BOOL: [BOOLEAN], JSON: [NESTED]}
_TYPE_NOUNS = {
    STRING: "text",
    INT: "whole numbers of 64 bits",
    FLOAT: "numbers",
    BOOL: "true or false",
    JSON: "lists and objects",
}


class RawValue(NamedTuple):
    """One record's value of a field."""

    text: str
    kind: int


NO_VALUE = RawValue("", MISSING)


def cell_value(cell: str | None) -> RawValue:
    return RawValue(cell, CELL) if cell else NO_VALUE


class RawColumn(NamedTuple):
    """Some records' values of a field."""

    texts: pa.Array  # large strings. That of a missing value is null or empty
    kinds: NDArray[np.uint8]

    @classmethod
    def of_values(cls, values: Sequence[RawValue]) -> "RawColumn":
        texts = pa.array([value.text for value in values], pa.large_string())
        return cls(texts, np.array([value.kind for value in values], np.uint8))

    @classmethod
    def of_kind(cls, texts: pa.Array, kind: int) -> "RawColumn":
        """Return values that are all of one kind, or else null."""
        return cls(texts, np.where(_as_mask(texts.is_valid()), kind, MISSING).astype(np.uint8))

    @classmethod
    def missing(cls, count: int) -> "RawColumn":
        return cls.of_kind(pa.nulls(count, pa.large_string()), MISSING)

    def filled_with(self, value: RawValue) -> "RawColumn":
        """Return the column with a value in place of each missing one."""
        is_missing = self.kinds == MISSING
        texts = pc.if_else(is_missing, pa.scalar(value.text, pa.large_string()), self.texts)
        return RawColumn(texts, np.where(is_missing, value.kind, self.kinds).astype(np.uint8))

    def with_kind(self, old: int, new: int) -> "RawColumn":
        return RawColumn(self.texts, np.where(self.kinds == old, new, self.kinds).astype(np.uint8))

    def settled(self) -> "RawColumn":
        """Return the column with each NUMBER and CELL as the kind that its spelling tells."""
        is_cell = self.kinds == CELL
        is_open = is_cell | (self.kinds == NUMBER)
        texts = pc.if_else(is_cell, pc.ascii_trim_whitespace(self.texts), self.texts) if is_cell.any() else self.texts
        kinds = np.where(is_open, TEXT, self.kinds).astype(np.uint8)
        spellings = ((WHOLE_NUMBER, _WHOLE_NUMBER), (FRACTION, _FRACTION), (BOOLEAN, _BOOLEAN), (MISSING, _NO_VALUE))
        for kind, pattern in spellings:
            if is_open.any():
                matches = is_open & _as_mask(pc.match_substring_regex(texts, pattern))
                kinds[matches] = kind
                is_open &= ~matches
        return RawColumn(texts, kinds)


class TypedColumn(NamedTuple):
    """Some records' values in a column's type."""

    values: pa.Array  # null for one that is missing or wrong
    is_wrong: NDArray[np.bool_]


def typed_column(raw: RawColumn, field: KeptField) -> TypedColumn:
    """Convert the values that fit a type, and mark the others. Until a type is known, all fit."""
    column_type = field.type
    if column_type in (None, ANY):
        return TypedColumn(_only(raw.kinds != MISSING, raw.texts), np.zeros(len(raw.kinds), bool))
    if column_type == STRING:  # a cell is text however it is spelled
        raw = raw.with_kind(CELL, TEXT)
    elif not field.is_inferred:  # the user has said that "3.5" is meant as a number
        raw = raw.with_kind(TEXT, CELL)
    texts, kinds = raw.settled()
    if column_type == INT:
        values = _as_integers(texts, kinds)
    else:
        values = _only(np.isin(kinds, _FITTING_KINDS[column_type]), texts)
        if column_type == FLOAT:
            values = _as_numbers(values, pa.float64())
        elif column_type == BOOL:
            values = pc.equal(pc.ascii_lower(values), "true")
    return TypedColumn(values, is_wrong=_as_mask(values.is_null()) & (kinds != MISSING))


def _as_integers(texts: pa.Array, kinds: NDArray[np.uint8]) -> pa.Array:
    """Return the whole numbers, and null for any other value. pandas writes 3 as 3.0 in a column with gaps."""
    integers = _as_numbers(_only((kinds == WHOLE_NUMBER) & fits_int64(texts), texts), pa.int64())
    floats = _as_numbers(_only(kinds == FRACTION, texts), pa.float64())
    is_exact = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), _EXACT_FLOATS))
    return pc.coalesce(integers, _only(_as_mask(is_exact), floats).cast(pa.int64()))


def _as_numbers(texts: pa.Array, number_type: pa.DataType) -> pa.Array:
    return pc.utf8_ltrim(texts, "+").cast(number_type)


def fits_int64(texts: pa.Array) -> NDArray[np.bool_]:
    """Return which texts are the digits of a number that 64 bits hold."""
    digits = pc.utf8_lpad(pc.utf8_ltrim(texts, "+-"), len(_LARGEST_INT), "0")
    is_short = pc.and_(pc.ascii_is_decimal(digits), pc.equal(pc.binary_length(digits), len(_LARGEST_INT)))
    return _as_mask(pc.or_(pc.and_(is_short, pc.less_equal(digits, _LARGEST_INT)), pc.equal(texts, _SMALLEST_INT)))


def wrong_type_reason(field: KeptField, value: RawValue) -> str:
    """Return why a record is bad, with types that would take its value."""
    column = RawColumn.of_values([value])
    stated = (KeptField(field.name, field.field, other) for other in (field.type, FLOAT, BOOL, JSON))
    fitting = next((one for one in stated if not typed_column(column, one).is_wrong.any()), None)
    remedies = " or ".join(str(one) for one in (fitting, field._replace(type=ANY)) if one)
    shown = value.text if len(value.text) <= _LONGEST_SHOWN else f"{value.text[:_LONGEST_SHOWN]}..."
    if value.kind in (TEXT, CELL):
        shown = f"the text {shown!r}"
    return (
        f"the field {field.field!r} is {shown}, and its column holds {_TYPE_NOUNS[str(field.type)]} "
        f"(--keep {remedies} would take it)"
    )


def _only(is_wanted: NDArray[np.bool_], values: pa.Array) -> pa.Array:
    return values if is_wanted.all() else pc.if_else(is_wanted, values, None)


def _as_mask(booleans: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))
