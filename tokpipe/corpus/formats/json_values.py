"""What a JSON record means: from the value that Python's json module gives to a document."""

import contextlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus import kept
from tokpipe.corpus.chunks import BadRecordError, Document
from tokpipe.corpus.formats.field_names import FieldNames, first_label, language_like
from tokpipe.corpus.formats.fields import no_such_field
from tokpipe.corpus.kept import NO_VALUE, RawColumn, RawValue

_SURROGATE = re.compile("[\ud800-\udfff]")  # json has joined the pairs, so any that is left stands alone
_REPLACEMENT = "\ufffd"
_MISSING = object()  # unlike None, which is a null


class _Number(str):
    """A number as the file spells it, so that an id such as 1.10 stays what it is."""


def _parse_integer(digits: str) -> _Number:
    return _Number("0" if digits == "-0" else digits)


class _Fraction(float):
    """A number that a template can reckon with, and that is spelled as in the file if it is an id or a kept field."""

    def __init__(self, spelled: str) -> None:
        self.spelled = spelled


DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_parse_integer)
_EXAMPLE_DECODER = json.JSONDecoder(parse_float=_Fraction)


def decoder_for(fields: FieldNames) -> json.JSONDecoder:
    return _EXAMPLE_DECODER if fields.example else DECODER


_TYPE_NAMES = {type(None): "null", bool: "a boolean", list: "an array", dict: "an object", str: "a string"}


def document_of(value: Any, fields: FieldNames, may_have_surrogates: bool) -> Document:
    """Return the document in a value that `decoder_for` gave, or raise BadRecordError."""
    if not isinstance(value, dict):
        reason = f"it is {type_name(value)}, not an object"
        if isinstance(value, list):
            reason += " (for a file that is one array, give --input-format json)"
        raise BadRecordError(reason)
    kept_values = [raw_value(_look_up(value, name, fields)) for name in fields.kept]
    identifier = _as_label(_look_up(value, fields.id, fields))
    if fields.example:
        values = _example_values(value, fields)
        return Document("", identifier, _language_of(value, fields), kept=kept_values, example_values=values)
    text = _look_up(value, fields.text, fields)
    if text is _MISSING:
        raise BadRecordError(no_such_field(fields.text, dict(_dotted_items(value))), may_hold_for_all=True)
    if type(text) is not str:  # a _Number would pass isinstance
        raise BadRecordError(f"the field {fields.text!r} is {type_name(text)}, not text")
    repaired = 0
    if may_have_surrogates or "." in fields.text:  # JSON in a string has escapes of its own
        text, repaired = without_surrogates(text)
    return Document(text, identifier, _language_of(value, fields), repaired, kept_values)


def _example_values(record: dict[str, Any], fields: FieldNames) -> dict[str, Any]:
    values = {}
    required = fields.required
    for name in fields.example_names:
        value = _look_up(record, name, fields) if "." in name else record.get(name, _MISSING)
        if value is not _MISSING:
            values[name] = value
        elif name in required:
            flag = required[name]
            is_further_prompt = name != fields.text and flag == required[fields.text]
            if not is_further_prompt:
                raise BadRecordError(no_such_field(name, dict(_dotted_items(record)), flag), may_hold_for_all=True)
    return values


def value_in_string(content: str | None, inside: str, fields: FieldNames) -> Any:
    """Return an example's field, which is called `inside` in the JSON object that a string may hold."""
    value = _look_up(_object_in(content, fields), inside, fields)
    return None if value is _MISSING else value


def without_surrogates(text: str) -> tuple[str, int]:
    """Return a text with U+FFFD for each lone surrogate, and their number."""
    return _SURROGATE.subn(_REPLACEMENT, text)


def raw_value(value: Any) -> RawValue:
    """Return the value of a kept field, from one that `DECODER` or Arrow gave."""
    if value is _MISSING or value is None or _is_nan(value):
        return NO_VALUE
    if type(value) is str:
        return RawValue(_SURROGATE.sub(_REPLACEMENT, value), kept.TEXT)
    if isinstance(value, bool):
        kind = kept.BOOLEAN
    elif isinstance(value, _Number | int | float):
        kind = kept.NUMBER
    else:
        kind = kept.NESTED
    return RawValue(_SURROGATE.sub(_REPLACEMENT, _as_json(value)), kind)


def kept_in_string(content: str | None, inside: str, fields: FieldNames) -> RawValue:
    """Return a kept field, which is called `inside` in the JSON object that a string may hold."""
    return raw_value(_look_up(_object_in(content, fields), inside, fields))


