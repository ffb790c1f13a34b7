"""What a tokenizer's file says of its entries beyond their bytes.

This is read from the file and not from the stages, since a tokenizer that runs on another library has none.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tokpipe.tokenizer import Engine
from tokpipe.tokenizer.file_names import SENTENCEPIECE_FILE, TOKENIZER_JSON
from tokpipe.tokenizer.formats import sentencepiece_file
from tokpipe.tokenizer.formats.parsing import collector_paused, parse_json
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.bpe.model import bpe_of
from tokpipe.tokenizer.vocabulary import BYTE_PIECES

_MODELS_OF_WORDS = ("WordPiece", "WordLevel")
_STEPS_THAT_KEEP_BLANKS = ("Metaspace", "ByteLevel")


class WordMarks(NamedTuple):
    """What a model writes on an entry to give its place in a word. Most models have neither mark."""

    continuing: bytes = b""  # before an entry that goes on a word, as in ##ing
    ending: bytes = b""  # after one that ends a word, as in ing</w>


@dataclass(frozen=True)
class Conventions:
    """How to read a vocabulary's entries."""

    added_ids: frozenset[int]  # of the tokens that were put in by hand, and not learned
    fallback_ids: frozenset[int] = frozenset()  # of the bytes that spell a character which has no entry
    marks: WordMarks = field(default_factory=WordMarks)
    matches_from_word_start: bool = False  # so an entry without a mark can only start a word
    implies_spaces: bool = False  # no entry holds the space before a word, so one that starts a word stands for it
    literal_texts: Mapping[int, bytes] = field(default_factory=dict)  # by id, where a ▁ is itself and no space

    def continues_word(self, entry: bytes) -> bool:
        """Return whether an entry has the mark of those that go on a word. The mark alone is just text."""
        mark = self.marks.continuing
        return bool(mark) and entry.startswith(mark) and entry != mark

    def ends_word(self, entry: bytes) -> bool:
        mark = self.marks.ending
        return bool(mark) and entry.endswith(mark) and entry != mark

    def text_of(self, entry_id: int, entry: bytes) -> bytes:
        """Return the bytes of a text that an entry stands for, which are without its marks."""
        text = self.literal_texts.get(entry_id, entry)
        if self.continues_word(text):
            text = text.removeprefix(self.marks.continuing)
        if self.ends_word(text):
            text = text.removesuffix(self.marks.ending)
        return text


def conventions_of(engine: Engine) -> Conventions:
    """Return the conventions of any tokenizer."""
    files = engine.definition.files
    if bpe_of(engine):
        return Conventions(engine.added_ids)
    if SENTENCEPIECE_FILE in files:
        return _of_sentencepiece(files[SENTENCEPIECE_FILE])
    return _of_tokenizer_json(files[TOKENIZER_JSON])


def _of_sentencepiece(content: bytes) -> Conventions:
    file = sentencepiece_file.parse(content)
    return Conventions(
        added_ids=frozenset(file.ids_of(sentencepiece_file.Kind.USER_DEFINED).values()),
        fallback_ids=frozenset(file.ids_of(sentencepiece_file.Kind.BYTE).values()),
        matches_from_word_start=file.algorithm is sentencepiece_file.Algorithm.WORD,
    )


def _of_tokenizer_json(content: bytes) -> Conventions:
    with collector_paused():
        file = TokenizerJson.from_document(parse_json(content))
    continuing = file.model.get("continuing_subword_prefix") or ""
    ending = file.model.get("end_of_word_suffix") or ""
    is_of_words = file.model_type in _MODELS_OF_WORDS
    keeps_blanks = any(step["type"] in _STEPS_THAT_KEEP_BLANKS for step in file.steps("pre_tokenizer"))
    implies_spaces = (is_of_words or bool(continuing)) and not keeps_blanks
    return Conventions(
        added_ids=frozenset(token.id for token in file.added),
        fallback_ids=frozenset(file.vocab[name] for name in BYTE_PIECES if name in file.vocab),
        marks=WordMarks(continuing.encode(), ending.encode()),
        matches_from_word_start=is_of_words,
        implies_spaces=implies_spaces,
        literal_texts=_names_with_blank_mark(file) if implies_spaces else {},
    )


def _names_with_blank_mark(file: TokenizerJson) -> dict[int, bytes]:
    return {entry_id: name.encode() for name, entry_id in file.vocab.items() if sentencepiece_file.MARK in name}
