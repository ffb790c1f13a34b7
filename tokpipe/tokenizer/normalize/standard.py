"""The normalizers that `--normalize` names, alone or in a sequence, and their form in tokenizer.json."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson, as_one_step
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.stretches import Stretches

_JSON_STEPS: dict[str, Json] = {
    "nfc": {"type": "NFC"},
    "nfkc": {"type": "NFKC"},
    "lowercase": {"type": "Lowercase"},
    "strip-punctuation": {"type": "Replace", "pattern": {"Regex": r"\p{P}"}, "content": ""},
}


@dataclass(frozen=True)
class StandardNormalizer(Normalizer):
    """Applies named steps in order, each of which agrees with Hugging Face's on every character."""

    names: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, file: TokenizerJson) -> "StandardNormalizer":
        return cls(tuple(_name_of(step) for step in file.steps("normalizer")))

    def to_json(self) -> Json | None:
        return as_one_step("normalizer", [_JSON_STEPS[name] for name in self.names])

    @property
    def is_lossless(self) -> bool:
        return not self.names

    @property
    def keeps_every_character(self) -> bool:
        return "strip-punctuation" not in self.names

    def normalize(self, text: Stretches) -> Stretches:
        for name in self.names:
            from tokpipe.tokenizer.normalize.rules import rule_named  # which few tokenizers need

            text = rule_named(name).normalize(text)
        return text


def normalize_string(text: str, names: Sequence[str]) -> str:
    """Apply the named normalizers to a string, in order."""
    return StandardNormalizer(tuple(names)).normalize_string(text)


def _name_of(step: Json) -> str:
    for name, known in _JSON_STEPS.items():
        if step == known:
            return name
    raise UnsupportedError(f"the normalizer {step['type']}")
