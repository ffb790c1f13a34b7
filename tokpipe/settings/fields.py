"""How a setting is declared, so that one definition gives its flag, its job key, its Python argument and its place
in a recipe; and the kinds of value that several settings share."""

import dataclasses
import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

from tokpipe.errors import UsageError
from tokpipe.settings.sizes import parse_size, parse_size_or_all
from tokpipe.settings.urls import hide_credentials

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Kind:
    """A type of value that a setting can take."""

    metavar: str  # stands for the value in --help
    parse: Callable[[Any], Any]  # takes a value as typed or as Python has it; raises ValueError with what it wants
    many: bool = False  # the setting is a tuple of such values, each parsed alone
    repeatable: bool = False  # the flag can be given several times, and `parse` gets all its values at once
    is_path: bool = False  # in a job file, the value is relative to that file


class Setting(NamedTuple):
    """The definition of one setting."""

    name: str
    default: Any  # MISSING for a setting that is required
    kind: Kind
    help: str
    short: str  # a second, short flag
    in_recipe: bool  # it decides the output, so it is stored beside it and compared on a rerun
    only_if_used: bool  # a recipe leaves it out at its default, and so stays as it was before the setting existed

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    def parse(self, value: Any) -> Any:
        """Return a value in its one normal form. Parsing that form again changes nothing."""
        if value is None and self.default is None:
            return None
        try:
            if self.kind.many:
                return tuple(self.kind.parse(item) for item in _as_several(value))
            return self.kind.parse(value)
        except ValueError as wanted:
            raise UsageError(f"{self.name} ({flag_name(self.name)}) must be {wanted}, not {value!r:.200}.") from None


def _as_several(value: Any) -> Iterable[Any]:
    is_single = isinstance(value, str | bytes | Mapping | os.PathLike) or not isinstance(value, Iterable)
    return [value] if is_single else value


def setting(
    kind: Kind,
    help: str,
    default: Any = MISSING,
    *,
    short: str = "",
    positional: bool = False,
    in_recipe: bool = True,
    only_if_used: bool = False,
) -> Any:
    """Declare a field of a `Settings` class. Python callers give it by name, unless it is `positional`."""
    metadata = {"kind": kind, "help": help, "short": short, "in_recipe": in_recipe, "only_if_used": only_if_used}
    return dataclasses.field(default=default, metadata=metadata, kw_only=not positional)


@dataclass(frozen=True)
class Settings:
    """A group of settings. Making one parses and checks its values."""

    heading: ClassVar[str] = ""  # under which --help lists the group's flags

    def __post_init__(self) -> None:
        for definition in definitions(type(self)):
            value = definition.parse(getattr(self, definition.name))
            object.__setattr__(self, definition.name, value)
        self.check()

    def check(self) -> None:
        """Refuse settings that do not go together."""

    @classmethod
    def names(cls) -> list[str]:
        return [definition.name for definition in definitions(cls)]

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Make the group from those of the values that belong to it."""
        for definition in definitions(cls):
            if definition.is_required and definition.name not in values:
                raise UsageError(f"{definition.name} ({flag_name(definition.name)}) is required: {definition.help}")
        return cls(**values_for(cls, values))


def definitions(*classes: type[Settings]) -> Iterator[Setting]:
    """Yield the settings of some groups, in the order of their declaration."""
    for cls in classes:
        for field in dataclasses.fields(cls):
            if field.metadata:  # any other field is not the user's to give
                yield Setting(field.name, field.default, **field.metadata)


def values_for(cls: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the values that belong to one group."""
    return {name: values[name] for name in cls.names() if name in values}


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def unknown_name(name: str, valid: Iterable[str], noun: str = "setting") -> str:
    """Return the message for a name that does not exist, with the likeliest that does."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower().replace("-", "_"), names, n=1, cutoff=0.5)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"The valid ones are {', '.join(names)}."
    return f"There is no {noun} {name!r}. {advice}"


def refuse_unknown(names: Iterable[str], *classes: type[Settings]) -> None:
    """Refuse a name that none of the groups has."""
    valid = {definition.name for definition in definitions(*classes)}
    for name in names:
        if name not in valid:
            raise UsageError(unknown_name(name, valid))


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
SPLIT = Kind("gpt2|cl100k|o200k|o200k_joiners|REGEX", _parse_split)
TOKENIZER = path("TOKENIZER")
WEIGHTS = Kind("LANG=WEIGHT,...", _parse_weights, repeatable=True)
