"""A report's numbers as people read them, the same in the terminal and on the page."""

import unicodedata
from typing import Any, NamedTuple

FILES = ("report.csv", "report.html", "report.json")
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


class Column(NamedTuple):
    key: str
    title: str
    form: str
    is_sampled: bool = False

    def show(self, row: dict[str, Any]) -> str:
        if row[self.key] is None:
            return "-"
        return ("~" if self.is_sampled and row["sampled"] else "") + format(row[self.key], self.form)


COLUMNS = (
    Column("documents", "Documents", ","),
    Column("bytes", "Bytes", ","),
    Column("characters", "Characters", ","),
    Column("words", "Words", ",", True),
    Column("tokens", "Tokens", ","),
    Column("tokens_per_word", "Tokens per word", ".2f", True),
    Column("fertility", "Fertility", ".2f", True),
    Column("continued_words", "Continued words", ".1%", True),
    Column("bytes_per_token", "Bytes per token", ".2f"),
)


def ranked(report: dict[str, Any], tokenizer: str) -> list[dict[str, Any]]:
    """One tokenizer's rows, the costliest language first."""
    rows = (row for row in report["rows"] if row["tokenizer"] == tokenizer)
    return sorted(rows, key=lambda row: -(row["tokens_per_word"] or 0))


def visible(text: str) -> str:
    """Text with every character that a terminal would obey, or that would reorder its neighbours, spelled out."""

    def obeyed(character: str) -> bool:
        category = unicodedata.category(character)
        return category in ("Cc", "Cs", "Zl", "Zp") or unicodedata.bidirectional(character) in _REORDERING

    return "".join(ascii(character)[1:-1] if obeyed(character) else character for character in text)
