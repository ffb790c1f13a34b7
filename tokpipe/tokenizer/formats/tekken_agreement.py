"""Comparing a tokenizer.json with the tekken.json beside it. Neither is parsed whole, which would double the load."""

import binascii
import re

from tokpipe.tokenizer.formats.parsing import peek_object
from tokpipe.tokenizer.formats.tokenizer_json import flat_steps
from tokpipe.tokenizer.patterns.sets import Dialect
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.dialects import translate
from tokpipe.tokenizer.vocabulary import Vocabulary

_BASE64 = rb"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_ENTRY = re.compile(rb'"rank"\s*:\s*(\d{1,9})\s*,\s*"token_bytes"\s*:\s*"(%b)"' % _BASE64)
_ENTRY_SIZE = 200  # bytes, which hold any usual entry
_SAMPLED_ENTRIES = 500


def disagreement(tekken: bytes, tokenizer_json: bytes, vocabulary: Vocabulary) -> str:
    """Say what a tekken file has otherwise than a tokenizer.json with this vocabulary. Empty if nothing is found."""
    config = peek_object(tekken, "config") or {}
    pattern = config.get("pattern")
    reserved = config.get("default_num_special_tokens")
    size = config.get("default_vocab_size")
    if not (isinstance(pattern, str) and isinstance(reserved, int) and isinstance(size, int)):
        return ""  # it is no tekken file, and it is not the file in use
    if _patterns_of(tokenizer_json) != [_usual_spelling(pattern, "tiktoken")]:
        return "another split pattern"
    if size > vocabulary.size:  # a tokenizer.json may have more, as tokens are added to it
        return f"{size:,} entries, not {vocabulary.size:,}"
    for rank, token in _some_entries(tekken):
        token_id = reserved + rank
        if 0 <= token_id < size and vocabulary.entry_bytes.entry(token_id) != token:
            return f"another token for the id {token_id}"
    return ""


def _patterns_of(tokenizer_json: bytes) -> list[str]:
    steps = flat_steps("pre_tokenizer", peek_object(tokenizer_json, "pre_tokenizer"))
    patterns = [(step.get("pattern") or {}).get("Regex") for step in steps]
    return [_usual_spelling(pattern, "tokenizers") for pattern in patterns if pattern]


def _usual_spelling(pattern: str, dialect: Dialect) -> str:
    return splits.escape_breaks(translate(splits.recognise(pattern, dialect, keeps_rest=True), "tiktoken"))


def _some_entries(tekken: bytes) -> list[tuple[int, bytes]]:
    """Return ranks with their tokens, from places that are spread evenly over the file."""
    step = len(tekken) // _SAMPLED_ENTRIES + 1
    found = (_ENTRY.search(tekken, start, start + step + _ENTRY_SIZE) for start in range(0, len(tekken), step))
    return [(int(entry[1]), binascii.a2b_base64(entry[2])) for entry in found if entry]
