"""Stretches of a text buffer, and making a new buffer from them."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING, padded
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.pretokenize.rewrite import gather
from tokpipe.kernels.text.strings import to_utf8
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

    @property
    def size(self) -> int:
        """The bytes of all stretches."""
        return int(self.ends.sum() - self.starts.sum())

    @property
    def longest(self) -> int:
        """The bytes of the longest stretch."""
        return int((self.ends - self.starts).max(initial=0))

    def for_kernels(self) -> Given:
        return Given(self.data, np.ascontiguousarray(self.starts), np.ascontiguousarray(self.ends))


def as_words(strings: Collection[str], values: Iterable[int]) -> Words:
    """Return some strings end to end, with a value for each in place of its count."""
    data, offsets = to_utf8(list(strings), reuse=np.empty(0, np.uint8))
    return Words(data, offsets, np.fromiter(values, np.int64, len(strings)))


def character_numbers(data: Array) -> Array:
    """Return for each byte of some UTF-8 the number of its character."""
    numbers: Array = np.cumsum(data & 0xC0 != 0x80) - 1
    return numbers


def places_in(starts: Array, ends: Array) -> Array:
    """Return every place in some ranges, in order."""
    sizes = ends - starts
    places: Array = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return places


def gather_stretches(data: Array, starts: Array, ends: Array) -> Array:
    """Return a padded buffer with some stretches of `data`, end to end."""
    out = np.empty(int((ends - starts).sum()) + PADDING, np.uint8)
    gather(data, np.ascontiguousarray(starts), np.ascontiguousarray(ends), out)
    return out


def take_strings(data: Array, offsets: Array, rows: Array) -> StringBuffers:
    """Return the strings that some indices or a mask pick, end to end in a padded buffer."""
    starts = offsets[:-1][rows]
    ends = offsets[1:][rows]
    return StringBuffers(gather_stretches(data, starts, ends), np.append(0, np.cumsum(ends - starts)))


def splice(text: Stretches, starts: Array, ends: Array, replacements: Stretches) -> Stretches:
    """Return a copy of `text` in which each range from `starts` to `ends` has given way to its replacement.

    Each range, even an empty one, must begin inside a stretch of `text`. A replacement without origins of its own stems
    from the character at which its range begins.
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
    if text.origins is None:
        return Stretches(data, new_starts, new_ends)
    sources = places_in(copy_starts, copy_ends)
    if replacements.origins is None:
        sources[sources >= size] = np.repeat(starts, replacements.ends - replacements.starts)
        return Stretches(data, new_starts, new_ends, text.origins[sources])
    return Stretches(data, new_starts, new_ends, np.append(text.origins[:size], replacements.origins)[sources])
