"""A table that counts words, which are any byte strings.

The distinct words lie end to end, in the order in which they came. A hash table with linear probing finds them, and is
kept at most half full. Each of its slots holds a 32-bit hash above a word's index. So bytes are compared only when the
hashes agree, and the table can grow without reading a word.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import KEY_BYTES, at, choose, copy_key, differences, hash_bytes, lowest_bit, prefetch, put

WORDS_PER_CALL = 1 << 14  # of the kernel
NOT_FOUND = -1

_EMPTY = -1  # a slot
_INDEX_BITS = 31
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_GROWTH = 4  # of the words' arrays; generous, since pages that are never written take no memory
_PREFETCH_AHEAD = 12  # words between two steps of a lookup


class Words(NamedTuple):
    """Words with a count each. Word `w` is `text[bounds[w]:bounds[w + 1]]`, and the text is padded."""

    text: Bytes
    bounds: Int64s
    counts: Int64s


class CountedRanges(NamedTuple):
    """Words anywhere in a padded text, with a count each. Word `w` is `text[starts[w]:ends[w]]`."""

    text: Bytes
    starts: Int64s
    ends: Int64s
    counts: Int64s


class WordIndex(NamedTuple):
    """Distinct words with their hash table, in which a kernel can look one up."""

    words: Words
    slots: Int64s


class WordCounter:
    """The distinct words that have been added, each with the sum of its counts."""

    def __init__(self) -> None:
        self._size = 0
        self._words = Words(np.zeros(PADDING, np.uint8), np.zeros(1, np.int64), np.zeros(0, np.int64))
        self._slots = np.full(1, _EMPTY, np.int64)

    def add(self, words: Words, numbers: Array | None = None) -> None:
        """Add words with their counts. If `numbers` is given, write each word's index in the table to it."""
        for first in range(0, len(words.counts), WORDS_PER_CALL):
            past = first + WORDS_PER_CALL
            bounds = words.bounds[first : past + 1]
            some = CountedRanges(words.text, bounds[:-1], bounds[1:], words.counts[first:past])
            self.add_ranges(some, None if numbers is None else numbers[first:past])

    def add_ranges(self, words: CountedRanges, numbers: Array | None = None) -> None:
        """Do as `add`, for a limited number of words that lie in order and do not overlap."""
        if len(words.counts):
            self.make_room(len(words.counts), int(words.ends[-1] - words.starts[0]))
            indices = np.empty_like(words.counts) if numbers is None else numbers
            self._size = _add(self._words, self._size, self._slots, words, indices)

    def words(self) -> Words:
        """Return the distinct words in the order in which they came, as a view of the table."""
        text, bounds, counts = self._words
        return Words(text[: bounds[self._size] + PADDING], bounds[: self._size + 1], counts[: self._size])

    def index(self) -> WordIndex:
        """Return the table in the form that `value_of` takes."""
        return WordIndex(self.words(), self._slots)

    def make_room(self, more_words: int, more_bytes: int) -> None:
        """Grow the arrays so that they hold the next words even if all are new. Once is faster than in steps."""
        text, bounds, counts = self._words
        size = self._size + more_words
        text_size = int(bounds[self._size]) + more_bytes + PADDING
        self._words = Words(
            text=_grown(text, int(bounds[self._size]), text_size),
            bounds=_grown(bounds, self._size + 1, size + 1),
            counts=_grown(counts, self._size, size),
        )
        if 2 * size > len(self._slots):
            old_slots = self._slots
            self._slots = np.full(1 << (2 * size).bit_length(), _EMPTY, np.int64)
            _rehash(old_slots, self._slots)


