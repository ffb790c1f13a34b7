"""The kinds of value that several settings share, and how each is parsed."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any

from tokpipe.settings.sizes import parse_size, parse_size_or_all
from tokpipe.settings.urls import hide_credentials


@dataclass(frozen=True)
class Kind:
    """A type of value that a setting can take."""

    metavar: str  # stands for the value in --help
    parse: Callable[[Any], Any]  # takes a value as typed or as Python has it; raises ValueError with what it wants
    many: bool = False  # the setting is a tuple of such values, each parsed alone
    repeatable: bool = False  # the flag can be given several times, and `parse` gets all its values at once
    is_path: bool = False  # in a job file, the value is relative to that file


def text(metavar: str, many: bool = False) -> Kind:
    return Kind(metavar, _parse_text, many=many)


def path(metavar: str, many: bool = False) -> Kind:
    return Kind(metavar, _parse_path, many=many, is_path=True)


def integer(low: int, high: int, many: bool = False) -> Kind:
    def parse(value: Any) -> int:
        if not _is_whole_number(value) or not low <= int(value) <= high:
            raise ValueError(f"a whole number from {low:,} to {high:,}")
        return int(value)

    return Kind("N", parse, many=many)


def choice(*options: str, many: bool = False) -> Kind:
    def parse(value: Any) -> str:
        if value not in options:
            raise ValueError("one of " + ", ".join(options))
        return str(value)

    return Kind("|".join(options), parse, many=many)


def _is_whole_number(value: Any) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"\d{1,20}", value) is not None
    return isinstance(value, Integral) and not isinstance(value, bool)


def _parse_text(value: Any) -> str:
    # A surrogate stands for a byte of the command line that is not UTF-8.
    if not isinstance(value, str) or not value or re.search("[\ud800-\udfff]", value):
        raise ValueError("some text")
    return value


def _parse_path(value: Any) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("a path")
    return os.path.expanduser(hide_credentials(value))


def _parse_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _parse_split(value: Any) -> str:
    # A plain word is a mistyped name, far more often than a pattern.
    if not isinstance(value, str) or (value not in SPLITS and re.fullmatch(r"[\w-]*", value)):
        raise ValueError(f"one of {', '.join(SPLITS)}, or a regular expression")
    return _parse_text(value)


def _parse_share(value: Any) -> float:
    typed = str(value)
    whole = 100 if typed.endswith("%") else 1
    try:
        share = float(Decimal(typed.removesuffix("%")) / whole)
    except ArithmeticError:
        share = math.nan
    if not 0 <= share < 1:
        raise ValueError("a share below 1, such as 0.01 or 1%")
    return share


def _parse_weights(value: Any) -> tuple[tuple[str, float], ...]:
    """Return names with their weights, sorted."""
    wanted = ValueError("names, each once, with weights above 0, such as en=3,de=1")
    try:
        pairs = list(given_pairs(value))
        weights = {str(name).strip(): float(weight) for name, weight in pairs}
    except (ValueError, TypeError):
        raise wanted from None
    if len(weights) < len(pairs) or not all(0 < weight < math.inf for weight in weights.values()):
        raise wanted
    return tuple(sorted(weights.items()))


def given_pairs(value: Any) -> Iterator[Any]:
    """Yield the pairs in a mapping, in text such as en=3,de=1, or in a list of pairs and such texts."""
    if isinstance(value, Mapping):
        yield from value.items()
        return
    items = [value] if isinstance(value, str) else value
    for item in items:
        if isinstance(item, str):
            yield from (pair.rsplit("=", 1) for pair in item.split(","))
        else:
            yield item


SPLITS = ("gpt2", "cl100k", "o200k", "o200k_joiners", "cl100k_base", "qwen", "tekken")  # the patterns with a name

FLAG = Kind("", _parse_flag)
SEED = integer(0, 2**63 - 1)
SHARE = Kind("SHARE", _parse_share)
SIZE = Kind("SIZE", parse_size)
SIZE_OR_ALL = Kind("SIZE|all", parse_size_or_all)
SPLIT = Kind("|".join([*SPLITS, "REGEX"]), _parse_split)
TOKENIZER = path("TOKENIZER")
WEIGHTS = Kind("LANG=WEIGHT,...", _parse_weights, repeatable=True)
