"""The index of an export: Arrow files that say where each document lies in its split, and where it came from."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from tokpipe.storage.locations import Location

INDEX_SCHEMA = pa.schema(
    {
        "offset": pa.int64(),  # the tokens before the document, in its split
        "tokens": pa.int32(),
        "id": pa.string(),
        "lang": pa.string(),
        "source": pa.string(),
        "record": pa.int64(),
    }
)


def index_name(split: str, number: int) -> str:
    return f"index/{split}_{number:05}.arrow"


def index_writer(file: BinaryIO) -> pa.ipc.RecordBatchFileWriter:
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    return pa.ipc.new_file(file, INDEX_SCHEMA, options=options)


def read_index(path: Location) -> Iterator[pa.Table]:
    """Yield the rows of an index file, a batch at a time."""
    with path.open("rb") as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        for k in range(reader.num_record_batches):
            yield pa.table(reader.get_batch(k))
