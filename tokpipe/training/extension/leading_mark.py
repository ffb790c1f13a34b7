"""Adding words to a tokenizer that puts ▁ before a text, so that no blank appears beside them.

The ▁ has three forms. Metaspace `first` puts it before the whole text, which added tokens do not disturb. A Prepend
normalizer and Metaspace `always` put it after each added token too, so that "art." would come back as "art .". There,
words are matched after normalizing, and the normalizer puts the ▁: see `tokenizer/normalize/lone_words.py`.
"""

from collections.abc import Sequence

from tokpipe.tokenizer.formats.sentencepiece_file import MARK
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson, as_one_step, flat_steps
from tokpipe.tokenizer.normalize.base import Normalizers
from tokpipe.tokenizer.normalize.lone_words import lone_words_step
from tokpipe.tokenizer.normalize.reading import read_normalizers
from tokpipe.tokenizer.pretokenize.metaspace import mark_and_scheme

PREPEND = {"type": "Prepend", "prepend": MARK}
MARK_BLANKS = {"type": "Replace", "pattern": {"String": " "}, "content": MARK}
# Metaspace puts no ▁ before a text that starts with a blank.
_DROP_SECOND_MARK = {"type": "Replace", "pattern": {"Regex": rf"\A{MARK}(?={MARK})"}, "content": ""}


def normalizer_marks(document: Json) -> bool:
    """Tell whether a tokenizer.json's normalizer puts ▁ before a text."""
    return PREPEND in flat_steps("normalizer", document.get("normalizer"))


def with_words(document: Json, words: Sequence[str]) -> Json:
    """Return a tokenizer.json that gives the same ids, and can take these words as added tokens.

    If `normalizer_marks` holds for it, they must be listed as normalized.
    """
    document = _with_mark_in_normalizer(document)
    if not normalizer_marks(document):
        return document
    normalizer = Normalizers(tuple(read_normalizers(TokenizerJson(document, vocab={}, added=(), names=[]))))
    normalized = [normalizer.normalize_string(word).removeprefix(MARK) for word in words]
    steps = [*flat_steps("normalizer", document["normalizer"]), lone_words_step(filter(None, normalized))]
    return document | {"normalizer": as_one_step("normalizer", steps)}


def _with_mark_in_normalizer(document: Json) -> Json:
    """Return a tokenizer.json in which the normalizer puts the ▁ that Metaspace `always` did."""
    first, *others = flat_steps("pre_tokenizer", document.get("pre_tokenizer")) or [{}]
    if first.get("type") != "Metaspace" or mark_and_scheme(first) != (MARK, "always"):
        return document
    if any(token["normalized"] for token in document.get("added_tokens") or []):  # which would then need a ▁ to match
        return document
    normalizers = [*flat_steps("normalizer", document.get("normalizer")), PREPEND, MARK_BLANKS, _DROP_SECOND_MARK]
    splits = first.get("split") is not False
    metaspace = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "never", "split": splits}
    return document | {
        "normalizer": as_one_step("normalizer", normalizers),
        "pre_tokenizer": as_one_step("pre_tokenizer", [metaspace, *others]),
    }
