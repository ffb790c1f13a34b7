"""The split patterns as hand-written matchers, linear in the length of the text.

A pattern is a list of alternatives, of which the first that matches wins, and each of these patterns matches all text.
So a matcher is a function from the start of a pre-token to its end, which tries the alternatives in the pattern's
order. Each family has its own for words and symbols. Numbers and white space are matched alike for all families.

The patterns themselves are in tokenizer/pretokenize/splits.py.
"""

import functools
from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes, Int64s, UInt16s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.pretokenize.unicode import (
    CASELESS,
    CLASSES,
    END_OF_TEXT,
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
    run_end,
)
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.ascii import (
    APOSTROPHE,
    BLANK,
    CASE_BIT,
    CR,
    LF,
    LOWER_A,
    LOWER_D,
    LOWER_E,
    LOWER_L,
    LOWER_M,
    LOWER_R,
    LOWER_S,
    LOWER_T,
    LOWER_V,
    LOWER_Z,
    SLASH,
)
from tokpipe.kernels.text.utf8 import is_continuation

GPT2, CL100K, O200K, DEEPSEEK, PHRASES, UNSPLIT = range(6)
_FAMILIES = {"gpt2": GPT2, "cl100k": CL100K, "o200k": O200K, "deepseek": DEEPSEEK, "phrases": PHRASES, "none": UNSPLIT}

_LONG_S = 0xC5BF  # the bytes of ſ, which a pattern that ignores case takes for s
_KANA = slice(0x3040, 0x3100)  # code points, as DeepSeek's pattern has them
_HAN = slice(0x4E00, 0x9FA6)

# A family's matcher returns _MATCHED and the pre-token's end. Or it leaves a number or white space to the matchers that
# all families share, and returns its class and its start.
_MATCHED = 0


class Splitter(NamedTuple):
    """A split pattern, as the kernels take it."""

    family: int
    digits: int  # per pre-token, counted from the right if negative; 0 for all
    contractions: bool
    whole_tail: bool  # white space that ends the text is one pre-token
    isolated: int  # classes that an earlier step has cut out, so that the pattern sees the text end at them
    classes: UInt16s  # by code point


@functools.cache
def make_splitter(family: str, digits: int, contractions: bool, whole_tail: bool, digits_first: bool) -> Splitter:
    """Return the splitter for a pattern. With `digits_first`, each digit is cut out before the pattern is applied."""
    if family == "deepseek":
        classes = make_table(CLASSES | {"punctuation": SIGN, "symbol": SIGN}, OTHER)
        classes[_KANA] |= HAN_KANA
        classes[_HAN] |= HAN_KANA
        isolated = NUMBER | HAN_KANA
    elif digits_first:
        classes = make_table(CLASSES | {"digit": NUMBER}, OTHER)
        isolated = NUMBER
    else:
        classes = make_table(CLASSES, OTHER)
        isolated = 0
    return Splitter(_FAMILIES[family], digits, contractions, whole_tail, isolated, classes)


class Stretch(NamedTuple):
    """Text that is split on its own."""

    start: int
    end: int
    is_last: bool  # no more of the same text follows


# What several families match alike


@inline
def _contraction_end(text: Array, i: int, end: int, any_case: bool) -> int:
    """Return the end of 's, 't, 'm, 'd, 're, 've or 'll at `i`, or `i` itself if none is there."""
    if i + 1 >= end or at(text, i) != APOSTROPHE:
        return i
    to_small = CASE_BIT if any_case else 0
    first = at(text, i + 1) | to_small
    second = at(text, i + 2) | to_small
    if first in (LOWER_S, LOWER_T, LOWER_M, LOWER_D):
        return i + 2
    if i + 2 < end:
        if (second == LOWER_E and first in (LOWER_R, LOWER_V)) or (first == LOWER_L and second == LOWER_L):
            return i + 3
        if any_case and ((at(text, i + 1) << 8) | at(text, i + 2)) == _LONG_S:
            return i + 3
    return i


@inline
def _white_end(text: Array, start: int, stretch: Stretch, splitter: Splitter) -> int:
    """Return the end of a pre-token of white space.

    It runs to its last line break (but for gpt2), or else leaves one character to what follows.
    """
    i = last_white = past_break = start
    while True:
        kind, following = read_character(text, i, stretch.end, splitter.classes)
        if not kind & WHITE:
            break
        if kind == NEWLINE:
            past_break = following
        last_white = i
        i = following
    is_whole_tail = splitter.whole_tail and stretch.is_last and kind == END_OF_TEXT
    if past_break > start and splitter.family != GPT2 and not is_whole_tail:
        return past_break
    if kind != END_OF_TEXT and not kind & splitter.isolated and last_white > start:
        return last_white
    return i


