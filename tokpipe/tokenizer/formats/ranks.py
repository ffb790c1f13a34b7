"""Rank files (`.tiktoken`), which list tokens in base64 with ids that are also their merge ranks.

Such a file holds neither its split pattern nor its special tokens. Those are its settings: they are known for the
published files, and else come from a JSON file beside it, its sidecar.
"""

import binascii
import functools
import hashlib
import json
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tokpipe.settings.fields import SPLIT
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError, UnknownPatternError
from tokpipe.tokenizer.file_names import RANK_FILE, SIDECAR_SUFFIX
from tokpipe.tokenizer.formats.known_ranks import KNOWN
from tokpipe.tokenizer.libraries.tiktoken import Tiktoken
from tokpipe.tokenizer.models.bpe.model import Bpe, ByteLevelBpe
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes, Vocabulary, list_by_id

Sidecar = dict[str, Any]  # what a rank file does not say: its pattern and special tokens

_SIDECAR_TYPES = {"pattern": str, "special_tokens": dict, "eos_token": str, "bos_token": str, "sha256": str}

decode_base64 = functools.partial(binascii.a2b_base64, strict_mode=True)


class RankedTokens(NamedTuple):
    """Tokens and their ranks, in the order of their file."""

    tokens: list[bytes]
    ranks: list[int]


class RankFiles(NamedTuple):
    """The content of a rank file and of its sidecar."""

    content: bytes
    sidecar: bytes


class _Parsed(NamedTuple):
    ranked: RankedTokens
    content: bytes  # as tiktoken would write it
    digest: str  # the SHA-256 of that


def read(content: bytes, sidecar: bytes | None, split: str | None) -> Definition:
    """Define a tokenizer from a rank file. `split` overrides its sidecar, which overrides what is known of it."""
    ranked, content, digest = _parse(content)
    published = _published_settings(digest)
    settings = published | (_read_sidecar(sidecar, digest) if sidecar else {})
    if chosen := split or settings.get("pattern"):
        settings["pattern"] = translate(splits.choose(chosen, "tiktoken"), "tiktoken")
    if "pattern" not in settings:
        raise UnknownPatternError("is a rank file that tokpipe does not know, so its split pattern is unknown")
    pattern = settings["pattern"]
    special = settings.get("special_tokens", {})
    if pattern == published.get("pattern") and special == published.get("special_tokens"):
        fingerprint = digest
    else:
        fingerprint = _sha256(json.dumps([digest, pattern, special], sort_keys=True).encode())
    return define_ranked(
        ranked,
        files={RANK_FILE: content, RANK_FILE + SIDECAR_SUFFIX: _write_sidecar(settings, digest)},
        fingerprint=fingerprint,
        pattern=pattern,
        special=special,
        eos=settings.get("eos_token"),
        bos=settings.get("bos_token"),
    )


def write(bpe: ByteLevelBpe, eos: str | None, bos: str | None) -> RankFiles:
    """Write a tokenizer's ids as ranks, and all its added tokens as special ones. The caller checks that this fits."""
    special = {token.text: token.id for token in bpe.added}
    entries = bpe.model.entry_bytes.as_arrow().to_pylist()
    ranks = np.setdiff1d(bpe.model.entry_ids, list(special.values())).tolist()
    content = b"".join(b"%s %d\n" % (binascii.b2a_base64(entries[rank], newline=False), rank) for rank in ranks)
    settings = _settings(bpe.pre_tokenizer.split, special, eos=eos, bos=bos)
    return RankFiles(content, _write_sidecar(settings, _sha256(content)))


