"""Writing Parquet, for tables whose bulk is lists of integers of up to 32 bits.

Arrow's writer widens every id and gives it two levels, one by one, which takes longer than encoding the text did.
Here a document's levels are two runs, and its ids go to zstd as 16-bit indices into a dictionary. That encoding is as
old as Parquet, so every reader has it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import zstandard

from tokpipe.dataset.parquet import spec, thrift
from tokpipe.dataset.parquet.pages import Page, pages_of
from tokpipe.dataset.parquet.schema import column_elements, schema_elements
from tokpipe.dataset.parquet.spec import (
    ColumnChunk,
    ColumnMetaData,
    ColumnOrder,
    DataPageHeader,
    DictionaryPageHeader,
    Encoding,
    FileMetaData,
    KeyValue,
    PageHeader,
    PageType,
    RowGroup,
    SchemaElement,
    Statistics,
)
from tokpipe.dataset.parquet.thrift import Long, Struct
from tokpipe.version import __version__

CREATOR = "tokpipe"
# Among ids, only long matches are worth their search.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=12)


class Writable(Protocol):
    def write(self, content: Any, /) -> int: ...


class _CompressedPage(NamedTuple):
    type: int
    num_values: int
    encoding: int
    header: bytes
    content: bytes
    uncompressed_size: int  # with the header


class Writer:
    """Writes a Parquet file, a row group at a time. `with_statistics` names columns of strings that get a range."""

    def __init__(self, file: Writable, schema: pa.Schema, with_statistics: Sequence[str] = ()) -> None:
        self._file = file
        self._schema = schema
        self._with_statistics = with_statistics
        self._compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
        self._row_groups: list[Struct] = []
        self._position = file.write(spec.MAGIC)

    def write_group(self, rows: pa.RecordBatch, copies: Mapping[str, str] = {}) -> None:
        """Write some rows as one row group.

        `copies` names the columns that `rows` leaves out, each with the one whose values it repeats. Integers of up to
        32 bits are all stored alike, so such a column gets the other's pages.
        """
        assert all(field.type == self._schema.field(field.name).type for field in rows.schema)
        start = self._position
        pages = {name: self._compress(rows[name]) for name in rows.column_names}
        columns = []
        for field in self._schema:
            name = copies.get(field.name, field.name)
            columns.append(self._write_column(field, rows[name], pages[name]))
        uncompressed_size = sum(column[ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE] for column in columns)
        row_group = {
            RowGroup.COLUMNS: [{ColumnChunk.FILE_OFFSET: Long(0), ColumnChunk.META_DATA: column} for column in columns],
            RowGroup.TOTAL_BYTE_SIZE: Long(uncompressed_size),
            RowGroup.NUM_ROWS: Long(len(rows)),
            RowGroup.FILE_OFFSET: Long(start),
            RowGroup.TOTAL_COMPRESSED_SIZE: Long(self._position - start),
        }
        self._row_groups.append(row_group)

    def finish(self, metadata: Mapping[bytes, bytes] = {}) -> None:
        """Write the footer, with these keys and values in it. The file is left open."""
        pairs = [{KeyValue.KEY: key, KeyValue.VALUE: value} for key, value in metadata.items()]
        footer = {
            FileMetaData.VERSION: spec.FORMAT_VERSION,
            FileMetaData.SCHEMA: schema_elements(self._schema),
            FileMetaData.NUM_ROWS: Long(sum(group[RowGroup.NUM_ROWS] for group in self._row_groups)),
            FileMetaData.ROW_GROUPS: self._row_groups,
            FileMetaData.KEY_VALUE_METADATA: pairs,
            FileMetaData.CREATED_BY: f"{CREATOR} version {__version__}".encode(),
            # Statistics are in each type's own order.
            FileMetaData.COLUMN_ORDERS: [{ColumnOrder.TYPE_ORDER: {}}] * len(self._schema),
        }
        content = thrift.encode(footer)
        self._file.write(content + len(content).to_bytes(spec.LENGTH_BYTES, "little") + spec.MAGIC)

    def _write_column(self, field: pa.Field, column: pa.Array, pages: list[_CompressedPage]) -> Struct:
        """Write one column of a row group, and return its ColumnMetaData."""
        start = self._position
        first_offsets: dict[int, Long] = {}  # by type of page
        encodings = {Encoding.RLE}  # that of the levels
        num_values = 0
        uncompressed_size = 0
        for page in pages:
            first_offsets.setdefault(page.type, Long(self._position))
            encodings.add(page.encoding)
            if page.type == PageType.DATA_PAGE:
                num_values += page.num_values
            uncompressed_size += page.uncompressed_size
            self._position += self._file.write(page.header)
            self._position += self._file.write(page.content)

        elements = column_elements(field.name, field.type)
        metadata = {
            ColumnMetaData.TYPE: elements[-1][SchemaElement.TYPE],
            ColumnMetaData.ENCODINGS: sorted(encodings),
            ColumnMetaData.PATH_IN_SCHEMA: [element[SchemaElement.NAME] for element in elements],
            ColumnMetaData.CODEC: spec.ZSTD,
            ColumnMetaData.NUM_VALUES: Long(num_values),
            ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE: Long(uncompressed_size),
            ColumnMetaData.TOTAL_COMPRESSED_SIZE: Long(self._position - start),
            ColumnMetaData.DATA_PAGE_OFFSET: first_offsets[PageType.DATA_PAGE],
        }
        if PageType.DICTIONARY_PAGE in first_offsets:
            metadata[ColumnMetaData.DICTIONARY_PAGE_OFFSET] = first_offsets[PageType.DICTIONARY_PAGE]
        if field.name in self._with_statistics:
            metadata[ColumnMetaData.STATISTICS] = _statistics(column)
        return metadata

    def _compress(self, column: pa.Array) -> list[_CompressedPage]:
        pages = []
        for page in pages_of(column):
            content = b"".join(page.buffers)
            compressed = self._compressor.compress(content)
            header = thrift.encode(_page_header(page, len(content), compressed))
            size = len(header) + len(content)
            pages.append(_CompressedPage(page.type, page.num_values, page.encoding, header, compressed, size))
        return pages


def _page_header(page: Page, uncompressed_size: int, compressed: bytes) -> Struct:
    header: Struct = {
        PageHeader.TYPE: page.type,
        PageHeader.UNCOMPRESSED_PAGE_SIZE: uncompressed_size,
        PageHeader.COMPRESSED_PAGE_SIZE: len(compressed),
        PageHeader.CRC: spec.page_checksum(compressed),
    }
    if page.type == PageType.DATA_PAGE:
        header[PageHeader.DATA_PAGE_HEADER] = {
            DataPageHeader.NUM_VALUES: page.num_values,
            DataPageHeader.ENCODING: page.encoding,
            DataPageHeader.DEFINITION_LEVEL_ENCODING: Encoding.RLE,
            DataPageHeader.REPETITION_LEVEL_ENCODING: Encoding.RLE,
        }
    else:
        header[PageHeader.DICTIONARY_PAGE_HEADER] = {
            DictionaryPageHeader.NUM_VALUES: page.num_values,
            DictionaryPageHeader.ENCODING: page.encoding,
        }
    return header


def _statistics(strings: pa.Array) -> Struct:
    extremes = pc.min_max(strings.cast(pa.binary()))
    return {
        Statistics.NULL_COUNT: Long(0),
        Statistics.MAX_VALUE: extremes["max"].as_py(),
        Statistics.MIN_VALUE: extremes["min"].as_py(),
    }
