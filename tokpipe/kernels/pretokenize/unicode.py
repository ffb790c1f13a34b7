"""The class of each character, as Hugging Face's and tiktoken's regex engines see it.

The classes are read from unicode_classes.txt into a table by code point. Each class is a bit, so that one `&` tests for
any of several.
"""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at
from tokpipe.kernels.text.utf8 import POINTS, read_point

END_OF_TEXT = 0  # in place of a class
UPPER = 1 << 0
LOWER = 1 << 1
CASELESS = 1 << 2  # a letter that is neither
MARK = 1 << 3
NUMBER = 1 << 4
SPACE = 1 << 5  # white space other than CR and LF
NEWLINE = 1 << 6
OTHER = 1 << 7

# Only DeepSeek's table has these two.
SIGN = 1 << 8  # [\p{P}\p{S}], in place of OTHER
HAN_KANA = 1 << 9  # beside a character's class

LETTER = UPPER | LOWER | CASELESS
WHITE = SPACE | NEWLINE
SYMBOL = MARK | OTHER  # [^\s\p{L}\p{N}]

CLASSES = {
    "upper": UPPER,
    "lower": LOWER,
    "caseless": CASELESS,
    "mark": MARK,
    "number": NUMBER,
    "space": SPACE,
    "newline": NEWLINE,
}


_CLASSES_FILE = Path(__file__).with_name("unicode_classes.txt")


@functools.cache
def shipped_rows(file: Path = _CLASSES_FILE) -> dict[str, list[str]]:
    """Return the items of a shipped table of characters, by the name of their row."""
    _heading, *lines = file.read_text().splitlines()
    rows: dict[str, list[str]] = {}
    for line in lines:
        name, *items = line.split()
        rows.setdefault(name, []).extend(items)
    return rows


def _ranges_of(name: str) -> Iterator[tuple[int, int]]:
    """Yield the first code point of each range in a row, and the one after its last."""
    for point_range in shipped_rows()[name]:
        first, _, last = point_range.partition("-")
        yield int(first, 16), int(last, 16) + 1


def points_of(name: str) -> list[int]:
    """Return the code points in a row, in order."""
    return [point for first, past in _ranges_of(name) for point in range(first, past)]


def make_table(values: Mapping[str, int], rest: int) -> Array:
    """Return a table by code point, with a value for each named row and `rest` elsewhere. Later names win."""
    table = np.full(POINTS, rest, np.uint16)
    for name, value in values.items():
        for first, past in _ranges_of(name):
            table[first:past] = value
    return table


@inline
def read_character(text: Array, i: int, end: int, classes: Array) -> tuple[int, int]:
    """Return the class of the character at `i`, or END_OF_TEXT, and where the next character starts."""
    if i >= end:
        return END_OF_TEXT, i
    point, following = read_point(text, i, end)
    return at(classes, point), following


@inline
def run_end(text: Array, i: int, end: int, classes: Array, wanted: int) -> int:
    """Return the end of the run of characters from `i` that have one of the wanted classes."""
    while True:
        kind, following = read_character(text, i, end, classes)
        if not kind & wanted:
            return i
        i = following
