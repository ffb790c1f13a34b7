"""WordPiece: the longest entry from the left, again and again. If that fails, the whole word is unknown."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.trie import NO_VALUE, ROOT, Trie, longest_match, node_after
from tokpipe.kernels.text.utf8 import is_continuation
from tokpipe.kernels.word_encode.tokens import Tokens, add_token


class WordPieceTables(NamedTuple):
    """A WordPiece model, as the kernel takes it."""

    trie: Trie  # of the entries' names, with their ids
    prefix: Bytes  # padded: what the name of an entry starts with that goes on with a word
    unknown_id: int
    longest_word: int  # in characters


@inline
def _count_characters(text: Array, start: int, end: int) -> int:
    """Return how many characters `text[start:end]` has."""
    count = 0
    for i in range(start, end):
        count += not is_continuation(at(text, i))
    return count


@kernel
def encode_wordpiece(words: Given, tables: WordPieceTables, out: Tokens) -> None:
    """Write the tokens of each word."""
    text = words.text
    after_prefix = node_after(tables.trie, ROOT, tables.prefix, 0, len(tables.prefix) - PADDING)
    written = 0
    for word in range(len(words.starts)):
        start = i = at(words.starts, word)
        end = at(words.ends, word)
        first = written
        is_unknown = end - start > tables.longest_word and _count_characters(text, start, end) > tables.longest_word
        node = ROOT
        while i < end and not is_unknown:
            token, past = longest_match(tables.trie, node, text, i, end)
            is_unknown = token == NO_VALUE
            written = add_token(out, written, token, i, past)
            node = after_prefix
            i = past
        if is_unknown:
            written = add_token(out, first, tables.unknown_id, start, end)
        put(out.bounds, word + 1, written)
