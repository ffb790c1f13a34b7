"""The step behind each standard normalizer."""

import functools
from collections.abc import Callable

from tokpipe.tokenizer.normalize import characters
from tokpipe.tokenizer.normalize.base import Normalizer
from tokpipe.tokenizer.normalize.composing import NormalForm

_MAKERS: dict[str, Callable[[], Normalizer]] = {
    "nfc": lambda: NormalForm("NFC"),
    "nfkc": lambda: NormalForm("NFKC"),
    "nfd": lambda: NormalForm("NFD"),
    "nfkd": lambda: NormalForm("NFKD"),
    "lowercase": characters.lowercase,
    "strip-punctuation": lambda: characters.dropping("punctuation"),
}


@functools.cache
def rule_named(name: str) -> Normalizer:
    """Return a normalizer's step, whose tables are built on first use."""
    return _MAKERS[name]()
