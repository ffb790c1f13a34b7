"""A shard's schema, and writing one."""

import hashlib
import io
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from tokpipe.dataset.parquet.writer import Writer
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import SLICE, IdBuffer, id_lists

ROW_GROUP_TOKENS = 1 << 20  # what random access must decode for one document


def shard_schema(dtype: Any) -> pa.Schema:
    return pa.schema(
        {
            "id": pa.string(),
            "lang": pa.string(),
            "input_ids": pa.list_(pa.from_numpy_dtype(dtype)),
            "source": pa.string(),
            "position": pa.int64(),
            "bytes": pa.int64(),
            "tokens": pa.int32(),
            "text_hash": pa.uint64(),
            "lang_guessed": pa.bool_(),
        }
    )


class TokenDigest:
    """Of the ids and where documents end, however they are batched."""

    def __init__(self) -> None:
        self._ids, self._lengths = xxhash.xxh3_128(), xxhash.xxh3_128()

    def add(self, lists: pa.Array) -> None:
        self._ids.update(flat_ids(lists).data)
        self._lengths.update(np.diff(lists.offsets.to_numpy()).astype("<i8").data)

    def hex(self) -> str:
        return xxhash.xxh3_128_hexdigest(self._ids.digest() + self._lengths.digest())


def flat_ids(lists: pa.Array) -> NDArray[Any]:
    ids: NDArray[Any] = lists.flatten().to_numpy()
    return ids


def file_hash(path: Location) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()


class HashedFile(io.RawIOBase):
    """Hashes what is written, so that a shard need not be fetched back."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.sha256, self.size = file, hashlib.sha256(), 0

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.sha256.update(content)
        self.size += len(content)
        return self._file.write(content)


class ShardWriter:
    def __init__(self, file: Any, schema: pa.Schema) -> None:
        self.documents = self.tokens = 0
        self.digest = TokenDigest()
        self._pending: list[pa.RecordBatch] = []  # without their ids
        self._place = schema.get_field_index("input_ids")
        self._ids = IdBuffer(ROW_GROUP_TOKENS + 2 * SLICE, f"u{schema.types[self._place].value_type.byte_width}")
        self._writer = Writer(file, schema, with_statistics=["lang", "source"])

    @property
    def room(self) -> NDArray[Any]:
        """Where the next rows' ids are best written."""
        return self._ids.room

    def add(self, rows: pa.RecordBatch) -> None:
        ids = flat_ids(rows["input_ids"])
        self.digest.add(rows["input_ids"])
        self.documents += len(rows)
        self.tokens += len(ids)
        self._ids.add(ids)
        self._pending.append(rows.remove_column(self._place))
        if self._ids.size >= ROW_GROUP_TOKENS:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            rows = pa.concat_batches(self._pending)
            lists = id_lists(self._ids.ids, np.append(0, np.cumsum(rows["tokens"].to_numpy())))
            self._writer.write_group(rows.add_column(self._place, "input_ids", lists))
        self._pending, self._ids.size = [], 0

    def finish(self, footer: dict[bytes, bytes]) -> None:
        self.flush()
        self._writer.finish(footer)
