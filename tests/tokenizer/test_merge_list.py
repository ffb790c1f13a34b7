"""The merges of a tokenizer.json as ids, against looking each name up in a dict."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.models.bpe.merge_list import read_merges

name = st.text("aĠ中\0\n", min_size=1, max_size=20)


def read(listed, vocab):
    return read_merges(listed, vocab, np.array(list(vocab.values()), np.int64)).tolist()


@given(pairs=st.lists(st.lists(name, min_size=2, max_size=2), max_size=20))
def test_pairs_and_strings_give_the_ids_of_their_names(pairs):
    names = sorted({"a", *(text for left, right in pairs for text in (left, right, left + right))})
    vocab = {text: 1000 - 3 * place for place, text in enumerate(names)}
    expected = [[vocab[left], vocab[right], vocab[left + right]] for left, right in pairs]
    assert read(pairs, vocab) == expected
    assert read([" ".join(pair) for pair in pairs], vocab) == expected


@pytest.mark.parametrize("listed", [["#version: 0.2", "a b"], ["#version: 0.2", ["a", "b"]], ["a ", "a b", ["", "b"]]])
def test_headers_and_merges_of_an_empty_token_are_passed_over(listed):
    assert read(listed, {"a": 0, "b": 1, "ab": 2, "": 3}) == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("listed", "problem"),
    [
        (["ab"], "not a pair"),
        (["a b b"], "not a pair"),
        (["a b b", "ab"], "not a pair"),  # as many spaces as merges
        (["ab", "a b b"], "not a pair"),
        ([["a"], ["a", "b", "b"]], "not a pair"),
        ([["a", None]], "not a pair"),
        ([["a", "b"], "a b", 7], r"not a pair of tokens \(number 3\)"),
        (["a b", "a é"], "needs 'é', which is not in its vocabulary"),
        ([["b", "a"]], "needs 'ba', which is not in its vocabulary"),
    ],
)
def test_a_bad_merge_is_refused(listed, problem):
    with pytest.raises(BadTokenizerError, match=problem):
        read(listed, {"a": 0, "b": 1, "ab": 2, "": 3})
