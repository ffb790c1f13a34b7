"""Tables of distinct words with their counts: filling, summing, joining and thinning them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.stretches import take_strings


def count_pre_tokens(
    counter: WordCounter, texts: pa.Array, tokenizer: Tokenizer, *, without_special: bool = False
) -> None:
    """Add the pre-tokens that a tokenizer cuts the texts into to a counter, with or without special tokens' text."""
    for words in engine_of(tokenizer).pre_tokens(texts, without_special=without_special):
        counter.add(words)


def sum_tables(tables: Mapping[str, Words], weights: Mapping[str, int]) -> Words:
    """Return one table for those of several languages, with each count times its language's weight (by default 1)."""
    is_unweighted = all(weight == 1 for weight in weights.values())
    if len(tables) == 1 and is_unweighted:
        (only,) = tables.values()
        return only
    counter = WordCounter()
    counter.make_room(
        more_words=sum(len(words.counts) for words in tables.values()),
        more_bytes=sum(len(words.text) for words in tables.values()),
    )
    for lang, words in tables.items():
        weight = weights.get(lang, 1)
        counter.add(words._replace(counts=words.counts * weight))
    return counter.words()


def concatenate_tables(tables: Sequence[Words]) -> Words:
    """Return the tables end to end. A word that is in several of them stays there several times."""
    texts = [words.text[: words.bounds[-1]] for words in tables]
    return Words(
        text=np.concatenate([*texts, np.zeros(PADDING, np.uint8)]),
        bounds=np.cumsum(np.concatenate([[0], *(np.diff(words.bounds) for words in tables)])),
        counts=np.concatenate([words.counts for words in tables]),
    )


def select_words(words: Words, is_kept: Array | None) -> Words:
    """Return the words that a mask marks, or all of them if there is no mask."""
    if is_kept is None:
        return words
    text, bounds = take_strings(words.text, words.bounds, is_kept)
    return Words(text, bounds, words.counts[is_kept])


def as_strings(words: Words) -> pa.Array:
    """Return the words as large strings that share their memory."""
    validity = None
    memory = [validity, pa.py_buffer(words.bounds), pa.py_buffer(words.text)]
    return pa.Array.from_buffers(pa.large_string(), len(words.counts), memory)
