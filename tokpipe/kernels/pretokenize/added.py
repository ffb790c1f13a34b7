"""Finding added tokens in text: the leftmost match, and there the longest."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.jit import Array, inline, kernel
from tokpipe.kernels.pretokenize.segments import NO_TOKEN, Segments
from tokpipe.kernels.simd import BLOCK, at, between, lowest_bit, put

PASSED = -2  # a token that stays text. It still hides any match that overlaps it


class Trie(NamedTuple):
    columns: Array  # by byte; 0 for a byte that no token has
    children: Array  # by node and column; 0 for none
    tokens: Array  # by node
    openings: Array  # rows of a first byte, and the lowest and highest byte that may follow it


def make_trie(tokens: Mapping[bytes, int]) -> Trie:
    used = sorted(set(b"".join(tokens)))
    columns = np.zeros(256, np.int32)
    columns[used] = np.arange(1, len(used) + 1)
    nodes = {b"": 0}
    for spelling in tokens:
        for size in range(1, len(spelling) + 1):
            nodes.setdefault(spelling[:size], len(nodes))
    children = np.zeros((len(nodes), len(used) + 1), np.int32)
    for prefix, node in nodes.items():
        if prefix:
            children[nodes[prefix[:-1]], columns[prefix[-1]]] = node
    seconds: dict[int, set[int]] = {}
    for spelling in tokens:
        seconds.setdefault(spelling[0], set()).update(spelling[1:2] or (0, 255))
    openings = np.array([(first, min(after), max(after)) for first, after in seconds.items()], np.int64)
    return Trie(columns, children, np.array([tokens.get(prefix, NO_TOKEN) for prefix in nodes], np.int64), openings)


def cut_at_tokens(text: Array, segments: Segments, trie: Trie) -> tuple[Segments, Array]:
    """The segments cut at each match, and where each of the given ones begins among them (and where they end)."""
    firsts = np.zeros(len(segments.starts) + 1, np.int64)
    room = 2 * len(firsts)
    while True:
        cut = Segments(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
        needed = _cut(text, segments, trie, cut, firsts)
        if needed <= room:
            return Segments(*(column[:needed] for column in cut)), firsts
        room = needed


@inline
def _next_opening(text: Array, i: int, end: int, openings: Array) -> int:
    while i < end:
        mask = 0
        for row in range(0, openings.size, 3):
            first, low, high = at(openings, row), at(openings, row + 1), at(openings, row + 2)
            mask |= between(text, i, first, first) & between(text, i + 1, low, high)
        if mask:
            return min(i + lowest_bit(mask), end)
        i += BLOCK
    return end


@kernel
def _cut(text: Array, segments: Segments, trie: Trie, cut: Segments, firsts: Array) -> int:
    count, width = 0, trie.children.shape[1]
    for s in range(len(segments.starts)):
        start = i = at(segments.starts, s)
        end = at(segments.ends, s)
        while True:
            i = _next_opening(text, i, end, trie.openings)
            token, past, node = at(segments.tokens, s), i, 0
            for j in range(i, end):
                node = at(trie.children, node * width + at(trie.columns, at(text, j)))
                if not node:
                    break
                if at(trie.tokens, node) != NO_TOKEN:
                    token, past = at(trie.tokens, node), j + 1
            if i < end and (past == i or token == PASSED):
                i = max(past, i + 1)
                continue
            if count < len(cut.starts):
                put(cut.starts, count, start)
                put(cut.ends, count, i)
                put(cut.tokens, count, token)
            count += 1
            if i == end:
                break
            start = i = past
        put(firsts, s + 1, count)
    return count


STAYS_TEXT = PASSED
