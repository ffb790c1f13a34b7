"""The texts that a training sample was drawn from, by which an audit recognises them in any other file.

The documents give exact shares. Some of their lines are kept too, to recognise text that was cut up or joined since.

A text is one 64-bit *mark*: the high bits of its hash, and in the low byte how much of it was drawn. So that the record
stays small, only the texts of the lowest *keys* are kept. A key is the hash, as a fraction, over the text's size. So
whoever has a text can tell whether it would have been kept, and the chance of that grows with its size.
"""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.text.ascii import LF
from tokpipe.kernels.text.lines import find_lines
from tokpipe.kernels.text.xxh3 import hash_ranges
from tokpipe.text.arrays import buffers

MOST_DOCUMENTS = 1 << 16
MOST_LINES = 1 << 14
_SPARE_DIVISOR = 4  # seldom is more than one in so many of the texts with the lowest keys a copy
_WHOLE = 255  # the low byte of a text that was drawn whole
_SHARE_BITS = np.uint64(8)
_HASH_VALUES = 2.0**56
_STORED_MARK = np.dtype("<u8")


class Lines(NamedTuple):
    """Some lines of some texts, without the white space around them."""

    rows: Array  # of the text that each is from
    hashes: Array
    sizes: Array


def some_lines(texts: pa.Array, stride: int) -> Lines:
    """Return the lines whose size is a multiple of `stride`, which spares hashing all of a large text."""
    data, offsets = buffers(texts)
    line_count = np.count_nonzero(data == LF) + len(texts)
    starts, ends, rows = np.empty((3, line_count), np.int64)
    found = find_lines(data, offsets, stride, starts, ends, rows)
    starts, ends = starts[:found], ends[:found]
    return Lines(rows[:found].copy(), hash_ranges(data, starts, ends), ends - starts)


class Marks(NamedTuple):
    """Some texts of a sample that is being summed up."""

    marks: Array
    keys: Array

    @classmethod
    def of(cls, hashes: Array, sizes: Array, drawn_sizes: Array) -> "Marks":
        shares = np.maximum(1, np.rint(_WHOLE * drawn_sizes / sizes)).astype(np.uint64)
        return cls((hashes >> _SHARE_BITS << _SHARE_BITS) | shares, _keys(hashes, sizes))

    @classmethod
    def joined(cls, several: Sequence["Marks"], most: int) -> "Marks":
        """Return each text once, sorted, and one more than `most` at most. The order of `several` does not matter."""
        marks = np.concatenate([np.zeros(0, np.uint64), *(one.marks for one in several)])
        keys = np.concatenate([np.zeros(0), *(one.keys for one in several)])
        everything = cls(marks, keys)
        # Sorting is most of the work, so try first with only the texts that will be kept unless many are copies.
        enough = most + most // _SPARE_DIVISOR
        lowest = everything.with_lowest_keys(enough).distinct()
        if len(lowest.marks) <= most and len(marks) > enough:
            lowest = everything.distinct()
        return lowest.with_lowest_keys(most)

    def with_lowest_keys(self, most: int) -> "Marks":
        """Return the `most` + 1 texts of the lowest keys, and any whose key equals the last of those."""
        if len(self.keys) <= most:
            return self
        kept = np.flatnonzero(self.keys <= np.partition(self.keys, most)[most])
        return Marks(self.marks[kept], self.keys[kept])

    def distinct(self) -> "Marks":
        """Return each text once, sorted."""
        order = np.argsort(self.marks)
        hashes = self.marks[order] >> _SHARE_BITS
        is_last_copy = np.ones(len(order), bool)  # which is the one that was drawn most
        is_last_copy[:-1] = hashes[:-1] != hashes[1:]
        kept = order[is_last_copy]
        return Marks(self.marks[kept], self.keys[kept])

    def to_json(self, most: int) -> dict[str, Any]:
        """Return what training.json holds of texts that have been `joined`."""
        marks = self.marks
        keys_below = None
        if len(marks) > most:
            keys_below = float(self.keys.max())
            marks = marks[self.keys < keys_below]
        return {"keys_below": keys_below, "marks": base64.b64encode(marks.astype(_STORED_MARK).tobytes()).decode()}


class DrawnTexts(NamedTuple):
    """The documents and the lines of a sample, or of a part of it."""

    documents: Marks
    lines: Marks

    @classmethod
    def of(cls, documents: pa.Array, rows: Array, drawn: pa.Array, line_stride: int) -> "DrawnTexts":
        """`drawn` has what was drawn of each of some `rows` of `documents`."""
        data, offsets = buffers(documents)
        starts, ends = offsets[rows], offsets[rows + 1]
        drawn_sizes = np.diff(buffers(drawn).offsets)
        of_documents = Marks.of(hash_ranges(data, starts, ends), ends - starts, drawn_sizes)
        lines = some_lines(drawn, line_stride)
        return cls(of_documents, Marks.of(lines.hashes, lines.sizes, drawn_sizes=lines.sizes))

    @classmethod
    def joined(cls, several: Sequence["DrawnTexts"]) -> "DrawnTexts":
        documents = Marks.joined([one.documents for one in several], MOST_DOCUMENTS)
        return cls(documents, Marks.joined([one.lines for one in several], MOST_LINES))

    def to_json(self, line_stride: int) -> dict[str, Any]:
        return {
            "documents": self.documents.to_json(MOST_DOCUMENTS),
            "lines": self.lines.to_json(MOST_LINES),
            "line_stride": line_stride,
        }


class RecordedMarks(NamedTuple):
    """The documents or the lines in a training.json."""

    marks: Array
    keys_below: float | None  # None if all are there

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RecordedMarks":
        marks = np.frombuffer(base64.b64decode(stored["marks"], validate=True), _STORED_MARK)
        keys_below = stored["keys_below"]
        if keys_below is not None and not keys_below > 0:
            raise ValueError("no key is that low")
        return cls(marks, keys_below)

    def weights(self, hashes: Array, sizes: Array) -> Array:
        """Return the bytes that each of some texts stands for: none if the record cannot tell of it."""
        if self.keys_below is None:
            return sizes.astype(float)
        return np.where(_keys(hashes, sizes) < self.keys_below, np.maximum(sizes, 1 / self.keys_below), 0)

    def drawn_shares(self, hashes: Array) -> Array:
        """Return how much of each of some texts was drawn."""
        places = np.searchsorted(self.marks, hashes >> _SHARE_BITS << _SHARE_BITS)
        nearest = np.append(self.marks, np.uint64(0))[places]
        is_found = nearest >> _SHARE_BITS == hashes >> _SHARE_BITS
        shares: Array = is_found * (nearest & np.uint64(_WHOLE)) / _WHOLE
        return shares


class RecordedTexts(NamedTuple):
    """What `DrawnTexts.to_json` has written."""

    documents: RecordedMarks
    lines: RecordedMarks
    line_stride: int

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RecordedTexts":
        """Raise ValueError, KeyError or TypeError if it is damaged."""
        documents = RecordedMarks.from_json(stored["documents"])
        return cls(documents, RecordedMarks.from_json(stored["lines"]), max(1, int(stored["line_stride"])))


def _keys(hashes: Array, sizes: Array) -> Array:
    keys: Array = (hashes >> _SHARE_BITS) / _HASH_VALUES / sizes
    return keys
