"""Choosing the characters that WordPiece knows. It has no bytes: a word with any other character is one [UNK].

A character has two forms, each an entry of its own: at the start of a word, and later in one.
"""

import string
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import WordCounter
from tokpipe.log import log
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.assembling import LONGEST_WORD
from tokpipe.training.fewest_tokens.characters import Characters, by_character, characters_of
from tokpipe.training.fewest_tokens.counted_words import CountedWords, Drawn
from tokpipe.training.fewest_tokens.lattice import Lattice
from tokpipe.training.wordpiece.vocabulary import START_MARK, WordPieceBuilder
from tokpipe.training.words import count_pre_tokens

MUCH_UNKNOWN = 0.005  # of the sample's characters


class Alphabet(NamedTuple):
    """The forms of characters that are entries, and what can be spelled with them."""

    forms: list[str]  # those for a word's start have the START_MARK
    known_words: CountedWords
    unknown_share: float  # of the sample's characters, which are in the other words


def choose_alphabet(counted: CountedWords, drawn: Drawn, builder: WordPieceBuilder) -> Alphabet:
    """Choose the alphabet, and warn if it takes much of the room or leaves much unknown."""
    characters = characters_of(counted.words)
    forms = _choose_forms(characters, drawn.min_count, builder)
    is_too_long = characters.lengths > LONGEST_WORD
    is_unspelled = Lattice(counted, forms, drawn.threads, START_MARK).has_gap() & ~is_too_long

    def share_of(is_chosen: Array) -> float:
        in_all = max(1, int(characters.lengths @ counted.occurrences))
        return int(characters.lengths[is_chosen] @ counted.occurrences[is_chosen]) / in_all

    _warn(len(forms), builder.room, drawn.min_count, unspelled=share_of(is_unspelled), too_long=share_of(is_too_long))
    is_unknown = is_too_long | is_unspelled
    return Alphabet(forms, counted.only(~is_unknown), share_of(is_unknown))


def _choose_forms(characters: Characters, min_count: int, builder: WordPieceBuilder) -> list[str]:
    """Return all forms that the sample has, if they fit. Otherwise the alphabet gets at most half of the room."""
    counts = {START_MARK + character: count for character, count in by_character(characters.as_first).items()}
    counts |= by_character(characters.as_later)
    seen = [form for form, count in counts.items() if count >= min_count and not builder.is_taken(form)]
    seen.sort(key=lambda form: -counts[form])
    half = (builder.room + 1) // 2
    size = max(len(seen), half) if len(seen) <= builder.room else half

    # New text may well have a known character in its other form, or any character of ASCII.
    likely = [*string.printable, *(form.removeprefix(START_MARK) for form in seen)]
    possible = _possible_forms(likely, builder.splitter)
    unseen = [
        form for one in likely for form in (START_MARK + one, one) if form in possible and not builder.is_taken(form)
    ]
    chosen = list(dict.fromkeys([*seen, *unseen]))[:size]
    return sorted(chosen, key=lambda form: (not form.startswith(START_MARK), form))


def _possible_forms(characters: list[str], splitter: Tokenizer) -> set[str]:
    """Return the forms that words can have. Punctuation and Chinese characters, say, are always words of their own."""
    counter = WordCounter()
    texts = [f"{character} 0{character}" for character in characters]
    count_pre_tokens(counter, pa.array(texts, pa.large_string()), splitter)
    found = characters_of(counter.words())
    first_forms = {START_MARK + chr(point) for point in np.flatnonzero(found.as_first).tolist()}
    return first_forms.union(by_character(found.as_later))


def _warn(size: int, room: int, min_count: int, *, unspelled: float, too_long: float) -> None:
    if size > (room + 1) // 2:
        log.warning(
            "Single characters take %s of the %s entries to learn. Raise --vocab-size, or give a higher --min-count "
            "to leave the rarest unknown.",
            f"{size:,}",
            f"{room:,}",
        )
    if unspelled >= MUCH_UNKNOWN or (unspelled and min_count == 1):
        log.warning(
            "Not every character has an entry, so %.2g%% of the sample becomes [UNK]. Raise --vocab-size%s.",
            100 * unspelled,
            " or lower --min-count" if min_count > 1 else "",
        )
    if too_long >= MUCH_UNKNOWN:
        log.warning(
            "%.1f%% of the sample becomes [UNK], as BERT's rules give up on a word of over %s characters. "
            "For text without spaces, such as Thai, --model unigram loses nothing.",
            100 * too_long,
            LONGEST_WORD,
        )
