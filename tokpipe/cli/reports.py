"""What `report` prints for a person."""

from typing import Any

from rich.table import Table

from tokpipe.audit.rendering.display import (
    COST_COLUMNS,
    PREMIUM,
    SIZE_COLUMNS,
    TRUST_COLUMNS,
    Column,
    by_dataset,
    caveat_marks,
    full_name,
    marks,
    ranked,
    totals_in_order,
)
from tokpipe.audit.rendering.scores import show_scores
from tokpipe.cli.console import PlainConsole
from tokpipe.cli.tables import Line, make_table
from tokpipe.text.showing import visible

_UNLIMITED_WIDTH = 10_000
_SENTENCE_WIDTH = 120
_FEWEST_COLUMNS = 3  # a table of so many is not split for a narrow terminal
# The columns that are shown only if a language has another value.
_UNREMARKABLE = {"unknown_rate": 0, "round_trip": 1, "characters_lost": 0, "seen_in_training": 0}


class _Screen:
    """Prints within the terminal's width, or without a limit into a pipe."""

    def __init__(self) -> None:
        self._console = PlainConsole()
        self._room = self._console.width if self._console.is_terminal else _UNLIMITED_WIDTH
        self._console.width = _UNLIMITED_WIDTH  # or rich would cut digits off to make a table fit

    def print_table(self, lines: list[Line], columns: list[Column], title: str) -> None:
        """Print a table, or if it is too wide, each half of its columns as one."""
        table = make_table(lines, columns, title)
        if len(columns) <= _FEWEST_COLUMNS or self._fits(table):
            self._console.print(table, "")
            return
        self.print_table(lines, columns[: len(columns) // 2], title)
        self.print_table(lines, columns[len(columns) // 2 :], title)

    def print_text(self, text: str, style: str = "") -> None:
        width = min(self._room, _SENTENCE_WIDTH)
        self._console.print(visible(text), style=style, width=width, soft_wrap=not self._console.is_terminal)

    def print_heading(self, text: str) -> None:
        self._console.print()
        self.print_text(text, style="bold")

    def _fits(self, table: Table) -> bool:
        return self._room == _UNLIMITED_WIDTH or self._console.measure(table).maximum <= self._room


def print_report(report: dict[str, Any]) -> None:
    """Print the scoreboard, a table of languages for each tokenizer, with one of any datasets, and the notes."""
    screen = _Screen()
    if "scoreboard" in report:  # a dataset keeps the report that an earlier release wrote
        scores = show_scores(report)
        screen.print_heading("Scoreboard")
        lines = [Line(score.tokenizer + score.marks, score.cells) for score in scores]
        screen.print_table(lines, [Column(title, title, "") for title in scores[0].cells], "Tokenizer")
        screen.print_text(report["verdict"], style="bold")
    for total in totals_in_order(report):
        _print_languages(screen, report, total)
    for note in report["notes"]:
        screen.print_text(note)
    if len(report.get("scoreboard", [])) > 1:  # the first may have scrolled away
        screen.print_heading(report["verdict"])


def _print_languages(screen: _Screen, report: dict[str, Any], total: dict[str, Any]) -> None:
    rows = ranked(report, total["tokenizer"])
    columns = _report_columns(report, rows)
    gini = "" if total.get("gini") is None else f", Gini {total['gini']:.3f}"
    screen.print_heading(f"Tokenizer {total['tokenizer']}{gini}")
    lines = [Line(full_name(row) + marks(row) + caveat_marks(row), row) for row in rows]
    screen.print_table([*lines, Line("All", total, style="bold")], columns, "Language")
    if datasets := by_dataset(report, total["tokenizer"]):
        screen.print_table(
            [Line(one.name + caveat_marks(one.total), one.total) for one in datasets], columns, "Dataset"
        )


def _report_columns(report: dict[str, Any], rows: list[dict[str, Any]]) -> list[Column]:
    columns = [*SIZE_COLUMNS, *COST_COLUMNS]
    if report["method"]["reference"]:
        columns.append(PREMIUM)
    for column in TRUST_COLUMNS:
        if any(row.get(column.key) not in (None, _UNREMARKABLE[column.key]) for row in rows):
            columns.append(column)
    return columns
