"""Where a corpus is and how to read it."""

import codecs
import contextlib
import re
from dataclasses import dataclass
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import FLAG, SIZE, Kind, Settings, choice, path, setting, text
from tokpipe.settings.sizes import GB, MB

INPUT_FORMATS = ("jsonl", "json", "parquet", "arrow", "csv", "tsv", "text")
LARGEST_DOCUMENT = 2 * GB  # Arrow and Parquet number a value's bytes in 31 bits

# By default, a run may skip this share of its records, or this many if that is more.
REJECTED_SHARE = 0.01
REJECTED_COUNT = 100

_HOST_NAME_CODECS = ("idna", "punycode")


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

    paths: tuple[str, ...] = setting(
        path("INPUT", many=True), "Files, folders or globs.", (), positional=True, in_recipe=False
    )
    text_field: str = setting(text("NAME"), "Field that holds the text; a.b for a nested one.", "text", positional=True)
    id_field: str | None = setting(text("NAME"), "Field that holds the document's id. Default: id, if there.", None)
    lang_field: str | None = setting(text("NAME"), "Field that holds the language. Default: lang, if there.", None)
    lang: str | None = setting(text("LABEL"), "Language of all documents, or of those without --lang-field.", None)
    lang_from_path: str | None = setting(
        Kind("stem|folder|REGEX", _parse_path_rule), "Take the language from each file's name, folder or path.", None
    )
    detect_lang: bool = setting(FLAG, "Guess the language of documents that have no label.", False)
    input_list: str | None = setting(path("FILE"), "File that lists more inputs, one per line.", None, in_recipe=False)
    input_format: str | None = setting(choice(*INPUT_FORMATS), "Default: by each file's extension.", None)
    text_unit: str = setting(choice("file", "line", "paragraph"), "What a document is in plain text.", "file")
    separator: str | None = setting(text("TEXT"), r"Split plain text at this instead; \n is a line break.", None)
    encoding: str | None = setting(
        Kind("NAME", _parse_encoding), "Of files with no byte-order mark. Default: UTF-8.", None
    )
    delimiter: str | None = setting(Kind("CHAR", _parse_delimiter), "Of CSV and TSV. Default: as in the header.", None)
    quotes: bool = setting(FLAG, "Whether double quotes enclose fields in CSV and TSV.", True)
    on_error: str = setting(choice("fail", "skip"), "What a bad record does to the run.", "fail", in_recipe=False)
    max_rejected: str | None = setting(
        Kind("N|N%", _parse_count_or_share),
        f"Bad records that may be skipped. Default: {REJECTED_SHARE:.0%}, or {REJECTED_COUNT} if that is more.",
        None,
        in_recipe=False,
    )
    max_document_size: int = setting(SIZE, "Largest record that is read.", 256 * MB, in_recipe=False)

    def check(self) -> None:
        if not self.paths and not self.input_list:
            raise UsageError("No input is given. Name a file, a folder or a glob.")
        if self.lang and self.lang_from_path:
            raise UsageError("--lang and --lang-from-path both set the language. Give one of them.")
        if self.separator and self.text_unit != "file":
            raise UsageError("--separator and --text-unit both say where documents end. Give one of them.")
        if self.max_document_size > LARGEST_DOCUMENT:
            raise UsageError("--max-document-size can be at most 2GB, the largest value that Parquet holds.")
