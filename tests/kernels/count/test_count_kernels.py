"""Counting words and characters, against Python."""

import itertools
from collections import Counter

import pyarrow as pa
import pytest
import twins
from kernel_support import count_pretokens
from support import SPLITS, awkward_texts, sample_records

from tokpipe.corpus.totals import Totals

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


def test_characters_are_counted():
    texts = [record["text"] for record in sample_records()] + awkward_texts(100)
    labels = [str(number) for number in range(len(texts))]
    totals = Totals()
    totals.add_documents(pa.array(labels), pa.array(texts, pa.large_string()))
    counted = {label: total.characters for label, total in totals.by_language().items()}
    assert counted == {label: len(text) for label, text in zip(labels, texts, strict=True)}
