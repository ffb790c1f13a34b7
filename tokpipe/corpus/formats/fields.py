"""Which fields of a record are read, and finding them by name."""

from collections.abc import Iterable
from typing import NamedTuple

from tokpipe.corpus.chunks import BadRecordError
from tokpipe.settings import Corpus

_MOST_LISTED_NAMES = 30
_LONGEST_LISTED_NAME = 60


class FieldNames(NamedTuple):
    """The names of the fields that are read."""

    text: str
    id: str
    lang: str | None  # None if the language comes only from a flag or the path


def wanted_fields(corpus: Corpus) -> FieldNames:
    is_labelled_otherwise = corpus.lang or corpus.lang_from_path
    default_lang = None if is_labelled_otherwise else "lang"
    return FieldNames(corpus.text_field, corpus.id_field or "id", corpus.lang_field or default_lang)


def loose_name(name: str) -> str:
    """Return a column's name without case and surrounding blanks."""
    return name.strip().casefold()


def find_column(name: str, names: list[str]) -> int | None:
    """Return the index of the column that is called so: exactly, or else but for case and surrounding blanks."""
    matches = [index for index, other in enumerate(names) if other == name]
    if not matches:
        matches = [index for index, other in enumerate(names) if loose_name(other) == loose_name(name)]
    if len(matches) > 1:
        raise BadRecordError(f"{len(matches)} columns are called {name!r}; rename all but one", fatal=True)
    return matches[0] if matches else None


def no_such_field(name: str, found: Iterable[str]) -> str:
    """Return the reason to give when the text field is not among those found."""
    names = [repr(other[:_LONGEST_LISTED_NAME]) for other in found]
    listed = ", ".join(names[:_MOST_LISTED_NAMES]) or "none"
    if len(names) > _MOST_LISTED_NAMES:
        listed += ", ..."
    return f"there is no field {name!r}; the fields found are {listed} (--text-field chooses one)"
