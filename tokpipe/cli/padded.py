"""Tables with plain padding. rich takes longer to load than a small count takes, and is slow on 100,000 rows."""

from collections.abc import Sequence

_GAP = "   "


def print_padded(rows: Sequence[Sequence[str]], holds_text: Sequence[bool]) -> None:
    """Print some rows, with the columns that hold text flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        columns = zip(row, widths, holds_text, strict=True)
        cells = [cell.ljust(width) if is_text else cell.rjust(width) for cell, width, is_text in columns]
        print(_GAP.join(cells).rstrip())
