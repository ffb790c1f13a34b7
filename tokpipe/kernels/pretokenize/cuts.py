"""Cuts that a split pattern is sure to make, found a vector at a time without decoding a character.

The text between two such cuts is a snippet. A snippet can be cached because it splits the same wherever it stands:
patterns look past a pre-token only from white space, and within a number. Each rule below says why it is a cut, and a
rule that can end a snippet in white space says why that is the same as ending the text there.

That holds for the hand-written patterns. Any other is run first, and each of its pre-tokens is then a snippet.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Int64s
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.pretokenize.split import GPT2, PHRASES, UNSPLIT, Splitter
from tokpipe.kernels.simd import (
    VECTOR,
    at,
    between,
    bits_before,
    count_bits,
    equal_to,
    lowest_bit,
    prefetch,
    put,
    without_lowest_bit,
)
from tokpipe.kernels.text.ascii import (
    APOSTROPHE,
    BLANK,
    LAST_ASCII,
    LF,
    LOWER_A,
    LOWER_Z,
    NINE,
    SLASH,
    UPPER_A,
    UPPER_Z,
    ZERO,
)

_CUTS_AT_A_TIME = 8
_PREFETCH_AHEAD = 2048  # bytes
SPARE_CUTS = VECTOR + _CUTS_AT_A_TIME + 2  # that `find_cuts` may write past the number asked for


class GivenCuts(NamedTuple):
    """Pre-tokens, end to end in each segment. Segment `s` has those from `firsts[s]` up to `firsts[s + 1]`."""

    ends: Int64s
    firsts: Int64s  # empty if no cuts are given


@inline
def _alphanumeric(text: Array, i: int) -> int:
    """Return a mask of the ASCII letters and digits."""
    return between(text, i, ZERO, NINE) | between(text, i, UPPER_A, UPPER_Z) | between(text, i, LOWER_A, LOWER_Z)


@inline
def _not_white(text: Array, i: int) -> int:
    """Return a mask of the bytes that cannot start white space: all above 0x20 but 0xC2, 0xE1, 0xE2 and 0xE3."""
    return ~(between(text, i, 0, BLANK) | equal_to(text, i, 0xC2) | between(text, i, 0xE1, 0xE3))


@inline
def _maybe_isolated(text: Array, i: int) -> int:
    """Return a mask of the bytes that may start what a splitter isolates: a digit of any script, Han or kana."""
    return between(text, i, ZERO, NINE) | between(text, i, 0xD9, 0xFF)


@inline
def _maybe_white_end(text: Array, i: int) -> int:
    """Return a mask of the bytes that may be the last of a character of white space."""
    beyond_ascii = between(text, i, 0x80, 0x8A) | between(text, i, 0x9F, 0xA0) | between(text, i, 0xA8, 0xAF)
    return between(text, i, 0, BLANK) | beyond_ascii


@inline
def _sure_cuts(text: Array, i: int, splitter: Splitter) -> int:
    """Return a mask of the bytes before which the pattern is sure to cut."""
    not_white = _not_white(text, i)
    next_not_white = _not_white(text, i + 1)

    # White space leaves its last blank to what follows; the rest is matched as it would be at the end of the text.
    cuts = equal_to(text, i, BLANK) & next_not_white
    if splitter.isolated:  # before such a character, white space stays whole
        next_maybe_isolated = _maybe_isolated(text, i + 1)
        cuts &= ~(next_maybe_isolated & _maybe_white_end(text, i - 1))
        not_white &= ~_maybe_isolated(text, i)
        next_not_white &= ~next_maybe_isolated

    # A run of letters or digits ends at other ASCII, unless a contraction goes on with it.
    other_ascii = between(text, i, 0, LAST_ASCII) & ~_alphanumeric(text, i) & ~equal_to(text, i, APOSTROPHE)
    cuts |= _alphanumeric(text, i - 1) & other_ascii

    after_break = equal_to(text, i - 1, LF) & not_white
    if splitter.family == GPT2:
        # A last line feed is a pre-token alone. It is cut on both sides, so no longer run of white space ends at it.
        return cuts | after_break | (equal_to(text, i, LF) & next_not_white)
    if splitter.family == PHRASES:  # which go on through blanks and symbols
        cuts = 0
    # A pre-token takes every line break that it reaches, whatever follows. o200k's symbols go on through slashes.
    return cuts | (after_break & ~equal_to(text, i, SLASH))


@inline
def add_cuts(cuts: Array, snippets: int, i: int, mask: int) -> int:
    """Add the cuts in the mask of the vector at `i` after `cuts[snippets]`. Return the number of snippets."""
    found = count_bits(mask)
    # Writing a fixed number at a time, spare ones too, saves a mispredicted branch per vector.
    for written in range(0, found, _CUTS_AT_A_TIME):
        for k in range(_CUTS_AT_A_TIME):
            put(cuts, snippets + 1 + written + k, i + lowest_bit(mask))
            mask = without_lowest_bit(mask)
    return snippets + found


@inline
def find_cuts(
    text: Array, i: int, end: int, splitter: Splitter, cuts: Array, snippets: int, wanted: int
) -> tuple[int, int]:
    """Scan from `i` and add cuts after `cuts[snippets]`, until there are `wanted` snippets or the text ends.

    Return the number of snippets, and where to scan next.
    """
    last = end - 1  # the rules look one byte ahead, which from here would be another text's
    if splitter.family == UNSPLIT:
        i = end
    while i < last and snippets < wanted:
        prefetch(text, i + _PREFETCH_AHEAD)
        snippets = add_cuts(cuts, snippets, i, bits_before(_sure_cuts(text, i, splitter), last - i))
        i += VECTOR
    if i >= last:
        snippets += 1
        put(cuts, snippets, end)
    return snippets, i


@inline
def copy_cuts(given: GivenCuts, first: int, past: int, cuts: Array, snippets: int, wanted: int) -> tuple[int, int]:
    """Add the ends of the pre-tokens from `first` up to `past` after `cuts[snippets]`, until there are `wanted`.

    Return the number of snippets, and the pre-token to go on with.
    """
    count = min(past - first, wanted - snippets)
    for k in range(count):
        put(cuts, snippets + 1 + k, at(given.ends, first + k))
    return snippets + count, first + count
