"""Writing Parquet, for tables without nulls whose bulk is lists of ids.

Arrow's writer widens every id and gives it two levels, one by one, which takes longer than encoding the text did.
Here a document's levels are two runs, and its ids go to zstd as 16-bit places in a dictionary. That encoding is as old
as Parquet, so every reader has it. The numbers that stand for fields and kinds are those of parquet.thrift.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zstandard
from numpy.typing import NDArray

from tokpipe.dataset.parquet.thrift import Byte, Long, encode, varint
from tokpipe.text.arrays import id_lists, read_only
from tokpipe.version import __version__

MAGIC, CREATOR = b"PAR1", "tokpipe"
PAGE_IDS = 1 << 18
BOOLEAN, INT32, INT64, BYTE_ARRAY = 0, 1, 2, 6
OPTIONAL, REPEATED = 1, 2
PLAIN, RLE, RLE_DICTIONARY = 0, 3, 8
DATA_PAGE, DICTIONARY_PAGE = 0, 2
WIDTH, GROUP = 16, 8  # bits of a place in the dictionary, and how many are packed together
UTF8, LIST, UNSIGNED, ZSTD = 0, 3, {16: 12, 32: 13, 64: 14}, 6
# Among ids, only long matches are worth their search.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=12)

Struct = dict[int, Any]


class _Page(NamedTuple):
    kind: int
    entries: int
    encoding: int
    parts: list[Any]


class Writer:
    def __init__(self, file: Any, schema: pa.Schema, with_statistics: Sequence[str] = ()) -> None:
        self._file, self._schema, self._with_statistics = file, schema, with_statistics
        self._compressor, self._groups = zstandard.ZstdCompressor(compression_params=_COMPRESSION), list[Struct]()
        self._size = file.write(MAGIC)

    def write_group(self, rows: pa.RecordBatch) -> None:
        start, columns = self._size, [self._write_column(field, rows[field.name]) for field in self._schema]
        chunks, inflated = [{2: Long(0), 3: column} for column in columns], sum(column[6] for column in columns)
        self._groups.append(
            {1: chunks, 2: Long(inflated), 3: Long(len(rows)), 5: Long(start), 6: Long(self._size - start)}
        )

    def finish(self, metadata: Mapping[bytes, bytes] = {}) -> None:
        elements = [element for field in self._schema for element in _describe(field.name, field.type)]
        footer = {
            1: 2,
            2: [{4: b"schema", 5: len(self._schema)}, *elements],
            3: Long(sum(group[3] for group in self._groups)),
            4: self._groups,
            5: [{1: key, 2: value} for key, value in metadata.items()],
            6: f"{CREATOR} version {__version__}".encode(),
            7: [{1: {}}] * len(self._schema),  # statistics are in each type's own order
        }
        content = encode(footer)
        self._file.write(content + len(content).to_bytes(4, "little") + MAGIC)

    def _write_column(self, field: pa.Field, column: pa.Array) -> Struct:
        assert column.type == field.type and not column.null_count
        start, entries, inflated, firsts, encodings = self._size, 0, 0, dict[int, Long](), {RLE}
        for page in _list_pages(column) if pa.types.is_list(field.type) else [_plain_page(column)]:
            firsts.setdefault(page.kind, Long(self._size))
            encodings.add(page.encoding)
            entries, inflated = entries + page.entries * (page.kind == DATA_PAGE), inflated + self._write_page(page)
        path = _describe(field.name, field.type)
        about = {1: path[-1][1], 2: sorted(encodings), 3: [element[4] for element in path], 4: ZSTD}
        about |= {5: Long(entries), 6: Long(inflated), 7: Long(self._size - start), 9: firsts[DATA_PAGE]}
        if DICTIONARY_PAGE in firsts:
            about[11] = firsts[DICTIONARY_PAGE]
        if field.name in self._with_statistics:
            lowest, highest = pc.min_max(column.cast(pa.binary())).values()
            about[12] = {3: Long(0), 5: highest.as_py(), 6: lowest.as_py()}
        return about

    def _write_page(self, page: _Page) -> int:
        """Returns its size before compression."""
        plain = b"".join(page.parts)
        size, content = len(plain), self._compressor.compress(plain)
        about = {1: page.entries, 2: page.encoding}
        own = {5: about | {3: RLE, 4: RLE}} if page.kind == DATA_PAGE else {7: about}
        header = encode({1: page.kind, 2: size, 3: len(content), 4: checksum(content), **own})
        self._size += self._file.write(header) + self._file.write(content)
        return len(header) + size


def checksum(content: bytes | memoryview) -> int:
    return (zlib.crc32(content) ^ 1 << 31) - (1 << 31)  # signed


def _describe(name: str, kind: pa.DataType) -> list[Struct]:
    """Its elements in the file's schema, from the outermost."""
    named = {3: OPTIONAL, 4: name.encode()}
    if pa.types.is_list(kind):
        outer = named | {5: 1, 6: LIST, 10: {3: {}}}
        return [outer, {3: REPEATED, 4: b"list", 5: 1}, *_describe("element", kind.value_type)]
    if kind == pa.string():
        return [{1: BYTE_ARRAY, **named, 6: UTF8, 10: {1: {}}}]
    stored: Struct = {1: BOOLEAN if kind == pa.bool_() else INT64 if kind.bit_width == 64 else INT32, **named}
    if pa.types.is_unsigned_integer(kind):
        stored |= {6: UNSIGNED[kind.bit_width], 10: {10: {1: Byte(kind.bit_width), 2: False}}}
    return [stored]


