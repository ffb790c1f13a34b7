"""The table that sums the words of several languages, against Python's Counter."""

import random
from collections import Counter

import numpy as np
import pytest

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import Words
from tokpipe.training.sampling import language_words
from tokpipe.training.words import as_strings


def as_words(counter):
    bounds = np.cumsum([0, *map(len, counter)])
    return Words(padded("".join(counter).encode()), bounds, np.array(list(counter.values()), np.int64))


def as_counter(words):
    texts = as_strings(words).to_pylist()
    assert len(set(texts)) == len(texts)
    return dict(zip(texts, words.counts.tolist(), strict=True))


@pytest.mark.parametrize("least_summed", [1, 1000])
@pytest.mark.parametrize("weights", [{"en": 1, "de": 1}, {"en": 3, "de": 1, "th": 1 << 33}, {"": 1}])
def test_the_sums_are_those_of_a_counter_also_after_words_are_taken_back(weights, least_summed, monkeypatch):
    monkeypatch.setattr(language_words, "_LEAST_SUMMED", least_summed)
    rng = random.Random(1)
    table = language_words.LanguageWords()
    expected = {lang: Counter() for lang in weights}
    for _ in range(40):
        lang = rng.choice(list(weights))
        block = Counter(str(rng.randrange(300)) for _ in range(rng.randrange(30)))
        table.add(lang, as_words(block))
        if rng.random() < 0.3:
            table.add(lang, as_words({word: -count for word, count in block.items()}))
        else:
            expected[lang] += block

    assert {lang: as_counter(words) for lang, words in table.by_language().items()} == expected
    weighted = Counter()
    for lang, counter in expected.items():
        weighted.update({word: count * weights[lang] for word, count in counter.items()})
    words = table.weighted(weights)
    assert as_counter(words) == weighted
    assert as_counter(words._replace(counts=table.occurrences())) == sum(expected.values(), Counter())
