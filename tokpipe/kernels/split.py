"""The gpt2, cl100k and o200k split patterns as hand-written matchers, linear in the length of the text.

The patterns themselves are in tokenizer/splits.py.
"""

from typing import NamedTuple

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.unicode import (
    CASELESS,
    LETTER,
    LOWER,
    MARK,
    NEWLINE,
    NUMBER,
    SPACE,
    SYMBOL,
    UPPER,
    WHITE,
    character_classes,
    read_character,
)

GPT2, CL100K, O200K = range(3)

BLANK, APOSTROPHE, SLASH, CR, LF = b" '/\r\n"
D, E, L, M, R, S, T, V = b"delmrstv"
CASE_BIT = 0x20
LONG_S = 0xC5BF  # ſ, which a pattern that ignores case takes for s
DIGITS = 3  # per piece, under cl100k and o200k


class Splitter(NamedTuple):
    family: int
    classes: Array


def make_splitter(name: str) -> Splitter:
    return Splitter({"gpt2": GPT2, "cl100k": CL100K, "o200k": O200K}[name], character_classes())


@inline
def _run_end(text: Array, i: int, end: int, classes: Array, wanted: int) -> int:
    while True:
        kind, following = read_character(text, i, end, classes)
        if not kind & wanted:
            return i
        i = following


@inline
def _contraction_end(text: Array, i: int, end: int, any_case: bool) -> int:
    """Past 's, 't, 'm, 'd, 're, 've or 'll at `i`; `i` itself if none is there."""
    if i + 1 >= end or at(text, i) != APOSTROPHE:
        return i
    fold = CASE_BIT if any_case else 0
    first, second = at(text, i + 1) | fold, at(text, i + 2) | fold
    if first in (S, T, M, D):
        return i + 2
    if i + 2 < end:
        if (second == E and first in (R, V)) or (first == L and second == L):
            return i + 3
        if any_case and at(text, i + 1) << 8 | at(text, i + 2) == LONG_S:
            return i + 3
    return i


@inline
def _white_end(text: Array, start: int, end: int, splitter: Splitter) -> int:
    """White space runs to its last line break (but for gpt2), or else leaves one character to what follows."""
    i = last = past_break = start
    while True:
        kind, following = read_character(text, i, end, splitter.classes)
        if not kind & WHITE:
            break
        if kind == NEWLINE:
            past_break = following
        last, i = i, following
    if past_break > start and splitter.family != GPT2:
        return past_break
    return last if i < end and last > start else i


@inline
def _cased_word_end(text: Array, i: int, end: int, classes: Array) -> int:
    """o200k's word: capitals, then small letters. Caseless letters and marks pass for either."""
    past_either = 0
    while True:
        kind, following = read_character(text, i, end, classes)
        if kind == LOWER:
            return _run_end(text, following, end, classes, LOWER | CASELESS | MARK)
        if kind & (CASELESS | MARK):
            past_either = following
        elif kind != UPPER:
            # The pattern gives capitals back until the word ends in something that passes for a small letter.
            return past_either if past_either else i
        i = following


@inline
def _gpt2_end(text: Array, i: int, end: int, splitter: Splitter) -> int:
    past = _contraction_end(text, i, end, False)
    if past > i:
        return past
    first = i + 1 if at(text, i) == BLANK else i
    kind, following = read_character(text, first, end, splitter.classes)
    if not kind & ~WHITE:
        return _white_end(text, i, end, splitter)
    wanted = LETTER if kind & LETTER else SYMBOL if kind & SYMBOL else NUMBER
    return _run_end(text, following, end, splitter.classes, wanted)


@inline
def _cl100k_or_o200k_end(text: Array, i: int, end: int, splitter: Splitter) -> int:
    classes, cased = splitter.classes, splitter.family == O200K
    if not cased:
        past = _contraction_end(text, i, end, True)
        if past > i:
            return past
    kind, second = read_character(text, i, end, classes)
    next_kind, _ = read_character(text, second, end, classes)
    in_word = LETTER | MARK if cased else LETTER
    if kind & in_word or (kind & (SPACE | SYMBOL) and next_kind & in_word):
        if not cased:
            return _run_end(text, second, end, classes, LETTER)
        past = _cased_word_end(text, i if kind & in_word else second, end, classes)
        return _contraction_end(text, past, end, True)
    if kind == NUMBER:
        for _ in range(DIGITS - 1):
            kind, following = read_character(text, second, end, classes)
            second = following if kind == NUMBER else second
        return second
    if kind & SYMBOL or (at(text, i) == BLANK and next_kind & SYMBOL):
        i = _run_end(text, second, end, classes, SYMBOL)
        while i < end and (at(text, i) in (CR, LF) or (cased and at(text, i) == SLASH)):
            i += 1
        return i
    return _white_end(text, i, end, splitter)


@inline
def piece_end(text: Array, i: int, end: int, splitter: Splitter) -> int:
    """The end of the piece that starts at `i`."""
    if splitter.family == GPT2:
        return _gpt2_end(text, i, end, splitter)
    return _cl100k_or_o200k_end(text, i, end, splitter)


@kernel
def split_pieces(text: Array, offsets: Array, document: int, bounds: Array, splitter: Splitter) -> tuple[int, int]:
    """Go on splitting at `bounds[0]` until `bounds` is full. Returns the pieces found and the document reached."""
    i, found = at(bounds, 0), 0
    while document + 1 < len(offsets) and found + 1 < len(bounds):
        end = at(offsets, document + 1)
        if i == end:
            document += 1
        else:
            i = piece_end(text, i, end, splitter)
            found += 1
            put(bounds, found, i)
    return found, document
