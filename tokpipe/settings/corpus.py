"""Where a corpus is and how to read it."""

import codecs
import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from tokpipe.errors import UsageError
from tokpipe.settings.examples import ExampleMaker
from tokpipe.settings.fields import Settings, setting, values_for
from tokpipe.settings.keeping import KeptField
from tokpipe.settings.kinds import FLAG, SIZE, Kind, choice, given_pairs, path, text
from tokpipe.settings.recipe import Recipe, recipe_of
from tokpipe.settings.sizes import GB, MB

TEXT_FLAG = "--text-field"

INPUT_FORMATS = ("jsonl", "json", "parquet", "arrow", "csv", "tsv", "text", "warc", "wikiextractor")
STDIN = "-"  # as an input
LARGEST_DOCUMENT = 2 * GB  # Arrow and Parquet number a value's bytes in 31 bits

# By default, a run may skip this share of its records, or this many if that is more.
REJECTED_SHARE = 0.01
REJECTED_COUNT = 100

# The input rules say how files are found, read and labelled where no setting says so. An output records their number
# and keeps them, so that a better default never changes what is stored. docs/input.md lists what the first ones lack.
FIRST_RULES = 1
NEWEST_RULES = 2

_HOST_NAME_CODECS = ("idna", "punycode")
_TEXT_UNITS = choice("file", "line", "paragraph")


class _Unstated(str):
    """A default that equals a value which can also be given. Giving it says that it is meant, and ends a warning."""


def _parse_text_unit(value: Any) -> Any:
    return value if isinstance(value, _Unstated) else _TEXT_UNITS.parse(value)


def _parse_lang_map(value: Any) -> tuple[tuple[str, str], ...]:
    """Return each old label with its new one, sorted."""
    wanted = ValueError("labels, each once, with their new names, such as deu=de,ger=de")
    try:
        pairs = {(old.strip(), new.strip()) for old, new in given_pairs(value)}
        for old, new in pairs:
            text("LABEL").parse(old)
            text("LABEL").parse(new)
    except (ValueError, TypeError, AttributeError):
        raise wanted from None
    if len(dict(pairs)) < len(pairs):
        raise wanted
    return tuple(sorted(pairs))


def _parse_encoding(value: Any) -> str:
    wanted = ValueError("a text encoding that Python knows, such as cp1252 or shift_jis")
    try:
        "a".encode(value)  # unlike the look-up, this refuses a codec that is not for text, such as base64
        name = codecs.lookup(value).name
    except (LookupError, TypeError, UnicodeError):
        raise wanted from None
    if name in _HOST_NAME_CODECS:
        raise wanted
    return name


def _parse_delimiter(value: Any) -> str:
    if value in ("tab", "\\t"):
        return "\t"
    if not isinstance(value, str) or len(value) != 1 or not value.isascii() or value in '"\r\n\0':
        raise ValueError("one ASCII character, or 'tab'")
    return value


def _parse_path_rule(value: Any) -> str:
    with contextlib.suppress(re.error):
        if isinstance(value, str) and (value in ("stem", "folder") or re.compile(value).groups == 1):
            return value
    raise ValueError("'stem', 'folder' or a regular expression with one group")


def _parse_count_or_share(value: Any) -> str:
    if not re.fullmatch(r"\d+|(100|\d{1,2}(\.\d+)?)%", str(value)):
        raise ValueError("a number of records or a share such as 0.5%")
    return str(value)


