"""The pre-tokenizer of byte-level tokenizers, and its forms in tokenizer.json."""

import functools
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
from tokpipe.tokenizer.pretokenize.splitting import (
    add_prefix_space,
    end_to_end,
    split_on_kernels,
    split_with_library,
)
from tokpipe.tokenizer.pretokenize.steps import Cutter, Parts, Step, count_early_steps, keep_all_text, run_steps
from tokpipe.tokenizer.stretches import Stretches

_SINGLE_DIGITS_STEP = {"type": "Digits", "individual_digits": True}
# A Split step's `behavior` and `invert`, by what becomes of the text between its matches.
_KEEPS_REST = ("Isolated", False)
_DROPS_REST = ("Removed", True)


@dataclass(frozen=True)
class ByteLevel(PreTokenizer):
    """Cuts by a split pattern or by a chain of steps, and hands the model each pre-token's bytes.

    In a chain, `split` and `prefix_space` are those of the ByteLevel step, which stands between `before` and `after`.
    """

    split: Split | Pattern
    prefix_space: bool = False
    before: tuple[Json, ...] = ()
    after: tuple[Json, ...] = ()

    @classmethod
    def from_json(cls, file: TokenizerJson) -> "ByteLevel":
        """Read a ByteLevel step and those around it. Steps that amount to one split become that split."""
        steps = file.steps("pre_tokenizer")
        kinds = [step["type"] for step in steps]
        if kinds.count("ByteLevel") != 1:
            raise UnsupportedError(f"the pre-tokenizer {' + '.join(kinds) or 'null'}")
        place = kinds.index("ByteLevel")
        before, after = steps[:place], steps[place + 1 :]
        prefix_space = bool(steps[place]["add_prefix_space"])
        uses_gpt2 = steps[place].get("use_regex", True)
        if not after and not (before and prefix_space) and (split := _read_split(before, uses_gpt2)):
            return cls(split, prefix_space)
        chain = cls(splits.GPT2 if uses_gpt2 else splits.UNSPLIT, prefix_space, tuple(before), tuple(after))
        if chain.unsupported:
            raise UnsupportedError(chain.unsupported)
        return chain

    def to_json(self) -> Json | None:
        return as_one_step("pre_tokenizer", self._json_steps())

    @property
    def hand_tuned_split(self) -> Split | None:
        """The split that does all its work, if one with a kernel of its own does."""
        return self.split if isinstance(self.split, Split) and not self._is_chain else None

    @property
    def is_hand_tuned(self) -> bool:
        return self.hand_tuned_split is not None

    @property
    def takes_surrogates(self) -> bool:
        return self.is_hand_tuned

    @property
    def early_steps(self) -> list[Step]:
        return self._steps[: count_early_steps(self._steps)] if self.before else []

    @property
    def is_one_pattern(self) -> bool:
        return not self._is_chain and self.split not in (splits.SMOLLM, splits.DEEPSEEK, splits.UNSPLIT)

    @property
    def is_lossless(self) -> bool:
        if self.prefix_space:
            return False
        if self.is_hand_tuned or self.unsupported:
            return self._keeps_rest
        return keep_all_text(self._steps)

    @property
    def cuts_marks_off(self) -> bool:
        return isinstance(self.split, Split) and self.split.family in ("gpt2", "cl100k")

    @functools.cached_property
    def unsupported(self) -> str:
        try:
            if not self.is_hand_tuned:
                _ = self._steps
        except UnsupportedError as error:
            return str(error)
        return ""

    def prepare(self, segments: Stretches) -> Stretches:
        if not self.prefix_space or self.before:
            return segments
        return add_prefix_space(segments)

    def parts(self, text: Stretches) -> Parts:
        """Return the pre-tokens of prepared segments, none of them empty. Its split must not be unsupported."""
        steps = self._steps[len(self.early_steps) :]
        parts = run_steps(steps, text)
        ends_with_cutter = steps and isinstance(steps[-1], Cutter)
        return parts if ends_with_cutter else _without_empty(parts)

    def pre_tokens(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> Iterator[Words]:
        if self.hand_tuned_split:
            yield from split_on_kernels(self.hand_tuned_split, data, offsets)
        elif isinstance(self.split, Pattern) and self.unsupported:
            yield split_with_library(self.split, data, offsets)
        else:
            text, bounds = end_to_end(self.parts(Stretches(data, offsets[:-1], offsets[1:])).text)
            yield Words(text, bounds, np.ones(len(bounds) - 1, np.int64))

    @property
    def _is_chain(self) -> bool:
        return bool(self.before or self.after)

    @property
    def _keeps_rest(self) -> bool:
        """Whether no text is lost between the pattern's matches."""
        return isinstance(self.split, Split) or self.split.keeps_rest

    def _json_steps(self) -> list[Json]:
        if self.split in (splits.GPT2, splits.UNSPLIT):
            own = byte_level_step(gpt2_pattern=self.split == splits.GPT2, prefix_space=self.prefix_space)
            return [*self.before, own, *self.after]
        if self.split == splits.SMOLLM:
            return [_SINGLE_DIGITS_STEP, byte_level_step(gpt2_pattern=True)]
        if self.split == splits.DEEPSEEK:
            return [*map(split_step, splits.DEEPSEEK_STEPS), byte_level_step()]
        return [split_step(translate(self.split, "tokenizers"), self._keeps_rest), byte_level_step()]

    @functools.cached_property
    def _steps(self) -> list[Step]:
        """The steps that cut prepared segments, compiled."""
        # The pattern compiler is slow to import, and a hand-tuned split does not need it.
        from tokpipe.tokenizer.pretokenize.cutters import pattern_cutter
        from tokpipe.tokenizer.pretokenize.reading import read_byte_level_steps

        if isinstance(self.split, Pattern):
            return [pattern_cutter(self.split)]
        return read_byte_level_steps(self._json_steps())


def _without_empty(parts: Parts) -> Parts:
    text = parts.text
    is_filled = text.starts < text.ends
    filled_before = np.append(0, np.cumsum(is_filled))
    return Parts(text._replace(starts=text.starts[is_filled], ends=text.ends[is_filled]), filled_before[parts.firsts])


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
