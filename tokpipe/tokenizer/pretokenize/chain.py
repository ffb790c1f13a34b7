"""The pre-tokenizer of the models that work on characters, and where a cache can stand among its steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from string import punctuation
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import Words
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.characters import BlankMarker, CharacterMap
from tokpipe.tokenizer.pretokenize.base import PreTokenizer
from tokpipe.tokenizer.pretokenize.separators import Separator
from tokpipe.tokenizer.pretokenize.steps import Parts, Step, count_early_steps, keep_all_text, run_steps
from tokpipe.tokenizer.stretches import Stretches, gather_stretches

# The characters that a snippet may start with. None of them composes with what is before or after it.
_SNIPPET_STARTS = " \t\n\r" + "".join(sorted(set(punctuation) - set("<=>")))
_BYTES = 256


class Plan(NamedTuple):
    """The steps that all text goes through, and those that only the snippets need which the cache lacks."""

    before_cache: Sequence[Step]
    may_cut: Array  # by the bytes before and after it: whether a snippet may end at a place. Empty for never
    after_cache: Sequence[Step]


@dataclass(frozen=True)
class Chain(PreTokenizer):
    """Runs steps in turn. The first ones may be a normalizer's, if no added token is matched between the two."""

    all_steps: Sequence[Step]

    @property
    def early_steps(self) -> Sequence[Step]:
        return self.all_steps[: count_early_steps(self.all_steps)]

    @property
    def steps(self) -> Sequence[Step]:
        """Those that prepared segments still need."""
        return self.all_steps[len(self.early_steps) :]

    @property
    def is_lossless(self) -> bool:
        return keep_all_text(self.all_steps)

    def parts(self, segments: Stretches) -> Parts:
        return run_steps(self.steps, segments)

    def pre_tokens(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> Iterator[Words]:
        text, starts, ends, _ = self.parts(Stretches(data, offsets[:-1], offsets[1:])).text
        sizes = ends - starts
        bounds = np.append(0, np.cumsum(sizes[sizes > 0]))
        yield Words(gather_stretches(text, starts, ends), bounds, np.ones(len(bounds) - 1, np.int64))

    def plan(self, model_cuts: Callable[[str], Array | None]) -> Plan:
        """Put the cache as early as is exact. For a blank's mark, `model_cuts` gives the cuts that no token spans."""
        for place in range(len(self.steps)):
            rest = self.steps[place:]
            if sure_starts := _sure_starts(rest):
                may_cut = np.zeros((_BYTES, _BYTES), bool)
                may_cut[:, list(sure_starts.encode())] = True
                if isinstance(rest[0], CharacterMap) and " " in sure_starts:
                    may_cut[:, list(rest[0].blank_before)] = True
                return Plan(self.steps[:place], may_cut, rest)
            if len(rest) == 1 and isinstance(rest[0], BlankMarker) and (cuts := model_cuts(rest[0].mark)) is not None:
                return Plan(self.steps[:place], cuts, rest)
        cuts = model_cuts(" ")
        return Plan(self.steps, np.zeros((0, 0), bool) if cuts is None else cuts, ())


def _sure_starts(steps: Sequence[Step]) -> str:
    """Return the characters that some steps are sure to cut before, whatever is around them."""
    becomes = {character: character for character in _SNIPPET_STARTS}
    for step in steps:
        if isinstance(step, Separator):
            return "".join(old for old, new in becomes.items() if new in step.cuts_before)
        if not (isinstance(step, Normalizer) and step.is_local):
            break
        changed = {old: step.normalize_string(new) for old, new in becomes.items()}
        becomes = {old: new for old, new in changed.items() if len(new) == 1 and new in _SNIPPET_STARTS + "▁"}
    return ""
