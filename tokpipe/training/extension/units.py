"""Cutting text into the units that a base of characters is extended within.

Such a base has no split: it was trained on words, and so none of its merges happens to span two. New merges are kept
within words in the same way, and the saved tokenizer gets no split either.
"""

import re
from collections.abc import Iterable, Sequence

from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.tokenizer_json import (
    Json,
    added_token_json,
    as_content,
    as_one_step,
    flat_steps,
    split_step,
)
from tokpipe.tokenizer.loading import Stored
from tokpipe.tokenizer.vocabulary import AddedToken

_BLANK = "[▁ ]?"
_LETTERS = _BLANK + "[\\p{L}\\p{M}\u200c\u200d]+"  # the two joiners stand within Persian and Sinhala words
_SYMBOLS = _BLANK + r"[^\s▁\p{L}\p{N}]+"
_ANY_CHARACTER = r"[\s\S]"  # so no new entry is a run of white space
_NUMBER_ENTRY = re.compile("(?P<blank>[▁ ]?)(?P<digits>[0-9]+)")


def unit_splitter(document: Json, added: Sequence[AddedToken]) -> Tokenizer:
    """Return a tokenizer that prepares text as a file with these added tokens does, and cuts it into units."""
    added_names = {token.text for token in added}
    numbers = _number_pattern(name for name in document["model"]["vocab"] if name not in added_names)
    pattern = "|".join([_LETTERS, _SYMBOLS, numbers, _ANY_CHARACTER])
    steps = [*flat_steps("pre_tokenizer", document.get("pre_tokenizer")), split_step(pattern)]
    splitter = document | {
        "added_tokens": [added_token_json(token) for token in added],
        "pre_tokenizer": as_one_step("pre_tokenizer", steps),
        "post_processor": None,
        "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},  # it encodes nothing, and is sent to each worker
    }
    return Tokenizer(Stored(as_content(splitter)), "units")


def _number_pattern(names: Iterable[str]) -> str:
    """Return the pattern of as many digits as an entry has at most, with a blank before them only if some entry has."""
    numbers = [match for match in map(_NUMBER_ENTRY.fullmatch, names) if match]
    longest = max((len(number["digits"]) for number in numbers), default=1)
    blank = _BLANK if any(number["blank"] for number in numbers) else ""
    return rf"{blank}\p{{N}}{{1,{longest}}}"
