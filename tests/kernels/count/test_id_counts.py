"""The counts of ids and lengths by language, against a Counter."""

import base64
import json
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
import zstandard

from tokpipe.dataset import counts as module
from tokpipe.dataset.counts import FOOTER_KEY, Counts, as_footer, from_footer

VOCAB_SIZE = 3000


def as_counters(counts):
    assert (np.diff(counts.ids) > 0).all()
    by_id = dict(zip(counts.ids.tolist(), counts.id_counts.tolist(), strict=True))
    return by_id, dict(zip(counts.length_bins.tolist(), counts.length_counts.tolist(), strict=True))


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@pytest.mark.parametrize("labels", [1, 3, 200])  # one label has more ids in a batch than its row has cells
def test_counts_are_those_of_a_counter(labels, dtype, monkeypatch):
    monkeypatch.setattr(module, "_LEAST_SPARE_CELLS", 100)
    random = np.random.default_rng(labels)
    counts = Counts(VOCAB_SIZE)
    expected = defaultdict(lambda: (Counter(), Counter()))
    for documents in (0, 1, 90, 20, 80):
        bounds = np.cumsum([0, *random.choice([1, 2, 40, 3000], documents)])
        ids = (random.zipf(1.3, bounds[-1]) % VOCAB_SIZE).astype(dtype)
        langs = [f"l{number}" for number in random.integers(labels, size=documents)]
        counts.add_documents(pa.array(langs, pa.string()), ids, bounds[:-1], bounds[1:] - 1)
        for lang, start, end in zip(langs, bounds[:-1], bounds[1:] - 1, strict=True):
            expected[lang][0].update(ids[start:end].tolist())
            expected[lang][1].update([end - start])
        assert {lang: as_counters(counts.of(lang)) for lang in expected} == expected

    twice = Counts(VOCAB_SIZE)
    twice.add(counts.as_table())
    twice.add(from_footer(as_footer(counts.as_table())))
    for lang, (by_id, by_length) in expected.items():
        assert as_counters(twice.of(lang)) == (by_id + by_id, by_length + by_length)
    assert as_counters(counts.of_all(expected))[0] == sum((by_id for by_id, _ in expected.values()), Counter())
    assert as_counters(counts.of("absent")) == ({}, {})


def test_a_footer_has_the_steps_and_counts_as_byte_planes():
    counts = Counts(VOCAB_SIZE)
    ids = np.array([7] * 300 + [2], np.uint16)
    counts.add_documents(pa.array(["b", "a"]), ids, np.array([0, 300]), np.array([300, 301]))
    content = zstandard.decompress(base64.b64decode(as_footer(counts.as_table())[FOOTER_KEY]))
    steps = np.diff([0, 2, VOCAB_SIZE + 1, 7, VOCAB_SIZE + 300])
    planes = np.array([*steps, 1, 1, 300, 1], "<i8").view(np.uint8).reshape(-1, 8).T.tobytes()
    assert content == json.dumps({"a": 2, "b": 2}).encode() + b"\n" + planes


def test_counts_of_another_vocabulary_are_refused():
    counts = Counts(1 << 20)
    counts.add_documents(pa.array(["a"]), np.array([1 << 19], np.uint32), np.array([0]), np.array([1]))
    with pytest.raises(OSError, match="past the vocabulary"):
        Counts(VOCAB_SIZE).add(counts.as_table())
