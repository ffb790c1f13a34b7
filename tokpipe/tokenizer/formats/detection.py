"""Telling the format of a tokenizer's file from its content."""

import re
from collections.abc import Mapping

from tokpipe.errors import UsageError
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats import hugging_face, ranks, tekken
from tokpipe.tokenizer.formats.parsing import collector_paused, parse_json
from tokpipe.tokenizer.formats.scanned_merges import parse_with_scanned_merges
from tokpipe.tokenizer.formats.tokenizer_json import Json, as_content
from tokpipe.tokenizer.formats.tokenizer_json_checks import check_shape, mend

_RANK_LINE = re.compile(rb"\s*[A-Za-z0-9+/=]+[ \t]+\d+\s")  # a token in base64, and a number
_PROTOBUF_PIECE = re.compile(rb"\n[\x02-\x7f]\n[\x01-\x7f]")  # a field 1 that starts with a field 1, and their sizes
_JSON_OBJECT = re.compile(rb"\s*\{")
_GIT_LFS_POINTER = b"version https://git-lfs."


def read_any_format(
    content: bytes, sidecar: bytes | None, split: str | None, configured_names: Mapping[int, str] | None = None
) -> Definition:
    """Parse a tokenizer's file. The other arguments are for a rank file."""
    # The readers check the shape of what files commonly get wrong. These errors of Python's stand for the rest.
    try:
        with collector_paused():
            return _read(content, sidecar, split, configured_names or {})
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise BadTokenizerError(f"has a token with {half!a}, which is only half of a character") from None
    except KeyError as error:
        raise BadTokenizerError(f"is not a valid tokenizer file ({error} is missing)") from None
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise BadTokenizerError("has a value that its format does not allow") from error


def is_rank_file(content: bytes) -> bool:
    return _RANK_LINE.match(content) is not None


def refuse_git_lfs_pointer(content: bytes) -> None:
    if content.startswith(_GIT_LFS_POINTER):
        raise BadTokenizerError("is a Git LFS pointer. Run git lfs pull")


def _read(content: bytes, sidecar: bytes | None, split: str | None, configured_names: Mapping[int, str]) -> Definition:
    if is_rank_file(content):
        return ranks.read(content, sidecar, split, configured_names)
    if split:
        raise UsageError("--split is for rank files. This tokenizer has its own pattern, so leave it out.")
    refuse_git_lfs_pointer(content)
    if _PROTOBUF_PIECE.match(content) and not _JSON_OBJECT.match(content):
        from tokpipe.tokenizer.formats import sentencepiece  # slow to import, and no other format needs it

        return sentencepiece.read(content)
    if not _JSON_OBJECT.match(content):
        raise BadTokenizerError("is not a tokenizer.json, a rank file, a tekken file or a SentencePiece model")
    if scanned := parse_with_scanned_merges(content):
        document, merges = scanned
        check_shape(document)
        if not mend(document):
            document["model"]["merges"] = merges
            return hugging_face.read(content, document)
    return _read_json(content, parse_json(content))


def _read_json(content: bytes, document: Json) -> Definition:
    if all(type(value) is int for value in document.values()) and document:
        raise BadTokenizerError(
            'has only names with numbers, where a tokenizer.json has an object "model". '
            "If it is a BPE vocabulary, call it vocab.json and put its merges.txt beside it"
        )
    if "config" in document and "vocab" in document and not isinstance(document.get("model"), dict):
        return tekken.read(content, document)
    if "model" not in document:
        raise BadTokenizerError(
            "is JSON, but no tokenizer: 'model' is missing, which a tokenizer.json has, "
            "and a tekken file would have 'config' and 'vocab'"
        )
    check_shape(document)
    if mend(document):
        content = as_content(document)  # so that other programs can load the copies that are saved
    return hugging_face.read(content, document)
