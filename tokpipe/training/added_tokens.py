"""The tokens that are given and not learned: the domain words and the special tokens."""

from collections.abc import Collection, Sequence

from tokpipe.errors import UsageError
from tokpipe.log import log
from tokpipe.settings import Training
from tokpipe.settings.training import BPE
from tokpipe.tokenizer.models.bpe import CHARACTERS
from tokpipe.tokenizer.normalize import normalize_string
from tokpipe.tokenizer.vocabulary import AddedToken
from tokpipe.training.word_list import domain_words

_NO_ID = 0  # ids are given when the number of merges is known


def added_tokens(settings: Training) -> list[AddedToken]:
    """Return the domain words and then the special tokens, as yet without ids."""
    words = dict.fromkeys(_as_matched(word, settings) for word in domain_words(settings))
    is_normalized = bool(settings.normalize)
    if settings.whole_words:
        _check_whole_words(words)
    added = [
        AddedToken(word, _NO_ID, special=False, normalized=is_normalized, single_word=settings.whole_words)
        for word in words
    ]
    added += [AddedToken(text, _NO_ID, special=True) for text in settings.special_tokens]
    check_distinct(added)
    return added


def check_distinct(added: Sequence[AddedToken]) -> None:
    if len({token.text for token in added}) < len(added):
        raise UsageError("A domain word is also a special token. Give it as one of the two.")


def _check_whole_words(words: Collection[str]) -> None:
    if not words:
        raise UsageError("--whole-words is for domain words, and none is given. Give --word or --word-list.")
    for word in words:
        # The edge of " dog" is before its blank, so it would not be found in "a dog".
        if word != word.strip():
            raise UsageError(f"With --whole-words, {word!r} would not match beside another word. Leave its blank out.")


def _as_matched(given: str, settings: Training) -> str:
    """Return a domain word as it stands in normalized text, or refuse it if it cannot be a token."""
    word = _normalized(given, settings.normalize) if settings.normalize else given
    if settings.model == BPE and word in CHARACTERS.values():
        raise UsageError(f"The word {given!r} is how tokenizer.json spells a byte. Leave it out.")
    return word


def _normalized(given: str, normalizers: Sequence[str]) -> str:
    # Without its punctuation a word would be another word, as C# would be C. So such a word is refused.
    respelling = [name for name in normalizers if name != "strip-punctuation"]
    word = normalize_string(given, respelling) if respelling else given
    if normalize_string(word, normalizers) != word:
        raise UsageError(f"The word {given!r} never occurs once the text is normalized. Respell it or leave it out.")
    return word


def warn_of_accents(added: Sequence[AddedToken]) -> None:
    """Warn of each token that has accents and consists of characters that tokenizer.json also writes bytes with."""
    byte_characters = set(CHARACTERS.values())
    for token in added:
        if not token.text.isascii() and set(token.text) <= byte_characters:
            log.warning("Hugging Face will encode %r rightly, but decode its accents as bytes.", token.text)
