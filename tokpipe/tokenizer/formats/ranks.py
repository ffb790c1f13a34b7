"""Rank files (`.tiktoken`), which list tokens in base64 with ids that are also their merge ranks.

Such a file holds neither its split pattern nor its special tokens. Those are its settings: they are known for the
published files, and else come from a JSON file beside it, its sidecar.
"""

import binascii
import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tokpipe.settings.kinds import SPLIT
from tokpipe.tokenizer.decode.byte_level import ByteLevelDecoder
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.errors import BadTokenizerError, UnknownPatternError
from tokpipe.tokenizer.file_names import RANK_FILE, SIDECAR_SUFFIX
from tokpipe.tokenizer.formats.known_ranks import KNOWN, KnownRanks
from tokpipe.tokenizer.libraries.normalizing import Normalizing
from tokpipe.tokenizer.libraries.tiktoken import Tiktoken
from tokpipe.tokenizer.models.bpe.model import NO_ID, Bpe, ByteLevelBpe
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.byte_level import ByteLevel
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.vocabulary import AddedToken, EntryBytes, Vocabulary, list_by_id

Sidecar = dict[str, Any]  # what a rank file does not say: its pattern and special tokens

_SIDECAR_TYPES: dict[str, type] = {
    "pattern": str,
    "special_tokens": dict,
    "eos_token": str,
    "bos_token": str,
    "normalizer": str,
    "sha256": str,
}
_NORMALIZERS = ("nfc", "nfkc")
_EMPTY_TOKEN = b"="  # as Whisper's file writes one
_KNOWN_BUT_OVERRULED = (
    "With a pattern given, it has none of its publisher's special tokens or other rules. For those, give no --split."
)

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


def read(content: bytes, sidecar: bytes | None, split: str | None, configured_names: Mapping[int, str]) -> Definition:
    """Define a tokenizer from a rank file. `split` overrides its sidecar, which overrides what is known of it.

    `configured_names` are those of the added tokens in the configuration beside it, by id.
    """
    ranked, content, digest = _parse(content)
    given = _read_sidecar(sidecar, digest) if sidecar else {}
    known = KNOWN.get(digest)
    is_overruled = known is not None and known.was_unknown and bool(split or given.get("pattern"))
    published = _published_settings(known.named_by(configured_names)) if known and not is_overruled else {}
    settings = published | given
    if chosen := split or settings.get("pattern"):
        settings["pattern"] = translate(splits.choose(chosen, "tiktoken"), "tiktoken")
    if "pattern" not in settings:
        raise UnknownPatternError("is a rank file that tokpipe does not know, so its split pattern is unknown")
    definition = define_ranked(
        ranked,
        files={RANK_FILE: content, RANK_FILE + SIDECAR_SUFFIX: _write_sidecar(settings, digest)},
        fingerprint=_fingerprint(digest, settings),
        pattern=settings["pattern"],
        special=settings.get("special_tokens", {}),
        eos=settings.get("eos_token"),
        bos=settings.get("bos_token"),
        normalizer=settings.get("normalizer"),
    )
    if known and known.was_unknown and not is_overruled:
        definition = replace(definition, once_needed_split=True)
    if split and is_overruled and "special_tokens" not in settings:
        definition = replace(definition, notes=(*definition.notes, _KNOWN_BUT_OVERRULED))
    return _normalizing_for_library(definition, settings.get("normalizer"))


def _fingerprint(digest: str, settings: Sidecar) -> str:
    """Return the SHA-256 of the file and of what else decides its ids. For one that was always known, of it alone."""
    rules = _rules(settings)
    known = KNOWN.get(digest)
    if known and not known.was_unknown and rules == _rules(_published_settings(known)):
        return digest
    return _sha256(json.dumps([digest, *rules], sort_keys=True).encode())


def _rules(settings: Sidecar) -> list[Any]:
    rules = [settings["pattern"], settings.get("special_tokens", {})]
    return [*rules, settings["normalizer"]] if "normalizer" in settings else rules


