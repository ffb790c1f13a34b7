"""Telling the format of a tokenizer's file from its content."""

import json
import re

from tokpipe.errors import UsageError
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats import hugging_face, ranks, sentencepiece, tekken

_RANK_LINE = re.compile(rb"\s*[A-Za-z0-9+/=]+[ \t]+\d+\s")  # a token in base64, and a number
_PROTOBUF_PIECE = re.compile(rb"\n[\x02-\x7f]\n[\x01-\x7f]")  # a field 1 that starts with a field 1, and their sizes
_GIT_LFS_POINTER = b"version https://git-lfs."


def read_any_format(content: bytes, sidecar: bytes | None, split: str | None) -> Definition:
    """Parse a tokenizer's file. `sidecar` and `split` are for a rank file."""
    # The readers index JSON without checking its shape, so these errors of Python's mean that the file is bad.
    try:
        return _read(content, sidecar, split)
    except (ValueError, RecursionError) as error:
        raise BadTokenizerError(f"is not a whole tokenizer file ({error})") from None
    except KeyError as error:
        raise BadTokenizerError(f"is not a valid tokenizer file ({error} is missing)") from None
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise BadTokenizerError(f"is not a valid tokenizer file ({error})") from None


def _read(content: bytes, sidecar: bytes | None, split: str | None) -> Definition:
    if _RANK_LINE.match(content):
        return ranks.read(content, sidecar, split)
    if split:
        raise UsageError("--split is for rank files. This tokenizer has its own pattern, so leave it out.")
    if content.startswith(_GIT_LFS_POINTER):
        raise BadTokenizerError("is a Git LFS pointer. Run git lfs pull")
    if _PROTOBUF_PIECE.match(content) and b"\0" in content:
        return sentencepiece.read(content)
    if not content.lstrip().startswith(b"{"):
        raise BadTokenizerError("is not a tokenizer.json, a rank file, a tekken file or a SentencePiece model")
    document = json.loads(content)
    if "config" in document and "vocab" in document:
        return tekken.read(content, document)
    return hugging_face.read(content, document)
