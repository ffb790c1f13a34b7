"""Documents as the passages that a sample is drawn in, without repeats and with junk cut short."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import zstandard

from tokpipe.kernels.jit import Array
from tokpipe.text.arrays import buffers, from_buffers

SHORTEST, LONGEST = 1 << 12, 1 << 16
SHORTEST_JUNK = 1 << 10
MOST_COMPRESSION = 16  # prose compresses about 3 to 1, and code 5 to 1
LEAST_BLANKS, UNSPACED_SHARE = 1 / 200, 1 / 16
_CONTINUATIONS = bytes(range(0x80, 0xC0))


class Passages(NamedTuple):
    text: pa.Array
    rows: Array  # the document that each is from

    def joined(self, chosen: Array) -> "Passages":
        """What was chosen of each document, as one text."""
        data, offsets = buffers(self.text if chosen.all() else self.text.filter(chosen))
        rows, firsts = np.unique(self.rows[chosen], return_index=True)
        return Passages(from_buffers(data, offsets[np.append(firsts, len(offsets) - 1)]), rows)


def _cut_before(data: Array, place: int, reach: int) -> int:
    """At white space if there is some near, and else between two characters."""
    before = data[place - reach : place].tobytes()
    found = max(before.rfind(b" "), before.rfind(b"\n"))
    return place - reach + (found if found > 0 else max(0, len(before.rstrip(_CONTINUATIONS)) - 1))


def cut_up(texts: pa.Array, longest: int) -> Passages:
    """So that no one long text decides a sample."""
    data, offsets = buffers(texts)
    cuts = [
        _cut_before(data, place, SHORTEST // 4)
        for row in np.flatnonzero(np.diff(offsets) > longest)
        for place in range(offsets[row] + longest, offsets[row + 1], longest)
    ]
    bounds = np.union1d(offsets, cuts).astype(np.int64) if cuts else offsets
    return Passages(from_buffers(data, bounds), np.searchsorted(offsets, bounds[:-1], "right") - 1)


def without_junk(passages: Passages) -> Passages:
    """Only the start of a long passage that repeats itself, or that is ASCII with hardly a blank, as base64 is."""
    (data, offsets), compress = buffers(passages.text), zstandard.ZstdCompressor(-1).compress
    ends = offsets[1:].copy()
    for k in np.flatnonzero(np.diff(offsets) >= SHORTEST_JUNK):
        text = data[offsets[k] : ends[k]]
        worth = MOST_COMPRESSION * len(compress(text.data))
        if len(text) >= SHORTEST and text.max() < 0x80 and np.count_nonzero(text <= 0x20) < LEAST_BLANKS * len(text):
            worth = min(worth, int(UNSPACED_SHARE * len(text)))
        if worth < len(text):
            ends[k] = _cut_before(data, offsets[k] + worth, 64)
    if np.array_equal(ends, offsets[1:]):
        return passages
    both = from_buffers(data, np.stack([offsets[:-1], ends], axis=1).ravel())  # passages, and what is cut off
    return Passages(both.take(np.arange(0, len(both), 2)), passages.rows)
