"""The files that vocab writes."""

import json

import polars as pl

from tokpipe.audit.entries.page import render_page
from tokpipe.audit.entries.summary import Summary
from tokpipe.audit.entries.table import Entries
from tokpipe.audit.rendering.tables import as_csv
from tokpipe.storage.owners import Owner
from tokpipe.text.showing import visible
from tokpipe.version import __version__

TABLE_FILE = "entries.csv"
PAGE_FILE = "entries.html"
JSON_FILE = Owner.INVENTORY.json_file
FILE_NAMES = (TABLE_FILE, PAGE_FILE, JSON_FILE)

_FORMAT_VERSION = 1
_TOKEN_COLUMNS = ("token", "other_token")


def inventory_files(summary: Summary, entries: Entries, table: pl.DataFrame) -> dict[str, bytes]:
    """Return the content of each file by its name. entries.json comes last, as it says what the folder holds."""
    header = {"format": Owner.INVENTORY.format_name, "format_version": _FORMAT_VERSION, "tokpipe": __version__}
    texts = {
        TABLE_FILE: as_csv(_with_escapes(table)),
        PAGE_FILE: render_page(summary, entries, table),
        JSON_FILE: json.dumps(header | summary, indent=1) + "\n",
    }
    return {name: text.encode() for name, text in texts.items()}


def _with_escapes(table: pl.DataFrame) -> pl.DataFrame:
    """Escape the tokens' control characters. Any vocabulary has a NUL and line breaks, which trip many CSV readers."""
    for name in _TOKEN_COLUMNS:
        if name in table.columns:
            tokens = [token if token is None or token.isprintable() else visible(token) for token in table[name]]
            table = table.with_columns(pl.Series(name, tokens, pl.String))
    return table
