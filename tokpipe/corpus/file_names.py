"""What a name tells of a file or folder: whether it is data, or tokpipe's own output, and its language."""

import os
import re

from tokpipe.corpus.formats.table import format_by_extension
from tokpipe.errors import UsageError
from tokpipe.settings import Corpus

SHARD_NAME = re.compile(r"(\d{7,})-\d{6,}\.parquet")  # the group is the unit's number

# The names that tokpipe's verbs write. Only a file with one is worth looking up in its folder's list of outputs.
OUTPUT_NAME = re.compile(
    r"shards|index|(tokenizer|report|train|val).*|(curve|vocabulary)\.csv|(manifest|export)\.json|rejected\.jsonl"
)

_NOT_DATA = re.compile(
    r"""
      \..* | ~\$.*                                                  # hidden files, and Office's locks
    | _[^.]* | _(success|metadata|manifest|committed|started).*     # the markers of Spark and Hadoop
    | .*\.(md5|sha\d+|crc|sig|asc)(sums?)?(\.txt)?                  # one file's checksum or signature
    | ((md5|sha\d+)(sums?)?|checksums?|manifest)(\.(txt|json|csv|tsv))?
    | (dataset_infos?|dataset_dict|state|metadata|tokenizer|tokenizer_config)\.json     # Hugging Face's
    | cache-[0-9a-f]{16}\w*\.arrow
    | metadata_(dev|devtest)\.tsv                                   # FLORES's
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PROSE = re.compile(
    r"(readme([-_.][\w-]+)?|licen[cs]e(-[\w.]+)?|copying|notice|changelog|citation)(\.\w+)?", re.IGNORECASE
)
_NOT_DATA_FOLDER = re.compile(r"\..*|_temporary|_delta_log|__pycache__|__MACOSX", re.DOTALL)
_FLORES = re.compile(r"\.dev(test)?(\.(gz|zst|bz2|xz))?$")
_LANGUAGE_PATTERNS = {"stem": r"/([^/.]+)[^/]*$", "folder": r"([^/]+)/[^/]+$"}


def is_data_file(name: str, corpus: Corpus) -> bool:
    """Return whether a file that was found in a folder, or by a glob, is to be read."""
    named = format_by_extension(name)
    if named is None and not corpus.input_format:
        return False
    may_be_prose = named is None or named.is_plain_text
    if may_be_prose and _PROSE.fullmatch(name):
        return False
    return not _NOT_DATA.fullmatch(name)


def is_data_folder(name: str) -> bool:
    return not _NOT_DATA_FOLDER.fullmatch(name)


def is_flores(path: str) -> bool:
    """Return whether a file is named as FLORES names its files, which have a language each and a sentence per line."""
    return ".dev" in path and _FLORES.search(path) is not None  # the first test is much the quicker


def language_of(path: str, corpus: Corpus) -> str | None:
    """Return the language that --lang or the path gives to a file's documents."""
    rule = corpus.lang_from_path
    if not rule and not corpus.lang and is_flores(path):
        rule = "stem"
    if not rule:
        return corpus.lang
    match = re.search(_LANGUAGE_PATTERNS.get(rule, rule), printable(path))
    if not match or not match[1]:
        raise UsageError(f"--lang-from-path {rule} finds no language in {path}. Change it, or leave the file out.")
    return match[1]


def printable(path: str) -> str:
    """Return a path with backslash escapes for the bytes that are not UTF-8."""
    if path.isascii():
        return path
    return os.fsencode(path).decode(errors="backslashreplace")
