"""Sizes in bytes: their units, and how people type and read them."""

import re
from decimal import Decimal
from typing import Any

KB = 10**3
MB = 10**6
GB = 10**9
TB = 10**12
ALL = 1 << 62  # the size that "all" stands for

_SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?) ?(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?")
_POWERS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(value: Any) -> int:
    """Return the bytes in a size such as 64MB or 2GiB."""
    match = _SIZE.fullmatch(str(value).lower().removesuffix(".0"))
    if match:
        base = 1024 if match["binary"] else 1000
        size = int(Decimal(match["number"]) * base ** _POWERS[match["prefix"]])
        if size > 0:
            return min(size, ALL)
    raise ValueError("a size such as 500KB, 64MB or 2GiB")


def parse_size_or_all(value: Any) -> int:
    if str(value).lower() == "all":
        return ALL
    try:
        return parse_size(value)
    except ValueError as wanted:
        raise ValueError(f"'all' or {wanted}") from None


def format_size(size: float) -> str:
    """Write a size for a message, as in "1.5 GB"."""
    if size >= ALL:
        return "all"
    for unit, name in ((TB, "TB"), (GB, "GB"), (MB, "MB"), (KB, "KB")):
        if size >= unit:
            number = f"{size / unit:.1f}".removesuffix(".0")
            return f"{number} {name}"
    return f"{size:.0f} B"


def size_as_typed(size: int) -> str:
    """Write a size as a flag takes it, as in "64MB"."""
    return format_size(size).replace(" ", "")
