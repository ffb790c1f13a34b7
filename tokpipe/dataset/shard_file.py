"""Reading a shard."""

import functools
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tokpipe.dataset.parquet.stored_ids import StoredIds
from tokpipe.dataset.parquet.writer import CREATOR
from tokpipe.dataset.shard import flat_ids
from tokpipe.text.arrays import id_lists


class ShardFile(pq.ParquetFile):  # type: ignore[misc]
    def __init__(self, raw: BinaryIO) -> None:
        super().__init__(raw, page_checksum_verification=True, pre_buffer=False)
        self._raw = raw

    def column(self, group: int, name: str) -> pa.Array:
        return self.columns(group, [name])[0]

    def columns(self, group: int, names: list[str]) -> list[pa.Array]:
        table = self.read_row_group(group, names, use_threads=False)
        return [one.chunk(0) if one.num_chunks == 1 else one.combine_chunks() for one in map(table.column, names)]

    def ids(self, group: int) -> tuple[Callable[[int, int], NDArray[Any]], NDArray[np.int64]]:
        """A way to read any stretch of the column input_ids, several times as fast as Arrow; and the rows' bounds."""
        if not (self.metadata.created_by or "").startswith(CREATOR):
            lists = self.column(group, "input_ids")
            return lambda start, stop: flat_ids(lists)[start:stop], np.asarray(lists.offsets, np.int64)
        (place, dtype), bounds = self._id_column, np.cumsum(self.column(group, "tokens").to_numpy())
        if not len(bounds):
            raise OSError("a row group has no rows")
        chunk = self.metadata.row_group(group).column(place)
        self._raw.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        stored = StoredIds(self._raw.read(chunk.total_compressed_size), bounds[-1], dtype)
        return stored.between, np.append(0, bounds)

    def lists(self, group: int) -> pa.Array:
        between, bounds = self.ids(group)
        return id_lists(between(0, bounds[-1]), bounds)

    @functools.cached_property
    def _id_column(self) -> tuple[int, str]:
        schema = self.schema_arrow
        return schema.get_field_index("input_ids"), f"u{schema.field('input_ids').type.value_type.byte_width}"