@inline
def _digits_end(text: Array, i: int, stretch: Stretch, splitter: Splitter) -> int:
    """Return the end of the group of digits that starts at `i`."""
    classes = splitter.classes
    wanted = abs(splitter.digits)
    if not wanted:
        return run_end(text, i, stretch.end, classes, NUMBER)
    if splitter.digits < 0:
        before = i - 1
        while before > stretch.start and is_continuation(at(text, before)):
            before -= 1
        starts_number = True
        if i != stretch.start:
            kind_before, _ = read_character(text, before, i, classes)
            starts_number = kind_before != NUMBER
        # Only the first group of a number can be short, so each number is measured once.
        if starts_number:
            later_digits = 0
            for j in range(i + 1, run_end(text, i, stretch.end, classes, NUMBER)):
                later_digits += not is_continuation(at(text, j))
            wanted = later_digits % wanted + 1
    for _digit in range(wanted):
        kind, following = read_character(text, i, stretch.end, classes)
        if kind == NUMBER:
            i = following
    return i


@inline
def _breaks_end(text: Array, i: int, end: int, with_slashes: bool) -> int:
    """Return the end of the run of line breaks, and perhaps slashes, from `i`."""
    while i < end and (at(text, i) in (CR, LF) or (with_slashes and at(text, i) == SLASH)):
        i += 1
    return i


# The families


@inline
def _match_gpt2(text: Array, i: int, end: int, classes: Array, isolated: int) -> tuple[int, int]:
    """Match a contraction, or a run of letters or of symbols after at most a blank."""
    past = _contraction_end(text, i, end, False)
    if past > i:
        return _MATCHED, past
    first = i + 1 if at(text, i) == BLANK else i
    kind, following = read_character(text, first, end, classes)
    is_white_or_end = not kind & ~WHITE
    if is_white_or_end or (first > i and kind & isolated):
        return WHITE, i
    if kind == NUMBER:
        return NUMBER, first
    wanted = LETTER if kind & LETTER else SYMBOL
    return _MATCHED, run_end(text, following, end, classes, wanted)


@inline
def _cased_word_end(text: Array, i: int, end: int, classes: Array) -> int:
    """Return the end of o200k's word: capitals, then small letters. Caseless letters and marks pass for either."""
    past_either = 0
    while True:
        kind, following = read_character(text, i, end, classes)
        if kind == LOWER:
            return run_end(text, following, end, classes, LOWER | CASELESS | MARK)
        if kind & (CASELESS | MARK):
            past_either = following
        elif kind != UPPER:
            # The pattern gives capitals back until the word ends in something that passes for a small letter.
            return past_either if past_either else i
        i = following


@inline
def _match_cl100k_or_o200k(text: Array, i: int, end: int, splitter: Splitter) -> tuple[int, int]:
    """Match a word after at most one space or symbol, or symbols after at most a blank and with their line breaks.

    A contraction is a pre-token of its own in cl100k, and the end of its word in o200k.
    """
    classes = splitter.classes
    is_o200k = splitter.family == O200K
    if not is_o200k:
        past = _contraction_end(text, i, end, True)
        if past > i:
            return _MATCHED, past
    kind, second = read_character(text, i, end, classes)
    next_kind, _ = read_character(text, second, end, classes)
    in_word = (LETTER | MARK) if is_o200k else LETTER
    if kind & in_word or (kind & (SPACE | SYMBOL) and next_kind & in_word):
        if not is_o200k:
            return _MATCHED, run_end(text, second, end, classes, LETTER)
        first_letter = i if kind & in_word else second
        past = _cased_word_end(text, first_letter, end, classes)
        if splitter.contractions:
            past = _contraction_end(text, past, end, True)
        return _MATCHED, past
    if kind & SYMBOL or (at(text, i) == BLANK and next_kind & SYMBOL):
        past = run_end(text, second, end, classes, SYMBOL)
        return _MATCHED, _breaks_end(text, past, end, is_o200k)
    return kind, i


