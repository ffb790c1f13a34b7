"""Telling a user what a tokenizer changes in text, which the ids then no longer have."""

from tokpipe.errors import TextRefusedError
from tokpipe.tokenizer.engine import Engine

# By what is lost: two texts that differ in just that.
_PROBES = {
    "line breaks": ("a\nb", "a b"),
    "tabs": ("a\tb", "a b"),
    "indentation and runs of blanks": ("a    b", "a b"),
    "capitals": ("The", "the"),
    "accents": ("café", "cafe"),
    "variants of characters, such as ² and ﬁ": ("ﬁ²", "fi2"),
}


def notes_on_changes(engine: Engine) -> list[str]:
    """Return a note on the differences between texts that a tokenizer does not keep, if there are such."""
    lost = [] if engine.keeps_most_text else differences_lost(engine)
    if not lost:
        return []
    return [f"It changes text, and decoding cannot undo that. It loses: {'; '.join(lost)}."]


def differences_lost(engine: Engine) -> list[str]:
    """Return the differences between texts that a tokenizer does not keep, in words."""
    try:
        return [name for name, texts in _PROBES.items() if _give_same_ids(engine, *texts)]
    except TextRefusedError:
        return []


def _give_same_ids(engine: Engine, text: str, other: str) -> bool:
    ids = engine.encode_text(text).tolist()
    return engine.vocabulary.unknown_id not in ids and ids == engine.encode_text(other).tolist()
