"""Finding the training.json of a tokenizer that tokpipe has trained."""

import json
from typing import Any

from tokpipe.storage.locations import Location
from tokpipe.storage.owners import Owner

TrainingRecord = dict[str, Any]  # the content of training.json
DRAWN_DOCUMENTS = "drawn_documents"  # its key for what text/drawn_documents.py writes. The first release had none


def read_record_beside(file: Location, fingerprint: str) -> TrainingRecord | None:
    """Return the record in the folder of a tokenizer's file, if there is one that describes this tokenizer."""
    try:
        record: TrainingRecord = json.loads((file.parent / Owner.TOKENIZER.json_file).read_bytes())
        is_its_own = record["format"] == Owner.TOKENIZER.format_name and record["fingerprint"] == fingerprint
    except (FileNotFoundError, PermissionError, IsADirectoryError, ValueError, LookupError, TypeError):
        return None
    return record if is_its_own else None
