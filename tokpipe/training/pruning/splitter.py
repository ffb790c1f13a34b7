"""The tokenizer that cuts the sample into words."""

import re

from tokpipe.kernels.arrays import Array
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.sentencepiece_file import MARK
from tokpipe.tokenizer.formats.tokenizer_json import as_one_step, split_step
from tokpipe.tokenizer.models.character_bpe import CharacterBpe
from tokpipe.tokenizer.models.unigram import Unigram
from tokpipe.training.pruning.source import Source
from tokpipe.training.pruning.writing import make_tokenizer

_BEFORE_MARK = re.compile(f"([^{MARK}]){MARK}")


def make_splitter(source: Source, must_stay: Array) -> Tokenizer:
    """Return a tokenizer with the base's pre-tokens, or with parts of them that are encoded just as in the whole.

    It has few entries, as it is sent to every worker. SentencePiece takes a whole text as one pre-token, and no two
    would be counted as the same. So those are cut before each blank that no entry joins to the character before it.
    """
    model = source.model
    may_cut = isinstance(model, Unigram) or (isinstance(model, CharacterBpe) and not model.ignore_merges)
    steps = source.file.steps("pre_tokenizer")
    cuts_at_blanks = any(step["type"] == "Metaspace" and step.get("split") is not False for step in steps)
    if not may_cut or cuts_at_blanks:
        return make_tokenizer(source, must_stay, source.tokenizer.name)
    given = source.file.document.get("pre_tokenizer")
    by_word = split_step(_word_pattern(source))
    pre_tokenizer = as_one_step("pre_tokenizer", [given, by_word] if given else [by_word])
    return make_tokenizer(source, must_stay, source.tokenizer.name, pre_tokenizer)


def _word_pattern(source: Source) -> str:
    joined = {character for name in source.file.vocab for character in _BEFORE_MARK.findall(name)}
    if not joined:
        return f"{MARK}*[^{MARK}]+|{MARK}+"
    escaped = "".join(rf"\x{{{ord(character):X}}}" for character in sorted(joined))
    return f"{MARK}*(?:[{escaped}]{MARK}*|[^{MARK}])+|{MARK}+"
