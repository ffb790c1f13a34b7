"""The package's logger, and wording that its messages share."""

import logging
from collections.abc import Sequence

log = logging.getLogger("tokpipe")


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 file" or "2,000 files"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def some(names: Sequence[str], most: int = 10) -> str:
    """Return the first few names and a count of the rest, such as "a, b and 3 more"."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown
