"""Stretches of a text buffer, and making a new buffer from them."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING, padded
from tokpipe.kernels.pretokenize.rewrite import gather
from tokpipe.text.strings import StringBuffers


class Stretches(NamedTuple):
    """Byte ranges of a padded buffer, in order. Stretch `i` is `data[starts[i]:ends[i]]`."""

    data: Array
    starts: Array
    ends: Array
    origins: Array | None = None  # by byte, if it is asked for: the character of the given text that it stems from

    @classmethod
    def from_string(cls, text: str) -> "Stretches":
        data = text.encode()
        return cls(padded(data), starts=np.array([0]), ends=np.array([len(data)]))

    def as_string(self) -> str:
        """Return the text of the only stretch."""
        return self.data[self.starts[0] : self.ends[0]].tobytes().decode()


def gather_stretches(data: Array, starts: Array, ends: Array) -> Array:
    """Return a padded buffer with some stretches of `data`, end to end."""
    out = np.zeros(int((ends - starts).sum()) + PADDING, np.uint8)
    gather(data, np.ascontiguousarray(starts), np.ascontiguousarray(ends), out)
    return out


def take_strings(data: Array, offsets: Array, rows: Array) -> StringBuffers:
    """Return the strings that some indices or a mask pick, end to end in a padded buffer."""
    starts = offsets[:-1][rows]
    ends = offsets[1:][rows]
    return StringBuffers(gather_stretches(data, starts, ends), np.append(0, np.cumsum(ends - starts)))


def splice(text: Stretches, starts: Array, ends: Array, replacements: Stretches) -> Stretches:
    """Return a copy of `text` in which each range from `starts` to `ends` has given way to its replacement.

    Each range, even an empty one, must begin inside a stretch of `text`.
    """
    size = int(text.ends[-1])
    both = np.append(text.data[:size], replacements.data)

    # The new buffer takes turns: what is kept before a range, then the range's replacement.
    kept_starts = np.append(0, ends)
    kept_ends = np.append(starts, size)
    between_kept = np.arange(1, len(starts) + 1)
    copy_starts = np.insert(kept_starts, between_kept, replacements.starts + size)
    copy_ends = np.insert(kept_ends, between_kept, replacements.ends + size)
    data = gather_stretches(both, copy_starts, copy_ends)

    # A place moves by the growth of all ranges that begin before it.
    growth = (replacements.ends - replacements.starts) - (ends - starts)
    shifts = np.append(0, np.cumsum(growth))
    new_starts = text.starts + shifts[np.searchsorted(starts, text.starts)]
    new_ends = text.ends + shifts[np.searchsorted(starts, text.ends)]
    return Stretches(data, new_starts, new_ends)
