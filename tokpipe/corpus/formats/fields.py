"""Finding fields by name, and taking a language from several."""

import shlex
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.chunks import BadRecordError
from tokpipe.corpus.formats.field_names import FieldNames, loose_name
from tokpipe.settings.corpus import TEXT_FLAG
from tokpipe.text.arrays import empty_as_null

_MOST_LISTED_NAMES = 30
_LONGEST_LISTED_NAME = 60
# By the flag that would name them.
_USUAL_FIELDS = {
    TEXT_FLAG: ("text", "content", "raw_content", "code", "body", "story", "article", "document", "sentence"),
    "--chat": ("messages", "conversations", "conversation", "chat"),
    "--prompt-field": ("prompt", "instruction", "question", "query", "input"),
    "--completion-field": ("completion", "output", "response", "answer"),
}


class Place(NamedTuple):
    """Where a table has a field."""

    column: int
    inside: str | None = None  # the field's name within the JSON that the column holds, if it is not the column itself


def find_column(name: str, names: list[str]) -> int | None:
    """Return the index of the column that is called so: exactly, or else but for case and surrounding blanks."""
    matches = [index for index, other in enumerate(names) if other == name]
    if not matches:
        matches = [index for index, other in enumerate(names) if loose_name(other) == loose_name(name)]
    if len(matches) > 1:
        raise BadRecordError(f"{len(matches)} columns are called {name!r}; rename all but one", fatal=True)
    return matches[0] if matches else None


def find_place(name: str, names: list[str], fields: FieldNames) -> Place | None:
    """Return the column with a field's name; or else, for a name such as a.b, the column a that may hold it as JSON."""
    column = find_column(name, names)
    if column is not None:
        return Place(column)
    outer_name, _, inner_name = name.partition(".")
    column = find_column(outer_name, names) if inner_name and fields.looks_inside else None
    return None if column is None else Place(column, inner_name)


def first_labels(fields: FieldNames, column_of: Callable[[str], pa.Array | None], count: int) -> pa.Array:
    """Do what `first_label` does, for so many records. `column_of` gives large strings, or None for no such field."""
    labels = None
    for field in fields.langs:
        column = column_of(field.name)
        if column is None:
            continue
        column = empty_as_null(column)
        scripts = column_of(field.script) if field.script else None
        if scripts is not None:
            joined = pc.binary_join_element_wise(column, empty_as_null(scripts), pa.scalar("_", column.type))
            column = pc.if_else(pc.match_substring_regex(column, "[-_]"), column, pc.coalesce(joined, column))
        labels = column if labels is None else pc.coalesce(labels, column)
        if not labels.null_count:
            break
    return pa.nulls(count, pa.large_string()) if labels is None else labels


def no_such_field(name: str, found: Iterable[str], flag: str = TEXT_FLAG) -> str:
    """Return the reason to give when the field that a flag names is not among those found."""
    found = list(found)
    listed = ", ".join(repr(other[:_LONGEST_LISTED_NAME]) for other in found[:_MOST_LISTED_NAMES]) or "none"
    if len(found) > _MOST_LISTED_NAMES:
        listed += ", ..."
    by_loose_name = {loose_name(other): other for other in found}
    likely = {
        one_flag: next((shlex.quote(by_loose_name[usual]) for usual in names if usual in by_loose_name), None)
        for one_flag, names in _USUAL_FIELDS.items()
    }
    advice = f"{flag} chooses one"
    if likely[flag]:
        advice += f", as in {flag} {likely[flag]}"
    elif flag == TEXT_FLAG and likely["--chat"]:
        advice += f", and encode reads conversations with --chat {likely['--chat']}"
    return f"there is no field {name!r}; the fields found are {listed} ({advice})"
