"""The rows by which equal documents find each other.

A document's fingerprint is 127 bits of a hash of its ids, without any BOS and EOS. Every export holds ids, whatever
wrote it, so that is what --after compares. Two texts are one to --dedup only if their `text_hash` is equal too,
and for examples their loss mask.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.layout import INPUT_IDS, LOSS_MASK
from tokpipe.dataset.lists import flat_values
from tokpipe.exports.input_shards import InputShard
from tokpipe.exports.selection import Selection
from tokpipe.exports.spilling import KEY
from tokpipe.text.hashes import wide_hashes
from tokpipe.tokenizer.describing import Marks

SCHEMA = pa.schema(
    {
        KEY: pa.int64(),  # 63 bits of the fingerprint
        "rest": pa.uint64(),  # the other 64
        "text_hash": pa.uint64(),
        "shard": pa.int32(),  # its place among those of the export, or EARLIER
        "row": pa.int32(),
    }
)
ROW_BYTES = sum(field.type.byte_width for field in SCHEMA)
EARLIER = -1  # in place of the shard, for a document of an earlier export


class TextIds(NamedTuple):
    """The ids of some documents' texts. Document `i` has `ids[starts[i]:ends[i]]`."""

    ids: NDArray[Any]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, lists: pa.Array, marks: Marks) -> "TextIds":
        """Take them from whole documents, which start and end with these marks."""
        offsets = lists.offsets.to_numpy().astype(np.int64)
        bounds = offsets - offsets[0]
        starts = bounds[:-1] + (marks.bos_id is not None)
        return cls(flat_values(lists), starts, ends=bounds[1:] - (marks.eos_id is not None))

    def only(self, documents: NDArray[Any]) -> "TextIds":
        return TextIds(self.ids, self.starts[documents], self.ends[documents])

    def hashes(self) -> NDArray[np.uint64]:
        """Return a row of two numbers for each document."""
        width = self.ids.itemsize
        return wide_hashes(self.ids.view(np.uint8), self.starts * width, self.ends * width)


def _as_rows(hashes: NDArray[np.uint64], shard: int, rows: NDArray[Any], text_hashes: NDArray[np.uint64]) -> pa.Table:
    keys = hashes[:, 0] >> np.uint64(1)
    return pa.table([keys, hashes[:, 1], text_hashes, np.full(len(rows), shard), rows], schema=SCHEMA)


def earlier_rows(hashes: NDArray[np.uint64]) -> pa.Table:
    """Return the rows that say that an earlier export has the documents with these hashes."""
    zeros = np.zeros(len(hashes), np.uint64)
    return _as_rows(hashes, EARLIER, rows=zeros, text_hashes=zeros)


@dataclass(frozen=True)
class ShardFingerprints:
    """The rows of those documents of a shard that have not been removed yet."""

    shard: InputShard
    place: int
    selection: Selection

    @property
    def size(self) -> int:
        id_bytes: int = self.shard.layout.token_type.byte_width
        return ROW_BYTES * self.shard.documents + id_bytes * self.shard.tokens

    def tables(self) -> Iterator[pa.Table]:
        with self.shard.open() as file:
            candidates = self.selection.candidates(self.shard, file)
            for group, rows in enumerate(file.group_rows()):
                left = np.flatnonzero(candidates.removals[rows] == 0)
                if len(left):
                    texts = TextIds.of(file.token_column(group, INPUT_IDS), self.shard.added).only(left)
                    text_hashes = candidates.text_hashes[rows][left]
                    if self.shard.has_mask:
                        masks = TextIds.of(file.token_column(group, LOSS_MASK), self.shard.added).only(left)
                        text_hashes = text_hashes ^ masks.hashes()[:, 0]
                    yield _as_rows(texts.hashes(), self.place, rows.start + left, text_hashes)
