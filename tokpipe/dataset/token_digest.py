"""A hash of a shard's tokens that does not depend on how a library stores them."""

import numpy as np
import pyarrow as pa
import xxhash

from tokpipe.dataset.layout import INPUT_IDS, Layout
from tokpipe.dataset.lists import flat_values


class TokenDigest:
    """A hash of each token column's values and of the documents' lengths, however they are batched."""

    def __init__(self, layout: Layout) -> None:
        self._columns = {name: xxhash.xxh3_128() for name in layout.token_schema.names}
        self._lengths = xxhash.xxh3_128()

    def add(self, token_columns: pa.RecordBatch) -> None:
        for name, digest in self._columns.items():
            digest.update(flat_values(token_columns[name]).data)
        lengths = np.diff(token_columns[INPUT_IDS].offsets.to_numpy())
        self._lengths.update(lengths.astype("<i8").data)

    def hex(self) -> str:
        digests = [*self._columns.values(), self._lengths]
        return xxhash.xxh3_128_hexdigest(b"".join(digest.digest() for digest in digests))