@inline
def _is_ascii_letter(text: Array, i: int, end: int) -> bool:
    """Return whether the text has an ASCII letter at `i`."""
    return i < end and LOWER_A <= (at(text, i) | CASE_BIT) <= LOWER_Z


@inline
def _match_deepseek(text: Array, i: int, end: int, classes: Array) -> tuple[int, int]:
    """Match an ASCII sign with the ASCII letters after it, a word, signs, or text that the pattern does not match.

    Numbers, and runs of Han and kana, are cut out first. So a pre-token is all within such a run, or all outside.
    """
    kind, past = read_character(text, i, end, classes)
    next_kind, following = read_character(text, past, end, classes)
    han_kana = kind & HAN_KANA
    if (next_kind & HAN_KANA) != han_kana:
        next_kind = END_OF_TEXT
    if kind == SIGN and past == i + 1 and _is_ascii_letter(text, past, end):
        while _is_ascii_letter(text, past, end):
            past += 1
        return _MATCHED, past
    if kind & (LETTER | MARK) or (kind & (SPACE | OTHER) and next_kind & (LETTER | MARK)):
        wanted = LETTER | MARK
    elif kind & SIGN or (at(text, i) == BLANK and next_kind & SIGN):
        wanted = SIGN
    elif kind & OTHER:
        wanted = OTHER
    else:
        return kind, i
    last_character = i
    while next_kind & wanted and (next_kind & HAN_KANA) == han_kana:
        last_character = past
        past = following
        next_kind, following = read_character(text, past, end, classes)
    if wanted == OTHER and next_kind & (LETTER | MARK) and (next_kind & HAN_KANA) == han_kana:
        return _MATCHED, last_character  # which starts a word
    if wanted == SIGN and not han_kana:
        past = _breaks_end(text, past, end, False)
    return _MATCHED, past


@inline
def _match_phrase(text: Array, i: int, end: int, classes: Array) -> tuple[int, int]:
    """Match SuperBPE's phrase, which is words, each after at most one symbol and one blank; or else symbols."""
    past = i
    while True:
        kind, following = read_character(text, past, end, classes)
        word_start = following if kind == OTHER else past
        word_start += word_start < end and at(text, word_start) == BLANK
        word_end = run_end(text, word_start, end, classes, LETTER | MARK)
        if word_end == word_start:
            break
        past = word_end
    if past > i:
        return _MATCHED, past
    kind, second = read_character(text, i, end, classes)
    if not kind & SYMBOL:
        if at(text, i) != BLANK:
            return kind, i
        next_kind, _ = read_character(text, second, end, classes)
        if not next_kind & SYMBOL:
            return kind, i
    past = run_end(text, second, end, classes, SYMBOL)
    return _MATCHED, _breaks_end(text, past, end, True)


@inline
def pretoken_end(text: Array, i: int, stretch: Stretch, splitter: Splitter) -> int:
    """Return the end of the pre-token that starts at `i`."""
    if splitter.family == GPT2:
        outcome, i = _match_gpt2(text, i, stretch.end, splitter.classes, splitter.isolated)
    elif splitter.family == DEEPSEEK:
        outcome, i = _match_deepseek(text, i, stretch.end, splitter.classes)
    elif splitter.family == PHRASES:
        outcome, i = _match_phrase(text, i, stretch.end, splitter.classes)
    elif splitter.family == UNSPLIT:
        return stretch.end
    else:
        outcome, i = _match_cl100k_or_o200k(text, i, stretch.end, splitter)
    if outcome == NUMBER:
        return _digits_end(text, i, stretch, splitter)
    if outcome != _MATCHED:
        return _white_end(text, i, stretch, splitter)
    return i


@kernel
def split_pretokens(text: Bytes, offsets: Int64s, document: int, bounds: Int64s, splitter: Splitter) -> tuple[int, int]:
    """Go on splitting at `bounds[0]`, which is in `document`, and write each pre-token's end until `bounds` is full.

    Return how many pre-tokens were found, and the document that was reached.
    """
    i = at(bounds, 0)
    found = 0
    while document + 1 < len(offsets) and found + 1 < len(bounds):
        end = at(offsets, document + 1)
        if i == end:
            document += 1
        else:
            whole_document = Stretch(at(offsets, document), end, True)
            i = pretoken_end(text, i, whole_document, splitter)
            found += 1
            put(bounds, found, i)
    return found, document
