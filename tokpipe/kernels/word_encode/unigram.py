"""Unigram: of all ways to cut a word into entries, the one with the highest sum of scores, by Viterbi's algorithm.

Rounding decides between ways that are nearly equal, so the sums are made exactly as each library makes them. Of equal
ways to reach a place, the one whose last entry starts first stays.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int32s, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.normalize.writing import Given
from tokpipe.kernels.simd import at, choose, prefetch, put, put_real, real_at
from tokpipe.kernels.text.trie import NO_NODE, NO_VALUE, NODE_BITS, NODE_MASK, NODE_SIZE, ROOT, VALUE, Trie, node_after
from tokpipe.kernels.text.utf8 import read_point
from tokpipe.kernels.word_encode.lattice import END_OF_WORD, NO_SCORE, START_SHIFT, UNKNOWN, Edges, find_edges, size_of
from tokpipe.kernels.word_encode.tokens import Tokens, add_token, has_byte_tokens

_UNKNOWN_CHARACTER = (1 << NODE_BITS) | UNKNOWN  # as an edge
_BETWEEN_WORDS = (1 << NODE_BITS) | NO_NODE
_PLACES_AT_A_TIME = 1000
_LARGEST_SUM = 100_000.0  # past this, sentencepiece counts from zero again


class UnigramTables(NamedTuple):
    """A Unigram model, as the kernel takes it."""

    trie: Trie  # of the entries' names, with their scores
    ids: Int32s  # by node's number, or NO_VALUE
    byte_ids: Int32s  # by byte: the token to fall back on, or NO_ID
    unknown_id: int
    as_sentencepiece: bool  # or else as tokenizers


class Places(NamedTuple):
    """Memory for some words, by the place before each of their characters and after each word."""

    codes: Int32s  # of the characters, in the trie
    offsets: Int64s  # in the text
    sums: Int64s  # the bits of the score of the best way from the word's start
    steps: Int64s  # that way's last edge


def make_tables(
    trie: Trie, scores: Array, unknown: tuple[int, float], byte_ids: Array, as_sentencepiece: bool
) -> UnigramTables:
    """Return the tables for a trie with ids, which it changes. `scores` is by id; `unknown` is an id and a score."""
    unknown_id, unknown_score = unknown
    ids = trie.nodes[VALUE::NODE_SIZE].astype(np.int32)
    node_scores = trie.nodes.view(np.float64)[VALUE::NODE_SIZE]
    node_scores[:] = np.where(ids == NO_VALUE, NO_SCORE, scores[ids])
    ids[UNKNOWN // NODE_SIZE] = unknown_id
    node_scores[UNKNOWN // NODE_SIZE] = unknown_score
    return UnigramTables(trie, ids, byte_ids.astype(np.int32), unknown_id, as_sentencepiece)


def make_places(longest_word: int) -> Places:
    """Return memory for words of up to so many bytes."""
    size = _PLACES_AT_A_TIME + longest_word + 2
    return Places(np.empty(size, np.int32), *np.empty((3, size), np.int64))


@inline
def _read_word(text: Array, i: int, end: int, trie: Trie, places: Places, place: int) -> int:
    """Add the places of a word from `place` on, and return where they end."""
    put_real(places.sums, place, 0.0)
    put(places.steps, place, _BETWEEN_WORDS)
    while i < end:
        put(places.offsets, place, i)
        point, i = read_point(text, i, end)
        put(places.codes, place, at(trie.codes, point))
        place += 1
        put_real(places.sums, place, NO_SCORE)
        put(places.steps, place, _UNKNOWN_CHARACTER)
    put(places.offsets, place, end)
    put(places.codes, place, END_OF_WORD)
    return place + 1


@inline
def _rounded(total: float, tables: UnigramTables) -> float:
    """Return a sum with the precision that the library keeps."""
    return float(np.float64(np.float32(total))) if tables.as_sentencepiece else total


@inline
def _find_best_ways(count: int, tables: UnigramTables, places: Places, edges: Edges) -> None:
    """Find the best way to each of `count` places."""
    sums = places.sums
    furthest = 0  # place that a way has reached
    for place in range(0, count, len(edges.counts)):
        starts = min(len(edges.counts), count - place)
        for k in range(find_edges(tables.trie, places.codes, place, starts, edges)):
            edge = at(edges.ordered, k)
            first = place + (edge >> START_SHIFT)
            past = first + size_of(edge)
            if tables.as_sentencepiece and abs(real_at(sums, first)) > _LARGEST_SUM:
                for later in range(furthest, first - 1, -1):
                    put_real(sums, later, _rounded(real_at(sums, later) - real_at(sums, first), tables))
            furthest = max(furthest, past)
            total = _rounded(real_at(sums, first) + real_at(tables.trie.nodes, (edge & NODE_MASK) + VALUE), tables)
            best = real_at(sums, past)
            put_real(sums, past, total if total > best else best)
            put(places.steps, past, choose(total > best, edge, at(places.steps, past)))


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
def _write_best_ways(text: Array, count: int, word: int, tables: UnigramTables, places: Places, out: Tokens) -> None:
    """Write the tokens of the words in `count` places, of which the first is number `word`."""
    # Go back along the ways, and list their edges at the end of `sums`.
    place = count - 1
    first_edge = count
    while place > 0:
        edge = at(places.steps, place)
        prefetch(tables.ids, (edge & NODE_MASK) // NODE_SIZE)
        first_edge -= 1
        put(places.sums, first_edge, edge)
        place -= size_of(edge)

    written = at(out.bounds, word)
    unwritten = at(places.offsets, 0)  # unknown characters wait, as a run of them is one token
    for k in range(first_edge, count + 1):
        edge = at(places.sums, k) if k < count else _BETWEEN_WORDS
        start = at(places.offsets, place)
        place = min(place + size_of(edge), count - 1)
        token = at(tables.ids, (edge & NODE_MASK) // NODE_SIZE)
        ends_word = edge == _BETWEEN_WORDS
        if (token != tables.unknown_id) | ends_word:
            if unwritten < start:
                written = _write_unknown(text, unwritten, start, tables, out, written)
            unwritten = at(places.offsets, place)
            put(out.bounds, word + 1, written)
            word += ends_word
            written = add_token(out, written, token, start, unwritten) - ends_word


@kernel
def encode_unigram(words: Given, tables: UnigramTables, places: Places, edges: Edges, out: Tokens) -> None:
    """Write the tokens of each word. `out` needs a spare place."""
    word = 0
    while word < len(words.starts):
        first_word = word
        count = 0
        while word < len(words.starts) and count < _PLACES_AT_A_TIME:
            count = _read_word(words.text, at(words.starts, word), at(words.ends, word), tables.trie, places, count)
            word += 1
        _find_best_ways(count, tables, places, edges)
        _write_best_ways(words.text, count, first_word, tables, places, out)
