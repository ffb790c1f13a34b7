"""A pre-tokenizer as a chain of steps, each of which rewrites or cuts what the one before has left."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.stretches import Stretches


class Parts(NamedTuple):
    """What some stretches were cut into. Stretch `i` became the parts from `firsts[i]` up to `firsts[i + 1]`."""

    text: Stretches
    firsts: Array


class Cutter(ABC):
    """A step that cuts each stretch on its own, and may drop some of its text."""

    keeps_all = False  # whether it is known never to drop any

    @abstractmethod
    def cut(self, text: Stretches) -> Parts:
        """Return the parts in order, none of them empty. They share the buffer and the origins of `text`."""


Step = Normalizer | Cutter


def count_early_steps(steps: Sequence[Step]) -> int:
    """Return how many steps there are up to the last that has to know where a text begins."""
    places = [place for place, step in enumerate(steps, 1) if isinstance(step, Prefix) and step.only_first]
    return max(places, default=0)


def keep_all_text(steps: Iterable[Step]) -> bool:
    """Return whether some steps are known to neither change nor drop any text."""
    return all(isinstance(step, Cutter) and step.keeps_all for step in steps)


def run_steps(steps: Iterable[Step], text: Stretches) -> Parts:
    """Return what is left of some stretches after all steps. An empty stretch may stay as an empty part."""
    firsts = np.arange(len(text.starts) + 1)
    for step in steps:
        if isinstance(step, Cutter):
            text, new_firsts = step.cut(text)
            firsts = new_firsts[firsts]
        else:
            text = step.normalize(text)
    return Parts(text, firsts)
