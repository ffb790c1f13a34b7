"""Calling a kernel that writes each stretch anew."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.normalize.writing import Written
from tokpipe.tokenizer.stretches import Stretches

_SPARE_PER_STRETCH = 4  # bytes, such as a prefix takes


def written_anew(text: Stretches, kernel: Callable[..., bool], *tables: Any) -> Stretches:
    """Return what a normalizer's kernel makes of some stretches."""
    bounds = np.zeros(len(text.starts) + 1, np.int64)
    room = 2 * text.size + _SPARE_PER_STRETCH * len(bounds) + 2 * PADDING
    while True:
        sources = np.empty(0 if text.origins is None else room, np.int64)
        out = Written(np.empty(room, np.uint8), bounds, sources)
        if kernel(text.for_kernels(), *tables, out):
            break
        room *= 4
    size = bounds[-1]
    origins = None if text.origins is None else text.origins[sources[:size]]
    return Stretches(out.text[: size + PADDING], bounds[:-1], bounds[1:], origins)
