"""Click commands whose flags come from the settings' definitions."""

import dataclasses
from collections.abc import Callable
from typing import Any

import click

from tokpipe.settings.fields import FLAG, SIZE, SIZE_OR_ALL, Settings, flag_name, format_size


class Command(click.Command):
    """Lists its flags under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "heading", "Output"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class _Option(click.Option):
    def __init__(self, names: list[str], heading: str, **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.heading = heading


def flags(heading: str, *classes: type[Settings], required: tuple[str, ...] | None = None) -> Callable[[Any], Any]:
    """A flag for each setting. One that is not given is None or empty, so its default is set in one place."""

    def decorate(function: Any) -> Any:
        fields = [field for cls in classes for field in dataclasses.fields(cls) if field.name != "paths"]
        for field in reversed(fields):
            kind, default = field.metadata["kind"], field.default
            flag = flag_name(field.name).removesuffix("s") if field.name == "tokenizers" else flag_name(field.name)
            attributes = {"help": field.metadata["help"] + _default(field), "default": None}
            if kind is FLAG:
                flag += f"/--no-{flag[2:]}" if default else ""
                attributes["is_flag"] = True
            else:
                needed = default is dataclasses.MISSING if required is None else field.name in required
                attributes |= {"metavar": kind.metavar, "multiple": kind.many or kind.repeatable, "required": needed}
                del attributes["default"]
            names = [*filter(None, [field.metadata["short"]]), flag, field.name]
            function = click.option(*names, cls=_Option, heading=heading, **attributes)(function)
        return function

    return decorate


def _default(field: dataclasses.Field[Any]) -> str:
    kind, default = field.metadata["kind"], field.default
    if kind is FLAG or default in (None, (), dataclasses.MISSING):
        return ""
    shown = format_size(default).replace(" ", "") if kind in (SIZE, SIZE_OR_ALL) else default
    return f" Default: {' '.join(shown) if kind.many else shown}."


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != ()}
