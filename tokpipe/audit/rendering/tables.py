"""A report's tables, as a data frame and as CSV.

The files are as polars would write them. It is not used for them, as it would hang in a fork of a process that has used
it, and make every later fork of this one hang. Nor is the csv module, whose quoting of a carriage return differs
between versions of Python, or Arrow's writer, which quotes every text.
"""

import decimal
import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tokpipe.audit.metrics.columns import CURVE_COLUMN_TYPES, Report, Row, column_types
from tokpipe.audit.metrics.figures import MeasuredTokenizer
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.text.showing import FORMULA_START

if TYPE_CHECKING:
    import polars as pl

_FORMULA_START = re.compile(FORMULA_START)
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^$')  # without them, an empty text would be read as null
_LEAST_WITHOUT_EXPONENT = 1e-5


def as_frame(report: Report) -> "pl.DataFrame":
    """Return the table of report.csv, with a row for each tokenizer and language; and for each of several datasets."""
    import polars as pl

    return pl.DataFrame(*_rows_and_types(report))


def report_csv(report: Report) -> str:
    return _typed_csv(*_rows_and_types(report))


def curve_csv(report: Report) -> str:
    return _typed_csv(report["curve"], CURVE_COLUMN_TYPES)


def vocabulary_csv(tokenizers: list[MeasuredTokenizer]) -> str:
    rows: list[Sequence[str]] = []
    for measured in tokenizers:
        columns = measured.vocabulary.notable_entries(measured.id_counts)
        names = [_as_text(measured.subject.name)] * len(columns["id"])
        rows += zip(names, *map(_as_cells, columns.values()), strict=True)
    return _joined([["tokenizer", *columns], *rows])


def as_csv(table: "pl.DataFrame") -> str:
    """Return a frame as CSV. An apostrophe keeps a spreadsheet from running a label or a token as a formula."""
    import polars as pl

    return table.with_columns(pl.col(pl.String).str.replace(FORMULA_START, "'$1")).write_csv()


def _rows_and_types(report: Report) -> tuple[list[Row], dict[str, type]]:
    if "datasets" in report:
        rows = [row | {DATASET_COLUMN: name} for name, dataset in report["datasets"].items() for row in dataset["rows"]]
        return rows, column_types(is_parallel=False, by_dataset=True)
    return report["rows"], column_types(is_parallel=bool(report["method"]["reference"]))


def _typed_csv(rows: list[Row], types: dict[str, type]) -> str:
    cells = [[_as_cell(row.get(name), kind) for name, kind in types.items()] for row in rows]
    return _joined([list(types), *cells])


def _joined(rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(",".join, rows)) + "\n"


def _as_cells(column: Any) -> Iterable[str]:
    """Return the cells of a list of texts, or of an array of whole numbers or truth values."""
    if isinstance(column, list):
        return map(_as_text, column)
    return map(str, (np.where(column, "true", "false") if column.dtype == bool else column).tolist())


def _as_cell(value: Any, kind: type) -> str:
    if value is None:
        return ""
    if kind is str:
        return _as_text(value)
    return _as_number(float(value)) if kind is float else str(kind(value)).lower()


def _as_text(value: str) -> str:
    text = f"'{value}" if _FORMULA_START.match(value) else value
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _as_number(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if _LEAST_WITHOUT_EXPONENT <= abs(value) < 1:
        return f"{decimal.Decimal(repr(value)):f}"
    return repr(value).replace("e-0", "e-")
