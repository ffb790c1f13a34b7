"""All places where an entry stands in some words, which are the edges of a lattice.

The trie is followed from many places side by side, a character a round. So the nodes of a round are all on their way
from memory before the first is read, and no branch depends on how far an entry goes.
"""

import math
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int32s, Int64s
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, choose, prefetch, put, real_at
from tokpipe.kernels.text.trie import NODE_BITS, NODE_MASK, ROOT, VALUE, Trie, base_of, if_child

NO_SCORE = -math.inf  # of a node that is no entry
UNKNOWN = ROOT  # the node that stands for an unknown character
END_OF_WORD = -1  # in place of a character's code

# An edge is one number: its start among those of its step, above its size in characters, above its node.
# So is a walk: its start, above the node that it has reached, above the node that it tries next.
START_SHIFT = 2 * NODE_BITS

_MOST_STARTS = 1 << 10  # in one step
_MOST_EDGES = 1 << 17  # in one step, unless one start alone can have more


class Edges(NamedTuple):
    """Memory for one step, which finds the edges that leave some places in a row."""

    walks: Int64s  # that are under way
    counts: Int32s  # by start: its edges. Later, where the next of them belongs
    found: Int64s  # in the order of their sizes
    ordered: Int64s  # in the order of their starts


def make_edges(longest_entry: int) -> Edges:
    """Return the memory for entries of up to so many characters."""
    starts = max(1, min(_MOST_STARTS, _MOST_EDGES // longest_entry))
    found, ordered = np.empty((2, starts * longest_entry + 1), np.int64)
    return Edges(np.empty(starts + 1, np.int64), np.empty(starts, np.int32), found, ordered)


@inline
def size_of(edge: int) -> int:
    """Return how many characters an edge spans."""
    return (edge >> NODE_BITS) & NODE_MASK


@inline
def _note_node(trie: Trie, start: int, node: int, next_code: int, edges: Edges, k: int) -> None:
    """Replace walk `k` with the one that goes on from a node, or with 0 if none can."""
    base = base_of(trie, node)
    prefetch(trie.nodes, base + next_code)
    walk = (start << START_SHIFT) | (node << NODE_BITS) | (base + next_code)
    put(edges.walks, k, choose(min(base, next_code) > 0, walk, 0))


@inline
def _close_up(numbers: Array, first: int, past: int) -> int:
    """Drop the zeros from a range, and return where it then ends.

    This is a loop of its own: where a store's place depends on a slow load, some CPUs hold up all later loads.
    """
    kept = first
    for k in range(first, past):
        number = at(numbers, k)
        put(numbers, kept, number)
        kept += number != 0
    return kept


@inline
def _take_first_round(trie: Trie, codes: Array, place: int, starts: int, edges: Edges) -> None:
    """Note an edge for each character, known or not, and the walk that goes on from it."""
    root_base = base_of(trie, ROOT)
    for start in range(starts):
        code = at(codes, place + start)
        node = if_child(trie, ROOT, root_base + max(code, 0))
        entry = choose(real_at(trie.nodes, node + VALUE) > NO_SCORE, node, UNKNOWN)
        put(edges.found, start, choose(code != END_OF_WORD, (start << START_SHIFT) | (1 << NODE_BITS) | entry, 0))
        put(edges.counts, start, code != END_OF_WORD)
        _note_node(trie, start, node, at(codes, place + start + 1), edges, start)


@inline
def _take_round(trie: Trie, codes: Array, place: int, size: int, walks: int, found: int, edges: Edges) -> None:
    """Take each walk to its node of `size` characters. Note its edge after those found, or 0 if it has none."""
    for k in range(walks):
        walk = at(edges.walks, k)
        start = walk >> START_SHIFT
        node = if_child(trie, (walk >> NODE_BITS) & NODE_MASK, walk & NODE_MASK)
        is_entry = real_at(trie.nodes, node + VALUE) > NO_SCORE
        put(edges.found, found + k, choose(is_entry, (start << START_SHIFT) | (size << NODE_BITS) | node, 0))
        put(edges.counts, start, at(edges.counts, start) + is_entry)
        _note_node(trie, start, node, at(codes, place + start + size), edges, k)


@inline
def find_edges(trie: Trie, codes: Array, place: int, starts: int, edges: Edges) -> int:
    """List the edges that leave so many places from `place` on, in order. Return how many they are.

    `codes` has those of some words' characters, END_OF_WORD after each word, and a spare place.
    """
    _take_first_round(trie, codes, place, starts, edges)
    walks = starts
    found = 0
    size = 1
    while walks:
        found = _close_up(edges.found, found, found + walks)
        walks = _close_up(edges.walks, 0, walks)
        size += 1
        _take_round(trie, codes, place, size, walks, found, edges)

    earlier = 0
    for start in range(starts):
        count = at(edges.counts, start)
        put(edges.counts, start, earlier)
        earlier += count
    for k in range(found):
        edge = at(edges.found, k)
        start = edge >> START_SHIFT
        put(edges.ordered, at(edges.counts, start), edge)
        put(edges.counts, start, at(edges.counts, start) + 1)
    return found
