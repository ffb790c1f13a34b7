"""The index of an export: Arrow files that say where each document lies in its split, and where it came from."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.tracing import KEPT
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.storage.locations import Location

INDEX_SCHEMA = pa.schema(
    {
        "offset": pa.int64(),  # the places before the document in its split, but for the padding of earlier files
        "tokens": pa.int32(),
        "id": pa.string(),
        "lang": pa.string(),
        "source": pa.string(),
        "record": pa.int64(),
    }
)
# Best-fit packing stores a document's last sequence apart from the whole rows before it.
REST_OFFSET = "rest_offset"
BEST_FIT_INDEX_SCHEMA = INDEX_SCHEMA.append(pa.field(REST_OFFSET, pa.int64()))
# Where there are examples, the stored ids do not tell what --after compares: one may be cut, or have other marks.
FINGERPRINT = "fingerprint"
FINGERPRINT_FIELD = pa.field(FINGERPRINT, pa.list_(pa.uint64(), 2))


def with_origins(schema: pa.Schema, kept_schema: pa.Schema) -> pa.Schema:
    """Return the schema of an index that also has each document's dataset, and any kept columns as one struct."""
    schema = schema.append(pa.field(DATASET_COLUMN, pa.string()))
    return schema.append(pa.field(KEPT, pa.struct(kept_schema))) if kept_schema else schema


def about_documents(rows: pa.Table) -> pa.Table:
    """Return those of some columns that tell a user of the documents."""
    return rows.select([*INDEX_SCHEMA.names, *(name for name in (DATASET_COLUMN, KEPT) if name in rows.column_names)])


def for_index(rows: pa.Table) -> pa.Table:
    """Return those of some columns that an index may have."""
    about = about_documents(rows)
    return about.append_column(FINGERPRINT, rows[FINGERPRINT]) if FINGERPRINT in rows.column_names else about


def head_lengths(lengths: NDArray[np.int64], row_length: int) -> NDArray[np.int64]:
    """Return how many tokens of each document come before its rest."""
    return (lengths - 1) // row_length * row_length


def index_name(split: str, number: int) -> str:
    return f"index/{split}_{number:05}.arrow"


def index_writer(file: BinaryIO, schema: pa.Schema) -> pa.ipc.RecordBatchFileWriter:
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    return pa.ipc.new_file(file, schema, options=options)


def read_index(path: Location, padded_before: int = 0, first_batch: int = 0) -> Iterator[pa.Table]:
    """Yield the rows of an index file, a batch at a time. The padding of earlier files is added to their offsets."""
    with path.open("rb") as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        for number in range(first_batch, reader.num_record_batches):
            batch = reader.get_batch(number)
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            for name in columns.keys() & {"offset", REST_OFFSET}:
                columns[name] = columns[name].to_numpy() + padded_before
            yield pa.table(columns)
