"""Checking that the values in a JSON file are of the expected kinds, and saying so in JSON's own words."""

from typing import Any

from tokpipe.tokenizer.errors import BadTokenizerError

Kinds = dict[str, type]  # by key

_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    type(None): "null",
}


def expect(value: Any, kind: type, place: str) -> None:
    """Refuse a value of another kind. `place` is its path in the file, such as `model.vocab`."""
    is_a_number_too = kind is float and type(value) is int
    if type(value) is not kind and not is_a_number_too:
        found = str(value).lower() if isinstance(value, bool) else _NAMES[type(value)]
        raise BadTokenizerError(f"has {found} as {place}, where {_NAMES[kind]} is expected")


def expect_object(value: Any, place: str, required: Kinds | None = None, optional: Kinds | None = None) -> None:
    """Refuse all but an object whose keys have values of these kinds. An optional one may be null or left out."""
    expect(value, dict, place)
    prefix = f"{place}." if place else ""
    for key, kind in (required or {}).items():
        if key not in value:
            raise BadTokenizerError(f"lacks {prefix}{key}, where {_NAMES[kind]} is expected")
        expect(value[key], kind, prefix + key)
    for key, kind in (optional or {}).items():
        if value.get(key) is not None:
            expect(value[key], kind, prefix + key)


def expect_row(value: Any, kinds: tuple[type, ...], place: str) -> None:
    """Refuse all but a list with one value of each kind."""
    expect(value, list, place)
    if len(value) != len(kinds):
        expected = " and ".join(_NAMES[kind] for kind in kinds)
        raise BadTokenizerError(f"has a list of {len(value)} as {place}, where {expected} are expected")
    for number, kind in enumerate(kinds):
        expect(value[number], kind, f"{place}[{number}]")
