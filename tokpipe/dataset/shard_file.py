"""Reading a shard."""

from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tokpipe.dataset.parquet import CREATOR
from tokpipe.dataset.shard import flat_ids
from tokpipe.dataset.stored_ids import StoredIds
from tokpipe.tokenizer.arrays import id_lists


class ShardFile(pq.ParquetFile):  # type: ignore[misc]
    def __init__(self, raw: BinaryIO) -> None:
        super().__init__(raw, page_checksum_verification=True, pre_buffer=False)
        self._raw = raw

    def column(self, group: int, name: str) -> pa.Array:
        column = self.read_row_group(group, [name], use_threads=False)[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def ids(self, group: int) -> tuple[Callable[[int, int], NDArray[Any]], NDArray[np.int64]]:
        """A way to read any stretch of the column input_ids, several times as fast as Arrow; and the rows' bounds."""
        if not (self.metadata.created_by or "").startswith(CREATOR):
            lists = self.column(group, "input_ids")
            return lambda start, stop: flat_ids(lists)[start:stop], np.asarray(lists.offsets, np.int64)
        place, bounds = self.schema_arrow.names.index("input_ids"), np.cumsum(self.column(group, "tokens"))
        chunk, bits = self.metadata.row_group(group).column(place), self.schema_arrow.types[place].value_type.bit_width
        self._raw.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        stored = StoredIds(self._raw.read(chunk.total_compressed_size), bounds[-1], f"u{bits // 8}")
        return stored.between, np.append(0, bounds)

    def lists(self, group: int) -> pa.Array:
        between, bounds = self.ids(group)
        return id_lists(between(0, bounds[-1]), bounds)
