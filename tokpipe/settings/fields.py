"""How a setting is declared, so that one definition gives its flag, its job-file key and its Python argument."""

import dataclasses
import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any, Self

from tokpipe.errors import UsageError
from tokpipe.settings.urls import set_aside

KB, MB, GB = 10**3, 10**6, 10**9
ALL = 1 << 62  # the size that "all" stands for


@dataclass(frozen=True)
class Kind:
    """A type of value. `parse` takes it as typed or as Python has it, and raises ValueError with what it wants."""

    metavar: str
    parse: Callable[[Any], Any]
    many: bool = False
    is_path: bool = False
    repeatable: bool = False  # as a flag; `parse` then gets all that were given


def setting(
    kind: Kind, help: str, default: Any = MISSING, *, short: str = "", positional: bool = False, in_recipe: bool = True
) -> Any:
    metadata = {"kind": kind, "help": help, "short": short, "in_recipe": in_recipe}
    return dataclasses.field(default=default, metadata=metadata, kw_only=not positional)


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def unknown_name(name: str, valid: Iterable[str], noun: str = "setting") -> str:
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower().replace("-", "_"), names, n=1, cutoff=0.5)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"The valid ones are {', '.join(names)}."
    return f"There is no {noun} {name!r}. {advice}"


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, kind = getattr(self, field.name), field.metadata["kind"]
            if value is None and field.default is None:
                continue
            try:
                if kind.many:
                    single = isinstance(value, str | bytes | Mapping | os.PathLike) or not isinstance(value, Iterable)
                    parsed = tuple(map(kind.parse, [value] if single else value))
                else:
                    parsed = kind.parse(value)
            except ValueError as wanted:
                raise UsageError(f"{field.name} ({flag_name(field.name)}) must be {wanted}, not {value!r}.") from None
            object.__setattr__(self, field.name, parsed)
        self.check()

    def check(self) -> None:
        """Refuse settings that do not go together."""

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Build from those of the values that belong to this class."""
        for field in dataclasses.fields(cls):
            if field.default is MISSING and field.name not in values:
                raise UsageError(f"{field.name} ({flag_name(field.name)}) is required: {field.metadata['help']}")
        return cls(**{name: values[name] for name in cls.names() if name in values})


def refuse_unknown(values: Iterable[str], *classes: type[Settings]) -> None:
    valid = {name for cls in classes for name in cls.names()}
    for name in values:
        if name not in valid:
            raise UsageError(unknown_name(name, valid))


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value or re.search("[\ud800-\udfff]", value):
        raise ValueError("some text")
    return value


def _path(value: Any) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not path or "\0" in path:
        raise ValueError("a path")
    return os.path.expanduser(set_aside(path))


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(value).lower().removesuffix(".0"))
    if match:
        number, prefix, binary = match.groups()
        size = int(Decimal(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
        if size > 0:
            return min(size, ALL)
    raise ValueError("a size such as 500KB, 64MB or 2GiB")


def _size_or_all(value: Any) -> int:
    try:
        return ALL if str(value).lower() == "all" else _size(value)
    except ValueError as wanted:
        raise ValueError(f"'all' or {wanted}") from None


def text(metavar: str, many: bool = False) -> Kind:
    return Kind(metavar, _text, many)


def path(metavar: str, many: bool = False) -> Kind:
    return Kind(metavar, _path, many, is_path=True)


def integer(low: int, high: int) -> Kind:
    def parse(value: Any) -> int:
        typed = isinstance(value, str) and re.fullmatch(r"\d{1,20}", value)
        if not (typed or isinstance(value, Integral)) or isinstance(value, bool) or not low <= int(value) <= high:
            raise ValueError(f"a whole number from {low:,} to {high:,}")
        return int(value)

    return Kind("N", parse)


def choice(*options: str) -> Kind:
    def parse(value: Any) -> str:
        if value not in options:
            raise ValueError("one of " + ", ".join(options))
        return str(value)

    return Kind("|".join(options), parse)


def _split(value: Any) -> str:
    if not isinstance(value, str) or (value not in SPLITS and re.fullmatch(r"[\w-]*", value)):
        raise ValueError(f"one of {', '.join(SPLITS)}, or a regular expression")
    return _text(value)


def _share(value: Any) -> float:
    try:
        share = float(Decimal(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1))
        if 0 <= share < 1:
            return share
    except ArithmeticError:
        pass
    raise ValueError("a share below 1, such as 0.01 or 1%")


def _weights(value: Any) -> tuple[tuple[str, float], ...]:
    """From a mapping, from pairs, or from text such as en=3,de=1."""
    try:
        items = value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value
        pairs = [
            pair
            for item in items
            for pair in ([one.rsplit("=", 1) for one in item.split(",")] if isinstance(item, str) else [item])
        ]
        weights = {str(lang).strip(): float(weight) for lang, weight in pairs}
        if len(weights) == len(pairs) and all(0 < weight < math.inf for weight in weights.values()):
            return tuple(sorted(weights.items()))
    except (ValueError, TypeError):
        pass
    raise ValueError("languages, each once, with weights above 0, such as en=3,de=1")


def is_model_name(given: str, path: str | os.PathLike[str]) -> bool:
    """Whether a tokenizer that would lie at `path` is to be looked up on the Hugging Face Hub instead."""
    match = re.fullmatch(r"(\w[\w.-]*/)?(\w[\w.-]*)(@.+)?", given, re.ASCII)
    if not match or re.search(r"\.(json|tiktoken|model|zst|gz|bz2|xz)$", match[2], re.IGNORECASE):
        return False
    return not os.path.lexists(path) and not (match[1] and not match[3] and os.path.isdir(os.path.dirname(path)))


SPLITS = ("gpt2", "cl100k", "o200k", "cl100k_base", "qwen", "tekken")
SPLIT = Kind("gpt2|cl100k|o200k|REGEX", _split)
TOKENIZER = Kind("TOKENIZER", _path, is_path=True)
SHARE = Kind("SHARE", _share)
WEIGHTS = Kind("LANG=WEIGHT,...", _weights, repeatable=True)
FLAG = Kind("", _flag)
SIZE = Kind("SIZE", _size)
SIZE_OR_ALL = Kind("SIZE|all", _size_or_all)


def format_size(size: float) -> str:
    if size >= ALL:
        return "all"
    for unit, name in ((1000 * GB, "TB"), (GB, "GB"), (MB, "MB"), (KB, "KB")):
        if size >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{size:.0f} B"
