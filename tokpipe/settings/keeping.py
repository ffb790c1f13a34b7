"""The fields of a record that encode carries into the shards, each as a column."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokpipe.settings.kinds import Kind, text

# The types of a kept column.
STRING = "string"
INT = "int"
FLOAT = "float"
BOOL = "bool"
JSON = "json"  # lists and objects, as their JSON text
ANY = "any"  # every value, as its text
KEPT_TYPES = (STRING, INT, FLOAT, BOOL, JSON, ANY)

MOST_KEPT_FIELDS = 100
DATASET_COLUMN = "dataset"  # which no shard stores. An export gives it the name of each document's dataset
# No kept column may have one of these names.
OWN_COLUMNS = (
    *("id", "lang", "input_ids", "source", "position", "bytes", "tokens", "text_hash", "lang_guessed"),
    "loss_mask",
    DATASET_COLUMN,
)

_KEPT_FIELD = re.compile(rf"((?P<name>[^=]*)=)?(?P<field>.*?)(:(?P<type>{'|'.join(KEPT_TYPES)}))?", re.DOTALL)


class KeptField(NamedTuple):
    """One value of --keep."""

    name: str  # of its column
    field: str
    type: str | None  # None until it is inferred
    is_inferred: bool = False  # or else the user stated the type

    @classmethod
    def parse(cls, typed: str) -> "KeptField":
        """Parse [NAME=]FIELD[:TYPE]."""
        match = _KEPT_FIELD.fullmatch(typed)
        if not match or not match["field"] or match["name"] == "":
            raise ValueError("a field, such as url, score:float or origin=meta.source")
        return cls(match["name"] or match["field"], match["field"], match["type"])

    def __str__(self) -> str:
        name = "" if self.name == self.field else f"{self.name}="
        type_suffix = f":{self.type}" if self.type else ""
        return f"{name}{self.field}{type_suffix}"


def list_kept(types: Mapping[str, str]) -> str:
    """Return some kept columns with their types, for a person."""
    return ", ".join(f"{name} ({kept_type})" for name, kept_type in types.items())


def _parse_kept_field(value: Any) -> str:
    return str(KeptField.parse(text("FIELD").parse(value)))


KEPT_FIELD = Kind("[NAME=]FIELD[:TYPE]", _parse_kept_field, many=True)
