"""The limits of the lanes and of the table of pairs, against Hugging Face's library."""

import itertools
import json
import random

import pytest
import tokenizers
from support import from_json

from tokpipe.kernels.bpe_encode.lanes import LONGEST_LANE, MOST_RUNS
from tokpipe.settings.tokenizers import LARGEST_VOCABULARY

MODELS = pytest.mark.parametrize("is_byte_level", [True, False], ids=["bytes", "characters"])
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
LETTERS = "abc"
MERGES = [("a", "b"), ("c", "c"), ("a", "a"), ("ab", "c"), ("b", "ab"), ("cc", "cc"), ("aa", "abc"), ("aa", "aa")]


def numbered(merges, ids):
    """Return a vocabulary of the letters, and of what some merges make."""
    return dict(zip([*LETTERS, *map("".join, merges)], ids, strict=False))


def assert_same_ids(vocab, merges, texts, is_byte_level):
    file = {"model": {"type": "BPE", "vocab": vocab, "merges": merges}}
    if is_byte_level:
        file |= {"pre_tokenizer": BYTE_LEVEL, "decoder": BYTE_LEVEL}
    ours = from_json(file)
    theirs = tokenizers.Tokenizer.from_str(json.dumps(file))
    assert ours.engine == "tokpipe kernels"
    assert ours.encode_batch(texts).to_pylist() == [encoding.ids for encoding in theirs.encode_batch_fast(texts)]


def random_words(sizes, letters=LETTERS):
    rng = random.Random(0)
    return ["".join(rng.choices(letters, k=size)) for size in sizes]


@MODELS
@pytest.mark.parametrize("count", [3, 26])
def test_many_pairs_with_the_same_key(count, is_byte_level):
    """A key has only the low 11 bits of the left id."""
    letters = "abcdefghijklmnopqrstuvwxyz"[:count]
    merges = [(letter, "a") for letter in letters]
    vocab = {name: number << 11 for number, name in enumerate([*letters, *map("".join, merges)])}
    assert_same_ids(vocab, merges, random_words([20] * 50, letters), is_byte_level)


@MODELS
@pytest.mark.parametrize("merges", [[], MERGES], ids=["no merges", "merges"])
def test_the_highest_ids(merges, is_byte_level):
    vocab = numbered(merges, range(LARGEST_VOCABULARY - 1, 0, -1))
    assert_same_ids(vocab, merges, random_words(range(40)), is_byte_level)


@MODELS
def test_full_batches_of_the_longest_lanes(is_byte_level):
    merges = list(itertools.product(LETTERS, repeat=2))  # so that no word is cut
    words = random_words([LONGEST_LANE] * (MOST_RUNS + 1) + [LONGEST_LANE + 1])
    assert_same_ids(numbered(merges, itertools.count()), merges, words, is_byte_level)


@MODELS
@pytest.mark.parametrize("long_count", [1, 4, 5, 18])
def test_long_lanes_beside_short_ones(long_count, is_byte_level):
    """A few long lanes of a group are merged alone, and more are merged with the rest."""
    merges = MERGES + [pair for pair in itertools.product(LETTERS, repeat=2) if pair not in MERGES]
    long_sizes = itertools.islice(itertools.cycle([LONGEST_LANE, 129, 300]), long_count)
    words = random_words([*long_sizes, 128, *range(20)])
    assert_same_ids(numbered(merges, itertools.count()), merges, words, is_byte_level)


@MODELS
def test_lanes_that_lose_some_or_all_of_their_text(is_byte_level):
    words = random_words([*range(20), 200, LONGEST_LANE] * 3, "abcxé")
    words += ["x", "x" * LONGEST_LANE]
    assert_same_ids(numbered(MERGES, itertools.count()), MERGES, words, is_byte_level)
