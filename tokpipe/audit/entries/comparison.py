"""Finding a vocabulary's entries in another, whatever the families of the two."""

import string
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

import polars as pl

from tokpipe.audit.entries.conventions import Conventions
from tokpipe.audit.entries.table import Entries, Entry, Kind, as_text


class _Meaning(NamedTuple):
    """What an id stands for, in a form that both vocabularies share."""

    id: int
    text: bytes
    is_stand_in: bool  # another entry of its vocabulary may spell the same, and is the usual one


# Each entry gets one partner at most. The surest likeness comes first, and the others pair what it leaves.
_LIKENESSES: tuple[Callable[[_Meaning], Hashable], ...] = (
    lambda meaning: (meaning.text, meaning.is_stand_in, meaning.id),
    lambda meaning: (meaning.text, meaning.is_stand_in),
    lambda meaning: meaning.text,
)


def with_comparison(table: pl.DataFrame, own: Entries, other: Entries) -> pl.DataFrame:
    """Add `other_id`, the id that each entry has in the other, and `other_token`, what the other has at its id."""
    partners = _partners(own, other)
    others_by_id = {entry.id: as_text(entry.stored) for entry in other.all}
    return table.with_columns(
        pl.Series("other_id", [partners.get(entry.id) for entry in own.all], pl.Int64),
        pl.Series("other_token", [others_by_id.get(entry.id) for entry in own.all], pl.String),
    )


def marks_differ(own: Entries, other: Entries) -> bool:
    """Return whether two vocabularies show an entry's place in a word in different ways."""
    first, second = own.conventions, other.conventions
    return first.marks != second.marks or first.implies_spaces != second.implies_spaces


def _partners(own: Entries, other: Entries) -> dict[int, int]:
    """Return the other's id for each own id whose entry both have."""
    translates = marks_differ(own, other)
    own_left = _meanings(own, translates)
    others_left = _meanings(other, translates)
    partners = {}
    for likeness in _LIKENESSES:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for meaning in others_left:
            waiting[likeness(meaning)].append(meaning.id)
        for meaning in own_left:
            if alike := waiting.get(likeness(meaning)):
                partners[meaning.id] = alike.popleft()
        taken = set(partners.values())
        own_left = [meaning for meaning in own_left if meaning.id not in partners]
        others_left = [meaning for meaning in others_left if meaning.id not in taken]
    return partners


def _meanings(entries: Entries, translates: bool) -> list[_Meaning]:
    meanings = []
    for entry in entries.all:
        if translates and entry.kind is Kind.ORDINARY:
            meanings.append(_with_spaces_for_marks(entry, entries.conventions))
        else:
            meanings.append(_Meaning(entry.id, entry.stored, is_stand_in=entry.kind is Kind.FALLBACK))
    return meanings


def _with_spaces_for_marks(entry: Entry, conventions: Conventions) -> _Meaning:
    """Spell an entry as a vocabulary without marks would: `the` with a space before it, and `##ing` as `ing`."""
    text = entry.unmarked
    if conventions.ends_word(entry.stored):
        text += b" "
    if not conventions.implies_spaces:
        return _Meaning(entry.id, text, is_stand_in=False)
    continues = conventions.continues_word(entry.stored)
    if _is_a_word_anywhere(entry.text):
        return _Meaning(entry.id, text, is_stand_in=continues)
    return _Meaning(entry.id, text if continues else b" " + text, is_stand_in=False)


def _is_a_word_anywhere(text: str | None) -> bool:
    """Return whether a text is punctuation or a Chinese character, which WordPiece takes alone with no space before."""
    if text is None or len(text) > 1:
        return False
    is_punctuation = text in string.punctuation or unicodedata.category(text).startswith("P")
    return is_punctuation or "IDEOGRAPH-" in unicodedata.name(text, "")
