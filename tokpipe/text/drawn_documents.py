"""The documents that a training sample was drawn from, by which an audit recognises them in any other file.

A document is one 64-bit *mark*: the high bits of its text's hash, and in the low byte how much of it was drawn.

So that the record stays small, a large sample keeps only the documents of the lowest *keys*. A key is the hash, as a
fraction, over the document's size. So whoever has a document can tell whether it would have been kept, and the chance
of that grows with its size (priority sampling, after Duffield, Lund and Thorup).
"""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array

MOST_DOCUMENTS = 1 << 16
_WHOLE = 255  # the low byte of a document that was drawn whole
_SHARE_BITS = np.uint64(8)
_HASH_VALUES = 2.0**56
_STORED_MARK = np.dtype("<u8")


class DrawnDocuments(NamedTuple):
    """Some distinct documents, sorted by mark, while a sample is being summed up."""

    marks: Array
    keys: Array

    @classmethod
    def of(cls, hashes: Array, sizes: Array, drawn_sizes: Array) -> "DrawnDocuments":
        shares = np.maximum(1, np.rint(_WHOLE * drawn_sizes / sizes)).astype(np.uint64)
        return cls((hashes >> _SHARE_BITS << _SHARE_BITS) | shares, _keys(hashes, sizes))

    @classmethod
    def joined(cls, several: Sequence["DrawnDocuments"]) -> "DrawnDocuments":
        """Return each document once, and only as many as a record needs. The order of `several` does not matter."""
        marks = np.concatenate([np.zeros(0, np.uint64), *(one.marks for one in several)])
        keys = np.concatenate([np.zeros(0), *(one.keys for one in several)])
        order = np.argsort(marks)
        hashes = marks[order] >> _SHARE_BITS
        is_last_copy = np.ones(len(order), bool)  # which is the one that was drawn most
        is_last_copy[:-1] = hashes[:-1] != hashes[1:]
        kept = order[is_last_copy]
        if len(kept) > MOST_DOCUMENTS:
            kept = kept[keys[kept] <= np.partition(keys[kept], MOST_DOCUMENTS)[MOST_DOCUMENTS]]
        return cls(marks[kept], keys[kept])

    def to_json(self) -> dict[str, Any]:
        """Return what training.json holds of documents that have been `joined`."""
        marks = self.marks
        keys_below = None
        if len(marks) > MOST_DOCUMENTS:
            keys_below = float(self.keys.max())
            marks = marks[self.keys < keys_below]
        return {"keys_below": keys_below, "marks": base64.b64encode(marks.astype(_STORED_MARK).tobytes()).decode()}


class RecordedDocuments(NamedTuple):
    """The documents in a training.json."""

    marks: Array
    keys_below: float | None  # None if all are there

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RecordedDocuments":
        """Raise ValueError, KeyError or TypeError if it is damaged."""
        marks = np.frombuffer(base64.b64decode(stored["marks"], validate=True), _STORED_MARK)
        if not len(marks):
            raise ValueError("no documents")
        return cls(marks, None if stored["keys_below"] is None else float(stored["keys_below"]))

    def weights(self, hashes: Array, sizes: Array) -> Array:
        """Return the bytes that each of some documents stands for: none if the record cannot tell of it."""
        if self.keys_below is None:
            return sizes.astype(float)
        return np.where(_keys(hashes, sizes) < self.keys_below, np.maximum(sizes, 1 / self.keys_below), 0)

    def drawn_shares(self, hashes: Array) -> Array:
        """Return how much of each of some documents was drawn."""
        places = np.searchsorted(self.marks, hashes >> _SHARE_BITS << _SHARE_BITS)
        nearest = self.marks[np.minimum(places, len(self.marks) - 1)]
        is_found = nearest >> _SHARE_BITS == hashes >> _SHARE_BITS
        shares: Array = is_found * (nearest & np.uint64(_WHOLE)) / _WHOLE
        return shares


def _keys(hashes: Array, sizes: Array) -> Array:
    keys: Array = (hashes >> _SHARE_BITS) / _HASH_VALUES / sizes
    return keys
