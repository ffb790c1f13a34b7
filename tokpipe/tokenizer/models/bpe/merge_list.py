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
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.formats.scanned_merges import ScannedMerges

HEADER = "#version"  # starts the first line of a merges.txt, which some files have kept among their merges


def read_merges(
    listed: list[Any] | ScannedMerges, vocab: dict[str, int], vocab_ids: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Return a row for each merge, with the ids of its halves and of its result."""
    halves = _read_halves(listed)
    results = StringBuffers(halves.data, halves.offsets[::2].copy())  # two halves lie side by side

    entries = _as_buffers(list(vocab))
    table = WordCounter()
    table.make_room(len(vocab) + WORDS_PER_CALL, more_bytes=2 * int(entries.offsets[-1]))
    _places_in(table, entries)
    ids = vocab_ids.astype(np.int32)
    half_ids = ids[_known_places(table, halves, len(vocab))]
    result_ids = ids[_known_places(table, results, len(vocab))]

    merges = np.column_stack([half_ids.reshape(-1, 2), result_ids])
    if "" in vocab:  # no text gives an empty token, so its merges never apply
        merges = merges[(merges != vocab[""]).all(axis=1)]
    return merges


def as_pairs(listed: list[Any]) -> list[Any]:
    """Return merges as `["a", "b"]`, also those that are written as `"a b"`."""
    return [merge.split(" ") if isinstance(merge, str) else merge for merge in listed if not _is_header(merge)]


def _is_header(merge: Any) -> bool:
    return isinstance(merge, str) and merge.startswith(HEADER)


def _read_halves(listed: list[Any] | ScannedMerges) -> StringBuffers:
    """Return two names for each merge, which a file writes as `["a", "b"]` or as `"a b"`."""
    if len(listed) >= LARGEST_VOCABULARY:
        raise UnsupportedError(f"{LARGEST_VOCABULARY:,} merges or more")
    if isinstance(listed, ScannedMerges):
        return listed.halves
    are_plain_strings = set(map(type, listed)) == {str} and HEADER not in "".join(listed)
    halves = _split_at_spaces(_as_buffers(listed)) if are_plain_strings else None
    if halves is None:  # the slow way, for a list that is odd, mended or damaged
        halves = _as_buffers(list(itertools.chain.from_iterable(_checked(as_pairs(listed)))))
    return halves


def _checked(pairs: list[Any]) -> list[list[str]]:
    for number, pair in enumerate(pairs, 1):
        if type(pair) is not list or list(map(type, pair)) != [str, str]:
            raise BadTokenizerError(f"has a merge that is not a pair of tokens (number {number:,})")
    return pairs


def _split_at_spaces(merges: StringBuffers) -> StringBuffers | None:
    """Return the two halves of each string, without the one space between them. None if some string has no two."""
    starts, ends = merges.offsets[:-1], merges.offsets[1:]
    text = merges.data[: ends[-1]]
    is_space = text == BLANK
    spaces = np.flatnonzero(is_space)
    if len(spaces) != len(starts) or (spaces < starts).any() or (spaces >= ends).any():
        return None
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
