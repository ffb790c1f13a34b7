"""The package's logger, and wording that its messages share."""

import logging
from collections.abc import Sequence

log = logging.getLogger("tokpipe")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
