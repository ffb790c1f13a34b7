"""Normalizing without Python for each text.

A kernel finds the few stretches that may change, and Python changes them all in one call. Characters that are newer
than Hugging Face's tables are in no such stretch, so Python's own Unicode version makes no difference.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.pretokenize.rewrite import COMBINING, find_unstable
from tokpipe.tokenizer.stretches import Stretches, gather_stretches, splice

_ASCII = slice(0, 0x80)
_BYTES_PER_UNSTABLE = 32  # a first guess at how rare the stretches that may change are


class Rule(NamedTuple):
    """One way to normalize text."""

    classes: Array  # by code point, as `find_unstable` takes them
    change: Callable[[str], str]  # normalizes many stretches at once. Each ends in a NUL, which must stay

    def apply(self, text: Stretches) -> Stretches:
        starts, ends = self._find_unstable(text)
        old = _join_with_nuls(text.data, starts, ends)
        changed = self.change(old.tobytes().decode(errors="surrogateescape"))
        new = np.frombuffer(changed.encode(errors="surrogateescape"), np.uint8)
        if np.array_equal(old, new):
            return text
        new_ends = np.flatnonzero(new == 0)
        new_starts = np.append(0, new_ends[:-1] + 1)
        return splice(text, starts, ends, Stretches(new, new_starts, new_ends))

    def _find_unstable(self, text: Stretches) -> tuple[Array, Array]:
        """Return the starts and the ends of the stretches that may change."""
        ascii_is_stable = bool((self.classes[_ASCII] < COMBINING).all())
        edges = np.empty(0, np.int64)  # a start and an end in turn
        needed = 2 * (len(text.data) // _BYTES_PER_UNSTABLE)
        while needed > len(edges):
            edges = np.empty(needed, np.int64)
            needed = find_unstable(text.data, text.starts, text.ends, self.classes, ascii_is_stable, edges)
        return edges[0:needed:2], edges[1:needed:2]


def _join_with_nuls(data: Array, starts: Array, ends: Array) -> Array:
    """Return some stretches end to end, with a NUL after each. No stretch that may change holds one itself."""
    joined = gather_stretches(data, starts, ends + 1)[:-PADDING]
    joined[np.cumsum(ends + 1 - starts) - 1] = 0
    return joined
