"""The cutters that are known always to cut before some characters, so that a cache of words can stand before them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.pretokenize.automaton import make_cuts
from tokpipe.kernels.pretokenize.separators import cut_before_mark, cut_out_white_space
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.tokenizer.pretokenize.steps import Cutter, Parts
from tokpipe.tokenizer.stretches import Stretches

# To Hugging Face. Python's own str.strip also takes U+001C to U+001F.
WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


@dataclass(frozen=True)
class Separator(Cutter):
    """Always cuts before some characters, and on each side cuts as it would without the other."""

    do_cut: Callable[[Stretches], Parts]
    cuts_before: str

    def cut(self, text: Stretches) -> Parts:
        return self.do_cut(text)


def at_white_space() -> Separator:
    """Return the cutter that cuts at white space, and drops that."""
    return Separator(lambda text: _cut_by(cut_out_white_space, _white_space_table(), text), WHITE_SPACE)


def before_each(mark: str) -> Separator:
    """Return the cutter that starts a part at each occurrence of a character."""
    return Separator(functools.partial(_cut_by, cut_before_mark, np.array(list(mark.encode()), np.uint8)), mark)


@functools.cache
def _white_space_table() -> Array:
    is_white = np.zeros(POINTS, np.uint8)
    is_white[list(map(ord, WHITE_SPACE))] = 1
    return is_white


def _cut_by(kernel: Callable[..., None], table: Array, text: Stretches) -> Parts:
    starts, ends, firsts = make_cuts(text.size, len(text.starts))
    kernel(text.for_kernels(), table, starts, ends, firsts)
    return Parts(text._replace(starts=starts[: firsts[-1]], ends=ends[: firsts[-1]]), firsts)
