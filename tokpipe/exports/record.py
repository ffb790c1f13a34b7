"""export.json: what an export holds, and how it was made. It is written last."""

import json
from typing import Any

from tokpipe.errors import InputError, UsageError
from tokpipe.storage.locations import Location

FORMAT, VERSION = "tokpipe-export", 1
RECORD = "export.json"


def read_record(folder: Location) -> dict[str, Any] | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise ValueError
        if record["format_version"] > VERSION:
            raise UsageError(f"{path} has format version {record['format_version']}. Upgrade tokpipe to read it.")
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not tokpipe's. Remove it and export again.") from None
    return record
