"""What `vocab` prints for a person."""

from typing import Any

from tokpipe.audit.entries import sections
from tokpipe.audit.entries.sections import Section
from tokpipe.cli.console import PlainConsole
from tokpipe.cli.padded import print_padded

_FIRST_ENTRIES = 10  # of a list
_FIRST_ROWS = 20  # of any other table
_SENTENCE_WIDTH = 120


def print_inventory(summary: dict[str, Any]) -> None:
    """Print what a vocabulary holds, or else all that a search found. What was asked for by a flag comes last."""
    console = PlainConsole()
    console.width = min(console.width, _SENTENCE_WIDTH) if console.is_terminal else _SENTENCE_WIDTH
    console.print(sections.headline(summary))
    if "search" in summary:
        _print_section(console, sections.matches(summary["search"]))
        return
    for section in (*sections.makeup(summary), *sections.findings(summary)):
        most_rows = _FIRST_ROWS if section.total is None else _FIRST_ENTRIES
        shortened = section._replace(rows=section.rows[:most_rows])
        _print_section(console, shortened)
        left_out = (section.total or len(section.rows)) - len(shortened.rows)
        if left_out:
            print(f"and {left_out:,} more")
    if summary["output"] is None:
        console.print("\nWith -o, every entry is written to a CSV file and a page.")


def _print_section(console: PlainConsole, section: Section) -> None:
    console.print(f"\n{section.title}", style="bold")
    for sentence in section.sentences:
        console.print(sentence)
    if section.rows:
        print_padded([section.headings, *section.rows], section.holds_text)
