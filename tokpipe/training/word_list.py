"""The domain words that --word and --word-list give."""

from pathlib import Path

from tokpipe.errors import UsageError
from tokpipe.settings import Training
from tokpipe.text.decoding import decode_text


def domain_words(settings: Training) -> list[str]:
    """Return the words in the order in which they are given, each once."""
    listed = _read_word_list(settings.word_list) if settings.word_list else []
    if settings.whole_words:  # a whole word has no blank at its edge
        listed = [word.strip() for word in listed]
    return list(dict.fromkeys([*settings.word, *listed]))


def _read_word_list(path: str) -> list[str]:
    """Return the lines that are not blank. They are not stripped, as a space may be part of a word."""
    try:
        text = decode_text(Path(path).read_bytes())
    except (FileNotFoundError, UnicodeDecodeError) as error:
        raise UsageError(f"--word-list {path} cannot be read ({error}). Give a local UTF-8 file.") from None
    return [line for line in text.splitlines() if line.strip()]
