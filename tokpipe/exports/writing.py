"""What a worker does with a stretch of a split's tokens: write them, and an index of the documents that start there."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.parquet import writer as parquet
from tokpipe.dataset.shard import flat_ids
from tokpipe.exports.formats import FORMATS, llmc_header
from tokpipe.exports.order import Piece
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output, sync
from tokpipe.text.arrays import id_lists

INDEX = pa.schema(
    {
        "offset": pa.int64(),
        "tokens": pa.int32(),
        **dict.fromkeys(("id", "lang", "source"), pa.string()),
        "record": pa.int64(),
    }
)
ROW_GROUP_TOKENS = 1 << 21

Sink = Callable[[NDArray[Any], NDArray[np.int64]], object]  # takes ids, and the places among them where documents start


class Stretch(NamedTuple):
    start: int
    end: int
    first: int  # the offset at which the pieces begin
    pieces: list[Piece]
    shared: Location | None  # a file for the whole split, in which it has its place

    def __str__(self) -> str:
        return f"tokens {self.start:,} to {self.end:,}"


class Written(NamedTuple):
    data: Location
    index_file: Location
    offset: int
    tokens: int
    documents: int  # that start here


@dataclass(frozen=True)
class Writer:
    output: Output
    format: str
    dtype: np.dtype[Any]
    eos_first: bool
    length: int
    pad_id: int | None

    def __call__(self, stretch: Stretch) -> Written:
        data, index = stretch.shared or self.output.private_path(), self.output.private_path()
        first, tokens, documents = stretch.end, 0, 0
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with (
            data.open("r+b" if stretch.shared else "wb") as file,
            self._sink(file, stretch) as write,
            index.open("wb") as index_file,
            pa.ipc.new_file(index_file, INDEX, options=options) as index_writer,
        ):
            for offset, ids, table in self._runs(stretch):
                write(ids, table["offset"].to_numpy() - offset)
                index_writer.write_table(table)
                first, tokens, documents = min(first, offset), tokens + len(ids), documents + len(table)
        sync(data)
        sync(index)
        return Written(data, index, first, tokens, documents)

    def _runs(self, stretch: Stretch) -> Iterator[tuple[int, NDArray[Any], pa.Table]]:
        """Ids with their offset, and the documents that start among them."""
        offset = stretch.first
        for table in (table for piece in stretch.pieces for table in piece.tables()):
            ids = flat_ids(table["input_ids"].combine_chunks())
            bounds = offset + np.append(0, np.cumsum(table["tokens"].to_numpy(), dtype=np.int64))
            low, high = np.searchsorted(bounds[:-1], [stretch.start, stretch.end])
            whole = FORMATS[self.format].whole_documents
            start, end = bounds[[low, high]] if whole else np.clip([stretch.start, stretch.end], offset, bounds[-1])
            if start < end:
                ids = np.roll(ids, 1) if self.eos_first else ids  # every document ends in the same EOS
                rows = table.add_column(0, "offset", [bounds[:-1]]).select(INDEX.names).slice(low, high - low)
                yield int(start), ids[start - offset : end - offset].astype(self.dtype, copy=False), rows
            if (offset := int(bounds[-1])) >= stretch.end:
                return

    @contextlib.contextmanager
    def _sink(self, file: BinaryIO, stretch: Stretch) -> Iterator[Sink]:
        if self.format == "packed":
            packer = _Packer(file, self.dtype, self.length)
            yield packer.add
            packer.finish(self.pad_id)
            return
        if stretch.shared:
            file.seek(stretch.start * self.dtype.itemsize)
        if self.format == "llmc":
            file.write(llmc_header(stretch.end - stretch.start, self.dtype))
        yield lambda ids, starts: file.write(ids.data)


class _Packer:
    def __init__(self, file: BinaryIO, dtype: np.dtype[Any], length: int) -> None:
        self._length, self._ids, self._starts = length, np.zeros(0, dtype), np.zeros(0, np.int64)
        lists = {"input_ids": pa.from_numpy_dtype(dtype), "document_starts": pa.int32(), "seq_lengths": pa.int32()}
        self._schema = pa.schema({name: pa.list_(kind) for name, kind in lists.items()})
        self._writer = parquet.Writer(file, self._schema)

    def add(self, ids: NDArray[Any], starts: NDArray[np.int64]) -> None:
        self._starts, self._ids = np.append(self._starts, starts + len(self._ids)), np.append(self._ids, ids)
        group = self._length * max(1, ROW_GROUP_TOKENS // self._length)
        while len(self._ids) >= group:
            self._write(group, group)

    def finish(self, pad_id: int | None) -> None:
        real = len(self._ids) - (len(self._ids) % self._length if pad_id is None else 0)
        self._ids = np.append(self._ids, np.full(-real % self._length, pad_id or 0, self._ids.dtype))
        if real:
            self._write(real + -real % self._length, real)
        self._writer.finish()

    def _write(self, size: int, real: int) -> None:
        """`size` ids, of which those past `real` are padding."""
        edges, starts = np.arange(0, size + 1, self._length), self._starts[self._starts < real]
        cuts = np.union1d(edges[:-1], starts)
        columns = [
            id_lists(self._ids[:size], edges),
            id_lists((starts % self._length).astype(np.int32), np.searchsorted(starts, edges)),
            id_lists(np.diff(cuts, append=real).astype(np.int32), np.searchsorted(cuts, edges)),
        ]
        self._writer.write_group(pa.record_batch(columns, schema=self._schema))
        self._ids, self._starts = self._ids[size:], self._starts[len(starts) :] - size


def read_index(path: Location) -> Iterator[pa.Table]:
    with path.open("rb") as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        yield from (pa.table(reader.get_batch(k)) for k in range(reader.num_record_batches))
