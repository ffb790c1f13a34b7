"""Counting words and characters, against Python."""

import itertools
from collections import Counter

import pyarrow as pa
import pytest
import twins
from kernel_support import SPECIAL_TOKENS, count_pretokens
from support import SPLITS, awkward_texts, from_json, sample_records, write_learned

from tokpipe.corpus.totals import Totals
from tokpipe.training import pre_token_counter

# Words are hashed and compared 32 bytes at a time, and the rest of those is filled with zeros.
AROUND_32_BYTES = ["x" * 31, "x" * 32, "x" * 33, "x" * 64 + "y", "x" * 64 + "z", "\0" * 40, "\0" * 41]


def as_dict(words):
    """Return the counts of a table by the bytes of its words."""
    contents = (words.text[start:end].tobytes() for start, end in itertools.pairwise(words.bounds.tolist()))
    return dict(zip(contents, words.counts.tolist(), strict=True))


@pytest.mark.parametrize("name", SPLITS)
def test_word_counts_agree(name):
    texts = awkward_texts(3000) + AROUND_32_BYTES
    expected = Counter(pretoken.encode() for text in texts for pretoken in twins.split(text, name))
    assert as_dict(count_pretokens(texts, name)) == expected


@pytest.mark.parametrize("most_count", [1 << 20, 5000, 100])
@pytest.mark.parametrize("name", SPLITS)
def test_counting_by_snippet_agrees(name, most_count, monkeypatch):
    monkeypatch.setattr("tokpipe.kernels.count.snippets.MOST_COUNT", most_count)
    texts = awkward_texts(600) * 2 + AROUND_32_BYTES
    tokenizer = from_json(write_learned([], name, SPECIAL_TOKENS))
    counter = pre_token_counter.PreTokenCounter(tokenizer, without_special=False)
    for first in range(0, len(texts), 100):
        counter.add("any", pa.array(texts[first : first + 100], pa.large_string()))
    expected = Counter(pretoken.encode() for text in texts for pretoken in twins.split(text, name))
    assert as_dict(counter.words()["any"]) == expected


def test_counting_by_snippet_goes_on_where_its_scratch_is_full():
    texts = [" ".join(map(str, range(30_000))), "é1" * 20_000, "a-very-long-run-" * 3 + ("é" * 20 + " ") * 9000]
    counter = pre_token_counter.PreTokenCounter(from_json(write_learned([], "gpt2", ())), without_special=False)
    counter.add("any", pa.array(texts, pa.large_string()))
    expected = Counter(pretoken.encode() for text in texts for pretoken in twins.split(text, "gpt2"))
    assert as_dict(counter.words()["any"]) == expected


def test_characters_are_counted():
    texts = [record["text"] for record in sample_records()] + awkward_texts(100)
    labels = [str(number) for number in range(len(texts))]
    totals = Totals()
    totals.add_documents(pa.array(labels), pa.array(texts, pa.large_string()))
    counted = {label: total.characters for label, total in totals.by_language().items()}
    assert counted == {label: len(text) for label, text in zip(labels, texts, strict=True)}
