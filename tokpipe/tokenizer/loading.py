"""From a path or a name to a tokenizer's files, and from those, by their content, to its definition."""

import json
import os
import re
from typing import Any, NamedTuple

from tokpipe.errors import InputError, UsageError
from tokpipe.settings.fields import GB, format_size, is_model_name
from tokpipe.storage.compression import SUFFIXES, DamagedError, inflate
from tokpipe.storage.locations import Location, full_path, location
from tokpipe.tokenizer import hub
from tokpipe.tokenizer.formats import hugging_face, ranks, sentencepiece
from tokpipe.tokenizer.model import BadTokenizerError, Definition

CONFIG = "tokenizer_config.json"
CONFIGS = (CONFIG, "special_tokens_map.json", "added_tokens.json")
IN_A_FOLDER = (
    hugging_face.FILE,
    ranks.TEKKEN,
    ranks.FILE,
    sentencepiece.FILE,
    "spiece.model",
    "sentencepiece.bpe.model",
)
SAVED = (CONFIG, *IN_A_FOLDER[:4], ranks.FILE + ranks.SIDECAR)  # every name that tokpipe writes
LARGEST_FILE = GB


class Stored(NamedTuple):
    """All that it takes to make the tokenizer again, in another process."""

    content: bytes
    sidecar: bytes | None = None
    split: str | None = None
    eos: str | None = None  # from the configuration beside it
    bos: str | None = None
    added: tuple[str, ...] = ()  # tokens that transformers would add
    prefix_space: bool = False


def locate(given: str) -> tuple[Location, str]:
    """The tokenizer's file, and its name."""
    path = location(full_path(location(given)))
    if is_model_name(given, str(path)):
        return hub.download(given, IN_A_FOLDER, CONFIGS), given
    if path.is_dir():
        others = list[Location](path.glob("*.tiktoken"))
        candidates = [path / name for name in IN_A_FOLDER] + (others if len(others) == 1 else [])
        path = next((file for file in candidates if file.is_file()), path)
    if not path.is_file():
        raise UsageError(f"There is no tokenizer at {given}. Give a tokenizer's file, its folder or a model name.")
    stem = _uncompressed(path).name
    name = path.parent.name if stem in IN_A_FOLDER else re.sub(r"(\.tokenizer)?\.json$|\.tiktoken$|\.model$", "", stem)
    return path, os.fsencode(name).decode(errors="replace") or "tokenizer"


def read_stored(file: Location, split: str | None) -> Stored:
    stem = _uncompressed(file)
    sidecar = stem.with_name(stem.name + ranks.SIDECAR)
    configs = [_config(file.with_name(name)) for name in CONFIGS] if stem.name in IN_A_FOLDER else []
    eos, bos = (next(filter(None, (_token(one, key) for one in configs)), None) for key in ("eos_token", "bos_token"))
    adds_bos = any(config.get("add_bos_token") for config in configs)
    listed = [one for config in configs[:1] for one in _table(config.get("added_tokens_decoder")).values()]
    added = (*filter(None, (_token({"": one}, "") for one in listed)), *(configs[2] if configs else ()))
    prefix_space = any(config.get("add_prefix_space") is True for config in configs[:1])
    contents = _read(file), _read(sidecar) if sidecar.is_file() else None
    return Stored(*contents, split, eos, bos if adds_bos else None, added, prefix_space)


def define(stored: Stored) -> Definition:
    content = stored.content
    try:
        if re.match(rb"\s*[A-Za-z0-9+/=]+[ \t]+\d+\s", content):
            return ranks.read(content, stored.sidecar, stored.split)
        if stored.split:
            raise UsageError("--split is for rank files. This tokenizer has its own pattern, so leave it out.")
        if content.startswith(b"version https://git-lfs."):
            raise BadTokenizerError("is a Git LFS pointer. Run git lfs pull")
        if re.match(rb"\n[\x02-\x7f]\n[\x01-\x7f]", content) and b"\0" in content:  # a first piece, in protobuf
            return sentencepiece.read(content)
        if not content.lstrip().startswith(b"{"):
            raise BadTokenizerError("is not a tokenizer.json, a rank file, a tekken file or a SentencePiece model")
        document = json.loads(content)
        is_tekken = "config" in document and "vocab" in document
        return ranks.read_tekken(content, document) if is_tekken else hugging_face.read(content, document)
    except (ValueError, RecursionError) as error:
        raise BadTokenizerError(f"is not a whole tokenizer file ({error})") from None
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BadTokenizerError(f"is not a valid tokenizer file ({detail})") from None


def _uncompressed(path: Location) -> Location:
    return path.with_name(path.stem) if path.name.lower().endswith(SUFFIXES) else path


def _read(file: Location) -> bytes:
    content = bytearray()
    try:
        with file.open("rb") as stored:
            for piece in inflate(stored.read, file.name):
                content += piece
                if len(content) > LARGEST_FILE:
                    raise DamagedError(f"is larger than a tokenizer may be ({format_size(LARGEST_FILE)})", remedy=False)
    except DamagedError as error:
        raise InputError(f"{file} {error}") from None
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16", "replace").encode()
    return bytes(content).removeprefix(b"\xef\xbb\xbf")


def _config(path: Location) -> dict[str, Any]:
    try:
        return dict(json.loads(_read(path)).items()) if path.is_file() else {}
    except (ValueError, AttributeError):
        raise InputError(f"{path} is not a JSON object. Mend or remove it.") from None


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _token(config: dict[str, Any], key: str) -> str | None:
    token = config.get(key)
    token = token.get("content") if isinstance(token, dict) else token
    return token if isinstance(token, str) else None
