"""Comparing recipes. A recipe holds the settings that decide an output, and is stored beside that output.

A recipe that an earlier release stored lacks the settings that came later. Each of those counts as its default, so a
new setting must default to what was done before it existed.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokpipe.settings.fields import Settings, definitions, flag_name

Recipe = dict[str, Any]


class Difference(NamedTuple):
    """A setting that has another value in a stored recipe than in this run's."""

    name: str
    stored: Any
    wanted: Any

    def __str__(self) -> str:
        return f"{flag_name(self.name)} was {self.stored!r} and is {self.wanted!r}"


def as_stored(values: Mapping[str, Any]) -> Recipe:
    """Return values as they come back from a JSON file, where a tuple is a list."""
    return dict(json.loads(json.dumps(values)))


def recipe_of(*settings: Settings) -> Recipe:
    """Return those of the settings that decide the output."""
    values = {}
    for group in settings:
        for definition in definitions(type(group)):
            value = getattr(group, definition.name)
            is_unused = definition.only_if_used and value == definition.default
            if definition.in_recipe and not is_unused:
                values[definition.name] = value
    return as_stored(values)


def with_defaults(stored: Mapping[str, Any], *classes: type[Settings]) -> Recipe:
    """Return a stored recipe with the default of each setting that it lacks."""
    defaults = {}
    for definition in definitions(*classes):
        if definition.in_recipe and not definition.is_required:
            defaults[definition.name] = definition.parse(definition.default)
    return as_stored(defaults) | dict(stored)


def as_flags(recipe: Recipe, *classes: type[Settings]) -> list[str]:
    """Return the words of a command line that give those of a recipe's settings that are not at their defaults."""
    defaults = with_defaults({}, *classes)
    words = []
    for definition in definitions(*classes):
        name = definition.name
        if name not in recipe or recipe[name] == defaults.get(name):
            continue
        value = recipe[name]
        if isinstance(value, bool):
            words.append(flag_name(name if value else f"no_{name}"))
        elif definition.kind.many:
            words += [word for item in value for word in (flag_name(name), str(item))]
        elif isinstance(value, list):
            words += [flag_name(name), ",".join(f"{key}={item}" for key, item in value)]
        else:
            words += [flag_name(name), str(value)]
    return words


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any], *classes: type[Settings]) -> list[Difference]:
    """List the settings in which two recipes differ. `classes` have the defaults of those that either one lacks."""
    names = dict.fromkeys([*wanted, *stored])
    stored = with_defaults(stored, *classes)
    wanted = with_defaults(wanted, *classes)
    pairs = [Difference(name, stored.get(name), wanted.get(name)) for name in names]
    return [pair for pair in pairs if pair.stored != pair.wanted]
