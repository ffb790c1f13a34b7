"""Cutting documents into the passages that a sample is drawn in, and cutting junk short."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import zstandard

from tokpipe.kernels.arrays import Array
from tokpipe.settings import Training
from tokpipe.text.arrays import buffers, from_buffers, take_ranges
from tokpipe.training import defaults

# The size at which documents are cut follows from the sample's.
PASSAGES_PER_SAMPLE = 256  # at least, unless they would be too short
LEAST_PASSAGE_SIZE = 1 << 12
MOST_FILTERED_PASSAGE_SIZE = 1 << 16

# How many bytes a cut may move back to find white space.
PASSAGE_CUT_REACH = 1 << 10
JUNK_CUT_REACH = 64

# Junk is text that repeats itself, or ASCII with hardly a blank, as base64 is.
SHORTEST_JUNK = 1 << 10
MOST_COMPRESSION = 16  # prose compresses about 3 to 1, and code 5 to 1
SHORTEST_UNSPACED_JUNK = 1 << 12
LEAST_BLANK_SHARE = 1 / 200
UNSPACED_SHARE_KEPT = 1 / 16

# Most text shows in its first quarter that it does not repeat itself.
_HEAD_SHARE = 1 / 4
_HEAD_MARGIN = 1.25  # far more than the head's matches can cost less, when they are coded along with the rest's
_HEAD_SLACK = 32  # bytes, for the head's end, where zstd looks for no match

_FAST_COMPRESSION = -1  # a level of zstd
_SPACE = 0x20
_FIRST_NON_ASCII = 0x80
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Passages(NamedTuple):
    """Excerpts of the documents of one batch, in order."""

    text: pa.Array
    rows: Array  # in the batch, of the document that each is from

    def sizes(self) -> Array:
        """Return each passage's size in bytes."""
        _, offsets = buffers(self.text)
        return np.diff(offsets)

    def filter(self, is_chosen: Array) -> "Passages":
        if is_chosen.all():
            return self
        return Passages(self.text.filter(is_chosen), self.rows[is_chosen])

    def join_by_document(self) -> "Passages":
        """Return the passages, with those of one document joined into one."""
        data, offsets = buffers(self.text)
        first_passages = np.flatnonzero(np.diff(self.rows, prepend=-1))
        if len(first_passages) == len(self.rows):
            return self
        bounds = offsets[np.append(first_passages, len(self.rows))]
        return Passages(from_buffers(data, bounds), self.rows[first_passages])

    def whole_documents(self, is_marked: Array) -> Array:
        """Mark every passage of each document that has a marked one."""
        return np.isin(self.rows, self.rows[is_marked])


def passage_size(settings: Training) -> int:
    """Return the size in bytes at which documents are cut, so that no one long text decides a sample."""
    size = max(settings.sample // PASSAGES_PER_SAMPLE, LEAST_PASSAGE_SIZE)
    if defaults.uses_filter(settings):
        return min(size, MOST_FILTERED_PASSAGE_SIZE)
    return size


def cut_into_passages(texts: pa.Array, size: int) -> Passages:
    """Cut each text about every `size` bytes. A shorter text is one passage."""
    data, offsets = buffers(texts)
    cuts = []
    for row in np.flatnonzero(np.diff(offsets) > size):
        for place in range(offsets[row] + size, offsets[row + 1], size):
            cuts.append(_cut_before(data, place, PASSAGE_CUT_REACH))
    if not cuts:
        return Passages(texts, np.arange(len(texts)))
    bounds = np.union1d(offsets, cuts).astype(np.int64)
    rows = np.searchsorted(offsets, bounds[:-1], "right") - 1
    return Passages(from_buffers(data, bounds), rows)


def shorten_junk(passages: Passages) -> Passages:
    """Return the passages, with only the start of each that is junk."""
    data, offsets = buffers(passages.text)
    compressor = zstandard.ZstdCompressor(_FAST_COMPRESSION)
    starts = offsets[:-1]
    ends = offsets[1:].copy()
    for k in np.flatnonzero(ends - starts >= SHORTEST_JUNK).tolist():
        text = data[starts[k] : ends[k]]
        useful = _useful_size(text, compressor)
        if useful < len(text):
            ends[k] = _cut_before(data, starts[k] + useful, JUNK_CUT_REACH)
    if np.array_equal(ends, offsets[1:]):
        return passages
    return Passages(take_ranges(data, starts, ends), passages.rows)


def _useful_size(text: Array, compressor: zstandard.ZstdCompressor) -> int:
    """Return the most bytes of a passage that are worth training on. Only for junk is that less than it has."""
    useful = int(UNSPACED_SHARE_KEPT * len(text)) if _is_unspaced_ascii(text) else len(text)
    least_compressed_size = (_compressed_head_size(text, compressor) - _HEAD_SLACK) / _HEAD_MARGIN
    if MOST_COMPRESSION * least_compressed_size >= useful:
        return useful
    return min(useful, MOST_COMPRESSION * len(compressor.compress(text.data)))


def _compressed_head_size(text: Array, compressor: zstandard.ZstdCompressor) -> int:
    """Return the compressed size of a text's head. Told the whole size, zstd finds the matches that it would there."""
    stream = compressor.compressobj(size=len(text))
    head = text[: int(_HEAD_SHARE * len(text))]
    return len(stream.compress(head.data)) + len(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))


def _is_unspaced_ascii(text: Array) -> bool:
    if len(text) < SHORTEST_UNSPACED_JUNK:
        return False
    head = text[: int(_HEAD_SHARE * len(text))]  # in most text, this alone has enough blanks
    has_blanks = any(np.count_nonzero(part <= _SPACE) >= LEAST_BLANK_SHARE * len(text) for part in (head, text))
    return not has_blanks and bool(text.max() < _FIRST_NON_ASCII)


def _cut_before(data: Array, place: int, reach: int) -> int:
    """Find a cut in the `reach` bytes before a place: at white space if there is some, else between two characters."""
    start = place - reach
    before = data[start:place].tobytes()
    last_blank = max(before.rfind(b" "), before.rfind(b"\n"))
    if last_blank > 0:
        return start + last_blank
    last_character = len(before.rstrip(_CONTINUATION_BYTES)) - 1
    return start + max(0, last_character)