def _sized(levels: bytes) -> bytes:
    return len(levels).to_bytes(4, "little") + levels


def _plain_page(column: pa.Array) -> _Page:
    if column.type == pa.string():
        sizes = pc.binary_length(column).view(pa.binary(4)).cast(pa.binary())
        joined = pc.binary_join_element_wise(sizes, column.cast(pa.binary()), b"")
        values = joined.buffers()[2][: np.frombuffer(joined.buffers()[1], np.int32)[len(joined)]]
    elif column.type == pa.bool_():
        values = np.packbits(column.to_numpy(zero_copy_only=False), bitorder="little")
    else:
        values = column.to_numpy()
    all_defined = _sized(varint(len(column) << 1) + b"\1")
    return _Page(DATA_PAGE, len(column), PLAIN, [all_defined + bytes(memoryview(values))])


def _pack(places: NDArray[Any]) -> list[Any]:
    """Their width; one run of all whole groups, which at this width are the bytes as they are; and the rest singly."""
    groups = len(places) // GROUP
    singles = (varint(1 << 1) + place.tobytes() for place in places[GROUP * groups :])
    return [bytes([WIDTH]) + (varint(groups << 1 | 1) if groups else b""), places[: GROUP * groups], b"".join(singles)]


def _with_dictionary(ids: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The distinct ids, and each id's place among them; or, if they are too many or no ids, none and the ids."""
    from tokpipe.kernels.parquet.pages import number_as_met  # loads Numba, which reading does not need

    met, places, count = np.empty(1 << WIDTH, np.uint32), np.empty(len(ids), np.uint16), 0
    if ids.dtype.kind == "u":
        numbers = np.full(1 << 16 if ids.itemsize <= 2 else int(ids.max(initial=0)) + 1, -1, np.int32)
        count = number_as_met(read_only(ids), numbers, met, places)
    return met[:count], places if count else ids


def _levels(bounds: NDArray[np.int64], start: int, stop: int) -> tuple[bytes, int]:
    from tokpipe.kernels.parquet.pages import RUN, write_levels

    repetition, definition = np.empty((2, 2 * RUN * len(bounds)), np.uint8)
    repeated, defined, entries = write_levels(bounds, start, stop, repetition, definition)
    return _sized(repetition[:repeated].tobytes()) + _sized(definition[:defined].tobytes()), entries


def _list_pages(lists: pa.Array) -> Iterator[_Page]:
    """They end where a list does, unless one list is longer than a page."""
    dictionary, values = _with_dictionary(lists.flatten().to_numpy())
    if len(dictionary):
        yield _Page(DICTIONARY_PAGE, len(dictionary), PLAIN, [dictionary])
    bounds = np.subtract(lists.offsets.to_numpy(), lists.offsets[0].as_py(), dtype=np.int64)
    row = start = 0
    while row < len(lists):
        past = int(bounds.searchsorted(start + PAGE_IDS, "right")) - 1
        edges = bounds[row : max(past, row + 1) + 1]
        stop = min(int(edges[-1]), start + PAGE_IDS)
        (levels, entries), some = _levels(edges, start, stop), values[start:stop]
        encoding, parts = (RLE_DICTIONARY, _pack(some)) if len(dictionary) else (PLAIN, [some.astype(np.uint32)])
        yield _Page(DATA_PAGE, entries, encoding, [levels, *parts])
        row, start = max(past, row), stop


def load_kernels(dtype: Any) -> None:
    list(_list_pages(id_lists(np.zeros(1, dtype), np.arange(2))))