def kept_in_strings(strings: pa.Array, inside: str, fields: FieldNames) -> RawColumn:
    """Do what `kept_in_string` does, for some large strings."""
    contents = strings.view(pa.large_binary()).fill_null(b"").to_pylist()
    return RawColumn.of_values([kept_in_string(one.decode(errors="replace"), inside, fields) for one in contents])


def _as_json(value: Any) -> str:
    """Return a value as JSON, with its numbers as they were spelled."""
    if isinstance(value, _Number):
        return str(value)
    if isinstance(value, _Fraction):
        return value.spelled
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(str(key))}: {_as_json(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "null" if _is_nan(value) else json.dumps(value, ensure_ascii=False, default=str)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def language_like_field(value: Any, fields: FieldNames) -> str | None:
    """Return a field that seems to hold the language of a record which has none in the fields that are read."""
    if not isinstance(value, dict) or _language_of(value, fields):
        return None
    names = [name for name, item in _dotted_items(value) if type(_first_member(item)) is str and item]
    return language_like(names, fields)


def field_in_string(content: str | None, inside: str, fields: FieldNames, *, name: str) -> str | None:
    """Return the field `name`, which is called `inside` in the JSON object that a string may hold."""
    found = _look_up(_object_in(content, fields), inside, fields)
    if name == fields.text:
        return _as_label(found) if type(found) is str else None
    return _as_label(found) if name == fields.id else _as_language(found, name, fields)


def field_in_strings(strings: pa.Array, inside: str, fields: FieldNames, *, name: str) -> pa.Array:
    """Do what `field_in_string` does, for some large strings. Only those that may have the field are parsed."""
    last_key = inside.rpartition(".")[2]
    is_spelled_one_way = last_key.replace("_", "").isalnum() and last_key.isascii()
    may_have_it = pc.match_substring(strings, f'{last_key}"' if is_spelled_one_way else "{").fill_null(False)
    contents = strings.filter(may_have_it).view(pa.large_binary()).to_pylist()
    found = [field_in_string(content.decode(errors="replace"), inside, fields, name=name) for content in contents]
    return pc.replace_with_mask(pa.nulls(len(strings), strings.type), may_have_it, pa.array(found, strings.type))


def _language_of(record: dict[str, Any], fields: FieldNames) -> str | None:
    if fields.lang_keys.isdisjoint(record):
        return None

    def value_of(name: str) -> str | None:
        if name not in record and name.partition(".")[0] not in record:  # as with most of the usual fields
            return None
        return _as_language(_look_up(record, name, fields), name, fields)

    return first_label(fields.langs, value_of)


def _as_language(value: Any, name: str, fields: FieldNames) -> str | None:
    if fields.looks_inside:
        value = _first_member(value)
    return _as_label(value) if type(value) is str or fields.takes_any_value(name) else None


def _first_member(value: Any) -> Any:
    """Return a list's first member, which is a detector's best guess; and any other value as it is."""
    return next(iter(value), None) if isinstance(value, list) else value


def _look_up(record: dict[str, Any], name: str, fields: FieldNames) -> Any:
    """Return the value of a key as it is written, dots and all; or else of the nested field that it spells."""
    as_written = record.get(name, _MISSING)
    if as_written is not _MISSING and as_written is not None:
        return as_written
    nested: Any = record
    for key in name.split("."):
        if fields.looks_inside and isinstance(nested, str):
            nested = _object_in(nested, fields)
        if not isinstance(nested, dict) or key not in nested:
            return as_written
        nested = nested[key]
    return nested


def _object_in(content: str | None, fields: FieldNames) -> dict[str, Any]:
    """Return the JSON object that a string holds, which is empty if it holds none."""
    if content and content.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return dict(decoder_for(fields).decode(content))
    return {}


def _dotted_items(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the names and values of a record's fields, as a.b for a nested one."""
    for key, value in record.items():
        if isinstance(value, dict) and value:
            for inner_name, inner_value in _dotted_items(value):
                yield f"{key}.{inner_name}", inner_value
        else:
            yield key, value


def _as_label(value: Any) -> str | None:
    """Return any value as an id or a language. One that is no string or number is written as JSON."""
    if value is _MISSING or value is None:
        return None
    if isinstance(value, _Fraction):
        return value.spelled
    label = str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub(_REPLACEMENT, label)


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "a number")
