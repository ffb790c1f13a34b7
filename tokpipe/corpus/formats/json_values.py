"""What a JSON record means: from the value that Python's json module gives to a document."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tokpipe.corpus.chunks import BadRecordError, Document
from tokpipe.corpus.formats.fields import FieldNames, no_such_field

_SURROGATE = re.compile("[\ud800-\udfff]")  # json has joined the pairs, so any that is left stands alone
_REPLACEMENT = "\ufffd"
_MISSING = object()  # unlike None, which is a null


class _Number(str):
    """A number as the file spells it, so that an id such as 1.10 stays what it is."""


def _parse_integer(digits: str) -> _Number:
    return _Number("0" if digits == "-0" else digits)


DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_parse_integer)

_TYPE_NAMES = {type(None): "null", bool: "a boolean", list: "an array", dict: "an object", str: "a string"}


def document_of(value: Any, fields: FieldNames, may_have_surrogates: bool) -> Document:
    """Return the document in a value that `DECODER` gave, or raise BadRecordError."""
    if not isinstance(value, dict):
        reason = f"it is {_type_name(value)}, not an object"
        if isinstance(value, list):
            reason += " (for a file that is one array, give --input-format json)"
        raise BadRecordError(reason)
    text = _look_up(value, fields.text)
    if text is _MISSING:
        raise BadRecordError(no_such_field(fields.text, _dotted_names(value)))
    if type(text) is not str:  # a _Number would pass isinstance
        raise BadRecordError(f"the field {fields.text!r} is {_type_name(text)}, not text")
    repaired = 0
    if may_have_surrogates:
        text, repaired = _SURROGATE.subn(_REPLACEMENT, text)
    return Document(text, _as_label(_look_up(value, fields.id)), _as_label(_look_up(value, fields.lang)), repaired)


def _look_up(record: dict[str, Any], name: str | None) -> Any:
    """Return the value of a key as it is written, dots and all; or else of the nested field that it spells."""
    if name is None:
        return _MISSING
    as_written = record.get(name, _MISSING)
    if as_written is not _MISSING and as_written is not None:
        return as_written
    nested: Any = record
    for key in name.split("."):
        if not isinstance(nested, dict) or key not in nested:
            return as_written
        nested = nested[key]
    return nested


def _dotted_names(record: dict[str, Any]) -> Iterator[str]:
    """Yield the names of a record's fields, as a.b for a nested one."""
    for key, value in record.items():
        if isinstance(value, dict) and value:
            for inner in _dotted_names(value):
                yield f"{key}.{inner}"
        else:
            yield key


def _as_label(value: Any) -> str | None:
    """Return any value as an id or a language. One that is no string or number is written as JSON."""
    if value is _MISSING or value is None:
        return None
    label = str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub(_REPLACEMENT, label)


def _type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "a number")
