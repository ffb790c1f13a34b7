"""Parquet and Arrow IPC."""

import contextlib
import itertools
import math
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.chunks import (
    BadRecordError,
    Chunk,
    Columns,
    Record,
    is_valid,
    match_name,
    no_such_field,
    wanted_fields,
)
from tokpipe.corpus.plan import Findings, Span
from tokpipe.kernels.parse.framing import PLAIN, TOO_LONG, Frames
from tokpipe.settings import Corpus
from tokpipe.storage.compression import DamagedError

PARQUET_MAGIC, ARROW_MAGIC, CONTINUATION = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
MOST_ROWS = 2048  # per read: a dictionary-encoded column can be far larger than its metadata says
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())

Field = list[str] | None  # the names down to a column, through structs


@dataclass
class Rows:
    """Parses a chunk whose data is the text, id and language as arrays of bytes."""

    text_field: str
    noun: str = "row"

    def columns(self, chunk: Chunk) -> Columns | None:
        columns = Columns(*(column.view(pa.large_string()) for column in chunk.data))
        return columns if not columns.text.null_count and all(map(is_valid, columns)) else None

    def record(self, chunk: Chunk, index: int) -> Record:
        text, *labels = (column[index].as_py() for column in chunk.data)
        if text is None:
            raise BadRecordError(f"the field {self.text_field!r} is null, not text")
        try:
            identifier, lang = (None if label is None else _spell(label) for label in labels)
            return Record(text.decode(), identifier, lang)
        except UnicodeDecodeError as error:
            raise BadRecordError(f"byte {error.start + 1:,} of the text is not valid UTF-8") from None


def _spell(value: Any) -> str:
    if not isinstance(value, bytes):
        return str(value) if not isinstance(value, uuid.UUID) else value.urn.removeprefix("urn:uuid:")
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


@contextlib.contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise DamagedError(f"is not a whole {kind} file ({str(error).strip()})") from None


def _find_field(fields: Any, name: str | None) -> Field:
    if name is None:
        return None
    names = [field.name for field in fields]
    if (place := match_name(name, names)) is not None:
        return [names[place]]
    outer, _, inner = name.partition(".")
    place = match_name(outer, names) if inner else None
    if place is None or not pa.types.is_struct(fields[place].type):
        return None
    below = _find_field(fields[place].type, inner)
    return below and [names[place], *below]


def _field_names(fields: Any) -> Iterator[str]:
    for field in fields:
        nested = pa.types.is_struct(field.type)
        yield from (f"{field.name}.{inner}" for inner in _field_names(field.type)) if nested else [field.name]


def _find_fields(schema: pa.Schema, corpus: Corpus) -> list[Field]:
    fields = [_find_field(schema, name) for name in wanted_fields(corpus)]
    if fields[0] is None:
        raise BadRecordError(no_such_field(corpus.text_field, _field_names(schema)), fatal=True)
    kind = schema
    for name in fields[0]:
        kind = kind.field(name).type
    if (kind.value_type if pa.types.is_dictionary(kind) else kind) not in (*_TEXT_TYPES, pa.null()):
        raise BadRecordError(f"the field {corpus.text_field!r} holds {kind}, not text (see --text-field)", fatal=True)
    return fields


def _as_bytes(batch: pa.RecordBatch, field: Field) -> pa.Array:
    if field is None:
        return pa.nulls(len(batch), pa.large_binary())
    column = pc.struct_field(batch[field[0]], field[1:]) if field[1:] else batch[field[0]]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in _TEXT_TYPES:
        return column.cast(pa.large_binary())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.large_string()).cast(pa.large_binary())
    return pa.array([None if value is None else _spell(value) for value in column.to_pylist()], pa.large_binary())


