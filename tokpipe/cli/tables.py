"""Tables of figures for the terminal."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rich import box
from rich.table import Table
from rich.text import Text

from tokpipe.audit.rendering.display import Column
from tokpipe.text.showing import visible

_WIDEST_LABEL = 48


class Line(NamedTuple):
    """A line of a table of languages, datasets or tokenizers."""

    label: str
    figures: dict[str, Any]
    style: str = ""


def make_table(lines: Sequence[Line], columns: Sequence[Column], title: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column(Text(visible(title)), overflow="fold", max_width=_WIDEST_LABEL)
    for column in columns:
        table.add_column(column.title.replace(" ", "\n", 1), justify="right", no_wrap=True)
    for line in lines:
        cells = [visible(column.show(line.figures)) for column in columns]
        table.add_row(Text(visible(line.label)), *cells, style=line.style)
    return table
