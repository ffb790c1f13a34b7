"""What the workers write: a stretch of a split's tokens with the index of its documents, or a companion file."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.layout import LOSS_MASK
from tokpipe.dataset.lists import bounds_of, flat_values
from tokpipe.exports.checksums import ChecksumWriter, Staged, with_checksum
from tokpipe.exports.excerpts import Excerpt, TokenBatch
from tokpipe.exports.formats.base import DataFile, Format
from tokpipe.exports.index import for_index, index_writer
from tokpipe.exports.metadata import Checksum
from tokpipe.exports.portions import token_column_names
from tokpipe.exports.spilling import tables_of
from tokpipe.exports.stretches import Stretch
from tokpipe.storage.files import sync
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output


class WrittenStretch(NamedTuple):
    """What was written for a stretch. Where documents are kept whole, it starts and ends where documents do."""

    data_file: Location
    checksum: Checksum  # of what it wrote there
    index_file: Staged
    mask_file: Staged | None  # if the format keeps the loss mask apart
    offset: int  # in tokens alone
    tokens: int
    padded: int  # between its tokens
    documents: int  # that start in it


def write_stretch(output: Output, export_format: Format, index_schema: pa.Schema, stretch: Stretch) -> WrittenStretch:
    """Write a stretch to a data file and an index file in the scratch folder."""
    data_path = stretch.shared_file or output.private_path()
    index_path = output.private_path()
    mask_path = output.private_path() if export_format.has_mask and export_format.mask_file_name else None
    offset = stretch.end
    tokens = 0
    padded = 0
    documents = 0
    with data_path.open("r+b" if stretch.shared_file else "wb") as data_file:
        if stretch.shared_file:
            data_file.seek(stretch.start * export_format.dtype.itemsize)
        checked_file = ChecksumWriter(data_file)
        with (
            export_format.writer(checked_file, stretch.tokens) as write,
            index_path.open("wb") as index_file,
            index_writer(index_file, index_schema) as index,
            mask_path.open("wb") if mask_path else contextlib.nullcontext() as mask_file,
        ):
            for excerpt in export_format.arranged(_excerpts(stretch, export_format)):
                write(excerpt.batch)
                if mask_file:
                    mask_file.write(excerpt.batch.columns[LOSS_MASK].data)
                index.write_table(excerpt.index_rows.select(index_schema.names))
                offset = min(offset, excerpt.offset)
                tokens += excerpt.tokens
                padded += excerpt.padding
                documents += len(excerpt.index_rows)
    for path in filter(None, (data_path, index_path, mask_path)):
        sync(path)
    return WrittenStretch(
        data_file=data_path,
        checksum=checked_file.checksum(),
        index_file=with_checksum(index_path),
        mask_file=with_checksum(mask_path) if mask_path else None,
        offset=offset,
        tokens=tokens,
        padded=padded,
        documents=documents,
    )


def _excerpts(stretch: Stretch, export_format: Format) -> Iterator[Excerpt]:
    """Yield the tokens of a stretch, table by table."""
    table_start = stretch.portions_start
    for table in tables_of(stretch.portions):
        document_bounds = table_start + bounds_of(table["tokens"])
        excerpt = _excerpt(table, document_bounds, stretch, export_format)
        if excerpt is not None:
            yield excerpt
        table_start = int(document_bounds[-1])
        if table_start >= stretch.end:
            return


def _excerpt(
    table: pa.Table, document_bounds: NDArray[np.int64], stretch: Stretch, export_format: Format
) -> Excerpt | None:
    """Cut a stretch's tokens out of a table, if it has any. `document_bounds` are offsets in the split."""
    table_start = int(document_bounds[0])
    document_starts = document_bounds[:-1]
    # A document belongs to the stretch in which it starts.
    first_row, stop_row = np.searchsorted(document_starts, [stretch.start, stretch.end])
    if export_format.documents_straddle_files:
        start = max(stretch.start, table_start)
        end = min(stretch.end, int(document_bounds[-1]))
    else:
        start = int(document_bounds[first_row])
        end = int(document_bounds[stop_row])
    if start >= end:
        return None

    whole_columns = {name: flat_values(table[name].combine_chunks()) for name in token_column_names(table)}
    whole_columns = export_format.rearrange(whole_columns)
    columns = {name: values[start - table_start : end - table_start] for name, values in whole_columns.items()}
    batch = TokenBatch(columns, document_starts=document_starts[first_row:stop_row] - start)
    index_rows = for_index(table.add_column(0, "offset", [document_starts]))
    return Excerpt(start, end - start, batch, index_rows.slice(first_row, stop_row - first_row))


class CompanionTask(NamedTuple):
    """A file that is to stand beside a data file."""

    name: str
    suffix: str  # by which the format knows it
    data_file: DataFile

    def __str__(self) -> str:
        return self.name


def write_companion(output: Output, export_format: Format, task: CompanionTask) -> Staged:
    """Write a companion file in the scratch folder."""
    make_content = export_format.companions()[task.suffix]
    return with_checksum(output.stage(make_content(task.data_file)))
