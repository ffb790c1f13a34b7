"""Cuts that a split pattern is sure to make, found a block at a time without decoding a character.

The text between two such cuts is a chunk. A chunk can be cached because it splits the same wherever it stands:
patterns look past a piece only from white space, and within a number. Each rule below says why it is a cut, and a
rule that can end a chunk in white space says why that is the same as ending the text there.
"""

from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.pretokenize.split import APOSTROPHE, BLANK, GPT2, LF, PHRASES, SLASH, UNSPLIT, Splitter
from tokpipe.kernels.simd import BLOCK, between, count_bits, lowest_bit, prefetch, put, without_lowest_bit

UNROLL = 8
AHEAD = 2048  # bytes
SPARE = BLOCK + UNROLL + 2  # entries that `find_cuts` may write past the number asked for


@inline
def _equal(text: Array, i: int, byte: int) -> int:
    return between(text, i, byte, byte)


@inline
def _alphanumeric(text: Array, i: int) -> int:
    return between(text, i, 0x30, 0x39) | between(text, i, 0x41, 0x5A) | between(text, i, 0x61, 0x7A)


@inline
def _solid(text: Array, i: int) -> int:
    """Starts of characters that cannot be white space, all of which is at most a blank or begins C2, E1, E2 or E3."""
    return ~(between(text, i, 0, BLANK) | _equal(text, i, 0xC2) | between(text, i, 0xE1, 0xE3))


@inline
def _maybe_fenced(text: Array, i: int) -> int:
    """Starts of characters that may be digits of any script, Han or kana."""
    return between(text, i, 0x30, 0x39) | between(text, i, 0xD9, 0xFF)


@inline
def _maybe_white_end(text: Array, i: int) -> int:
    longer = between(text, i, 0x80, 0x8A) | between(text, i, 0x9F, 0xA0) | between(text, i, 0xA8, 0xAF)
    return between(text, i, 0, BLANK) | longer


@inline
def _sure_cuts(text: Array, i: int, splitter: Splitter) -> int:
    solid, solid_next = _solid(text, i), _solid(text, i + 1)
    # White space leaves its last blank to what follows; the rest is matched as it would be at the end of the text.
    cuts = _equal(text, i, BLANK) & solid_next
    if splitter.fence:  # before which white space stays whole
        cuts &= ~(_maybe_fenced(text, i + 1) & _maybe_white_end(text, i - 1))
        solid, solid_next = solid & ~_maybe_fenced(text, i), solid_next & ~_maybe_fenced(text, i + 1)
    # A run of letters or digits ends at other ASCII, unless a contraction goes on with it.
    other = between(text, i, 0, 0x7F) & ~_alphanumeric(text, i) & ~_equal(text, i, APOSTROPHE)
    cuts |= _alphanumeric(text, i - 1) & other
    after_break = _equal(text, i - 1, LF) & solid
    if splitter.family == GPT2:
        # A last line feed is a piece alone. It is cut on both sides, so no longer run of white space ends at it.
        return cuts | after_break | (_equal(text, i, LF) & solid_next)
    # A piece takes every line break that it reaches, whatever follows. o200k's symbols go on through slashes.
    return (0 if splitter.family == PHRASES else cuts) | (after_break & ~_equal(text, i, SLASH))


@inline
def find_cuts(
    text: Array, i: int, end: int, splitter: Splitter, cuts: Array, chunks: int, wanted: int
) -> tuple[int, int]:
    """Scan from `i` and add cuts after `cuts[chunks]`. Returns the number of chunks and where to scan next."""
    last = end - 1  # the rules look one byte ahead, which from here would be another text's
    if splitter.family == UNSPLIT:
        i = end
    while i < last and chunks < wanted:
        prefetch(text, i + AHEAD)
        mask = _sure_cuts(text, i, splitter)
        if last - i < BLOCK:
            mask &= ~(-1 << (last - i))
        found = count_bits(mask)
        # Writing a fixed number at a time, spare ones too, saves a mispredicted branch per block.
        for group in range(0, found, UNROLL):
            for k in range(UNROLL):
                put(cuts, chunks + 1 + group + k, i + lowest_bit(mask))
                mask = without_lowest_bit(mask)
        chunks += found
        i += BLOCK
    if i >= last:
        chunks += 1
        put(cuts, chunks, end)
    return chunks, i
