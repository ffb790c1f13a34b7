"""Choosing the characters that WordPiece knows. It has no bytes: a word with any other character is one [UNK].

A character has two forms, each an entry of its own: at the start of a word, and later in one.
"""

import string
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.kernels.word_train.matches import mark_spelled
from tokpipe.log import log
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.formats.assembling import LONGEST_WORD
from tokpipe.training.fewest_tokens.characters import Characters, by_character, characters_of
from tokpipe.training.fewest_tokens.counted_words import WordSample
from tokpipe.training.wordpiece.vocabulary import START_MARK, WordPieceBuilder
from tokpipe.training.words import count_pre_tokens

MUCH_UNKNOWN = 0.005  # of the sample's characters


class Alphabet(NamedTuple):
    """The forms of characters that are entries, and what can be spelled with them."""

    forms: list[str]  # those for a word's start have the START_MARK
    is_known: Array  # by word
    characters_lost: float  # the share of the sample's characters that are in the other words


def choose_alphabet(sample: WordSample, builder: WordPieceBuilder) -> Alphabet:
    """Choose the alphabet, and warn if it takes much of the room or leaves much unknown."""
    words, occurrences = sample.counted
    characters = characters_of(words)
    seen = _seen_forms(characters, sample.min_count)
    forms = _choose_forms(seen, builder)
    is_too_long = characters.lengths > LONGEST_WORD
    is_unspelled = ~_is_spelled(words, forms) & ~is_too_long
    is_unknown = is_too_long | is_unspelled

    def share_of(is_chosen: Array) -> float:
        in_all = max(1, int(characters.lengths @ occurrences))
        return int(characters.lengths[is_chosen] @ occurrences[is_chosen]) / in_all

    _warn_of_alphabet(len(seen), builder, unspelled=share_of(is_unspelled))
    _warn_of_long_words(share_of(is_too_long))
    return Alphabet(forms, ~is_unknown, share_of(is_unknown))


def _seen_forms(characters: Characters, min_count: int) -> list[str]:
    """Return the forms that the sample has often enough, the most frequent first."""
    counts = {START_MARK + character: count for character, count in by_character(characters.as_first).items()}
    counts |= by_character(characters.as_later)
    return sorted((form for form, count in counts.items() if count >= min_count), key=lambda form: -counts[form])


def _choose_forms(seen: list[str], builder: WordPieceBuilder) -> list[str]:
    """Return all forms that were seen, if they fit. Otherwise the alphabet gets at most half of the room."""
    half = (builder.room + 1) // 2
    size = max(len(seen), half) if len(seen) <= builder.room else half

    # New text may well have a known character in its other form, or any character of ASCII.
    likely = [*string.printable, *(form.removeprefix(START_MARK) for form in seen)]
    possible = _possible_forms(likely, builder.splitter)
    unseen = [form for one in likely for form in (START_MARK + one, one) if form in possible]
    chosen = list(dict.fromkeys([*seen, *unseen]))[:size]
    return sorted(chosen, key=lambda form: (not form.startswith(START_MARK), form))


def _possible_forms(characters: list[str], splitter: Tokenizer) -> set[str]:
    """Return the forms that words can have. Punctuation and Chinese characters, say, are always words of their own."""
    counter = WordCounter()
    texts = [f"{character} 0{character}" for character in characters]
    count_pre_tokens(counter, pa.array(texts, pa.large_string()), splitter)
    found = characters_of(counter.words())
    first_forms = {START_MARK + character for character in by_character(found.as_first)}
    return first_forms.union(by_character(found.as_later))


def _is_spelled(words: Words, forms: list[str]) -> Array:
    """Return for each word whether all of its characters have the form for their place."""
    may_start, may_follow = np.zeros((2, POINTS), np.uint8)
    for form in forms:
        table = may_start if form.startswith(START_MARK) else may_follow
        table[ord(form[-1])] = 1
    is_spelled = np.empty(len(words.counts), np.uint8)
    mark_spelled(words, may_start, may_follow, is_spelled)
    return is_spelled.view(np.bool_)


def _warn_of_alphabet(seen: int, builder: WordPieceBuilder, unspelled: float) -> None:
    ample_size = f"{builder.added_count + 2 * seen:,}"  # the alphabet then takes half
    if seen > builder.room:
        log.warning(
            "The sample's characters need %s entries, which do not fit. So %.3g%% of it becomes [UNK]. "
            "Give a --vocab-size of %s or more.",
            f"{seen:,}",
            100 * unspelled,
            ample_size,
        )
        return
    if 2 * seen > builder.room:
        log.warning(
            "Single characters take %s of the %s entries to learn. Give a --vocab-size of %s or more, or a higher "
            "--min-count to leave the rarest unknown.",
            f"{seen:,}",
            f"{builder.room:,}",
            ample_size,
        )
    if unspelled >= MUCH_UNKNOWN:
        log.warning("%.3g%% of the sample becomes [UNK], for its rare characters. Lower --min-count.", 100 * unspelled)


def _warn_of_long_words(share: float) -> None:
    if share >= MUCH_UNKNOWN:
        log.warning(
            "%.3g%% of the sample becomes [UNK], as BERT's rules give up on a word of over %s characters. "
            "For text without spaces, such as Thai, --model unigram loses nothing.",
            100 * share,
            LONGEST_WORD,
        )
