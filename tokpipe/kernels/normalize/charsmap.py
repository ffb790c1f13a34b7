"""SentencePiece's precompiled rules: a double-array trie of *keys*, whose values point to replacements that end in NUL.

A unit of the trie has the byte that leads to it, whether a key ends there, and what to XOR its own index with to get
its *base*. The base XOR a byte is that byte's unit, and the base itself holds the key's value. The rules come from a
file, so every index is checked, and one that is out of range counts as no key.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, UInt32s
from tokpipe.kernels.buffers import PADDING, padded
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Written, insert
from tokpipe.kernels.simd import VECTOR, at, between, equal_to, lowest_bit, put
from tokpipe.kernels.text.ascii import BLANK, LAST_ASCII
from tokpipe.kernels.text.utf8 import POINTS, encode_point, read_point

NO_KEY = -1  # in place of a replacement's start

# Values of `Charsmap.bases`, beside the bases.
_STARTS_NO_KEY = 0
ALWAYS_LOOK = 0xFFFFFFFF

_NO_BASE = -1
_LABEL_BITS = 0x800000FF
_ENDS_KEY = 1 << 8
_VALUE_BITS = 0x7FFFFFFF
_CODE_POINTS = 0x110000
_LAST_PRINTABLE = LAST_ASCII - 1
_LONGEST_KEY = 256  # bytes. It bounds the time that a trie with a loop can take


class Charsmap(NamedTuple):
    """The rules, and what tells quickly where none applies."""

    units: UInt32s
    replacements: Bytes  # padded with NULs
    bases: UInt32s  # by code point: the base after that character, plus one
    plain_ascii: bool  # a key that starts with printable ASCII goes on with other bytes


def make_charsmap(units: Array, replacements: bytes, always_look_at: Array) -> Charsmap:
    """Return the tables for a trie and its replacements. `next_candidate` also stops at the given code points."""
    charsmap = Charsmap(units, padded(replacements), np.zeros(POINTS, np.uint32), plain_ascii=False)
    charsmap.bases[always_look_at] = ALWAYS_LOOK
    return charsmap._replace(plain_ascii=_fill_bases(charsmap))


@inline
def _base_of(unit: int, index: int) -> int:
    """Return the base of the unit at an index."""
    return index ^ ((unit >> 10) << ((unit & (1 << 9)) >> 6))


@inline
def _first_base(units: Array) -> int:
    """Return the base of the root."""
    return _base_of(at(units, 0), 0) if len(units) else 0


@inline
def _follow(units: Array, base: int, byte: int) -> tuple[int, bool]:
    """Return the base that a byte leads to, or _NO_BASE, and whether a key ends there."""
    index = base ^ byte
    if byte == 0 or index >= len(units):
        return _NO_BASE, False
    unit = at(units, index)
    if unit & _LABEL_BITS != byte:
        return _NO_BASE, False
    return _base_of(unit, index), unit & _ENDS_KEY != 0


@inline
def _entry_for(units: Array, point: int) -> int:
    """Return what `Charsmap.bases` has for a character."""
    content, size = encode_point(point)
    base = _first_base(units)
    for place in range(size):
        base, ends_key = _follow(units, base, (content >> (8 * place)) & 0xFF)
        if ends_key:
            return ALWAYS_LOOK
        if base == _NO_BASE:
            return _STARTS_NO_KEY
    return base + 1


@inline
def _may_start_key(charsmap: Charsmap, point: int, next_byte: int) -> bool:
    """Return whether a key may start with a character that this byte follows."""
    entry = at(charsmap.bases, point)
    if entry == ALWAYS_LOOK:
        return True
    # With no key, this reads a unit that may fit by chance. That costs less than a branch.
    index = min((entry - 1) ^ next_byte, len(charsmap.units) - 1) if entry != _STARTS_NO_KEY else 0
    return (at(charsmap.units, index) & _LABEL_BITS == next_byte) & (entry != _STARTS_NO_KEY)


@kernel
def _fill_bases(charsmap: Charsmap) -> bool:
    """Fill in `bases`, and return what `plain_ascii` is."""
    for point in range(_CODE_POINTS):
        entry = _entry_for(charsmap.units, point)
        if entry != _STARTS_NO_KEY and at(charsmap.bases, point) != ALWAYS_LOOK:
            put(charsmap.bases, point, entry)
    for point in range(BLANK, _LAST_PRINTABLE + 1):
        for next_byte in range(BLANK, _LAST_PRINTABLE + 1):
            if _may_start_key(charsmap, point, next_byte):
                return False
    return True


@inline
def next_candidate(text: Array, i: int, end: int, charsmap: Charsmap, stops_at_blanks: bool) -> int:
    """Return the first place from `i` where a key may start, or else `end`.

    With `stops_at_blanks`, a blank before another blank is such a place too.
    """
    while i < end:
        if charsmap.plain_ascii and at(text, i) | at(text, i + 1) <= LAST_ASCII:
            plain = between(text, i, BLANK, _LAST_PRINTABLE) & between(text, i + 1, BLANK, _LAST_PRINTABLE)
            if stops_at_blanks:
                plain &= ~(equal_to(text, i, BLANK) & equal_to(text, i + 1, BLANK))
            skipped = lowest_bit(~plain)
            i += skipped
            if skipped == VECTOR or i >= end:
                continue
        point, following = read_point(text, i, end)
        next_byte = at(text, following)
        if _may_start_key(charsmap, point, next_byte) or (stops_at_blanks & (point == BLANK) & (next_byte == BLANK)):
            return i
        i = following
    return end


@inline
def find_key(text: Array, i: int, end: int, charsmap: Charsmap, takes_longest: bool) -> tuple[int, int]:
    """Find the longest or the shortest key at `i`. Return its replacement's start, or NO_KEY, and the key's end."""
    units = charsmap.units
    replacement = NO_KEY
    key_end = i
    base = _first_base(units)
    for place in range(i, min(end, i + _LONGEST_KEY)):
        base, ends_key = _follow(units, base, at(text, place))
        if base == _NO_BASE:
            break
        if ends_key and base < len(units) and at(units, base) & _VALUE_BITS < len(charsmap.replacements) - PADDING:
            replacement = at(units, base) & _VALUE_BITS
            key_end = place + 1
            if not takes_longest:
                break
    return replacement, key_end


@inline
def replacement_end(charsmap: Charsmap, start: int) -> int:
    """Return where the replacement ends that begins at `start`."""
    while not equal_to(charsmap.replacements, start, 0):
        start += VECTOR
    return start + lowest_bit(equal_to(charsmap.replacements, start, 0))


@inline
def write_replacement(
    out: Written, written: int, charsmap: Charsmap, replacement: tuple[int, int], text: Array, replaced: tuple[int, int]
) -> int:
    """Write a range of the replacements for a range of the text, and return where it ends.

    The characters of both are paired off in order, and any more new ones stem from the last old one.
    """
    first, past = replacement
    source, end = replaced
    if not len(out.sources):
        return insert(out, written, charsmap.replacements, first, past, source)
    while first < past:
        _, next_new = read_point(charsmap.replacements, first, past)
        _, next_old = read_point(text, source, end)
        written = insert(out, written, charsmap.replacements, first, next_new, source)
        first = next_new
        source = next_old if next_old < end else source
    return written
