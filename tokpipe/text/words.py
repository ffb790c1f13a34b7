"""Finding the words of a text, as a linguist would count them.

A text is cut at every word boundary, by ICU's rules or at white space. That gives slices, each of which is a word or
something between words. ICU makes a Python object for each, which takes many times as long as a kernel with the same
rules. So ICU itself only cuts the texts that need more, such as its dictionaries of Chinese and Thai.
"""

import threading
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from icu4py import icu_version

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import PADDING, padded
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.text import word_breaks
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.kernels.text.word_breaks import FoundWords
from tokpipe.text.arrays import buffers, slices
from tokpipe.text.word_classes import classes_of, slice_lengths

_WORDS_IN_MEMORY = 1 << 17


def segmenter_name(method: str) -> str:
    """Return what finds the words under a method, for a report to cite."""
    return f"ICU {icu_version}" if method == "icu" else "white space"


def count_words(texts: pa.ChunkedArray, method: str) -> int:
    strings = texts.cast(pa.large_string()).combine_chunks()
    return sum(len(found.places) for rows in slices(strings) for found in find_words(strings[rows], method))


def find_words(texts: pa.Array, method: str) -> Iterator[FoundWords]:
    """Yield the words of some texts in order, as many at a time as memory allows. `method` is icu or whitespace."""
    data, offsets = buffers(texts)
    size = len(data)
    text = padded(data)
    characters = _CHARACTERS[method]
    characters.learn(text, size)
    marks = _mark_boundaries(text, offsets, characters.classes)
    i = place = 0
    while i < size:
        room = _room_for_words(size - i)
        count, i, place = word_breaks.list_words(text, offsets, marks, characters.makes_word, i, place, room)
        words = Words(room.words.text, room.words.bounds[: count + 1], room.words.counts[:count])
        yield FoundWords(words, room.text_numbers[:count], room.places[:count])


def _mark_boundaries(text: Array, offsets: Array, classes: Array) -> Array:
    marks = np.zeros(len(text), np.uint8)
    unruled = np.empty(len(offsets), np.int64)
    count = word_breaks.mark_boundaries(text, offsets, classes, marks, unruled)
    for number in unruled[:count].tolist():  # one by one, as what ICU has met in a text changes how it cuts the rest
        start, end = offsets[number : number + 2].tolist()
        word_breaks.mark_slices(text, start, end, slice_lengths(str(text[start:end].data, "utf-8")), marks)
    marks[offsets[-1]] = 1
    return marks


def _room_for_words(text_size: int) -> FoundWords:
    count = min(text_size, _WORDS_IN_MEMORY)
    text = np.empty(text_size + count + PADDING, np.uint8)  # each word may repeat a space
    words = Words(text, bounds=np.zeros(count + 1, np.int64), counts=np.zeros(count, np.int64))
    return FoundWords(words, np.empty(count, np.int64), np.empty(count, np.int64))


class _Characters(threading.local):
    """What a method makes of each code point that this thread has met."""

    def __init__(self, method: str) -> None:
        self._method = method
        self.classes = np.zeros(POINTS, np.uint8)  # all are UNSEEN
        self.makes_word = np.zeros(POINTS, np.uint8)

    def learn(self, text: Array, size: int) -> None:
        """Fill in the code points that are new in a text."""
        room = np.empty(min(size, POINTS), np.int64)
        points = room[: word_breaks.list_unseen(text, size, self.classes, room)]
        characters = list(map(chr, points.tolist()))
        if self._method == "icu":
            self.makes_word[points] = pc.utf8_is_alnum(pa.array(characters, pa.string()))
            self.classes[points] = classes_of(points)
        else:
            is_space = np.array(list(map(str.isspace, characters)), bool)
            self.makes_word[points] = ~is_space
            self.classes[points] = np.where(is_space, word_breaks.SPACE, word_breaks.LETTER)


_CHARACTERS = {method: _Characters(method) for method in ("icu", "whitespace")}
