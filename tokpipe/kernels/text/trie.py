"""A trie of strings, with a node for each prefix of whole characters and a number at each node.

The nodes are the slots of a hash table, keyed by the parent node and the character. A node is two 64-bit numbers, its
label and its value, and goes by the index of the first. A label has the key below a mask, with a bit for each bin of
characters that a child has. That spares most searches for a child that is not there.
"""

import numpy as np

from tokpipe.kernels.arrays import Array, Int64s
from tokpipe.kernels.buffers import aligned
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, hash_number, put
from tokpipe.kernels.text.utf8 import POINT_BITS, read_point

NODE_SIZE = 2
VALUE = 1  # its place in a node
NO_NODE = 0  # it has neither a value nor children
ROOT = NODE_SIZE
NO_VALUE = -1

_KEY_BITS = 48
_KEY_MASK = (1 << _KEY_BITS) - 1
_BINS = 64 - _KEY_BITS
_EMPTY = 0  # a label
_FIRST_NODES_PER_STRING = 4

MOST_CHARACTERS = 1 << (_KEY_BITS - POINT_BITS - 4)  # in all strings together, so that every node fits a key


def make_trie(strings: Words) -> Array:
    """Return the trie of some strings, with their counts as values. Of equal strings the last one counts.

    The first strings are the quickest to find, so the commonest should come first.
    """
    size = _FIRST_NODES_PER_STRING << len(strings.counts).bit_length()
    while True:
        trie = aligned(size * NODE_SIZE * np.dtype(np.int64).itemsize).view(np.int64)
        trie[VALUE::NODE_SIZE] = NO_VALUE
        trie[[NO_NODE, ROOT]] = _KEY_MASK  # which is no child's key
        if _fill(trie, strings):
            return trie
        size *= 2


@inline
def _bin_bit(point: int) -> int:
    """Return a character's bit in a label."""
    return 1 << (_KEY_BITS + (point & (_BINS - 1)))


@inline
def key_of(node: int, point: int) -> int:
    """Return the key of the child that a character leads to."""
    return (node << POINT_BITS) | point


@inline
def home_of(trie: Array, key: int) -> int:
    """Return the node at which the search for a key starts."""
    return (hash_number(key) * NODE_SIZE) & (len(trie) - 1)


@inline
def find_child(trie: Array, key: int) -> int:
    """Return the node that has a key, or the empty one where it belongs, which has neither a value nor children."""
    slot = home_of(trie, key)
    while min((at(trie, slot) & _KEY_MASK) ^ key, at(trie, slot) & _KEY_MASK):  # one branch for both ways to stop
        slot = (slot + NODE_SIZE) & (len(trie) - 1)
    return slot


@kernel
def _fill(trie: Int64s, strings: Words) -> bool:
    """Enter some strings. Return False if that would fill more than half of the table."""
    free_nodes = len(trie) // NODE_SIZE // 2
    for string in range(len(strings.counts)):
        node = ROOT
        i = at(strings.bounds, string)
        end = at(strings.bounds, string + 1)
        while i < end:
            point, i = read_point(strings.text, i, end)
            put(trie, node, at(trie, node) | _bin_bit(point))
            key = key_of(node, point)
            node = find_child(trie, key)
            if at(trie, node) == _EMPTY:
                put(trie, node, key)
                free_nodes -= 1
                if free_nodes == 0:
                    return False
        if node != ROOT:
            put(trie, node + VALUE, at(strings.counts, string))
    return True


@inline
def may_have_child(trie: Array, node: int, point: int) -> bool:
    """Return False if a character surely leads nowhere from a node."""
    return at(trie, node) & _bin_bit(point) != 0


@inline
def child_of(trie: Array, node: int, point: int) -> int:
    """Return the node that a character leads to, or NO_NODE."""
    if not may_have_child(trie, node, point):
        return NO_NODE
    child = find_child(trie, key_of(node, point))
    return NO_NODE if at(trie, child) == _EMPTY else child


@inline
def node_after(trie: Array, node: int, text: Array, i: int, end: int) -> int:
    """Return the node that `text[i:end]` leads to from another, or NO_NODE."""
    while i < end and node != NO_NODE:
        point, i = read_point(text, i, end)
        node = child_of(trie, node, point)
    return node


@inline
def longest_match(trie: Array, node: int, text: Array, i: int, end: int) -> tuple[int, int]:
    """Follow the text at `i` from a node. Return the last value on the way and where it ends, or NO_VALUE and `i`."""
    value = NO_VALUE
    match_end = i
    while i < end:
        point, i = read_point(text, i, end)
        node = child_of(trie, node, point)
        if node == NO_NODE:
            break
        found = at(trie, node + VALUE)
        value = value if found == NO_VALUE else found
        match_end = match_end if found == NO_VALUE else i
    return value, match_end
