"""Helpers that the kernels' tests share."""

import numpy as np
import pyarrow as pa
from support import from_json, write_learned

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.training.words import count_pre_tokens

SPECIAL_TOKENS = ("<|endoftext|>",)


def make_words(words, counts):
    """Return a table of some byte strings, each with its count."""
    bounds = np.cumsum([0, *map(len, words)])
    return Words(padded(b"".join(words)), bounds, np.array(list(counts), np.int64))


def count_pretokens(texts, split):
    """Return a table of the pre-tokens that a named split pattern finds in some texts."""
    tokenizer = from_json(write_learned([], split, SPECIAL_TOKENS))
    counter = WordCounter()
    count_pre_tokens(counter, pa.array(texts, pa.large_string()), tokenizer)
    return counter.words()
