"""The interface of a pre-tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokpipe.tokenizer.errors import UnsupportedError

if TYPE_CHECKING:
    from tokpipe.kernels.count.words import Words
    from tokpipe.tokenizer.pretokenize.steps import Parts, Step
    from tokpipe.tokenizer.stretches import Stretches


class PreTokenizer(ABC):
    """The stage of a tokenizer that cuts normalized segments into pre-tokens."""

    prefix_space: bool = False  # whether it puts a space before each segment

    @property
    def early_steps(self) -> "Sequence[Step]":
        """Its first steps, up to the last that must know where a text begins. The Segmenter runs those."""
        return ()

    @property
    def takes_surrogates(self) -> bool:
        """Whether it cuts a lone surrogate as any other character. If not, that is first turned into U+FFFD."""
        return False

    @property
    def is_lossless(self) -> bool:
        """Whether a segment's pre-tokens, end to end, are always that segment."""
        return False

    @property
    def cuts_marks_off(self) -> bool:
        """Whether it is known to cut combining marks off their letters."""
        return False

    @property
    def unsupported(self) -> str:
        """The feature that keeps it off the kernels, in words. Empty if it runs on them."""
        return ""

    def prepare(self, segments: "Stretches") -> "Stretches":
        """Return the segments as they are to be cut. The given buffer must not be written to."""
        return segments

    def parts(self, segments: "Stretches") -> "Parts":
        """Return the pre-tokens of prepared segments, with their origins. Only offsets need this."""
        raise UnsupportedError("offsets under this pre-tokenizer")

    @abstractmethod
    def pre_tokens(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> Iterator["Words"]:
        """Cut prepared segments that lie end to end in a padded buffer.

        Yield their pre-tokens in order, each with a count of 1. Each yield may overwrite the one before.
        """
