"""Which fields of a record are read, and where corpora usually keep a document's language."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tokpipe.settings import Corpus
from tokpipe.settings.corpus import TEXT_FLAG
from tokpipe.settings.examples import ExampleFields


class LanguageField(NamedTuple):
    """A field that may hold the language."""

    name: str
    script: str | None = None  # a field whose value is joined to this one's, as in deu_Latn


# In order: a record's label is that of the first in which it has one.
LANGUAGE_FIELDS = (
    LanguageField("lang"),
    LanguageField("language", script="language_script"),  # FineWeb, RedPajama 2
    LanguageField("iso_639_3", script="iso_15924"),  # FLORES+
    LanguageField("lang_code"),
    LanguageField("language_code"),
    LanguageField("document_lang"),  # HPLT 1
    LanguageField("metadata.lang"),
    LanguageField("metadata.language", script="metadata.language_script"),  # datatrove
    LanguageField("metadata.identification.label"),  # OSCAR
    LanguageField("meta.lang"),
    LanguageField("meta.language"),  # RedPajama 1
    LanguageField("meta.identification.label"),
)

_WORD_BREAK = re.compile(r"[\s.-]+|(?<=[a-z])(?=[A-Z])")
_LIKE_A_LANGUAGE = re.compile(
    r"(\w+_)?(langs?|languages?|lng|locale|lid|glottocode|iso_?639\w*)(_?(code|id|iso|tag|label|name|top|pred)\w*)?"
)


@dataclass(frozen=True)
class FieldNames:
    """The names of the fields that are read."""

    text: str
    id: str
    langs: tuple[LanguageField, ...]  # none if the language comes only from a flag or the path
    looks_inside: bool  # into lists and class labels for a language, and into JSON that a string holds for any field
    kept: tuple[str, ...] = ()
    example: ExampleFields | None = None  # then `text` is the first of these

    @functools.cached_property
    def lang_keys(self) -> frozenset[str]:
        """The keys of a record, one of which it has if it has a language."""
        return frozenset(key for field in self.langs for key in (field.name, field.name.partition(".")[0]))

    @functools.cached_property
    def example_names(self) -> list[str]:
        return self.example.names if self.example else []

    @property
    def required(self) -> dict[str, str]:
        """The fields that a document is made from, with the flag that names each."""
        return self.example.required if self.example else {self.text: TEXT_FLAG}

    @property
    def lang_names(self) -> list[str]:
        return [name for field in self.langs for name in field if name]

    def takes_any_value(self, lang_name: str) -> bool:
        """Return whether a number or an object is a label too. In the other usual fields, only text is."""
        return lang_name == self.langs[0].name


def wanted_fields(corpus: Corpus) -> FieldNames:
    langs: tuple[LanguageField, ...]
    if corpus.lang_field:
        langs = (LanguageField(corpus.lang_field),)
    elif corpus.lang or corpus.lang_from_path:
        langs = ()
    else:
        langs = LANGUAGE_FIELDS[:1] if corpus.has_first_rules else LANGUAGE_FIELDS
    kept = tuple(kept.field for kept in corpus.kept_fields)
    example = corpus.examples.fields if corpus.examples else None
    return FieldNames(corpus.main_field, corpus.id_field or "id", langs, not corpus.has_first_rules, kept, example)


def first_label(langs: Iterable[LanguageField], value_of: Callable[[str], str | None]) -> str | None:
    """Return a record's language, given what it has in each field."""
    for field in langs:
        if label := value_of(field.name):
            script = value_of(field.script) if field.script else None
            return f"{label}_{script}" if script and not re.search("[-_]", label) else label
    return None


def language_like(names: Iterable[str], fields: FieldNames) -> str | None:
    """Return the first of some fields that is named as a language's is, and is not read. A usual one is preferred."""
    unread = [name for name in names if name not in fields.lang_names]
    if not fields.langs and (usual := next(filter(is_usual_language_field, unread), None)):
        return usual
    for name in unread:
        if _LIKE_A_LANGUAGE.fullmatch(_WORD_BREAK.sub("_", name.strip()).lower()):
            return name
    return None


def is_usual_language_field(name: str) -> bool:
    return any(loose_name(name) == field.name for field in LANGUAGE_FIELDS)


def loose_name(name: str) -> str:
    """Return a column's name without case and surrounding blanks."""
    return name.strip().casefold()
