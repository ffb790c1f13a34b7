"""The merge loop against the textbook algorithm."""

import codecs
import itertools
import random

import numpy as np
import pytest
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_support import make_words

from tokpipe.kernels.bpe_train import rounds
from tokpipe.kernels.bpe_train.threads import CLAIMED, ROW
from tokpipe.training.bpe.merges import Parity, Rules, learn_merges


def as_twin_merges(merges):
    """Return merges in the form that the twins give them."""
    return [twins.Merge(merge.left, merge.right, merge.occurrences) for merge in merges]


def learn(counts, wanted, partitions, **rules):
    """Return the merges that the kernels learn from a dict of words and counts."""
    words = make_words(counts.keys(), counts.values())
    return as_twin_merges(learn_merges(words, wanted, partitions, Rules(**rules)))


def small_counts(letters):
    """Return a strategy for a few short words, each with a small count."""
    words = st.text(letters, min_size=1, max_size=9).map(str.encode)
    return st.dictionaries(words, st.integers(1, 5), min_size=1, max_size=8)


def small_and_huge_counts(letters):
    """Return a strategy for a few words, some of whose counts need more than 32 bits."""
    words = st.text(letters, min_size=1, max_size=14).map(str.encode)
    return st.dictionaries(words, st.integers(1, 4) | st.integers(2**31, 2**40), max_size=12)


def keeps_characters_whole(left, right):
    """Return whether two tokens are both whole characters, or together are one character or the start of one."""
    joined = left + right
    are_whole = all(half.decode(errors="ignore").encode() == half for half in (left, right))
    finished_text, _ = codecs.utf_8_decode(joined, "replace", False)
    is_unfinished_character = finished_text == ""
    is_one_character = len(joined.decode(errors="replace")) == 1 and joined.decode(errors="ignore") != ""
    return are_whole or is_unfinished_character or is_one_character


@settings(max_examples=300)
@given(
    counts=st.sampled_from(["a", "ab", "abc", "ab\0é "]).flatmap(small_and_huge_counts),
    partitions=st.integers(1, 5),
)
def test_merges_are_the_textbook_ones_for_any_partitions(counts, partitions):
    assert learn(counts, 30, partitions) == twins.train(counts, 30)


@settings(max_examples=200)
@given(
    counts=small_counts("abéè中丫😀"),
    partitions=st.integers(1, 3),
    longest=st.integers(2, 9),
    min_count=st.integers(1, 3),
)
def test_rules_agree(counts, partitions, longest, min_count):
    def is_allowed(left, right):
        joined = left + right
        return len(joined) <= longest and joined != b"ab" and keeps_characters_whole(left, right)

    expected = [merge for merge in twins.train(counts, 30, is_allowed) if merge.occurrences >= min_count]
    learned = learn(counts, 30, partitions, longest=longest, min_count=min_count, whole_characters=True, taken=[b"ab"])
    assert learned == expected


@settings(max_examples=200)
@given(
    languages=st.lists(small_counts("abc"), min_size=2, max_size=2),
    development=st.lists(small_counts("abc"), min_size=2, max_size=2),
    partitions=st.integers(1, 3),
)
def test_parity_agrees(languages, development, partitions):
    groups = languages + development
    words = make_words(
        [word for group in groups for word in group],
        [count for group in groups for count in group.values()],
    )
    group_numbers = np.array([0, 1, 3, 4], np.int16)  # 2 is for all other languages, which have no words here
    word_groups = np.repeat(group_numbers, [len(group) for group in groups])
    parity = Parity(word_groups, languages=2, others_share=0.0)
    learned = learn_merges(words, 20, partitions, Rules(), parity)
    assert as_twin_merges(learned) == twins.train_for_parity(languages, development, 20)


def test_counts_too_large_to_sort_by_are_kept_exactly():
    frequent = {bytes([97 + k % 3, 100 + k]) * 2: (1 << 56) + k * 7 % 5 for k in range(20)}
    rare = {b"%d!" % k: 1 for k in range(99)}
    counts = frequent | rare
    assert learn(counts, 30, partitions=2) == twins.train(counts, 30)


def test_ids_that_need_both_of_their_parts_agree():
    rng = random.Random(2)
    counts = {bytes(rng.choices(b"abc", k=rng.randint(2, 12))): rng.randint(1, 9) for _ in range(60)}
    absent_bytes = range(100, 200)
    given = list(itertools.product(absent_bytes, absent_bytes))[:8000] * 2

    def moved(token):
        return token if token < 256 else token + len(given)

    expected = [one._replace(left=moved(one.left), right=moved(one.right)) for one in twins.train(counts, 200)]
    assert learn(counts, 200, partitions=2, given=given) == expected


def test_merges_agree_when_lists_are_too_long_to_wait_for_the_sums():
    # The first round has xy, ab and pq. The merges after it need the lists of all three.
    counts = {b"xy": 90_000, b"xyz": 50_000, b"ab" * 66_000: 1, b"pq": 20_000, b"pqr": 46_000}
    assert learn(counts, 6, partitions=1) == twins.train(counts, 6)


def test_a_given_merge_is_made_though_the_rules_refuse_it():
    c, d, e = twins.as_ids(b"cde")
    (merge,) = learn({b"cde": 2}, 5, partitions=1, given=[(c, d)], barred=[b"c"[0]])
    assert (merge.left, merge.right) == (256, e)


def test_a_failing_thread_stops_the_merge_loop(monkeypatch):
    def fail(partitions, thread, threads, history, tokens, board):
        board[ROW * (thread + 1) + CLAIMED] = 1 << 40  # nobody can take its partition
        raise ZeroDivisionError

    monkeypatch.setattr(rounds, "help_rounds", fail)
    with pytest.raises(ZeroDivisionError):
        learn({b"abab": 3, b"abc": 2}, 5, partitions=2)


def test_merges_agree_while_the_pair_table_grows():
    rng = random.Random(1)
    counts = {bytes(rng.choices(b"abcdefgh", k=rng.randint(2, 9))): rng.randint(1, 9) for _ in range(250)}
    assert learn(counts, 5000, partitions=3) == twins.train(counts, 5000)
