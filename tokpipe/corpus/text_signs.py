"""The signs that show in the text of a batch, whatever format it came from."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.books import Books
from tokpipe.corpus.signs import ESCAPED_LINE_BREAKS, MANY_SPECIAL_TOKENS, SPECIAL_TOKENS, Sign, add_signs
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING, padded
from tokpipe.kernels.pretokenize.added import ByteTrie, cut_at_tokens, make_byte_trie
from tokpipe.kernels.pretokenize.segments import NO_TOKEN, Segments
from tokpipe.settings import Corpus
from tokpipe.text.arrays import buffers, with_padding

_EXAMINED_BYTES = 1 << 16  # of each batch, for escapes
_ENOUGH_DOCUMENTS = 20  # to judge by, unless they are the first of their file
_MANY_SPECIAL_TOKENS = 20  # in a batch, if that is also one for every other document


def noting_signs(
    batches: Iterator[Batch], corpus: Corpus, special_tokens: tuple[str, ...], books: Books
) -> Iterator[Batch]:
    """Yield the batches, and enter the signs in their text in the books."""
    for batch in batches:
        if not corpus.unescape and not corpus.examples:
            add_signs(books.signs, _escaped_line_breaks(batch))
        if special_tokens:
            add_signs(books.signs, _spelled_special_tokens(batch, special_tokens))
        yield batch


def load_kernels(special_tokens: tuple[str, ...]) -> None:
    if special_tokens:
        _cut_at_special_tokens(padded(b""), np.zeros(2, np.int64), special_tokens)


def _escaped_line_breaks(batch: Batch) -> Iterator[Sign]:
    data, offsets = buffers(batch.text)
    head = data[:_EXAMINED_BYTES].tobytes()
    if b"\n" in head or head.startswith((b"{", b"[")):  # a text that is JSON has its escapes by right
        return
    escapes = head.count(rb"\n")
    if escapes < 2 or 2 * escapes < head.count(b"\\"):  # as in LaTeX, with its \nu and \neq
        return
    examined = batch.text[: np.searchsorted(offsets, _EXAMINED_BYTES)]
    has_escape = pc.match_substring(examined, r"\n").to_numpy(zero_copy_only=False)
    is_enough = len(examined) >= _ENOUGH_DOCUMENTS or escapes >= _ENOUGH_DOCUMENTS or batch.position[0] <= 2
    if is_enough and 2 * has_escape.sum() >= len(examined):
        yield Sign(ESCAPED_LINE_BREAKS, batch.source[has_escape.argmax()].as_py())


def _spelled_special_tokens(batch: Batch, special_tokens: tuple[str, ...]) -> Iterator[Sign]:
    data, offsets = with_padding(batch.text, PADDING)
    if len(data) < offsets[-1] + PADDING:
        data = padded(data[: offsets[-1]])
    in_one_piece, _ = _cut_at_special_tokens(data, offsets[[0, -1]], special_tokens)
    if len(in_one_piece.starts) == 1:  # as nearly always, and known so at no cost for each document
        return
    segments, first_segments = _cut_at_special_tokens(data, offsets, special_tokens)
    times = len(segments.starts) - len(batch.text)
    if not times:
        return
    first = int((segments.tokens != NO_TOKEN).argmax())
    row = int(np.searchsorted(first_segments, first, "right")) - 1
    before = data[segments.starts[first] : segments.ends[first]][-1:].tobytes()
    after = data[segments.starts[first + 1] : segments.ends[first + 1]][:1].tobytes()
    token = special_tokens[segments.tokens[first]]
    has_own_line = before == b"\n" and after in (b"\r", b"\n")
    sign = Sign(SPECIAL_TOKENS, batch.source[row].as_py(), f"\n{token}\n" if has_own_line else token, times)
    yield sign
    if times >= _MANY_SPECIAL_TOKENS and 2 * times >= len(batch.text):
        yield sign._replace(kind=MANY_SPECIAL_TOKENS)


def _cut_at_special_tokens(data: Array, offsets: Array, special_tokens: tuple[str, ...]) -> tuple[Segments, Array]:
    whole_texts = Segments(offsets[:-1], offsets[1:], np.full(len(offsets) - 1, NO_TOKEN))
    return cut_at_tokens(data, whole_texts, _trie_of(special_tokens))


@functools.lru_cache(maxsize=4)
def _trie_of(special_tokens: tuple[str, ...]) -> ByteTrie:
    return make_byte_trie({token.encode(errors="surrogatepass"): place for place, token in enumerate(special_tokens)})
