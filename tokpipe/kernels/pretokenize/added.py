"""Finding added tokens in text: the leftmost match, and there the longest.

A vector scan skips to the next place whose two bytes could open a token, which in most text is rare. From there, a
trie of the tokens' bytes is followed as far as it goes, and the last token on the way is the longest.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Bytes, Int32Rows, Int32s, Int64Rows, Int64s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.pretokenize.segments import NO_TOKEN, Segments
from tokpipe.kernels.simd import VECTOR, at, between, equal_to, lowest_bit, put

STAYS_TEXT = -2  # in place of a token's id. Such a token still hides any match that overlaps it

_ROOT = 0  # a node, and as a child it means that there is none
_FIRST_BYTE, _LOWEST_SECOND, _HIGHEST_SECOND = range(3)  # the columns of `ByteTrie.openings`
_OPENING_COLUMNS = 3


class ByteTrie(NamedTuple):
    """The bytes of the added tokens, with a node for each prefix of one."""

    columns: Int32s  # by byte; 0 for a byte that no token has
    children: Int32Rows  # by node and column
    tokens: Int64s  # by node: the token that it spells, or NO_TOKEN
    openings: Int64Rows  # a row for each byte that starts a token, with the range of the bytes that may follow it


def make_byte_trie(tokens: Mapping[bytes, int]) -> ByteTrie:
    """Return the trie of some tokens, given as their bytes and ids."""
    used_bytes = sorted(set(b"".join(tokens)))
    columns = np.zeros(256, np.int32)
    columns[used_bytes] = np.arange(1, len(used_bytes) + 1)

    nodes = {b"": _ROOT}
    for content in tokens:
        for size in range(1, len(content) + 1):
            nodes.setdefault(content[:size], len(nodes))

    children = np.full((len(nodes), len(used_bytes) + 1), _ROOT, np.int32)
    for prefix, node in nodes.items():
        if prefix:
            parent = nodes[prefix[:-1]]
            children[parent, columns[prefix[-1]]] = node

    node_tokens = np.array([tokens.get(prefix, NO_TOKEN) for prefix in nodes], np.int64)
    return ByteTrie(columns, children, node_tokens, _make_openings(tokens))


def _make_openings(contents: Iterable[bytes]) -> Array:
    """Return the rows of `ByteTrie.openings` for tokens with these bytes."""
    second_bytes: dict[int, set[int]] = {}
    for content in contents:
        following = content[1:2] or (0, 255)  # anything may follow a token of one byte
        second_bytes.setdefault(content[0], set()).update(following)
    return np.array([(first, min(seconds), max(seconds)) for first, seconds in second_bytes.items()], np.int64)


def cut_at_tokens(text: Array, segments: Segments, trie: ByteTrie) -> tuple[Segments, Array]:
    """Return the segments cut at each match, and the bounds of each given segment among the new ones."""
    bounds = np.zeros(len(segments.starts) + 1, np.int64)
    room = 2 * len(bounds)
    while True:
        out = Segments(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
        count = _cut(text, segments, trie, out, bounds)
        if count <= room:
            return Segments(out.starts[:count], out.ends[:count], out.tokens[:count]), bounds
        room = count


@inline
def _next_opening(text: Array, i: int, end: int, openings: Array) -> int:
    """Return the first place from `i` where a token may start, or else `end`."""
    while i < end:
        mask = 0
        for row in range(0, openings.size, _OPENING_COLUMNS):
            first = at(openings, row + _FIRST_BYTE)
            low = at(openings, row + _LOWEST_SECOND)
            high = at(openings, row + _HIGHEST_SECOND)
            mask |= equal_to(text, i, first) & between(text, i + 1, low, high)
        if mask:
            return min(i + lowest_bit(mask), end)
        i += VECTOR
    return end


@kernel
def _cut(text: Bytes, segments: Segments, trie: ByteTrie, out: Segments, bounds: Int64s) -> int:
    """Write the segments cut at each match, as far as `out` has room. Return how many they are in all."""
    count = 0
    _, row_size = trie.children.shape
    for segment in range(len(segments.starts)):
        start = i = at(segments.starts, segment)
        end = at(segments.ends, segment)
        while True:
            i = _next_opening(text, i, end, trie.openings)
            token = at(segments.tokens, segment)  # which follows if this is the segment's end
            match_end = i
            node = _ROOT
            for j in range(i, end):
                node = at(trie.children, node * row_size + at(trie.columns, at(text, j)))
                if node == _ROOT:
                    break
                if at(trie.tokens, node) != NO_TOKEN:
                    token = at(trie.tokens, node)
                    match_end = j + 1
            if i < end and (match_end == i or token == STAYS_TEXT):
                i = max(match_end, i + 1)
                continue
            if count < len(out.starts):
                put(out.starts, count, start)
                put(out.ends, count, i)
                put(out.tokens, count, token)
            count += 1
            if i == end:
                break
            start = i = match_end
        put(bounds, segment + 1, count)
    return count
