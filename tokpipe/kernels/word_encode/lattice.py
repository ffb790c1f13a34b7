"""All places where an entry stands in some words, which are the edges of a lattice.

The trie is followed from many places side by side, a character a round. So the nodes of a round are all on their way
from memory before the first is read, and no branch depends on how far an entry goes.
"""

import math
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int32s, Int64s
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, prefetch, put, real_at
from tokpipe.kernels.text.trie import ROOT, VALUE, find_child, home_of, key_of, may_have_child

NO_SCORE = -math.inf  # of a node that is no entry
UNKNOWN = ROOT  # the node that stands for an unknown character

# An edge is one number: its start among those of its step, above its size in characters, above its node.
NODE_BITS = 28
NODE_MASK = (1 << NODE_BITS) - 1
SIZE_BITS = 23
SIZE_MASK = (1 << SIZE_BITS) - 1
START_SHIFT = NODE_BITS + SIZE_BITS

_MOST_STARTS = 1 << 11  # in one step
_MOST_EDGES = 1 << 17  # in one step, unless one start alone can have more
_PREFETCH_AHEAD = 32


class Edges(NamedTuple):
    """Memory for one step, which finds the edges that leave some places in a row."""

    # By walk that is under way:
    walk_starts: Int32s
    walk_keys: Int64s  # of the node that it goes to next

    counts: Int32s  # by start: its edges. Later, where the next of them belongs
    found: Int64s  # in the order of their sizes
    ordered: Int64s  # in the order of their starts


def make_edges(longest_entry: int) -> Edges:
    """Return the memory for entries of up to so many characters."""
    starts = max(1, min(_MOST_STARTS, _MOST_EDGES // longest_entry))
    walks = starts + 1 + _PREFETCH_AHEAD
    found, ordered = np.empty((2, starts * longest_entry + 1), np.int64)
    return Edges(np.zeros(walks, np.int32), np.zeros(walks, np.int64), np.zeros(starts, np.int32), found, ordered)


@inline
def _take_round(trie: Array, points: Array, place: int, size: int, walks: int, found: int, edges: Edges) -> tuple[int, int]:
    """Take each walk to its node of `size` characters. Return how many walks go on, and how many edges are found."""
    going_on = 0
    for walk in range(walks):
        prefetch(trie, home_of(trie, at(edges.walk_keys, walk + _PREFETCH_AHEAD)))
        start = at(edges.walk_starts, walk)
        node = find_child(trie, at(edges.walk_keys, walk))
        is_entry = real_at(trie, node + VALUE) != NO_SCORE
        is_edge = is_entry | (size == 1)
        put(edges.found, found, (start << START_SHIFT) | (size << NODE_BITS) | (node if is_entry else UNKNOWN))
        put(edges.counts, start, at(edges.counts, start) + is_edge)
        found += is_edge
        point = at(points, place + start + size)
        put(edges.walk_starts, going_on, start)
        put(edges.walk_keys, going_on, key_of(node, point))
        going_on += may_have_child(trie, node, point) & (point >= 0)
    return going_on, found


@inline
def find_edges(trie: Array, points: Array, place: int, starts: int, edges: Edges) -> int:
    """List the edges that leave so many places from `place` on, in order. Return how many they are.

    `points` has the characters of words, and a negative number after each word.
    """
    walks = 0
    for start in range(starts):
        point = at(points, place + start)
        put(edges.counts, start, 0)
        put(edges.walk_starts, walks, start)
        put(edges.walk_keys, walks, key_of(ROOT, point))
        walks += point >= 0
    found = size = 0
    while walks:
        size += 1
        walks, found = _take_round(trie, points, place, size, walks, found, edges)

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
