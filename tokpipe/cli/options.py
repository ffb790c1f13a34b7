"""Click commands whose flags come from the settings' definitions."""

from collections.abc import Callable, Collection
from typing import Any

import click

from tokpipe.log import log
from tokpipe.settings.access import redact
from tokpipe.settings.fields import Setting, Settings, definitions, flag_name
from tokpipe.settings.kinds import FLAG, SIZE, SIZE_OR_ALL
from tokpipe.settings.sizes import size_as_typed

Decorator = Callable[[Any], Any]

OUTPUT_HEADING = "Output"  # of the flags that are no settings, such as --json
_TYPED = "tokpipe.typed"  # the key in a context's `meta` of the command's arguments, as they were typed


class HeadedCommand(click.Command):
    """A command whose --help lists its flags under headings."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = list(args)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        by_heading: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            line = parameter.get_help_record(ctx) if isinstance(parameter, click.Option) else None
            if line:
                heading = parameter.heading if isinstance(parameter, _HeadedOption) else OUTPUT_HEADING
                by_heading.setdefault(heading, []).append(line)
        for heading, lines in by_heading.items():
            with formatter.section(heading):
                formatter.write_dl(lines)


class _HeadedOption(click.Option):
    def __init__(self, names: list[str], heading: str, **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.heading = heading


def flags(*classes: type[Settings], heading: str = "", required: Collection[str] | None = None) -> Decorator:
    """Give a command a flag for each setting of some groups.

    `heading` stands in for the groups' own. `required` names the flags that must be given; by default, those are the
    settings without a default.
    """
    options = []
    for cls in classes:
        for definition in definitions(cls):
            if definition.name != "paths":  # the command's arguments give those
                is_required = definition.is_required if required is None else definition.name in required
                options.append(_option(definition, heading or cls.heading, is_required))

    def decorate(function: Any) -> Any:
        for option in reversed(options):  # click lists the last one applied first
            function = option(function)
        return function

    return decorate


def _option(definition: Setting, heading: str, is_required: bool) -> Decorator:
    """Return a setting's flag. One that is not given is None or empty, so that only the setting knows its default."""
    kind = definition.kind
    flag = "--tokenizer" if definition.name == "tokenizers" else flag_name(definition.name)
    attributes: dict[str, Any]
    if kind is FLAG:
        attributes = {"is_flag": True, "default": None}
        if definition.default:
            flag = f"{flag}/--no-{flag.removeprefix('--')}"
    else:
        attributes = {"metavar": kind.metavar, "multiple": kind.many or kind.repeatable, "required": is_required}
    names = [definition.short, flag] if definition.short else [flag]
    return click.option(
        *names, definition.name, cls=_HeadedOption, heading=heading, help=_help(definition), **attributes
    )


def _help(definition: Setting) -> str:
    if definition.kind is FLAG or definition.is_required or definition.default in (None, ()):
        return definition.help
    is_size = definition.kind in (SIZE, SIZE_OR_ALL)
    default = size_as_typed(definition.default) if is_size else definition.default
    return f"{definition.help} Default: {default}."


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Return the values of the arguments and flags that were on the command line."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


def warn_of_dropped_values(ctx: click.Context) -> None:
    """Warn of each flag that takes one value and was given several. click keeps the last without a word."""
    options = [one for one in ctx.command.params if isinstance(one, click.Option) and not one.is_flag]
    keeping_all = click.Command(
        None, params=[click.Option([*one.opts, str(one.name)], multiple=True) for one in options]
    )
    lenient = keeping_all.make_context(
        None, list(ctx.meta[_TYPED]), ignore_unknown_options=True, allow_extra_args=True, help_option_names=[]
    )
    for option in options:
        values = lenient.params[str(option.name)]
        dropped = [repr(redact(value)) for value in values if value != values[-1]]
        if dropped and not option.multiple:
            kept = redact(values[-1])
            flag = option.opts[-1]
            log.warning("%s takes one value, so %r is used and %s is dropped.", flag, kept, " and ".join(dropped))
