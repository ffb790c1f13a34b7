"""--max-removed, which `encode` and `run` share: a number of documents, or a share of a dataset's."""

import math
from decimal import Decimal
from typing import Any

from tokpipe.settings.fields import setting
from tokpipe.settings.kinds import SHARE, Kind

_ALL = "100%"


def max_removed_setting() -> Any:
    help = "Fail, and change nothing, if more of the dataset's documents would be removed. Default: no limit."
    return setting(Kind("N|SHARE", _parse_limit), help, None, in_recipe=False)


def most_removed(limit: str | None, documents: int) -> float:
    """Return how many documents may be removed from a dataset that has so many."""
    if limit is None or limit == _ALL:
        return math.inf
    if limit.isdecimal():
        return int(limit)
    return int(Decimal(str(SHARE.parse(limit))) * documents)  # as floats, 0.29 * 100 is below 29


def _parse_limit(value: Any) -> str:
    typed = str(value).strip()
    try:
        most_removed(typed, documents=0)
    except ValueError:
        raise ValueError("a number of documents, or a share such as 5% or 0.05") from None
    return typed
