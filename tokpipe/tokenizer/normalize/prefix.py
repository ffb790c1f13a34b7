"""Putting a prefix, usually ▁, before each stretch that is not empty."""

from dataclasses import dataclass

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.normalize.characters import add_prefix
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.on_kernels import written_anew
from tokpipe.tokenizer.stretches import Stretches


@dataclass(frozen=True)
class Prefix(Normalizer):
    """The prefix stems from the stretch's first character."""

    content: str
    unless: str = ""  # a stretch that starts with one of these characters gets none
    only_first: bool = False  # only a stretch that starts with the first character of its text. It needs origins

    def normalize(self, text: Stretches) -> Stretches:
        return self._added_to(text, self._is_wanted(text))

    def normalize_and_forget(self, text: Stretches) -> Stretches:
        """Return the stretches without their origins, which is quicker."""
        return self._added_to(text._replace(origins=None), self._is_wanted(text))

    def _is_wanted(self, text: Stretches) -> Array:
        is_wanted: Array = text.starts < text.ends
        if self.only_first:
            assert text.origins is not None
            is_wanted[is_wanted] = text.origins[text.starts[is_wanted]] == 0
        return is_wanted

    def _added_to(self, text: Stretches, is_wanted: Array) -> Stretches:
        unless = np.array(list(map(ord, self.unless)), np.int64)
        return written_anew(text, add_prefix, padded(self.content.encode()), is_wanted.view(np.uint8), unless)
