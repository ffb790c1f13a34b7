"""Arrow's types as the elements of a Parquet schema."""

import pyarrow as pa

from tokpipe.dataset.parquet.spec import ConvertedType, IntType, LogicalType, Repetition, SchemaElement, Type
from tokpipe.dataset.parquet.thrift import Byte, Struct

_PLAIN_TYPES = {
    pa.bool_(): Type.BOOLEAN,
    pa.int32(): Type.INT32,
    pa.int64(): Type.INT64,
    pa.float32(): Type.FLOAT,
    pa.float64(): Type.DOUBLE,
}
# These are stored as INT32 or INT64, with a note of what they are.
_ANNOTATED_INTEGERS = {
    pa.int8(): ConvertedType.INT_8,
    pa.int16(): ConvertedType.INT_16,
    pa.uint8(): ConvertedType.UINT_8,
    pa.uint16(): ConvertedType.UINT_16,
    pa.uint32(): ConvertedType.UINT_32,
    pa.uint64(): ConvertedType.UINT_64,
}


def schema_elements(schema: pa.Schema) -> list[Struct]:
    """Return the elements of a file's schema: its root, then those of each column."""
    elements: list[Struct] = [{SchemaElement.NAME: b"schema", SchemaElement.NUM_CHILDREN: len(schema)}]
    for field in schema:
        elements += column_elements(field.name, field.type)
    return elements


def column_elements(name: str, arrow_type: pa.DataType) -> list[Struct]:
    """Return the elements that describe a column, from the outermost to the one that holds its values."""
    if not pa.types.is_list(arrow_type):
        return [_value_element(name, arrow_type)]
    outer = {
        SchemaElement.REPETITION_TYPE: Repetition.OPTIONAL,
        SchemaElement.NAME: name.encode(),
        SchemaElement.NUM_CHILDREN: 1,
        SchemaElement.CONVERTED_TYPE: ConvertedType.LIST,
        SchemaElement.LOGICAL_TYPE: {LogicalType.LIST: {}},
    }
    repeated = {
        SchemaElement.REPETITION_TYPE: Repetition.REPEATED,
        SchemaElement.NAME: b"list",
        SchemaElement.NUM_CHILDREN: 1,
    }
    return [outer, repeated, _value_element("element", arrow_type.value_type)]


def _value_element(name: str, arrow_type: pa.DataType) -> Struct:
    annotation: Struct = {}
    if arrow_type == pa.string():
        stored_type = Type.BYTE_ARRAY
        annotation[SchemaElement.CONVERTED_TYPE] = ConvertedType.UTF8
        annotation[SchemaElement.LOGICAL_TYPE] = {LogicalType.STRING: {}}
    elif arrow_type in _ANNOTATED_INTEGERS:
        stored_type = Type.INT64 if arrow_type.bit_width == 64 else Type.INT32
        integer = {
            IntType.BIT_WIDTH: Byte(arrow_type.bit_width),
            IntType.IS_SIGNED: pa.types.is_signed_integer(arrow_type),
        }
        annotation[SchemaElement.CONVERTED_TYPE] = _ANNOTATED_INTEGERS[arrow_type]
        annotation[SchemaElement.LOGICAL_TYPE] = {LogicalType.INTEGER: integer}
    else:
        stored_type = _PLAIN_TYPES[arrow_type]
    return {
        SchemaElement.TYPE: stored_type,
        SchemaElement.REPETITION_TYPE: Repetition.OPTIONAL,
        SchemaElement.NAME: name.encode(),
        **annotation,
    }