def define_ranked(
    ranked: RankedTokens,
    *,
    files: dict[str, bytes],
    fingerprint: str,
    pattern: str,
    special: dict[str, int],
    eos: str | None = None,
    bos: str | None = None,
) -> Definition:
    """Define a tokenizer that gives tiktoken's ids for these ranks, this pattern and these special tokens."""
    rank_of = dict(zip(ranked.tokens, ranked.ranks, strict=True))
    _check_tokens(ranked.tokens, rank_of, special)
    entries = list_by_id([*ranked.tokens, *map(str.encode, special)], [*ranked.ranks, *special.values()], unused=b"")
    model = Bpe(
        entry_bytes=EntryBytes.from_list(entries),
        entry_ids=np.array(ranked.ranks),
        byte_ids=np.array([rank_of[bytes([byte])] for byte in range(256)]),
        listed_merges=None,
        ignore_merges=True,
    )
    stages = ByteLevelBpe(
        added=tuple(AddedToken(text, token_id) for text, token_id in special.items()),
        normalizer=StandardNormalizer(),
        pre_tokenizer=ByteLevel(splits.recognise(pattern, "tiktoken", keeps_rest=False)),
        model=model,
        decoder=ByteLevelDecoder(),
    )
    definition = Definition(files, fingerprint, Vocabulary(model.entry_bytes, special, eos=eos, bos=bos), stages)
    if not stages.pre_tokenizer.is_lossless:
        definition = replace(definition, notes=("As in tiktoken, text that its pattern does not match is dropped.",))
    if not stages.pre_tokenizer.unsupported:
        return definition
    return replace(
        definition,
        load_library=functools.partial(Tiktoken, pattern, rank_of, special),
        unsupported=stages.pre_tokenizer.unsupported,
    )


def _check_tokens(tokens: list[bytes], rank_of: dict[bytes, int], special: dict[str, int]) -> None:
    if b"" in rank_of or "" in special:
        raise BadTokenizerError("has an empty token")
    if len(rank_of) < len(tokens):
        commonest, _ = Counter(tokens).most_common(1)[0]
        raise BadTokenizerError(f"has the token {commonest!r} twice")
    for byte in range(256):
        if bytes([byte]) not in rank_of:
            raise BadTokenizerError(f"has no token for the byte 0x{byte:02X}, so it may be cut short")


def _parse(content: bytes) -> _Parsed:
    fields = content.split()
    token_fields = fields[::2]
    rank_fields = fields[1::2]
    try:
        ranked = RankedTokens(list(map(decode_base64, token_fields)), list(map(int, rank_fields)))
        digest = _sha256(content)
        if digest not in KNOWN:
            # A copy with other line ends is to be the same tokenizer.
            content = b"\n".join(map(b" ".join, zip(token_fields, rank_fields, strict=True))) + b"\n"
            digest = _sha256(content)
    except ValueError:
        line = _first_bad_line(content)
        raise BadTokenizerError(f"is not a whole rank file: line {line:,} is not a token and its rank") from None
    return _Parsed(ranked, content, digest)


def _first_bad_line(content: bytes) -> int:
    for number, line in enumerate(content.splitlines(), 1):
        fields = line.split()
        if not fields:
            continue
        try:
            token, rank = fields
            decode_base64(token)
            int(rank)
        except ValueError:
            return number
    return 1


def _published_settings(digest: str) -> Sidecar:
    """Return the settings of a published rank file, and none for any other."""
    if digest not in KNOWN:
        return {}
    known = KNOWN[digest]
    return _settings(splits.NAMED[known.split], known.special, eos=None, bos=known.bos)


def _settings(
    split: splits.Split | splits.Pattern, special: dict[str, int], eos: str | None, bos: str | None
) -> Sidecar:
    return {"pattern": translate(split, "tiktoken"), "special_tokens": special, "eos_token": eos, "bos_token": bos}


def _write_sidecar(settings: Sidecar, digest: str) -> bytes:
    return json.dumps(settings | {"sha256": digest}, indent=2, ensure_ascii=False).encode() + b"\n"


def _read_sidecar(sidecar: bytes, digest: str) -> Sidecar:
    refusal = f"has a sidecar that is not a JSON object with valid values for some of {', '.join(_SIDECAR_TYPES)}"
    try:
        settings = {key: value for key, value in json.loads(sidecar).items() if value is not None}
        if not all(isinstance(value, _SIDECAR_TYPES[key]) for key, value in settings.items()):
            raise BadTokenizerError(refusal)
        if "pattern" in settings:
            SPLIT.parse(settings["pattern"])
    except (ValueError, KeyError, AttributeError):
        raise BadTokenizerError(refusal) from None
    if settings.pop("sha256", digest) != digest:
        raise BadTokenizerError("is cut short or changed: its SHA-256 is not the one in its sidecar")
    return settings


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
