"""Plain versions of the kernels, short enough to be right at a glance."""

import itertools
from collections import Counter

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
BYTES = sorted(range(256), key=lambda byte: not chr(byte).isprintable() or byte == 32)


def split(text, name):
    return [piece for piece, _ in SPLITTERS[name].pre_tokenize_str(text)]


def replace(word, pair, token):
    result = []
    while word:
        matches = tuple(word[:2]) == pair
        result.append(token if matches else word[0])
        word = word[1 + matches :]
    return result


def as_ids(counts):
    return [([BYTES.index(byte) for byte in word], count) for word, count in counts.items()]


def best_pair(words, allowed=lambda pair: True):
    pairs = Counter()
    for word, count in words:
        for pair in filter(allowed, itertools.pairwise(word)):
            pairs[pair] += count
    return min(((*pair, count) for pair, count in pairs.items()), key=lambda row: (-row[2], row), default=None)


def train(counts, wanted, allowed=lambda left, right: True):
    """Rows of (left, right, count), from words as bytes."""
    words, merges, tokens = as_ids(counts), [], [bytes([byte]) for byte in BYTES]
    while len(merges) < wanted and (best := best_pair(words, lambda pair: allowed(tokens[pair[0]], tokens[pair[1]]))):
        words = [(replace(word, best[:2], len(tokens)), count) for word, count in words]
        merges.append(best)
        tokens.append(tokens[best[0]] + tokens[best[1]])
    return merges


def train_for_parity(languages, development, wanted):
    """Each round goes to the language, of those with a pair left, whose development set has the most tokens."""
    groups, merges = [as_ids(counts) for counts in (*languages, *development)], []
    while len(merges) < wanted:
        costs = [sum(len(word) * count for word, count in words) for words in groups[len(languages) :]]
        worst_first = sorted(range(len(languages)), key=lambda k: -costs[k])
        if not (best := next(filter(None, (best_pair(groups[k]) for k in worst_first)), None)):
            break
        groups = [[(replace(word, best[:2], 256 + len(merges)), count) for word, count in words] for words in groups]
        merges.append(best)
    return merges


def merge(piece, merges):
    """The ids of some bytes, under merges as (left, right) in rank order."""
    word = [BYTES.index(byte) for byte in piece]
    for token, pair in enumerate(merges, 256):
        word = replace(word, pair, token)
    return word