def _grown(array: Array, used: int, size: int) -> Array:
    """Return the array, or a copy of its used part with room for at least `size` elements."""
    if size <= len(array):
        return array
    larger = np.empty(max(size, _GROWTH * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


@kernel
def _rehash(old_slots: Int64s, slots: Int64s) -> None:
    """Fill an empty hash table from a smaller one."""
    mask = len(slots) - 1
    for old_slot in range(len(old_slots)):
        content = at(old_slots, old_slot)
        if content != _EMPTY:
            slot = (content >> _INDEX_BITS) & mask
            while at(slots, slot) != _EMPTY:
                slot = (slot + 1) & mask
            put(slots, slot, content)


@inline
def _hash(text: Array, start: int, end: int) -> int:
    """Return the 32-bit hash of a word."""
    state = end - start
    for i in range(start, end, KEY_BYTES):
        state = hash_bytes(text, i, min(end - i, KEY_BYTES), state)
    return state >> _INDEX_BITS


@kernel
def hash_words(words: Words, hashes: Int64s) -> None:
    """Write the hash that the table has for each word to `hashes`."""
    for word in range(len(words.counts)):
        put(hashes, word, _hash(words.text, at(words.bounds, word), at(words.bounds, word + 1)))


@inline
def _is_word(table: Words, index: int, text: Array, start: int, size: int) -> bool:
    """Return whether the table's word with this index is the `size` bytes from `text[start]`."""
    stored = at(table.bounds, index)
    if at(table.bounds, index + 1) - stored != size:
        return False
    for i in range(0, size, KEY_BYTES):
        same_bytes = lowest_bit(differences(table.text, stored + i, text, start + i))
        if same_bytes < min(size - i, KEY_BYTES):
            return False
    return True


@inline
def _find_slot(table: Words, slots: Array, hashed: int, text: Array, start: int, size: int) -> int:
    """Return the slot that holds a word, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = hashed & mask
    while at(slots, slot) != _EMPTY:
        content = at(slots, slot)
        if content >> _INDEX_BITS == hashed and _is_word(table, content & _INDEX_MASK, text, start, size):
            break
        slot = (slot + 1) & mask
    return slot


@inline
def value_of(index: WordIndex, text: Array, start: int, end: int) -> int:
    """Return the number that is stored with the word `text[start:end]`, or NOT_FOUND."""
    slot = _find_slot(index.words, index.slots, _hash(text, start, end), text, start, end - start)
    content = at(index.slots, slot)
    return NOT_FOUND if content == _EMPTY else at(index.words.counts, content & _INDEX_MASK)


@kernel
def values_of(index: WordIndex, text: Bytes, starts: Int64s, ends: Int64s, out: Int64s) -> None:
    """Write what `value_of` gives for each of some stretches of a text."""
    for k in range(len(starts)):
        put(out, k, value_of(index, text, at(starts, k), at(ends, k)))


@inline
def _likely_index(slots: Array, hashed: int) -> int:
    """Return the index of the word in a hash's first slot if it has that hash, or else 0."""
    content = at(slots, hashed & (len(slots) - 1))
    return choose(content >> _INDEX_BITS == hashed, content & _INDEX_MASK, 0)


@inline
def _prefetch_later(table: Words, slots: Array, hashes: Array, word: int) -> None:
    """Ask for what later words will need. A slot leads to the bounds and they to the text, so each is a step behind."""
    last = len(hashes) - 1
    prefetch(slots, at(hashes, min(word + 3 * _PREFETCH_AHEAD, last)) & (len(slots) - 1))
    index = _likely_index(slots, at(hashes, min(word + 2 * _PREFETCH_AHEAD, last)))
    prefetch(table.bounds, index)
    prefetch(table.counts, index)
    index = _likely_index(slots, at(hashes, min(word + _PREFETCH_AHEAD, last)))
    prefetch(table.text, at(table.bounds, index))


@kernel
def _add(table: Words, size: int, slots: Int64s, words: CountedRanges, indices: Int64s) -> int:
    """Add words to a table that has `size` of them, and write the index of each to `indices`. Return its new size."""
    hashes = indices  # each hash is read before its index is written
    for word in range(len(hashes)):
        put(hashes, word, _hash(words.text, at(words.starts, word), at(words.ends, word)))
    for word in range(len(hashes)):
        _prefetch_later(table, slots, hashes, word)
        start = at(words.starts, word)
        hashed = at(hashes, word)
        length = at(words.ends, word) - start
        slot = _find_slot(table, slots, hashed, words.text, start, length)
        if at(slots, slot) == _EMPTY:
            stored = at(table.bounds, size)
            for i in range(0, length, KEY_BYTES):
                copy_key(table.text, stored + i, words.text, start + i)
            put(table.bounds, size + 1, stored + length)
            put(table.counts, size, 0)
            put(slots, slot, (hashed << _INDEX_BITS) | size)
            size += 1
        index = at(slots, slot) & _INDEX_MASK
        put(table.counts, index, at(table.counts, index) + at(words.counts, word))
        put(indices, word, index)
    return size
