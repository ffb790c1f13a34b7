"""The tally of words, against a Counter, and what keeps the workers of the word pass small."""

from collections import Counter

import numpy as np
import pyarrow as pa
from support import make_records, write

import tokpipe
from tokpipe.audit.measuring import tokens, word_tally, words
from tokpipe.audit.measuring.subjects import BYTES, Subject
from tokpipe.text.words import find_words

SUBJECTS = [Subject(0, BYTES)]
LANGUAGES = 3


def test_tallies_that_are_sent_narrow_add_up(monkeypatch):
    monkeypatch.setattr(word_tally, "_LEAST_SPARE_ROWS", 10)
    random = np.random.default_rng(0)
    counts, held_out = Counter(), Counter()
    of_all = word_tally.WordTally(SUBJECTS)
    for _ in range(8):
        texts = [f"w{number}" for number in random.zipf(1.5, 900)]
        langs = random.integers(LANGUAGES, size=len(texts))
        is_held_out = random.random(len(texts)) < 0.1
        counts.update(zip(langs, texts, strict=True))
        held_out.update(zip(langs[is_held_out], np.array(texts)[is_held_out], strict=True))
        tally = word_tally.WordTally(SUBJECTS)
        for rows in np.split(np.arange(len(texts)), 9):
            (found,) = find_words(pa.array(texts, pa.large_string()).take(rows), "icu")
            tally.add_occurrences(found.words, langs[rows], is_held_out[rows])
        sent = tally.result().narrowed()
        assert sent.uses.counts.itemsize == sent.uses.held_out.itemsize == 1
        of_all.add(sent)

    of_all.sum_uses()
    tables = of_all.result().tables_by_language(SUBJECTS, LANGUAGES)
    summed = [
        (k, row["word"], row["count"], row["held_out"]) for k in range(LANGUAGES) for row in tables[k].to_pylist()
    ]
    assert max(counts.values()) > 255
    assert sorted(summed) == sorted((*key, counts[key], held_out[key]) for key in counts)


def test_footers_are_read_after_the_workers_of_the_word_pass_are_forked(small, tmp_path, monkeypatch):
    calls = []

    def note_calls(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments: calls.append(name) or function(*arguments))

    note_calls(tokens, "_count_from_footers")
    note_calls(words, "draw_passages")
    tokpipe.encode(write(tmp_path / "a.jsonl", make_records(20)), small, tmp_path / "dataset")
    assert calls == ["draw_passages", "_count_from_footers"]
