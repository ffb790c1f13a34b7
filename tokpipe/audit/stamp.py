"""The settings that a report's stamp hashes. A setting that is added later must not change the hash."""

import dataclasses
from typing import Any

from tokpipe.settings.fields import Settings, definitions

# The first release hashed these whatever their values, and its stamps must still match.
_FIRST_SETTINGS = {
    *("paths", "text_field", "id_field", "lang_field", "lang", "lang_from_path", "detect_lang", "input_list"),
    *("input_format", "text_unit", "separator", "encoding", "delimiter", "quotes"),
    *("on_error", "max_rejected", "max_document_size"),
    *("words", "word_sample", "seed", "align", "reference", "baselines", "context_window", "model_width", "curve_size"),
    *("max", "max_drift", "compare_to"),
}


def stamped(settings: Settings) -> dict[str, Any]:
    """Return the values of some settings, without the later settings that have their defaults."""
    values = dataclasses.asdict(settings)
    for definition in definitions(type(settings)):
        if definition.name not in _FIRST_SETTINGS and values[definition.name] == definition.parse(definition.default):
            del values[definition.name]
    return values
