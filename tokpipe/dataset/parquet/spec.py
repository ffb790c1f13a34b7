"""The numbers that Parquet gives to its enums and to the fields of its structs, as far as they are used here.

The names are those of parquet.thrift. They are plain ints, not enums, as pages are read in a hot loop.
"""

import zlib

MAGIC = b"PAR1"
FORMAT_VERSION = 2
ZSTD = 6  # of CompressionCodec
LENGTH_BYTES = 4  # of the length before a page's levels, before a string and after the footer
BIT_PACKED_GROUP = 8  # values that the RLE encoding packs together


class Type:
    BOOLEAN = 0
    INT32 = 1
    INT64 = 2
    FLOAT = 4
    DOUBLE = 5
    BYTE_ARRAY = 6


class ConvertedType:
    UTF8 = 0
    LIST = 3
    UINT_8 = 11
    UINT_16 = 12
    UINT_32 = 13
    UINT_64 = 14
    INT_8 = 15
    INT_16 = 16


class Repetition:
    OPTIONAL = 1
    REPEATED = 2


class Encoding:
    PLAIN = 0
    RLE = 3
    RLE_DICTIONARY = 8


class PageType:
    DATA_PAGE = 0
    DICTIONARY_PAGE = 2


# The fields of each struct, from the footer down.


class FileMetaData:
    VERSION = 1
    SCHEMA = 2
    NUM_ROWS = 3
    ROW_GROUPS = 4
    KEY_VALUE_METADATA = 5
    CREATED_BY = 6
    COLUMN_ORDERS = 7


class KeyValue:
    KEY = 1
    VALUE = 2


class ColumnOrder:
    TYPE_ORDER = 1


class SchemaElement:
    TYPE = 1
    REPETITION_TYPE = 3
    NAME = 4
    NUM_CHILDREN = 5
    CONVERTED_TYPE = 6
    LOGICAL_TYPE = 10


class LogicalType:
    STRING = 1
    LIST = 3
    INTEGER = 10


class IntType:
    BIT_WIDTH = 1
    IS_SIGNED = 2


class RowGroup:
    COLUMNS = 1
    TOTAL_BYTE_SIZE = 2
    NUM_ROWS = 3
    FILE_OFFSET = 5
    TOTAL_COMPRESSED_SIZE = 6


class ColumnChunk:
    FILE_OFFSET = 2
    META_DATA = 3


class ColumnMetaData:
    TYPE = 1
    ENCODINGS = 2
    PATH_IN_SCHEMA = 3
    CODEC = 4
    NUM_VALUES = 5
    TOTAL_UNCOMPRESSED_SIZE = 6
    TOTAL_COMPRESSED_SIZE = 7
    DATA_PAGE_OFFSET = 9
    DICTIONARY_PAGE_OFFSET = 11
    STATISTICS = 12


class Statistics:
    NULL_COUNT = 3
    MAX_VALUE = 5
    MIN_VALUE = 6


class PageHeader:
    TYPE = 1
    UNCOMPRESSED_PAGE_SIZE = 2
    COMPRESSED_PAGE_SIZE = 3
    CRC = 4
    DATA_PAGE_HEADER = 5
    DICTIONARY_PAGE_HEADER = 7


class DataPageHeader:
    NUM_VALUES = 1
    ENCODING = 2
    DEFINITION_LEVEL_ENCODING = 3
    REPETITION_LEVEL_ENCODING = 4


class DictionaryPageHeader:
    NUM_VALUES = 1
    ENCODING = 2


def page_checksum(compressed: bytes | memoryview) -> int:
    """Return a page's CRC-32 as its header holds it: as a signed number."""
    sign_bit = 1 << 31
    return (zlib.crc32(compressed) ^ sign_bit) - sign_bit
