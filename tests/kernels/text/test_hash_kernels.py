"""Hashing texts and their lines, against the xxhash package."""

import random

import numpy as np
import pyarrow as pa
import pytest
import xxhash
from support import awkward_texts

from tokpipe.kernels.text.xxh3 import hash_ranges
from tokpipe.text.drawn_texts import Marks, some_lines


def test_texts_of_every_size_have_their_xxh3():
    text = random.Random(0).randbytes(2200)
    sizes = np.arange(len(text) + 1)
    data = np.frombuffer(text, np.uint8)
    heads = hash_ranges(data, np.zeros_like(sizes), sizes)
    tails = hash_ranges(data, sizes, np.full_like(sizes, len(text)))
    assert heads.tolist() == [xxhash.xxh3_64_intdigest(text[:size]) for size in sizes]
    assert tails.tolist() == [xxhash.xxh3_64_intdigest(text[size:]) for size in sizes]


@pytest.mark.parametrize("stride", [1, 3])
def test_lines_are_those_that_python_finds(stride):
    texts = [*awkward_texts(300), "", "\n\n", "x" * 200 + " \r\n\v y \f", "last"]
    lines = [(row, line.strip()) for row, text in enumerate(texts) for line in text.encode().split(b"\n")]
    taken = [(row, line) for row, line in lines if line and not len(line) % stride]
    expected = [(row, xxhash.xxh3_64_intdigest(line), len(line)) for row, line in taken]
    found = some_lines(pa.array(texts, pa.large_string()), stride)
    assert list(zip(*(column.tolist() for column in found), strict=True)) == expected


@pytest.mark.parametrize("copies", [1, 5])
def test_joined_marks_are_those_of_the_lowest_keys(copies):
    hashes = np.random.default_rng(0).integers(1 << 64, size=500, dtype=np.uint64)
    sizes = np.arange(1, 501)
    marks = Marks.of(hashes, sizes, drawn_sizes=sizes)
    expected = sorted(marks.marks[np.argsort(marks.keys)[:41]].tolist())
    assert Marks.joined([marks] * copies, most=40).marks.tolist() == expected
