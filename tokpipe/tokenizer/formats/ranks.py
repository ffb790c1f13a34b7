"""Tokenizers whose ids are their merge ranks: `.tiktoken` files with a sidecar, and Mistral's tekken."""

import binascii
import functools
import hashlib
import json
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from tokpipe.settings.fields import SPLIT
from tokpipe.settings.verbs import LARGEST_VOCABULARY
from tokpipe.tokenizer import libraries
from tokpipe.tokenizer.formats.known_ranks import KNOWN, TEKKEN_SPECIAL
from tokpipe.tokenizer.model import AddedToken, BadTokenizerError, Definition, Model, Spellings, by_id
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.dialects import translate

FILE, TEKKEN = "tokenizer.tiktoken", "tekken.json"
SIDECAR = ".json"  # added to the rank file's name

_decode = functools.partial(binascii.a2b_base64, strict_mode=True)


class NeedsSplitError(BadTokenizerError):
    pass


def read(content: bytes, sidecar: bytes | None, split: str | None) -> Definition:
    fields = content.split()
    try:
        tokens, ranks = list(map(_decode, fields[::2])), list(map(int, fields[1::2]))
        if (digest := hashlib.sha256(content).hexdigest()) not in KNOWN:
            # As tiktoken writes it, so that a copy with other line ends is the same tokenizer.
            content = b"\n".join(map(b" ".join, zip(fields[::2], fields[1::2], strict=True))) + b"\n"
            digest = hashlib.sha256(content).hexdigest()
    except ValueError:
        raise BadTokenizerError(
            f"is not a whole rank file: line {_bad_line(content):,} is not a token and its rank"
        ) from None
    known = KNOWN.get(digest)
    usual = _about(splits.NAMED[known.split], known.special, None, known.bos) if known else {}
    about = usual | (_read_sidecar(sidecar, digest) if sidecar else {})
    if chosen := split or about.get("pattern"):
        about["pattern"] = translate(splits.choose(chosen, "tiktoken"), "tiktoken")
    if "pattern" not in about:
        raise NeedsSplitError("is a rank file that tokpipe does not know, so its split pattern is unknown")
    special = about.get("special_tokens", {})
    files = {FILE: content, FILE + SIDECAR: _sidecar(about, digest)}
    as_published = (about["pattern"], special) == (usual.get("pattern"), usual.get("special_tokens"))
    fingerprint = digest if as_published else _hash([digest, about["pattern"], special])
    definition = _define(files, fingerprint, tokens, ranks, about["pattern"], special)
    return replace(definition, eos=about.get("eos_token"), bos=about.get("bos_token"))


def read_tekken(content: bytes, document: dict[str, Any]) -> Definition:
    config = document["config"]
    reserved, size = config["default_num_special_tokens"], config["default_vocab_size"]
    entries = document["vocab"][: size - reserved]
    if not 0 <= reserved < size < LARGEST_VOCABULARY or [one["rank"] for one in entries] != list(
        range(size - reserved)
    ):
        raise BadTokenizerError("does not list the tokens that its config counts, in order of rank")
    listed = {one["rank"]: one["token_str"] for one in document.get("special_tokens") or []}
    names = listed or dict(enumerate(TEKKEN_SPECIAL))
    special = {names.get(number, f"<SPECIAL_{number}>"): number for number in range(reserved)}
    tokens, digest = [_decode(one["token_bytes"]) for one in entries], hashlib.sha256(content).hexdigest()
    definition = _define({TEKKEN: content}, digest, tokens, list(range(reserved, size)), config["pattern"], special)
    return replace(definition, bos="<s>" if "<s>" in special else None)


def write(model: Model, eos: str | None, bos: str | None) -> tuple[bytes, bytes]:
    """The rank file and its sidecar."""
    special, spellings = {token.text: token.id for token in model.added}, model.spellings.as_arrow().to_pylist()
    ranks = np.setdiff1d(model.entries, list(special.values())).tolist()
    content = b"".join(b"%s %d\n" % (binascii.b2a_base64(spellings[rank], newline=False), rank) for rank in ranks)
    return content, _sidecar(_about(model.split, special, eos, bos), hashlib.sha256(content).hexdigest())


def _define(
    files: dict[str, bytes],
    fingerprint: str,
    tokens: list[bytes],
    ranks: list[int],
    pattern: str,
    special: dict[str, int],
) -> Definition:
    ids = dict(zip(tokens, ranks, strict=True))
    if len(ids) < len(tokens) or b"" in ids or "" in special:
        raise BadTokenizerError(f"has an empty token, or one twice ({Counter(tokens).most_common(1)[0][0]!r})")
    if missing := [byte for byte in range(256) if bytes([byte]) not in ids]:
        raise BadTokenizerError(f"has no token for the byte 0x{missing[0]:02X}, so it may be cut short")
    spellings = Spellings.of(by_id([*tokens, *map(str.encode, special)], [*ranks, *special.values()], b""))
    byte_ids = np.array([ids[bytes([byte])] for byte in range(256)])
    split, added = splits.recognise(pattern, "tiktoken", keeps_rest=False), map(AddedToken, special, special.values())
    model = Model(split, spellings, np.array(ranks), byte_ids, None, tuple(added), whole_pieces=True)
    definition = Definition(files, fingerprint, spellings, special, model)
    if isinstance(split, splits.Split):
        return definition
    library = functools.partial(libraries.Tiktoken, pattern, ids, special)
    notes = ["As in tiktoken, text that its pattern does not match is dropped."]
    return replace(definition, library=library, lacking="a split pattern of its own", notes=notes)


def _about(
    split: splits.Split | splits.Pattern, special: dict[str, int], eos: str | None, bos: str | None
) -> dict[str, Any]:
    return {"pattern": translate(split, "tiktoken"), "special_tokens": special, "eos_token": eos, "bos_token": bos}


def _sidecar(about: dict[str, Any], digest: str) -> bytes:
    return json.dumps(about | {"sha256": digest}, indent=2, ensure_ascii=False).encode() + b"\n"


def _read_sidecar(sidecar: bytes, digest: str) -> dict[str, Any]:
    kinds = {"pattern": str, "special_tokens": dict, "eos_token": str, "bos_token": str, "sha256": str}
    try:
        about = {key: value for key, value in json.loads(sidecar).items() if value is not None}
        if not all(isinstance(value, kinds[key]) for key, value in about.items()):
            raise ValueError
        SPLIT.parse(about.get("pattern", "gpt2"))
    except (ValueError, KeyError, AttributeError):
        raise BadTokenizerError(
            f"has a sidecar that is not a JSON object with valid values for some of {', '.join(kinds)}"
        ) from None
    if about.pop("sha256", digest) != digest:
        raise BadTokenizerError("is cut short or changed: its SHA-256 is not the one in its sidecar")
    return about


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _bad_line(content: bytes) -> int:
    for number, line in enumerate(content.splitlines(), 1):
        try:
            token, rank = line.split() or (b"", b"0")
            _decode(token), int(rank)
        except ValueError:
            return number
    return 1
