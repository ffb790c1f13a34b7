"""Reading any normalizer of a tokenizer.json as steps that run on the kernels."""

import base64
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson
from tokpipe.tokenizer.normalize import characters
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.characters import BlankMarker, CharacterMap
from tokpipe.tokenizer.normalize.lone_words import lone_words_finder
from tokpipe.tokenizer.normalize.precompiled import Precompiled, Rules
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.normalize.rules import rule_named
from tokpipe.tokenizer.pretokenize.cutters import match_finder
from tokpipe.tokenizer.pretokenize.steps import Cutter
from tokpipe.tokenizer.stretches import Stretches, splice


@dataclass(frozen=True)
class Replace(Normalizer):
    """Replaces the matches of a pattern. What it puts in stems from the match's last character."""

    finder: Cutter
    content: bytes

    def normalize(self, text: Stretches) -> Stretches:
        matches = self.finder.cut(text).text
        count = len(matches.starts)
        if not count:
            return text
        size = len(self.content)
        bounds = size * np.arange(count + 1)
        origins = None if text.origins is None else np.repeat(text.origins[matches.ends - 1], size)
        contents = Stretches(np.frombuffer(self.content * count, np.uint8), bounds[:-1], bounds[1:], origins)
        return splice(text, matches.starts, matches.ends, contents)


def read_normalizers(file: TokenizerJson) -> list[Normalizer]:
    """Return the steps of a file's normalizer, or raise UnsupportedError for one that the kernels lack."""
    steps: list[Normalizer] = []
    for step in file.steps("normalizer"):
        if step["type"] not in _READERS:
            raise UnsupportedError(f"the normalizer {step['type']}")
        steps += _READERS[step["type"]](step)
    return steps


def _read_bert(step: Json) -> list[Normalizer]:
    steps: list[Normalizer] = [characters.bert_cleaning(step["clean_text"], step["handle_chinese_chars"])]
    strips_accents = step.get("strip_accents")
    if strips_accents or (strips_accents is None and step["lowercase"]):
        steps += [rule_named("nfd"), characters.dropping("nonspacing")]
    if step["lowercase"]:
        steps.append(rule_named("lowercase"))
    return steps


def _read_replace(step: Json) -> list[Normalizer]:
    old = step["pattern"].get("String", "")
    new = step["content"]
    content = str.encode(new)  # which also refuses what is no text
    if old == " " and len(new) == 1:
        return [BlankMarker(new)]
    if len(old) == 1:
        return [CharacterMap(lambda: {ord(old): new})]
    finder = lone_words_finder(step["pattern"]) or match_finder(step["pattern"])
    return [Replace(finder, content)]


def _read_strip(step: Json) -> list[Normalizer]:
    patterns = {"strip_left": r"\A\s+", "strip_right": r"\s+\z"}
    return [Replace(match_finder({"Regex": pattern}), b"") for key, pattern in patterns.items() if step[key]]


def _read_prepend(step: Json) -> list[Normalizer]:
    if not str.encode(step["prepend"]):
        raise UnsupportedError("an empty Prepend")
    return [Prefix(step["prepend"])]


def _read_precompiled(step: Json) -> list[Normalizer]:
    return [Precompiled(Rules.parse(base64.b64decode(step["precompiled_charsmap"] or "")))]


_READERS: dict[str, Callable[[Json], list[Normalizer]]] = {
    "BertNormalizer": _read_bert,
    "Lowercase": lambda _: [rule_named("lowercase")],
    "NFC": lambda _: [rule_named("nfc")],
    "NFD": lambda _: [rule_named("nfd")],
    "NFKC": lambda _: [rule_named("nfkc")],
    "NFKD": lambda _: [rule_named("nfkd")],
    "Nmt": lambda _: [characters.nmt()],
    "Precompiled": _read_precompiled,
    "Prepend": _read_prepend,
    "Replace": _read_replace,
    "Strip": _read_strip,
    "StripAccents": lambda _: [characters.dropping("accent")],
}
