"""Plain versions of the kernels, short enough to be right at a glance."""

import itertools
from collections import Counter
from typing import NamedTuple

from tokenizers import Regex, pre_tokenizers

# As OpenAI published them, less possessive marks. Written out again so that a slip in the package's copy shows.
PATTERNS = {
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+",
    "o200k": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}
SPLITTERS = {name: pre_tokenizers.Split(Regex(pattern), "isolated") for name, pattern in PATTERNS.items()}

# The bytes in the order of their ids: those that print, other than the blank, and then the rest.
BYTES = sorted(range(256), key=lambda byte: not chr(byte).isprintable() or byte == ord(" "))


def best_fit_rooms(lengths, row_length):
    """Return the room that is left in each row, sorted, after best-fit decreasing."""
    rooms = []
    for length in sorted(lengths, reverse=True):
        room = min((room for room in rooms if room >= length), default=None)
        if room is None:
            rooms.append(row_length - length)
        else:
            rooms[rooms.index(room)] -= length
    return sorted(rooms)


class Merge(NamedTuple):
    left: int
    right: int
    occurrences: int

    @property
    def pair(self):
        return self.left, self.right


def split(text, name):
    """Return the pre-tokens of a text under a named pattern."""
    return [pretoken for pretoken, _ in SPLITTERS[name].pre_tokenize_str(text)]


def as_ids(word):
    """Return the id of each byte of a word."""
    return [BYTES.index(byte) for byte in word]


def replace(ids, pair, token):
    """Return some ids with a token in the place of each occurrence of a pair, from left to right."""
    result = []
    i = 0
    while i < len(ids):
        if tuple(ids[i : i + 2]) == pair:
            result.append(token)
            i += 2
        else:
            result.append(ids[i])
            i += 1
    return result


def as_words(counts):
    """Return a dict of words and their counts as a list of (ids, count)."""
    return [(as_ids(word), count) for word, count in counts.items()]


def replace_in_words(words, pair, token):
    """Return a list of (ids, count) with a pair replaced in every word."""
    return [(replace(ids, pair, token), count) for ids, count in words]


def count_pairs(words):
    """Return a merge for each pair that occurs in a list of (ids, count)."""
    pairs = Counter()
    for ids, count in words:
        for pair in itertools.pairwise(ids):
            pairs[pair] += count
    return [Merge(left, right, count) for (left, right), count in pairs.items()]


def best_of(merges):
    """Return the merge that occurs most often, and of those the one with the smallest ids."""
    return min(merges, key=lambda merge: (-merge.occurrences, merge.pair))


def train(counts, wanted, is_allowed=lambda left, right: True):
    """Return the merges for a dict of words and their counts. `is_allowed` is given the bytes of two tokens."""
    words = as_words(counts)
    tokens = [bytes([byte]) for byte in BYTES]
    merges = []
    while len(merges) < wanted:
        candidates = [merge for merge in count_pairs(words) if is_allowed(tokens[merge.left], tokens[merge.right])]
        if not candidates:
            break
        best = best_of(candidates)
        words = replace_in_words(words, best.pair, len(tokens))
        tokens.append(tokens[best.left] + tokens[best.right])
        merges.append(best)
    return merges


def train_for_parity(language_counts, development_counts, wanted):
    """Return the merges if each goes to the language, of those with a pair left, whose development set is longest."""
    languages = [as_words(counts) for counts in language_counts]
    development = [as_words(counts) for counts in development_counts]
    merges = []
    while len(merges) < wanted:
        costs = [sum(len(ids) * count for ids, count in words) for words in development]
        candidates = [count_pairs(words) for words in languages]
        with_pairs = [language for language in range(len(languages)) if candidates[language]]
        if not with_pairs:
            break
        worst_off = max(with_pairs, key=lambda language: costs[language])
        best = best_of(candidates[worst_off])
        token = len(BYTES) + len(merges)
        languages = [replace_in_words(words, best.pair, token) for words in languages]
        development = [replace_in_words(words, best.pair, token) for words in development]
        merges.append(best)
    return merges


def merge(pretoken, pairs):
    """Return the ids of some bytes, under merges as (left, right) in rank order."""
    ids = as_ids(pretoken)
    for token, pair in enumerate(pairs, len(BYTES)):
        ids = replace(ids, pair, token)
    return ids
