"""Unigram: of all ways to cut a word into entries, the one with the highest sum of scores, by Viterbi's algorithm.

Rounding decides between ways that are nearly equal, so the sums are made exactly as each library makes them. Of equal
ways to reach a place, the one whose last entry starts first stays.
"""

import math
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int32s, Int64s
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.simd import at, put, put_real, real_at
from tokpipe.kernels.text.trie import NO_NODE, NO_VALUE, NODE_SIZE, ROOT, VALUE, child_of, make_trie, node_after
from tokpipe.kernels.text.utf8 import POINTS, read_point
from tokpipe.kernels.word_encode.tokens import Tokens, add_token, has_byte_tokens

_NO_SCORE = -math.inf  # of a node that is no entry, and of a place that no way has reached
_UNKNOWN = ROOT  # the node that stands for an unknown character
_END_OF_WORD = POINTS - 1  # in place of a character. No entry has it
_NODE_BITS = 32
_NODE_MASK = (1 << _NODE_BITS) - 1
_LARGEST_SUM = 100_000.0  # past this, sentencepiece counts from zero again


class UnigramTables(NamedTuple):
    """A Unigram model, as the kernel takes it."""

    trie: Int64s  # of the entries' names, with their scores
    ids: Int32s  # by node's number, or NO_VALUE
    byte_ids: Int32s  # by byte: the token to fall back on, or NO_ID
    unknown_id: int
    as_sentencepiece: bool  # or else as tokenizers


class Lattice(NamedTuple):
    """Memory for one word, by the place before each of its characters and after the last."""

    points: Int32s
    offsets: Int64s  # in the text
    sums: Int64s  # the bits of the best way's score
    steps: Int64s  # the size of that way's last entry, above its node


def make_tables(
    entries: Words, scores: Array, unknown: tuple[int, float], byte_ids: Array, as_sentencepiece: bool
) -> UnigramTables:
    """Return the tables for entries whose counts are their ids. `scores` is by id; `unknown` is an id and a score."""
    unknown_id, unknown_score = unknown
    trie = make_trie(entries)
    ids = trie[VALUE::NODE_SIZE].astype(np.int32)
    node_scores = trie.view(np.float64)[VALUE::NODE_SIZE]
    node_scores[:] = np.where(ids == NO_VALUE, _NO_SCORE, scores[ids])
    ids[_UNKNOWN // NODE_SIZE] = unknown_id
    node_scores[_UNKNOWN // NODE_SIZE] = unknown_score
    return UnigramTables(trie, ids, byte_ids.astype(np.int32), unknown_id, as_sentencepiece)


def make_lattice(longest_word: int) -> Lattice:
    """Return memory for a word of so many bytes."""
    size = longest_word + 1
    return Lattice(np.empty(size, np.int32), *np.empty((3, size), np.int64))


@inline
def _read_word(text: Array, i: int, end: int, lattice: Lattice) -> int:
    """Set up the lattice for a word, and return how many characters it has."""
    size = 0
    put_real(lattice.sums, 0, 0.0)
    while i < end:
        put(lattice.offsets, size, i)
        point, i = read_point(text, i, end)
        put(lattice.points, size, point)
        size += 1
        put_real(lattice.sums, size, _NO_SCORE)
        put(lattice.steps, size, (1 << _NODE_BITS) | _UNKNOWN)
    put(lattice.offsets, size, end)
    put(lattice.points, size, _END_OF_WORD)
    return size


@inline
def _rounded(total: float, tables: UnigramTables) -> float:
    """Return a sum with the precision that the library keeps."""
    return float(np.float64(np.float32(total))) if tables.as_sentencepiece else total


@inline
def _offer(lattice: Lattice, first: int, past: int, node: int, total: float) -> None:
    """Take a way whose last entry runs from `first` to `past`, if it is the best so far."""
    best = real_at(lattice.sums, past)
    is_better = total > best
    old_step = at(lattice.steps, past)
    new_step = ((past - first) << _NODE_BITS) | node
    put_real(lattice.sums, past, total if is_better else best)
    put(lattice.steps, past, old_step ^ ((old_step ^ new_step) & -is_better))


@inline
def _find_best_ways(size: int, tables: UnigramTables, lattice: Lattice) -> None:
    """Find the best way to each place of a word."""
    trie = tables.trie
    furthest = 0  # place that a way has reached
    for first in range(size):
        so_far = real_at(lattice.sums, first)
        if tables.as_sentencepiece and abs(so_far) > _LARGEST_SUM:
            for place in range(first, furthest + 1):
                put_real(lattice.sums, place, _rounded(real_at(lattice.sums, place) - so_far, tables))
            so_far = 0.0
        node = child_of(trie, ROOT, at(lattice.points, first))
        entry = node if real_at(trie, node + VALUE) != _NO_SCORE else _UNKNOWN
        past = first + 1
        while True:
            _offer(lattice, first, past, entry, _rounded(so_far + real_at(trie, entry + VALUE), tables))
            node = entry = child_of(trie, node, at(lattice.points, past))
            if node == NO_NODE:
                break
            past += 1
        furthest = max(furthest, past)


@inline
def _write_unknown(text: Array, start: int, end: int, tables: UnigramTables, out: Tokens, written: int) -> int:
    """Write a run of unknown characters as one token, or as its bytes. To tokenizers, it may also be an entry."""
    if not tables.as_sentencepiece:
        token = at(tables.ids, node_after(tables.trie, ROOT, text, start, end) // NODE_SIZE)
        if token != NO_VALUE:
            return add_token(out, written, token, start, end)
    if not has_byte_tokens(tables.byte_ids, text, start, end):
        return add_token(out, written, tables.unknown_id, start, end)
    for i in range(start, end):
        written = add_token(out, written, at(tables.byte_ids, at(text, i)), start, end)
    return written


@inline
def _write_best_way(text: Array, size: int, tables: UnigramTables, lattice: Lattice, out: Tokens, written: int) -> int:
    """Write the tokens of the best way through a word, and return how many there are then."""
    # Turn the way around: from here on, `sums` has the step that leaves each place on it.
    place = size
    while place > 0:
        step = at(lattice.steps, place)
        place -= step >> _NODE_BITS
        put(lattice.sums, place, step)

    unwritten = at(lattice.offsets, 0)  # unknown characters wait, as a run of them is one token
    while place < size:
        step = at(lattice.sums, place)
        start = at(lattice.offsets, place)
        place += step >> _NODE_BITS
        token = at(tables.ids, (step & _NODE_MASK) // NODE_SIZE)
        if token != tables.unknown_id:
            if unwritten < start:
                written = _write_unknown(text, unwritten, start, tables, out, written)
            unwritten = at(lattice.offsets, place)
            written = add_token(out, written, token, start, unwritten)
    if unwritten < at(lattice.offsets, size):
        written = _write_unknown(text, unwritten, at(lattice.offsets, size), tables, out, written)
    return written


@kernel
def encode_unigram(words: Given, tables: UnigramTables, lattice: Lattice, out: Tokens) -> None:
    """Write the tokens of each word."""
    written = 0
    for word in range(len(words.starts)):
        size = _read_word(words.text, at(words.starts, word), at(words.ends, word), lattice)
        _find_best_ways(size, tables, lattice)
        written = _write_best_way(words.text, size, tables, lattice, out, written)
        put(out.bounds, word + 1, written)
