"""Finding the words of a text, as a linguist would count them.

A text is cut at every word boundary, by ICU or at white space. That gives slices, each of which is a word or
something between words. Slices recur, so all that is asked of them is asked once for each distinct one.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from icu4py import icu_version
from icu4py.breakers import WordBreaker

from tokpipe.kernels.arrays import Array

_SLICES_IN_MEMORY = 1 << 19
_END_OF_TEXT = ""  # follows the slices of each text, none of which is empty
_ROOT_LOCALE = ""
_SPACES_OR_NON_SPACES = re.compile(r"\s+|\S+")


class FoundWords(NamedTuple):
    """Some words of some texts. The last three fields have an element for each occurrence of a word."""

    distinct: pa.Array  # each with the space before it, if it has one
    word_numbers: Array  # which of the distinct words occurs
    text_numbers: Array  # in which of the texts
    places: Array  # how many slices of that text come before it


def segmenter_name(method: str) -> str:
    """Return what finds the words under a method, for a report to cite."""
    return f"ICU {icu_version}" if method == "icu" else "white space"


def count_words(texts: Iterable[str], method: str) -> int:
    return sum(len(found.word_numbers) for found in find_words(texts, method))


def find_words(texts: Iterable[str], method: str) -> Iterator[FoundWords]:
    """Yield the words of some texts in order, as many at a time as memory allows. `method` is icu or whitespace."""
    remaining = itertools.chain.from_iterable(_slices(text, method) for text in texts)
    finder = _WordFinder(method)
    while slices := list(itertools.islice(remaining, _SLICES_IN_MEMORY)):
        yield finder.find(slices)


def _slices(text: str, method: str) -> Iterable[str]:
    slices: Iterable[str]
    if method == "icu":
        slices = WordBreaker(text, _ROOT_LOCALE)
    else:
        slices = (match.group() for match in _SPACES_OR_NON_SPACES.finditer(text))
    return itertools.chain(slices, [_END_OF_TEXT])


class _WordFinder:
    """Picks the words out of successive lists of slices. A text may go on from one list to the next."""

    def __init__(self, method: str) -> None:
        self._method = method
        # These describe the slice that comes next.
        self._follows_space = False
        self._text_number = 0
        self._place = 0

    def find(self, slices: list[str]) -> FoundWords:
        coded = pa.array(slices, pa.large_string()).dictionary_encode()
        distinct = coded.dictionary
        codes = coded.indices.to_numpy().astype(np.int64)
        word_rows = np.flatnonzero(self._is_word(distinct)[codes])

        ends_in_space = pc.ends_with(distinct, " ").to_numpy(zero_copy_only=False)[codes]
        follows_space = np.append(self._follows_space, ends_in_space[:-1])
        words, word_numbers = _with_spaces(distinct, codes[word_rows], follows_space[word_rows])

        text_ends = np.flatnonzero(codes == distinct.index(_END_OF_TEXT).as_py())
        text_starts = np.append(-self._place, text_ends + 1)
        texts = np.searchsorted(text_ends, word_rows)
        found = FoundWords(
            distinct=words,
            word_numbers=word_numbers,
            text_numbers=self._text_number + texts,
            places=word_rows - text_starts[texts],
        )

        self._follows_space = ends_in_space[-1]
        self._text_number += len(text_ends)
        self._place = len(slices) - text_starts[-1]
        return found

    def _is_word(self, slices: pa.Array) -> Array:
        if self._method == "icu":
            return _has_letter_or_digit(slices)
        return np.array([bool(text.strip()) for text in slices.to_pylist()])


def _with_spaces(slices: pa.Array, codes: Array, follows_space: Array) -> tuple[pa.Array, Array]:
    """Return the distinct words among `slices[codes]`, with any space before them, and each occurrence's number."""
    spaced = pc.utf8_replace_slice(slices, start=0, stop=0, replacement=" ")
    forms = pa.concat_arrays([slices, spaced])
    form_numbers = codes + len(slices) * follows_space
    is_used = np.bincount(form_numbers, minlength=len(forms)) > 0
    numbers_among_used = np.cumsum(is_used) - 1
    return forms.filter(is_used), numbers_among_used[form_numbers]


def _has_letter_or_digit(slices: pa.Array) -> Array:
    """Return which slices hold a letter or a digit. A pattern would take Arrow longer to compile than this runs."""
    # Most that hold one start with it.
    first_characters = pc.utf8_slice_codeunits(slices, 0, 1)
    found: Array = pc.utf8_is_alnum(first_characters).to_numpy(zero_copy_only=False)

    others = slices.filter(~found).to_pylist()
    characters = pa.array(set("".join(others)), pa.string())
    letters_and_digits = set(characters.filter(pc.utf8_is_alnum(characters)).to_pylist())
    found[~found] = [not letters_and_digits.isdisjoint(text) for text in others]
    return found
