"""The show verb. A plain text needs neither Arrow nor the chat code, so those are imported only for what does."""

import json
from collections.abc import Sequence
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.log import about
from tokpipe.settings.examples import Examples
from tokpipe.settings.tokenizers import Showing
from tokpipe.text.showing import visible_token
from tokpipe.text.strings import is_string, not_a_string
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.tokenizer import distinct_names


def show(
    tokenizers: Sequence[Tokenizer], text: Any, showing: Showing, examples: Examples | None, *, as_list: bool
) -> dict[str, Any]:
    """Return a text's ids, and its tokens as a person can read them. In a list, each tokenizer gets its counts too."""
    if examples and isinstance(text, dict | list):
        text = _as_json(text)
    if not is_string(text):
        raise not_a_string(text)
    if not as_list:
        (tokenizer,) = tokenizers
        return _show_one(tokenizer, text, showing, examples)
    results = []
    for name, tokenizer in zip(distinct_names(tokenizers), tokenizers, strict=True):
        with about(name):
            shown = _show_one(tokenizer, text, showing, examples)
        unknown = shown["ids"].count(engine_of(tokenizer).vocabulary.unknown_id)
        changed = not examples and tokenizer.decode(shown["ids"]) != text
        counts = {"tokenizer": name, "count": len(shown["ids"]), "unknown": unknown, "changed": changed}
        results.append(counts | shown)
    return {"tokenizers": results}


def _as_json(record: dict[str, Any] | list[Any]) -> str:
    try:
        return json.dumps(record)
    except (TypeError, ValueError) as error:
        raise UsageError(f"A record must hold only what JSON can ({error}).") from None


def _show_one(tokenizer: Tokenizer, text: str, showing: Showing, examples: Examples | None) -> dict[str, Any]:
    summary: dict[str, Any]
    if examples:
        from tokpipe.encoding.shown_record import encode_record

        summary = encode_record(text, examples, tokenizer, allow_special=showing.allow_special)
    else:
        summary = {"ids": tokenizer.encode(text, allow_special=showing.allow_special)}
    summary["tokens"] = [visible_token(tokenizer.token_bytes(number)) for number in summary["ids"]]
    summary["engine"] = tokenizer.engine
    if showing.steps:
        from tokpipe.tokenizer.merges import replay_merges

        summary["steps"] = replay_merges(tokenizer, text)
    return summary
