"""Which entries no text is encoded as.

Under byte-level BPE, an entry is unreachable if its own text does not give it. Under the other models that would be
wrong: SentencePiece puts a space before `ing`, and `##ing` needs a word to go on. So there an entry's text is also set
beside a *guard*: a character that is part of no longer entry, and so cannot merge with the text.

An entry that comes out in any context is reachable. One that does not is unreachable only if it could be tried beside a
guard. If not, it is undecided.
"""

import itertools
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from tokpipe.audit.entries.table import Entries, Entry, Kind
from tokpipe.errors import TextRefusedError
from tokpipe.text.arrays import slices
from tokpipe.tokenizer import Engine, Tokenizer, engine_of
from tokpipe.tokenizer.models.bpe.model import bpe_of

# A pre-tokenizer may cut between characters of different sorts, so each sort has a guard of its own.
_LETTER, _NUMBER, _PUNCTUATION = "L", "N", "P"
_SORT_BY_CATEGORY = {"N": _NUMBER, "P": _PUNCTUATION, "S": _PUNCTUATION}
_HISTORIC_SCRIPTS = range(0x10000, 0x11000)  # which have characters of each sort that few vocabularies do


class _Context(NamedTuple):
    """What an entry's text is set between."""

    before: str = ""
    after: str = ""
    drops_space: bool = False  # the entry's first, as the tokenizer may put one there itself

    def around(self, text: str) -> str:
        return self.before + (text.removeprefix(" ") if self.drops_space else text) + self.after


def unreachable_column(entries: Entries) -> pl.Series:
    """Return whether each entry is unreachable. That is null if it is undecided, or not whole characters."""
    engine = engine_of(entries.tokenizer)
    with_text = [entry for entry in entries.all if entry.text is not None]
    bpe = bpe_of(engine)
    verdicts: dict[int, bool]
    if bpe and not bpe.pre_tokenizer.prefix_space:
        by_id = engine.unreachable_entries()
        assert by_id is not None
        verdicts = {entry.id: bool(by_id[entry.id]) for entry in with_text}
    else:
        verdicts = _judge_in_contexts(entries, with_text)
    return pl.Series("unreachable", [verdicts.get(entry.id) for entry in entries.all], pl.Boolean)


def unreachable_ids(tokenizer: Tokenizer) -> list[int]:
    """Return the ids of the entries that are known to be unreachable."""
    entries = Entries.of(tokenizer)
    verdicts = unreachable_column(entries)
    return [entry.id for entry, is_unreachable in zip(entries.all, verdicts, strict=True) if is_unreachable]


def _judge_in_contexts(entries: Entries, with_text: list[Entry]) -> dict[int, bool]:
    """Return by id whether an entry is unreachable, leaving out those that are undecided."""
    engine = engine_of(entries.tokenizer)
    conventions = entries.conventions
    guards = _find_guards(entries)
    verdicts = {entry.id: False for entry in with_text}
    missing = [entry for entry in with_text if entry.kind is not Kind.SPECIAL]  # which is given by its role
    refused: set[int] = set()
    for context in _contexts(guards):
        missing = _not_reached(engine, missing, context, refused)
    for entry in missing:
        starts_word = conventions.matches_from_word_start and not conventions.continues_word(entry.stored)
        had_fair_trial = starts_word or _sort_of(str(entry.text)[0]) in guards
        if had_fair_trial and entry.id not in refused:
            verdicts[entry.id] = True
        else:
            del verdicts[entry.id]
    return verdicts


def _contexts(guards: dict[str, str]) -> Iterator[_Context]:
    yield _Context()
    yield _Context(drops_space=True)
    for guard in guards.values():
        yield _Context(before=guard, after=guard)
        yield _Context(before=guard)
        yield _Context(after=guard)


def _not_reached(engine: Engine, entries: list[Entry], context: _Context, refused: set[int]) -> list[Entry]:
    """Return the entries that do not come out in a context. Add to `refused` those whose text a library fails on."""
    texts = pa.array([context.around(str(entry.text)) for entry in entries], pa.large_string())
    wanted = np.array([entry.id for entry in entries], np.int64)
    is_reached = np.zeros(len(entries), bool)
    for rows in slices(texts):
        try:
            encoded = engine.encode(texts[rows])
        except TextRefusedError:
            is_reached[rows] = _reached_one_by_one(engine, texts[rows].to_pylist(), wanted[rows].tolist(), refused)
            continue
        row_of_token = np.repeat(np.arange(len(entries))[rows], np.diff(encoded.bounds))
        is_reached[row_of_token[encoded.ids == wanted[row_of_token]]] = True
    return list(itertools.compress(entries, ~is_reached))


def _reached_one_by_one(engine: Engine, texts: list[str], wanted: list[int], refused: set[int]) -> list[bool]:
    is_reached = []
    for text, entry_id in zip(texts, wanted, strict=True):
        ids = _ids_or_none(engine, text)
        if ids is None:
            refused.add(entry_id)
        is_reached.append(ids is not None and entry_id in ids)
    return is_reached


def _ids_or_none(engine: Engine, text: str) -> list[int] | None:
    """Return a text's ids, or None if the library fails on it, as one may on a character that the model lacks."""
    try:
        return list(engine.encode_text(text).tolist())
    except TextRefusedError:
        return None


# Finding guards.


def _sort_of(character: str) -> str:
    return _SORT_BY_CATEGORY.get(unicodedata.category(character)[0], _LETTER)


def _find_guards(entries: Entries) -> dict[str, str]:
    """Return a guard for each sort of character that has one."""
    engine = engine_of(entries.tokenizer)
    guards: dict[str, str] = {}
    for candidate in _candidates(entries):
        sort = _sort_of(candidate)
        if sort not in guards and _serves_as_guard(engine, candidate, entries):
            guards[sort] = candidate
    return guards


def _candidates(entries: Entries) -> list[str]:
    """Return characters that are part of no longer entry: those that are entries, and then some that are not."""
    texts = [entry.text for entry in entries.all if entry.text and entry.kind in (Kind.ORDINARY, Kind.ADDED)]
    in_longer_entries = set("".join(text for text in texts if len(text) > 1))
    characters = [text for text in texts if len(text) == 1]
    if not entries.conventions.matches_from_word_start:  # where one unknown character makes its whole word unknown
        characters += map(chr, _HISTORIC_SCRIPTS)
    return [one for one in dict.fromkeys(characters) if one not in in_longer_entries and _is_inert(one)]


def _is_inert(character: str) -> bool:
    """Return whether a character is one that normalizers leave alone, and that composes with no other."""
    category = unicodedata.category(character)
    is_jamo = unicodedata.name(character, "").startswith("HANGUL")
    is_normal = unicodedata.normalize("NFKD", character).lower() == character
    return category[0] in "LNPS" and is_normal and not is_jamo


def _serves_as_guard(engine: Engine, candidate: str, entries: Entries) -> bool:
    """Return whether the tokenizer keeps a character, and lets a word go on after it if it is a letter."""
    once = _ids_or_none(engine, candidate)
    if not once or engine.vocabulary.bytes_of(once).isspace():  # it is dropped, and its neighbours would meet
        return False
    if entries.conventions.marks.continuing and _sort_of(candidate) == _LETTER:
        return _ids_or_none(engine, 2 * candidate) != 2 * once  # BERT makes a word of each Chinese character
    return True
