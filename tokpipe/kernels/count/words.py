"""A table that counts byte strings."""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import KEY, PADDING, at, copy_key, differences, hash_bytes, lowest_bit, prefetch, put

STEP = 1 << 14  # words per call of the kernel
AHEAD = 16
INDEX_BITS = 31
INDEX_MASK = (1 << INDEX_BITS) - 1
EMPTY = -1


class Words(NamedTuple):
    """Word `w` is `text[bounds[w]:bounds[w + 1]]`. The text is padded."""

    text: Array
    bounds: Array
    counts: Array


class WordIndex(NamedTuple):
    words: Words
    slots: Array


class WordCounter:
    def __init__(self) -> None:
        self._size = 0
        self._words = Words(np.zeros(PADDING, np.uint8), np.zeros(1, np.int64), np.zeros(0, np.int64))
        self._slots = np.full(1, EMPTY, np.int64)  # each a 32-bit hash and a word's index

    def add(self, words: Words, numbers: Array | None = None) -> None:
        """`numbers` gets each word's place in the table."""
        for first in range(0, len(words.counts), STEP):
            some = Words(words.text, words.bounds[first : first + STEP + 1], words.counts[first : first + STEP])
            self._make_room(len(some.counts), int(some.bounds[-1] - some.bounds[0]))
            found = np.empty_like(some.counts) if numbers is None else numbers[first : first + STEP]
            self._size = _add(self._words, self._size, self._slots, some, found)

    def words(self) -> Words:
        text, bounds, counts = self._words
        return Words(text[: bounds[self._size] + PADDING], bounds[: self._size + 1], counts[: self._size])

    def index(self) -> WordIndex:
        return WordIndex(self.words(), self._slots)

    def _make_room(self, more_words: int, more_bytes: int) -> None:
        text, bounds, counts = self._words
        size = self._size + more_words
        self._words = Words(
            grown(text, int(bounds[self._size]) + more_bytes + PADDING), grown(bounds, size + 1), grown(counts, size)
        )
        if 2 * size > len(self._slots):
            old, self._slots = self._slots, np.full(1 << (2 * size).bit_length(), EMPTY, np.int64)
            _rehash(old, self._slots)


def grown(array: Array, size: int) -> Array:
    """The array, or a copy with room for at least `size` elements."""
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _rehash(old: Array, slots: Array) -> None:
    mask = len(slots) - 1
    for i in range(len(old)):
        entry = at(old, i)
        if entry != EMPTY:
            slot = entry >> INDEX_BITS & mask
            while at(slots, slot) != EMPTY:
                slot = (slot + 1) & mask
            put(slots, slot, entry)


@inline
def _hash(text: Array, start: int, end: int) -> int:
    state = end - start
    for i in range(start, end, KEY):
        state = hash_bytes(text, i, min(end - i, KEY), state)
    return state >> INDEX_BITS


@kernel
def hash_words(words: Words, hashes: Array) -> None:
    for w in range(len(words.counts)):
        put(hashes, w, _hash(words.text, at(words.bounds, w), at(words.bounds, w + 1)))


@inline
def _is_word(table: Words, index: int, text: Array, start: int, size: int) -> bool:
    stored = at(table.bounds, index)
    if at(table.bounds, index + 1) - stored != size:
        return False
    for i in range(0, size, KEY):
        if lowest_bit(differences(table.text, stored + i, text, start + i)) < min(size - i, KEY):
            return False
    return True


@inline
def _find_slot(table: Words, slots: Array, hashed: int, text: Array, start: int, size: int) -> int:
    """The slot that holds a word, or the empty one where it belongs."""
    slot = hashed & (len(slots) - 1)
    while at(slots, slot) != EMPTY:
        entry = at(slots, slot)
        if entry >> INDEX_BITS == hashed and _is_word(table, entry & INDEX_MASK, text, start, size):
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@inline
def count_of(index: WordIndex, text: Array, start: int, end: int) -> int:
    """The number that is stored with a word, or EMPTY."""
    entry = at(index.slots, _find_slot(index.words, index.slots, _hash(text, start, end), text, start, end - start))
    return EMPTY if entry == EMPTY else at(index.words.counts, entry & INDEX_MASK)


@kernel
def _add(table: Words, size: int, slots: Array, words: Words, indices: Array) -> int:
    """Returns the table's new size. `indices` gets each word's place in it."""
    mask, count, hashes = len(slots) - 1, len(words.counts), indices  # each hash is read before its index is written
    hash_words(words, hashes)
    for w in range(count):
        prefetch(slots, at(hashes, min(w + AHEAD, count - 1)) & mask)
        start, hashed = at(words.bounds, w), at(hashes, w)
        length = at(words.bounds, w + 1) - start
        slot = _find_slot(table, slots, hashed, words.text, start, length)
        if at(slots, slot) == EMPTY:
            stored = at(table.bounds, size)
            for i in range(0, length, KEY):
                copy_key(table.text, stored + i, words.text, start + i)
            put(table.bounds, size + 1, stored + length)
            put(slots, slot, hashed << INDEX_BITS | size)
            size += 1
        index = at(slots, slot) & INDEX_MASK
        put(table.counts, index, at(table.counts, index) + at(words.counts, w))
        put(indices, w, index)
    return size


WORDS_PER_CALL = STEP
