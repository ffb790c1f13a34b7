"""How a setting is declared, so that one definition gives its flag, its job key, its Python argument and its place
in a recipe."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass
from typing import Any, ClassVar, NamedTuple, Self

from tokpipe.errors import UsageError
from tokpipe.settings.kinds import Kind

StrPath = str | os.PathLike[str]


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
