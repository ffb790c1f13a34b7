"""A trie of strings, with a node for each prefix of whole characters and a number at each node.

It is a double array. Each character has a small code, and each node a *base*: a child lies at its parent's base plus
its character's code. The children of different nodes interleave, so a node also names its parent. A node is two 64-bit
numbers, its links and its value, and goes by the index of the first.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tokpipe.errors import InputError
from tokpipe.kernels.arrays import Array, Bytes, Int32s, Int64s
from tokpipe.kernels.buffers import aligned
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import at, choose, hash_number, put
from tokpipe.kernels.text.utf8 import POINT_BITS, POINTS, read_point

NODE_SIZE = 2
VALUE = 1  # its place in a node
NO_NODE = 0  # it has neither a value nor children
ROOT = NODE_SIZE
NO_VALUE = -1
NODE_BITS = 26
NODE_MASK = (1 << NODE_BITS) - 1
MOST_CHARACTERS = 1 << 23  # in all strings together

_NO_PARENT = 1  # which is no node
_EMPTY = -1  # a slot of the hash table that numbers the prefixes


class Trie(NamedTuple):
    """The strings' characters and prefixes."""

    codes: Int32s  # by code point: a multiple of NODE_SIZE, or 0 for a character that no string has
    nodes: Int64s  # a node's links are its base, or 0 if it has no children, above its parent


def make_trie(strings: Collection[str], values: Collection[int]) -> Trie:
    """Return the trie of some distinct strings, with a value for each. An empty string is left out."""
    points = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.int32)
    bounds = np.append(0, np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings))))
    # Common characters get small codes, so that a node's children lie close together.
    counts = np.bincount(points)
    used = np.flatnonzero(counts)
    codes = np.zeros(POINTS, np.int32)
    codes[used[np.argsort(-counts[used], kind="stable")]] = np.arange(1, len(used) + 1)

    keys = np.zeros(len(points) + 1, np.int64)
    last_prefixes = np.empty(len(strings), np.int64)
    slots = np.full(2 << len(points).bit_length(), _EMPTY, np.int32)
    keys = keys[: _number_prefixes(codes[points], bounds, slots, keys, last_prefixes)]
    parents = keys >> POINT_BITS
    last_codes = keys & (POINTS - 1)
    bases = _choose_bases(parents[1:], last_codes[1:], highest_code=len(used))
    places = NODE_SIZE * (bases[parents] + last_codes)
    places[0] = ROOT

    size = NODE_SIZE * (int(bases.max()) + len(used) + 2)
    nodes = aligned(size * np.dtype(np.int64).itemsize).view(np.int64)
    nodes[::NODE_SIZE] = _NO_PARENT
    nodes[VALUE::NODE_SIZE] = NO_VALUE
    nodes[places] = (NODE_SIZE * bases << NODE_BITS) | np.append(_NO_PARENT, places[parents[1:]])
    nodes[places[last_prefixes] + VALUE] = np.fromiter(values, np.int64, len(strings))
    nodes[ROOT + VALUE] = NO_VALUE
    codes[used] *= NODE_SIZE
    return Trie(codes, nodes)


@kernel
def _number_prefixes(codes: Int32s, bounds: Int64s, slots: Int32s, keys: Int64s, last_prefixes: Int64s) -> int:
    """Number the distinct prefixes from 1, and return how many they are with the empty one, which is number 0.

    Write for each its key, which is its parent above its last code, and for each string its whole self.
    """
    count = 1
    for string in range(len(last_prefixes)):
        prefix = 0
        for i in range(at(bounds, string), at(bounds, string + 1)):
            key = (prefix << POINT_BITS) | at(codes, i)
            slot = hash_number(key) & (len(slots) - 1)
            while at(slots, slot) != _EMPTY and at(keys, at(slots, slot)) != key:
                slot = (slot + 1) & (len(slots) - 1)
            if at(slots, slot) == _EMPTY:
                put(slots, slot, count)
                put(keys, count, key)
                count += 1
            prefix = at(slots, slot)
        put(last_prefixes, string, prefix)
    return count


def _choose_bases(parents: Array, codes: Array, highest_code: int) -> Array:
    """Return a base for each prefix, in nodes, so that no two children meet. The arguments are by child."""
    children = np.bincount(parents, minlength=len(parents) + 1)
    bounds = np.append(0, np.cumsum(children))
    most_children_first = np.argsort(-children, kind="stable")[: np.count_nonzero(children)]
    codes_by_parent = codes[np.argsort(parents, kind="stable")]
    bases = np.zeros(len(children), np.int64)
    is_taken = np.zeros((NODE_MASK + 1) // NODE_SIZE, np.uint8)  # pages that are never written take no memory
    if not _place_children(most_children_first, bounds, codes_by_parent, highest_code, is_taken, bases):
        raise InputError("The tokenizer's entries have too many characters for a trie. Use a smaller vocabulary.")
    return bases


@kernel
def _place_children(
    parents: Int64s, bounds: Int64s, codes: Int64s, highest_code: int, is_taken: Bytes, bases: Int64s
) -> bool:
    """Give each parent in turn the next base at which all its children are free. Return whether there was room."""
    first_place = highest_code + 2  # so that every base is past NO_NODE and ROOT
    place = first_place  # of the first child
    fewest = len(codes) + 1  # the search starts over when parents have half as many children, and so fit in gaps
    for k in range(len(parents)):
        first = at(bounds, at(parents, k))
        past = at(bounds, at(parents, k) + 1)
        if 2 * (past - first) <= fewest + 1 and past - first < fewest:
            fewest = past - first
            place = first_place
        child = first
        base = place - at(codes, first)
        while child < past:
            if base + highest_code + 2 >= len(is_taken):
                return False
            is_free = not at(is_taken, base + at(codes, child))
            child = child + 1 if is_free else first
            base += not is_free
        for child in range(first, past):
            put(is_taken, base + at(codes, child), 1)
        put(bases, at(parents, k), base)
        place = base + at(codes, first)
    return True


@inline
def base_of(trie: Trie, node: int) -> int:
    """Return what the codes of a node's children are added to, or 0 if it has none."""
    return at(trie.nodes, node) >> NODE_BITS


@inline
def if_child(trie: Trie, parent: int, node: int) -> int:
    """Return a node if it is a child of `parent`, or else NO_NODE."""
    return choose(at(trie.nodes, node) & NODE_MASK == parent, node, NO_NODE)


@inline
def child_of(trie: Trie, node: int, point: int) -> int:
    """Return the node that a character leads to, or NO_NODE."""
    return if_child(trie, node, base_of(trie, node) + at(trie.codes, point))


@inline
def node_after(trie: Trie, node: int, text: Array, i: int, end: int) -> int:
    """Return the node that `text[i:end]` leads to from another, or NO_NODE."""
    while i < end and node != NO_NODE:
        point, i = read_point(text, i, end)
        node = child_of(trie, node, point)
    return node


@inline
def longest_match(trie: Trie, node: int, text: Array, i: int, end: int) -> tuple[int, int]:
    """Follow the text at `i` from a node. Return the last value on the way and where it ends, or NO_VALUE and `i`."""
    value = NO_VALUE
    match_end = i
    while i < end:
        point, i = read_point(text, i, end)
        node = child_of(trie, node, point)
        if node == NO_NODE:
            break
        found = at(trie.nodes, node + VALUE)
        value = choose(found == NO_VALUE, value, found)
        match_end = choose(found == NO_VALUE, match_end, i)
    return value, match_end
