"""The characters of a table of words, and the entries that match at each of them.

Only the longest match at a place is stored. All others are prefixes of it, and so follow from the entries alone.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import Bytes, Int32s, Int64s
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import at, put
from tokpipe.kernels.text.trie import ROOT, Trie, longest_match, node_after
from tokpipe.kernels.text.utf8 import read_point


class Matches(NamedTuple):
    """Some words, with a place for each character. Word `w` has those from `bounds[w]` up to `bounds[w + 1]`."""

    longest: Int32s  # by place: the longest entry that starts there, or NO_VALUE
    bounds: Int64s
    counts: Int64s  # weighted by language
    occurrences: Int64s


@kernel
def count_characters(words: Words, as_first: Int64s, as_later: Int64s, lengths: Int64s) -> None:
    """Count by code point how often a character starts a word, and how often it follows. Write each word's length."""
    for word in range(len(words.counts)):
        i = at(words.bounds, word)
        end = at(words.bounds, word + 1)
        length = 0
        while i < end:
            point, i = read_point(words.text, i, end)
            if length:
                as_later[point] += at(words.counts, word)
            else:
                as_first[point] += at(words.counts, word)
            length += 1
        put(lengths, word, length)


@kernel
def mark_spelled(words: Words, may_start: Bytes, may_follow: Bytes, out: Bytes) -> None:
    """Write for each word whether the tables, which go by code point, allow each character in its place."""
    for word in range(len(words.counts)):
        end = at(words.bounds, word + 1)
        point, i = read_point(words.text, at(words.bounds, word), end)
        is_spelled = at(may_start, point)
        while i < end:
            point, i = read_point(words.text, i, end)
            is_spelled &= at(may_follow, point)
        put(out, word, is_spelled)


@kernel
def find_matches(words: Words, trie: Trie, start_mark: Bytes, out: Matches) -> None:
    """Write the longest match at each place. At a word's first, entries must begin with the padded `start_mark`."""
    after_mark = node_after(trie, ROOT, start_mark, 0, len(start_mark) - PADDING)
    for word in range(len(words.counts)):
        i = at(words.bounds, word)
        end = at(words.bounds, word + 1)
        node = after_mark
        for place in range(at(out.bounds, word), at(out.bounds, word + 1)):
            entry, _ = longest_match(trie, node, words.text, i, end)
            put(out.longest, place, entry)
            _, i = read_point(words.text, i, end)
            node = ROOT
