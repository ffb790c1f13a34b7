"""Domain words under BERT's normalizer."""

from collections.abc import Sequence

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson
from tokpipe.tokenizer.normalize.base import Normalizers
from tokpipe.tokenizer.normalize.reading import read_normalizers
from tokpipe.tokenizer.vocabulary import AddedToken


def as_normalized(words: Sequence[AddedToken], document: Json) -> list[AddedToken]:
    """Return the words as the normalizer of a tokenizer.json leaves them, each once, to be matched after it."""
    normalizer = Normalizers(tuple(read_normalizers(TokenizerJson.from_document(document))))
    by_text = {}
    for word in words:
        text = normalizer.normalize_string(word.text)
        if not text.strip():
            raise UsageError(f"The word {word.text!r} never occurs once the text is normalized. Leave it out.")
        by_text[text] = word._replace(text=text, normalized=True)
    return list(by_text.values())


def warn_of_cut_words(words: Sequence[AddedToken]) -> None:
    """Warn if a word may be matched within another, which WordPiece cannot put together again."""
    for word in words:
        if not word.single_word and (word.text[0].isalnum() or word.text[-1].isalnum()):
            log.warning(
                "A word that has %r in it will be cut there, and decode with blanks. --whole-words prevents that.",
                word.text,
            )
            return
