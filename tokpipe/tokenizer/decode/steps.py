"""The decoders of a tokenizer.json that is not byte-level. Each step turns a list of strings into another."""

import functools
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.decode.base import Decoder
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson
from tokpipe.tokenizer.pretokenize.metaspace import mark_and_scheme
from tokpipe.tokenizer.vocabulary import BYTE_PIECES, Vocabulary

DecodeStep = Callable[[list[str]], list[str]]

BYTE_NAME = re.compile(r"<0x([0-9a-fA-F]{2}|\+[0-9a-fA-F])>")  # all that ByteFallback reads as a byte
# What WordPiece's decoder mends within a token, in order.
_CLEANUPS = {f" {mark}": mark for mark in ".?!,"} | {" ' ": "'", " n't": "n't", " 'm": "'m", " do not": " don't"}
_CLEANUPS |= {f" '{ending}": f"'{ending}" for ending in ("s", "ve", "re")}


@dataclass(frozen=True, eq=False)
class StepDecoder(Decoder):
    """Takes the tokens' names through some steps, and joins what is left."""

    names: list[str]  # by id
    steps: tuple[DecodeStep, ...]

    @classmethod
    def from_json(cls, file: TokenizerJson, names: list[str]) -> "StepDecoder":
        if file.document.get("decoder") is None:
            return cls(names, (lambda tokens: [" ".join(tokens)],))
        steps = []
        for step in file.steps("decoder"):
            if step["type"] not in _READERS:
                raise UnsupportedError(f"the decoder {step['type']}")
            steps.append(_READERS[step["type"]](step))
        return cls(names, tuple(steps))

    @property
    def is_lossless(self) -> bool:
        if self.steps != (_join_bytes, _fuse):
            return False
        return set(filter(BYTE_NAME.fullmatch, self.names)) <= set(BYTE_PIECES)

    def decode(self, ids: NDArray[np.int64], vocabulary: Vocabulary) -> str:
        tokens = list(map(self.names.__getitem__, ids.tolist()))
        for step in self.steps:
            tokens = step(tokens)
        return "".join(tokens)


def _read_replace(step: Json) -> DecodeStep:
    old = step["pattern"].get("String")
    new = step["content"]
    if not old:
        raise UnsupportedError("a decoder that replaces by a pattern")
    str.replace("", old, new)  # refuses what is no text
    return lambda tokens: [token.replace(old, new) for token in tokens]


def _read_strip(step: Json) -> DecodeStep:
    content = re.escape(step["content"])
    edges = re.compile(rf"\A(?:{content}){{0,{step['start']:d}}}|(?:{content}){{0,{step['stop']:d}}}\Z")
    if step["stop"]:
        return lambda tokens: [edges.sub("", token) for token in tokens]
    return lambda tokens: [edges.sub("", token, count=1) for token in tokens]


def _read_metaspace(step: Json) -> DecodeStep:
    mark, scheme = mark_and_scheme(step)
    in_first = " " if scheme == "never" else ""

    def decode(tokens: list[str]) -> list[str]:
        first = [token.replace(mark, in_first) for token in tokens[:1]]
        return first + [token.replace(mark, " ") for token in tokens[1:]]

    return decode


def _read_wordpiece(step: Json) -> DecodeStep:
    prefix = step["prefix"]
    cleanups = _CLEANUPS if step["cleanup"] else {}
    str.encode(prefix)  # refuses what is no text

    def cleaned(token: str) -> str:
        for old, new in cleanups.items():
            token = token.replace(old, new)
        return token

    @functools.lru_cache(1 << 18)
    def joined(token: str) -> str:
        return cleaned(token.removeprefix(prefix) if token.startswith(prefix) else f" {token}")

    return lambda tokens: [*map(cleaned, tokens[:1]), *map(joined, tokens[1:])]


def _join_bytes(tokens: list[str]) -> list[str]:
    """Read each run of tokens such as `<0x0A>` as UTF-8. If it is not, all its bytes become U+FFFD."""
    if "<0x" not in "".join(tokens):
        return tokens
    joined: list[str] = []
    for is_byte, run in itertools.groupby(tokens, lambda token: "<0x" in token and bool(BYTE_NAME.fullmatch(token))):
        if not is_byte:
            joined += run
            continue
        content = bytes(int(token[3:5], 16) for token in run)
        try:
            joined.append(content.decode())
        except UnicodeDecodeError:
            joined += "\ufffd" * len(content)
    return joined


def _fuse(tokens: list[str]) -> list[str]:
    return ["".join(tokens)]


_READERS: dict[str, Callable[[Json], DecodeStep]] = {
    "ByteFallback": lambda _: _join_bytes,
    "Fuse": lambda _: _fuse,
    "Metaspace": _read_metaspace,
    "Replace": _read_replace,
    "Strip": _read_strip,
    "WordPiece": _read_wordpiece,
}
