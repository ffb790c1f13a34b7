"""Turning the merges of a tokenizer.json, which are pairs of names, into ids.

The names are looked up on the kernels, several times as fast as in the vocabulary's dict.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import WORDS_PER_CALL, WordCounter, Words
from tokpipe.kernels.text.ascii import BLANK
from tokpipe.kernels.text.strings import to_utf8
from tokpipe.settings.tokenizers import LARGEST_VOCABULARY
from tokpipe.text.strings import StringBuffers
from tokpipe.tokenizer.errors import BadTokenizerError

_NOT_A_PAIR = "has a merge that is not a pair of tokens"


def read_merges(listed: list[Any], vocab: dict[str, int], vocab_ids: NDArray[np.int64]) -> NDArray[np.int32]:
    """Return a row for each merge, with the ids of its halves and of its result."""
    halves = _read_halves(listed)
    results = StringBuffers(halves.data, halves.offsets[::2].copy())  # two halves lie side by side

    entries = _as_buffers(list(vocab))
    table = WordCounter()
    table.make_room(len(vocab) + WORDS_PER_CALL, more_bytes=2 * int(entries.offsets[-1]))
    _places_in(table, entries)
    half_ids = vocab_ids[_known_places(table, halves, len(vocab))]
    result_ids = vocab_ids[_known_places(table, results, len(vocab))]

    merges = np.column_stack([half_ids.reshape(-1, 2), result_ids]).astype(np.int32)
    if "" in vocab and (merges == vocab[""]).any():
        raise BadTokenizerError("has a merge of an empty token")
    return merges


def _read_halves(listed: list[Any]) -> StringBuffers:
    """Return two names for each merge, which a file writes as `["a", "b"]` or as `"a b"`."""
    if len(listed) >= LARGEST_VOCABULARY:
        raise BadTokenizerError(f"has more merges than the limit of {LARGEST_VOCABULARY:,}")
    types = set(map(type, listed))
    if types == {str}:
        return _split_at_spaces(_as_buffers(listed))
    if not types <= {list}:
        raise BadTokenizerError("has merges that are neither all pairs nor all strings")
    names = list(itertools.chain.from_iterable(listed))
    if set(map(len, listed)) - {2} or set(map(type, names)) - {str}:
        raise BadTokenizerError(_NOT_A_PAIR)
    return _as_buffers(names)


def _split_at_spaces(merges: StringBuffers) -> StringBuffers:
    """Return the two halves of each string, without the one space between them."""
    starts, ends = merges.offsets[:-1], merges.offsets[1:]
    text = merges.data[: ends[-1]]
    is_space = text == BLANK
    spaces = np.flatnonzero(is_space)
    if len(spaces) != len(starts) or (spaces < starts).any() or (spaces >= ends).any():
        raise BadTokenizerError(_NOT_A_PAIR)
    earlier_spaces = np.arange(len(spaces))
    offsets = np.zeros(2 * len(spaces) + 1, np.int64)
    offsets[1::2] = spaces - earlier_spaces
    offsets[2::2] = ends - earlier_spaces - 1
    return StringBuffers(padded(text[~is_space]), offsets)


def _as_buffers(names: list[str]) -> StringBuffers:
    return StringBuffers(*to_utf8(names, reuse=np.empty(0, np.uint8)))


def _places_in(table: WordCounter, names: StringBuffers) -> NDArray[np.int64]:
    """Return the place of each name in a table, at the end of which the new ones are added."""
    places = np.empty(len(names.offsets) - 1, np.int64)
    table.add(Words(names.data, names.offsets, np.ones_like(places)), places)
    return places


def _known_places(table: WordCounter, names: StringBuffers, vocab_size: int) -> NDArray[np.int64]:
    """Return the place of each name in the vocabulary, with which the table starts."""
    places = _places_in(table, names)
    unknown = np.flatnonzero(places >= vocab_size)
    if len(unknown):
        start, end = names.offsets[unknown[0] : unknown[0] + 2]
        needed = names.data[start:end].tobytes().decode(errors="surrogatepass")
        raise BadTokenizerError(f"has a merge that needs {needed!r}, which is not in its vocabulary")
    return places