def _chunks(
    batch: pa.RecordBatch, fields: list[Field], span: Span, corpus: Corpus, size: int, first: int, stored: float
) -> Iterator[Chunk]:
    columns = [_as_bytes(batch, field) for field in fields]
    sizes = pc.binary_length(columns[0]).fill_null(0).to_numpy()
    ends = np.cumsum(sizes)
    low = 0
    while low < len(batch):
        before = ends[low] - sizes[low]
        high = max(low + 1, int(np.searchsorted(ends, before + size, "right")))
        marks = np.where(sizes[low:high] > corpus.max_document_size, TOO_LONG, PLAIN).astype(np.uint8)
        frames = Frames(ends[low:high] - sizes[low:high], ends[low:high], np.arange(high - low), marks)
        # A copy, as a slice would take the whole batch along to another worker.
        data = [pa.concat_arrays([column[low:high]]) for column in columns]
        share = round(stored * (high - low) / len(batch))
        yield Chunk(
            span.source, Rows(corpus.text_field), data, frames, 0, first + low, int(ends[high - 1] - before), share
        )
        low = high


def _group_starts(metadata: Any, size: int) -> list[int]:
    """An offset for each row group, in proportion to the groups' sizes; writers' own offsets can be wrong."""
    sizes = [metadata.row_group(group).total_byte_size + 1 for group in range(metadata.num_row_groups)]
    return [int(before) * size // sum(sizes) for before in np.cumsum([0, *sizes])] if sizes else [size]


def read_parquet(raw: BinaryIO, span: Span, corpus: Corpus, size: int, findings: Findings) -> Iterator[Chunk]:
    import pyarrow.parquet as pq  # with it come Arrow's file systems and ssl, which most runs never need

    options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
    with _reading("Parquet"), pq.ParquetFile(raw, **options) as file:
        fields = _find_fields(file.schema_arrow, corpus)
        names = sorted({field[0] for field in fields if field})
        starts = _group_starts(file.metadata, span.source.size)
        first = 1
        for group, (start, end) in enumerate(itertools.pairwise(starts)):
            about = file.metadata.row_group(group)
            wanted = about.num_rows if span.start <= start < span.stop else 0
            if span.windows:
                overlap = sum(max(0, min(end, high) - max(start, low)) for low, high in span.windows)
                wanted = math.ceil(about.num_rows * overlap / max(1, end - start))
                # Among many row groups, their starts are spread well enough.
                findings.from_start |= 0 < wanted < about.num_rows and len(starts) - 1 < len(span.windows)
            rows = max(1, min(MOST_ROWS, wanted, size * about.num_rows // max(1, about.total_byte_size)))
            batches = file.iter_batches(rows, [group], names, use_threads=False) if wanted else iter(())
            done = 0
            while done < wanted:
                batch = next(batches, None)
                if batch is None:
                    raise DamagedError(f"has fewer rows in row group {group} than its footer says")
                batch = batch[: wanted - done]
                stored = (end - start) * len(batch) / about.num_rows
                yield from _chunks(batch, fields, span, corpus, size, first + done, stored)
                done += len(batch)
            first += about.num_rows


def read_arrow(file: BinaryIO, span: Span, corpus: Corpus, size: int) -> Iterator[Chunk]:
    with _reading("Arrow"):
        is_file = file.read(len(ARROW_MAGIC)) == ARROW_MAGIC
        file.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=False)
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file, options=options)
        fields = _find_fields(reader.schema, corpus)
        first, offset = 1, 0
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate()
            for column in batch.columns:  # offsets come straight from the file, and kernels trust them
                if column.type in (pa.string(), pa.large_string()):
                    column = column.view(pa.binary() if column.type == pa.string() else pa.large_binary())
                column.validate(full=True)
            yield from _chunks(batch, fields, span, corpus, size, first, file.tell() - offset)
            first, offset = first + len(batch), file.tell()
        # A stream that is cut between two batches, or has another behind it, reads without complaint.
        if not is_file and (file.tell() == offset or file.read(1)):
            raise DamagedError("does not end with its Arrow stream's end mark, so it is cut short or has more behind")
