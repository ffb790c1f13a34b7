"""The rule behind each standard normalizer."""

import functools

from tokpipe.tokenizer.normalize import composing, replacing
from tokpipe.tokenizer.normalize.rewriting import Rule

_MAKERS = {
    "nfc": composing.nfc,
    "nfkc": composing.nfkc,
    "lowercase": replacing.lowercase,
    "strip-punctuation": replacing.strip_punctuation,
}


@functools.cache
def rule_named(name: str) -> Rule:
    """Return a normalizer's rule, whose tables are built on first use."""
    return _MAKERS[name]()
