"""The class of each character, as Hugging Face's and tiktoken's regex engines see it."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import at

UPPER, LOWER, CASELESS, MARK, NUMBER, SPACE, NEWLINE, OTHER = (1 << bit for bit in range(8))
LETTER = UPPER | LOWER | CASELESS
WHITE = SPACE | NEWLINE
SYMBOL = MARK | OTHER  # [^\s\p{L}\p{N}]
SIGN, HAN_KANA = 1 << 8, 1 << 9  # only in DeepSeek's table: [\p{P}\p{S}] in place of OTHER; and beside a class

CLASSES = {
    "upper": UPPER,
    "lower": LOWER,
    "caseless": CASELESS,
    "mark": MARK,
    "number": NUMBER,
    "space": SPACE,
    "newline": NEWLINE,
}


@functools.cache
def shipped_rows() -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    for line in Path(__file__).with_name("unicode_classes.txt").read_text().splitlines()[1:]:
        name, *items = line.split()
        rows.setdefault(name, []).extend(items)
    return rows


def make_table(values: Mapping[str, int], rest: int) -> Array:
    """An entry for every value that four bytes can spell, so that no input indexes past it. Later names win."""
    table = np.full(1 << 21, rest, np.uint16)
    for name, value in values.items():
        for first, _, last in (item.partition("-") for item in shipped_rows()[name]):
            table[int(first, 16) : int(last, 16) + 1] = value
    return table


@inline
def read_character(text: Array, i: int, end: int, classes: Array) -> tuple[int, int]:
    """The class of the character at `i`, and where the next one starts. At the end of the text the class is 0."""
    if i >= end:
        return 0, i
    lead = at(text, i)
    if lead < 0x80:
        return at(classes, lead), i + 1
    second = at(text, i + 1) & 0x3F
    if lead < 0xE0:
        return at(classes, (lead & 0x1F) << 6 | second), min(i + 2, end)
    third = at(text, i + 2) & 0x3F
    if lead < 0xF0:
        return at(classes, (lead & 0x0F) << 12 | second << 6 | third), min(i + 3, end)
    return at(classes, (lead & 0x07) << 18 | second << 12 | third << 6 | at(text, i + 3) & 0x3F), min(i + 4, end)
