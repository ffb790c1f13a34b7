"""The pre-tokenizer of byte-level tokenizers, and its forms in tokenizer.json."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson, as_one_step, byte_level_step, split_step
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.base import PreTokenizer
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.pretokenize.splits import Pattern, Split
from tokpipe.tokenizer.pretokenize.splitting import add_prefix_space, split_on_kernels, split_with_library
from tokpipe.tokenizer.stretches import Stretches

_SINGLE_DIGITS_STEP = {"type": "Digits", "individual_digits": True}
# A Split step's `behavior` and `invert`, by what becomes of the text between its matches.
_KEEPS_REST = ("Isolated", False)
_DROPS_REST = ("Removed", True)


@dataclass(frozen=True)
class ByteLevel(PreTokenizer):
    """Cuts by a split pattern, and hands the model each pre-token's bytes."""

    split: Split | Pattern
    prefix_space: bool = False

    @classmethod
    def from_json(cls, file: TokenizerJson) -> "ByteLevel":
        """Read a ByteLevel step, and any steps before it that amount to one split."""
        steps = file.steps("pre_tokenizer")
        kinds = [step["type"] for step in steps]
        if kinds[-1:] == ["ByteLevel"]:
            *earlier, last = steps
            prefix_space = bool(last["add_prefix_space"])
            if earlier and prefix_space:
                raise UnsupportedError("add_prefix_space on every piece")
            split = _read_split(earlier, then_gpt2=last.get("use_regex", True))
            if split is not None:
                return cls(split, prefix_space)
        raise UnsupportedError(f"the pre-tokenizer {' + '.join(kinds) or 'null'}")

    def to_json(self) -> Json | None:
        if self.split == splits.GPT2:
            steps = [byte_level_step(gpt2_pattern=True, prefix_space=self.prefix_space)]
        elif self.split == splits.UNSPLIT:
            steps = [byte_level_step(prefix_space=self.prefix_space)]
        elif self.split == splits.SMOLLM:
            steps = [_SINGLE_DIGITS_STEP, byte_level_step(gpt2_pattern=True)]
        elif self.split == splits.DEEPSEEK:
            steps = [*map(split_step, splits.DEEPSEEK_STEPS), byte_level_step()]
        else:
            steps = [split_step(translate(self.split, "tokenizers"), self._keeps_rest), byte_level_step()]
        return as_one_step("pre_tokenizer", steps)

    @property
    def is_lossless(self) -> bool:
        return self._keeps_rest and not self.prefix_space

    @property
    def cuts_marks_off(self) -> bool:
        return isinstance(self.split, Split) and self.split.family in ("gpt2", "cl100k")

    @property
    def unsupported(self) -> str:
        return "a split pattern of its own" if isinstance(self.split, Pattern) else ""

    def prepare(self, segments: Stretches) -> Stretches:
        if not self.prefix_space:
            return segments
        return add_prefix_space(segments)

    def pre_tokens(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> Iterator[Words]:
        if isinstance(self.split, Pattern):
            yield split_with_library(self.split, data, offsets)
        else:
            yield from split_on_kernels(self.split, data, offsets)

    @property
    def _keeps_rest(self) -> bool:
        """Whether no text is lost between the pattern's matches."""
        return isinstance(self.split, Split) or self.split.keeps_rest


def _read_split(steps: list[Json], then_gpt2: bool) -> Split | Pattern | None:
    """Return the split that some steps make, with or without GPT-2's pattern after them. None if they make none."""
    if not steps:
        return splits.GPT2 if then_gpt2 else splits.UNSPLIT
    if then_gpt2:
        return splits.SMOLLM if steps == [_SINGLE_DIGITS_STEP] else None
    if not all(step["type"] == "Split" and "Regex" in step["pattern"] for step in steps):
        return None
    patterns = [step["pattern"]["Regex"] for step in steps]
    behaviours = {(step["behavior"], step["invert"]) for step in steps}
    keeps_rest = behaviours == {_KEEPS_REST}
    if keeps_rest and tuple(map(splits.escape_breaks, patterns)) == splits.DEEPSEEK_STEPS:
        return splits.DEEPSEEK
    if len(steps) == 1 and (keeps_rest or behaviours == {_DROPS_REST}):
        return splits.recognise(patterns[0], "tokenizers", keeps_rest)
    return None