def _normalizing_for_library(definition: Definition, normalizer: str | None) -> Definition:
    """Put the normalizer before tiktoken, which has none, if it is tiktoken that runs the tokenizer."""
    if normalizer is None or definition.load_library is None:
        return definition
    normalize = StandardNormalizer((normalizer,)).normalize_string
    return replace(definition, load_library=functools.partial(Normalizing, definition.load_library, normalize))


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
    normalizer: str | None = None,
) -> Definition:
    """Define a tokenizer that gives tiktoken's ids for these ranks, this pattern and these special tokens."""
    rank_of = dict(zip(ranked.tokens, ranked.ranks, strict=True))  # a token that is listed twice has its last rank
    model = _make_model(rank_of, special)
    # The publishers' own code normalizes a text before it looks for special tokens.
    is_normalized = normalizer is not None
    stages = ByteLevelBpe(
        added=tuple(AddedToken(text, token_id, normalized=is_normalized) for text, token_id in special.items()),
        normalizer=StandardNormalizer((normalizer,) if normalizer else ()),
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


def _make_model(rank_of: dict[bytes, int], special: dict[str, int]) -> Bpe:
    if "" in special or not all(type(token_id) is int for token_id in special.values()):
        raise BadTokenizerError("has a special token that is empty, or whose id is not a whole number")
    # A special token may have two names, as one of o200k_harmony has. The first is the one that is decoded.
    special_by_id = {token_id: text.encode() for text, token_id in reversed(special.items())}
    entries = list_by_id([*rank_of, *special_by_id.values()], [*rank_of.values(), *special_by_id], unused=b"")

    entry_ids = np.fromiter(rank_of.values(), np.int64, len(rank_of))
    byte_ids = np.array([rank_of.get(bytes([byte]), NO_ID) for byte in range(256)])
    # No text gives an empty token, or one with a byte that UTF-8 never uses.
    unreachable = [rank_of[b""]] if b"" in rank_of else []
    for byte in np.flatnonzero(byte_ids == NO_ID).tolist():
        unreachable += [rank for token, rank in rank_of.items() if byte in token]
    entry_ids = entry_ids[~np.isin(entry_ids, unreachable)]
    model = Bpe(EntryBytes.from_list(entries), entry_ids, byte_ids, listed_merges=None, ignore_merges=True)
    if model.missing_bytes:
        raise BadTokenizerError(f"has no token for the byte 0x{model.missing_bytes[0]:02X}, so it may be cut short")
    return model


def _parse(content: bytes) -> _Parsed:
    fields = content.split()
    token_fields = fields[::2]
    rank_fields = fields[1::2]
    try:
        ranked = RankedTokens(_decode_tokens(token_fields), list(map(int, rank_fields)))
        digest = _sha256(content)
        if digest not in KNOWN:
            # A copy with other line ends is to be the same tokenizer.
            content = b"\n".join(map(b" ".join, zip(token_fields, rank_fields, strict=True))) + b"\n"
            digest = _sha256(content)
    except ValueError:
        line = _first_bad_line(content)
        raise BadTokenizerError(f"is not a whole rank file: line {line:,} is not a token and its rank") from None
    return _Parsed(ranked, content, digest)


def _decode_tokens(fields: list[bytes]) -> list[bytes]:
    return [b"" if field == _EMPTY_TOKEN else decode_base64(field) for field in fields]


def _first_bad_line(content: bytes) -> int:
    for number, line in enumerate(content.splitlines(), 1):
        fields = line.split()
        if not fields:
            continue
        try:
            token, rank = fields
            _decode_tokens([token])
            int(rank)
        except ValueError:
            return number
    return 1


def _published_settings(known: KnownRanks) -> Sidecar:
    settings = _settings(splits.choose(known.split, "tiktoken"), known.special, eos=None, bos=known.bos)
    return settings | {"normalizer": known.normalizer} if known.normalizer else settings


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
    if settings.get("normalizer") not in (None, *_NORMALIZERS):
        raise BadTokenizerError(f"has a sidecar whose normalizer is not {' or '.join(_NORMALIZERS)}")
    if settings.pop("sha256", digest) != digest:
        raise BadTokenizerError("is cut short or changed: its SHA-256 is not the one in its sidecar")
    return settings


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