@dataclass(frozen=True)
class Corpus(Settings):
    """Files, folders and globs, and how to read them. Accepted wherever a corpus path is."""

    heading = "Reading the corpus"
    input_rules: ClassVar[int] = NEWEST_RULES

    paths: tuple[str, ...] = setting(
        path("INPUT", many=True), "Files, folders or globs; or - for stdin.", (), positional=True, in_recipe=False
    )
    text_field: str = setting(text("NAME"), "Field that holds the text; a.b for a nested one.", "text", positional=True)
    id_field: str | None = setting(text("NAME"), "Field that holds the document's id. Default: id, if there.", None)
    lang_field: str | None = setting(
        text("NAME"), "Field that holds the language. Default: lang, or another usual one.", None
    )
    lang: str | None = setting(text("LABEL"), "Language of all documents, or of those without --lang-field.", None)
    lang_from_path: str | None = setting(
        Kind("stem|folder|REGEX", _parse_path_rule), "Take the language from each file's name, folder or path.", None
    )
    detect_lang: bool = setting(FLAG, "Guess the language of documents that have no label.", False)
    lang_map: tuple[tuple[str, str], ...] = setting(
        Kind("OLD=NEW,...", _parse_lang_map, repeatable=True), "Rename or join labels.", (), only_if_used=True
    )
    exclude: tuple[str, ...] = setting(
        text("GLOB", many=True), "Leave out the files and folders that match; repeatable.", (), in_recipe=False
    )
    input_list: str | None = setting(path("FILE"), "File that lists more inputs, one per line.", None, in_recipe=False)
    input_format: str | None = setting(choice(*INPUT_FORMATS), "Default: by each file's extension.", None)
    text_unit: str = setting(
        Kind(_TEXT_UNITS.metavar, _parse_text_unit), "What a document is in plain text.", _Unstated("file")
    )
    separator: str | None = setting(text("TEXT"), r"Split plain text at this instead; \n is a line break.", None)
    encoding: str | None = setting(
        Kind("NAME", _parse_encoding), "Of files with no byte-order mark. Default: UTF-8.", None
    )
    delimiter: str | None = setting(Kind("CHAR", _parse_delimiter), "Of CSV and TSV. Default: as in the header.", None)
    quotes: bool = setting(FLAG, "Whether double quotes enclose fields in CSV and TSV.", True)
    backslash_escapes: bool = setting(
        FLAG, r"In CSV and TSV, a quote within quotes is \", as Spark writes it.", False, only_if_used=True
    )
    header: bool = setting(
        FLAG, "Whether CSV and TSV have a header. Without one, fields are column numbers.", True, only_if_used=True
    )
    unescape: bool = setting(
        FLAG, r"Turn \n, \t and the like in the text into what they stand for.", False, only_if_used=True
    )
    on_error: str = setting(choice("fail", "skip"), "What a bad record does to the run.", "fail", in_recipe=False)
    max_rejected: str | None = setting(
        Kind("N|N%", _parse_count_or_share),
        f"Bad records that may be skipped. Default: {REJECTED_SHARE:.0%}, or {REJECTED_COUNT} if that is more.",
        None,
        in_recipe=False,
    )
    max_document_size: int = setting(SIZE, "Largest record that is read.", 256 * MB, in_recipe=False)

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Without a header every field is a column's number, also the text field that examples do not read."""
        column = values.get("chat") or values.get("completion_field")
        if column and values.get("header") is False:
            values = {"text_field": column, **values}
        return super().pick(values)

    def recipe(self) -> Recipe:
        """Return the settings that decide what a good record yields."""
        return recipe_of(self)

    def check(self) -> None:
        if not self.paths and not self.input_list:
            raise UsageError("No input is given. Name a file, a folder or a glob.")
        if self.lang and self.lang_from_path:
            raise UsageError("--lang and --lang-from-path both set the language. Give one of them.")
        if self.separator and self.text_unit != "file":
            raise UsageError("--separator and --text-unit both say where documents end. Give one of them.")
        if self.max_document_size > LARGEST_DOCUMENT:
            raise UsageError("--max-document-size can be at most 2GB, the largest value that Parquet holds.")
        if STDIN in self.paths and (len(self.paths) > 1 or self.input_list):
            raise UsageError("- reads stdin, and must be the only input. Pipe the other files in too, or save it.")
        self._check_columns()

    def _check_columns(self) -> None:
        if self.backslash_escapes and not self.quotes:
            raise UsageError("--backslash-escapes applies within quotes, which --no-quotes turns off. Give one.")
        if self.header:
            return
        kept = [kept.field for kept in self.kept_fields]
        for name in (*self.required_fields, self.id_field, self.lang_field, *kept):
            if name is not None and not re.fullmatch(r"[1-9]\d{0,5}", name):
                raise UsageError(
                    f"With --no-header, a field is a column's number, from 1, and not {name!r}. "
                    "Give one such as --text-field 2."
                )

    @property
    def kept_fields(self) -> tuple[KeptField, ...]:
        """The fields that are read beside the text, the id and the language. Only encode has any: see `keeping`."""
        return ()

    @property
    def examples(self) -> ExampleMaker | None:
        """What makes a document of each record, if that is no plain text. Only encode has one: see `of_examples`."""
        return None

    @property
    def required_fields(self) -> dict[str, str]:
        """The fields that a document is made from, with the flag that names each."""
        return self.examples.fields.required if self.examples else {self.text_field: TEXT_FLAG}

    @property
    def main_field(self) -> str:
        return next(iter(self.required_fields))

    @property
    def has_first_rules(self) -> bool:
        return self.input_rules == FIRST_RULES

    @property
    def states_text_unit(self) -> bool:
        """Whether a setting says what a document is in plain text."""
        return bool(self.separator) or not isinstance(self.text_unit, _Unstated)


Corpora = Mapping[str, Corpus]  # by name
UNNAMED = ""  # in place of the name of a corpus that is the only one


class _CorpusUnderFirstRules(Corpus):
    input_rules = FIRST_RULES


@dataclass(frozen=True)
class _CorpusToEncode(Corpus):
    kept: tuple[KeptField, ...] = field(default=(), kw_only=True)
    maker: ExampleMaker | None = field(default=None, kw_only=True)

    @property
    def examples(self) -> ExampleMaker | None:
        return self.maker

    @property
    def kept_fields(self) -> tuple[KeptField, ...]:
        return self.kept


def keeping(corpus: Corpus, fields: Iterable[KeptField]) -> Corpus:
    """Return a corpus that is read with these fields too. No output of the first input rules has any."""
    kept = tuple(fields)
    return _CorpusToEncode(**values_for(Corpus, vars(corpus)), kept=kept, maker=corpus.examples) if kept else corpus


def of_examples(values: Mapping[str, Any], maker: ExampleMaker) -> Corpus:
    """Return a corpus with these settings, whose records are conversations or pairs."""
    given = values_for(Corpus, values)
    text_field = given.pop("text_field", Corpus.text_field)
    names_other_field = text_field not in (Corpus.text_field, *maker.fields.required)
    if names_other_field or given.get("unescape"):
        raise UsageError("--text-field and --unescape are for plain text, not conversations or pairs. Leave them out.")
    return _CorpusToEncode(**given, maker=maker)


def input_rules_of(corpora: Corpora) -> int:
    """Return the input rules of one run's corpora, which all have the same."""
    return next(iter(corpora.values())).input_rules


def under_rules(corpus: Corpus, input_rules: int) -> Corpus:
    """Return a corpus as it is read for an output that was made under these input rules."""
    if input_rules > NEWEST_RULES:
        raise UsageError("The output was made by a later tokpipe, which reads its input otherwise. Upgrade tokpipe.")
    if input_rules == corpus.input_rules:
        return corpus
    kind = _CorpusUnderFirstRules if input_rules == FIRST_RULES else Corpus
    return kind(**vars(corpus))
