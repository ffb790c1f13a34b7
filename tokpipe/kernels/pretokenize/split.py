"""The split patterns as hand-written matchers, linear in the length of the text.

The patterns themselves are in tokenizer/splits.py.
"""

import functools
from typing import NamedTuple

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.pretokenize.unicode import (
    CASELESS,
    CLASSES,
    HAN_KANA,
    LETTER,
    LOWER,
    MARK,
    NEWLINE,
    NUMBER,
    OTHER,
    SIGN,
    SPACE,
    SYMBOL,
    UPPER,
    WHITE,
    make_table,
    read_character,
)
from tokpipe.kernels.simd import at, put

GPT2, CL100K, O200K, DEEPSEEK, PHRASES, UNSPLIT = range(6)
FAMILIES = {"gpt2": GPT2, "cl100k": CL100K, "o200k": O200K, "deepseek": DEEPSEEK, "phrases": PHRASES, "none": UNSPLIT}

BLANK, APOSTROPHE, SLASH, CR, LF = b" '/\r\n"
A, D, E, L, M, R, S, T, V, Z = b"adelmrstvz"
CASE_BIT = 0x20
LONG_S = 0xC5BF  # ſ, which a pattern that ignores case takes for s


class Splitter(NamedTuple):
    family: int
    digits: int  # per piece, counted from the right if negative; 0 for all
    contractions: bool
    whole_tail: bool  # white space that ends the text is one piece
    fence: int  # classes that an earlier step has cut out, so that the pattern sees the text end at them
    classes: Array


@functools.cache
def make_splitter(family: str, digits: int, contractions: bool, whole_tail: bool, digits_first: bool) -> Splitter:
    if family == "deepseek":
        classes, fence = make_table(CLASSES | {"punctuation": SIGN, "symbol": SIGN}, OTHER), NUMBER | HAN_KANA
        classes[0x3040:0x3100] |= HAN_KANA
        classes[0x4E00:0x9FA6] |= HAN_KANA
    else:
        classes = make_table(CLASSES | {"digit": NUMBER} if digits_first else CLASSES, OTHER)
        fence = NUMBER if digits_first else 0
    return Splitter(FAMILIES[family], digits, contractions, whole_tail, fence, classes)


class Stretch(NamedTuple):
    """Text that is split on its own."""

    start: int
    end: int
    is_last: bool  # no more of the same text follows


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
def _white_end(text: Array, start: int, stretch: Stretch, splitter: Splitter) -> int:
    """White space runs to its last line break (but for gpt2), or else leaves one character to what follows."""
    i = last = past_break = start
    while True:
        kind, following = read_character(text, i, stretch.end, splitter.classes)
        if not kind & WHITE:
            break
        if kind == NEWLINE:
            past_break = following
        last, i = i, following
    is_tail = splitter.whole_tail and stretch.is_last and not kind
    if past_break > start and splitter.family != GPT2 and not is_tail:
        return past_break
    return last if kind and not kind & splitter.fence and last > start else i


@inline
def _digits_end(text: Array, i: int, stretch: Stretch, splitter: Splitter) -> int:
    wanted, classes = abs(splitter.digits), splitter.classes
    if not wanted:
        return _run_end(text, i, stretch.end, classes, NUMBER)
    if splitter.digits < 0:
        before = i - 1
        while before > stretch.start and at(text, before) & 0xC0 == 0x80:
            before -= 1
        # Only the first group of a number can be short, so each number is measured once.
        if i == stretch.start or read_character(text, before, i, classes)[0] != NUMBER:
            count = 0
            for j in range(i + 1, _run_end(text, i, stretch.end, classes, NUMBER)):
                count += at(text, j) & 0xC0 != 0x80
            wanted = count % wanted + 1
    for _ in range(wanted):
        kind, following = read_character(text, i, stretch.end, classes)
        i = following if kind == NUMBER else i
    return i


@inline
def _breaks_end(text: Array, i: int, end: int, with_slashes: bool) -> int:
    while i < end and (at(text, i) in (CR, LF) or (with_slashes and at(text, i) == SLASH)):
        i += 1
    return i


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
def _gpt2_end(text: Array, i: int, end: int, classes: Array, fence: int) -> tuple[int, int]:
    past = _contraction_end(text, i, end, False)
    if past > i:
        return 0, past
    first = i + 1 if at(text, i) == BLANK else i
    kind, following = read_character(text, first, end, classes)
    if not kind & ~WHITE or (first > i and kind & fence):
        return WHITE, i
    if kind == NUMBER:
        return NUMBER, first
    return 0, _run_end(text, following, end, classes, LETTER if kind & LETTER else SYMBOL)


