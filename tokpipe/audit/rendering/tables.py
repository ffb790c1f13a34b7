"""A report's tables, as data frames and as CSV."""

import polars as pl

from tokpipe.audit.metrics.columns import CURVE_COLUMN_TYPES, Report, column_types
from tokpipe.audit.metrics.figures import MeasuredTokenizer
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.text.showing import FORMULA_START


def as_frame(report: Report) -> pl.DataFrame:
    """Return the table of report.csv, with a row for each tokenizer and language; and for each of several datasets."""
    if "datasets" in report:
        rows = [row | {DATASET_COLUMN: dataset["name"]} for dataset in report["datasets"] for row in dataset["rows"]]
        return pl.DataFrame(rows, column_types(is_parallel=False, by_dataset=True))
    return pl.DataFrame(report["rows"], column_types(is_parallel=bool(report["method"]["reference"])))


def curve_frame(report: Report) -> pl.DataFrame:
    """Return the table of curve.csv."""
    return pl.DataFrame(report["curve"], CURVE_COLUMN_TYPES)


def vocabulary_frame(tokenizers: list[MeasuredTokenizer]) -> pl.DataFrame:
    """Return the table of vocabulary.csv."""
    frames = []
    for measured in tokenizers:
        columns = measured.vocabulary.notable_entries(measured.id_counts)
        entries = pl.DataFrame(columns, schema_overrides={"token": pl.String})
        frames.append(entries.select(pl.lit(measured.subject.name).alias("tokenizer"), pl.all()))
    return pl.concat(frames)


def as_csv(table: pl.DataFrame) -> str:
    """Return a table as CSV. An apostrophe keeps a spreadsheet from running a label or a token as a formula."""
    return table.with_columns(pl.col(pl.String).str.replace(FORMULA_START, "'$1")).write_csv()
