"""A report's files."""

import json

import polars as pl

from tokpipe.audit.rendering.display import FILES
from tokpipe.audit.rendering.page import render_page
from tokpipe.audit.report import Audit, as_frame

_CURVE = {
    **dict.fromkeys(("tokenizer", "lang"), pl.String),
    **dict.fromkeys(("vocab_size", "embedding_parameters", "tokens"), pl.Int64),
    "tokens_per_word": pl.Float64,
}


def report_files(audit: Audit) -> dict[str, bytes]:
    """report.json comes last, as it is what says that the report is current."""
    report, table = audit.report, audit.table
    entries = [
        pl.DataFrame(vocabulary.notable(counts), schema_overrides={"token": pl.String}).select(
            pl.lit(about["name"]).alias("tokenizer"), pl.all()
        )
        for about, vocabulary, counts in zip(report["tokenizers"], table.vocabularies, table.id_counts, strict=True)
    ]
    tables = as_frame(report), pl.DataFrame(report["curve"], _CURVE), pl.concat(entries)
    contents = (*map(_csv, tables), render_page(audit), json.dumps(report, indent=1, ensure_ascii=False) + "\n")
    return {name: content.encode() for name, content in zip(FILES, contents, strict=True)}


def _csv(table: pl.DataFrame) -> str:
    # An apostrophe keeps a spreadsheet from running a label or a token as a formula.
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")).write_csv()