@inline
def _cl100k_or_o200k_end(text: Array, i: int, end: int, splitter: Splitter) -> tuple[int, int]:
    classes, cased = splitter.classes, splitter.family == O200K
    if not cased:
        past = _contraction_end(text, i, end, True)
        if past > i:
            return 0, past
    kind, second = read_character(text, i, end, classes)
    next_kind, _ = read_character(text, second, end, classes)
    in_word = LETTER | MARK if cased else LETTER
    if kind & in_word or (kind & (SPACE | SYMBOL) and next_kind & in_word):
        if not cased:
            return 0, _run_end(text, second, end, classes, LETTER)
        past = _cased_word_end(text, i if kind & in_word else second, end, classes)
        return 0, _contraction_end(text, past, end, True) if splitter.contractions else past
    if kind & SYMBOL or (at(text, i) == BLANK and next_kind & SYMBOL):
        return 0, _breaks_end(text, _run_end(text, second, end, classes, SYMBOL), end, cased)
    return kind, i


@inline
def _is_ascii_letter(text: Array, i: int, end: int) -> bool:
    return i < end and A <= at(text, i) | CASE_BIT <= Z


@inline
def _deepseek_end(text: Array, i: int, end: int, classes: Array) -> tuple[int, int]:
    """Numbers, and runs of Han and kana, are cut out first. Text that the pattern does not match is a piece too."""
    kind, past = read_character(text, i, end, classes)
    next_kind, following = read_character(text, past, end, classes)
    zone = kind & HAN_KANA
    next_kind = next_kind if next_kind & HAN_KANA == zone else 0
    if kind == SIGN and past == i + 1 and _is_ascii_letter(text, past, end):
        while _is_ascii_letter(text, past, end):
            past += 1
        return 0, past
    if kind & (LETTER | MARK) or (kind & (SPACE | OTHER) and next_kind & (LETTER | MARK)):
        wanted = LETTER | MARK
    elif kind & SIGN or (at(text, i) == BLANK and next_kind & SIGN):
        wanted = SIGN
    elif kind & OTHER:
        wanted = OTHER
    else:
        return kind, i
    while next_kind & wanted and next_kind & HAN_KANA == zone:
        i, past = past, following
        next_kind, following = read_character(text, past, end, classes)
    if wanted == OTHER and next_kind & (LETTER | MARK) and next_kind & HAN_KANA == zone:
        return 0, i  # the last one starts a word
    return 0, _breaks_end(text, past, end, False) if wanted == SIGN and not zone else past


@inline
def _phrase_end(text: Array, i: int, end: int, classes: Array) -> tuple[int, int]:
    """SuperBPE's: words, each after at most one symbol and one blank."""
    past = i
    while True:
        kind, following = read_character(text, past, end, classes)
        first = following if kind == OTHER else past
        first += first < end and at(text, first) == BLANK
        following = _run_end(text, first, end, classes, LETTER | MARK)
        if following == first:
            break
        past = following
    if past > i:
        return 0, past
    kind, second = read_character(text, i, end, classes)
    if kind & SYMBOL or (at(text, i) == BLANK and read_character(text, second, end, classes)[0] & SYMBOL):
        return 0, _breaks_end(text, _run_end(text, second, end, classes, SYMBOL), end, True)
    return kind, i


@inline
def piece_end(text: Array, i: int, stretch: Stretch, splitter: Splitter) -> int:
    """The end of the piece that starts at `i`."""
    # Each family gives the end; or, for what they all match alike, NUMBER or a kind of WHITE and where that starts.
    if splitter.family == GPT2:
        shared, i = _gpt2_end(text, i, stretch.end, splitter.classes, splitter.fence)
    elif splitter.family == DEEPSEEK:
        shared, i = _deepseek_end(text, i, stretch.end, splitter.classes)
    elif splitter.family == PHRASES:
        shared, i = _phrase_end(text, i, stretch.end, splitter.classes)
    elif splitter.family == UNSPLIT:
        return stretch.end
    else:
        shared, i = _cl100k_or_o200k_end(text, i, stretch.end, splitter)
    if shared == NUMBER:
        return _digits_end(text, i, stretch, splitter)
    return _white_end(text, i, stretch, splitter) if shared else i


@kernel
def split_pretokens(text: Array, offsets: Array, document: int, bounds: Array, splitter: Splitter) -> tuple[int, int]:
    """Go on splitting at `bounds[0]` until `bounds` is full. Returns the pieces found and the document reached."""
    i, found = at(bounds, 0), 0
    while document + 1 < len(offsets) and found + 1 < len(bounds):
        end = at(offsets, document + 1)
        if i == end:
            document += 1
        else:
            i = piece_end(text, i, Stretch(at(offsets, document), end, True), splitter)
            found += 1
            put(bounds, found, i)
    return found, document


split_pieces = split_pretokens  # SHIM
