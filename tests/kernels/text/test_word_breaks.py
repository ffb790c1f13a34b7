"""The kernels that find words, against ICU itself; and those that cut passages, against a regular expression."""

import random
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from icu4py.breakers import WordBreaker

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.uses import Uses, add_uses
from tokpipe.kernels.text import word_breaks
from tokpipe.kernels.text.passages import (
    REACH,
    DocumentRanges,
    EntryTexts,
    Ranges,
    Windows,
    cut_at_word_ends,
    decode_windows,
)
from tokpipe.text import words as module
from tokpipe.text.arrays import from_buffers
from tokpipe.text.word_classes import RULED_RANGES, classes_of
from tokpipe.text.words import find_words

RULED = np.concatenate([np.arange(*ends) for ends in RULED_RANGES])
OF_EACH_CLASS = "\r\n\v\u0301\u00ad\u200d!© \u2003a\u05d01_·,.'\":"
WORD_END = re.compile(rb"(?<=\S)\s|\xe3\x80[\x81\x82]|\xef\xbc\x8c")


def plain_words(texts, method):
    for number, text in enumerate(texts):
        slices = list(WordBreaker(text, "")) if method == "icu" else re.findall(r"\s+|\S+", text)
        for place, one in enumerate(slices):
            if ALPHANUMERIC.intersection(one) if method == "icu" else one.strip():
                follows_space = place and slices[place - 1].endswith(" ")
                yield " " + one if follows_space else one, number, place


def found_words(texts, method):
    for found in find_words(pa.array(texts, pa.large_string()), method):
        words = from_buffers(found.words.text, found.words.bounds).to_pylist()
        yield from zip(words, found.text_numbers.tolist(), found.places.tolist(), strict=True)


UNRULED = "ー〱東京都ですภาษาไทย한국어🇩🇪\u3000"
_CHARACTERS = pa.array([*map(chr, RULED), *UNRULED])
ALPHANUMERIC = set(_CHARACTERS.filter(pc.utf8_is_alnum(_CHARACTERS)).to_pylist())


@pytest.mark.parametrize("method", ["icu", "whitespace"])
def test_random_texts_have_the_same_words(method, monkeypatch):
    monkeypatch.setattr(module, "_WORDS_IN_MEMORY", 1000)
    rng = random.Random(1)
    texts = ["", "a" * 300 + " " * 300 + "b"]
    for _ in range(20_000):
        alphabet = [*rng.sample(OF_EACH_CLASS, 4), rng.choice("a\u05d01"), chr(rng.choice(RULED))]
        if rng.random() < 0.05:
            alphabet += UNRULED
        texts.append("".join(rng.choices(alphabet, k=rng.randrange(12))) + rng.choice(["", "\va"]))
    assert list(found_words(texts, method)) == list(plain_words(texts, method))


def test_each_character_that_has_a_class_is_cut_as_icu_cuts_it():
    classes = classes_of(RULED)
    assert (classes == word_breaks.UNRULED).sum() < 20  # a few are both a letter and a pictograph
    template = "XX aXa 1X1 \u05d0X\"X\u05d0 X'a X,1 _X_ \u0301X\u0301 \rX\n!X!a"
    texts = [template.replace("X", chr(point)) for point in RULED]
    assert list(found_words(texts, "icu")) == list(plain_words(texts, "icu"))


def next_word_end(text, place):
    if not 0 < place < len(text):
        return place
    if match := WORD_END.search(text, place, place + REACH):
        return match.start()
    if place + REACH >= len(text):
        return len(text)
    return next(i for i in range(place, len(text)) if text[i] & 0xC0 != 0x80)


@pytest.mark.parametrize("seed", range(30))
def test_passages_of_ids_are_those_of_their_text(seed):
    rng = random.Random(seed)
    entries = [one.encode() for one in ("a", "é", "東京", "x" * 70, "", " ", "\n\t", "。", "\uff0c")]
    weights = [50, 50, 50, 1, 1, *[rng.choice([0.01, 1, 20])] * 4]
    documents = [[0, *rng.choices(range(len(entries)), weights, k=rng.choice([1, 90, 900]))] for _ in range(5)]
    texts = [b"".join(entries[token] for token in ids) for ids in documents]
    edges = np.array([sorted(rng.choices(range(len(text) + 1), k=6)) for text in texts])
    drawn = Ranges(edges[:, 0::2].flatten(), edges[:, 1::2].flatten())

    entry_sizes = np.array(list(map(len, entries)), np.int32)
    table = EntryTexts(padded(b"".join(entries)), np.cumsum(entry_sizes) - entry_sizes, entry_sizes)
    bounds = np.cumsum([0, *map(len, documents)])
    in_ids = DocumentRanges(bounds[:-1], bounds[1:], np.arange(0, 16, 3))
    ids = np.concatenate(documents).astype(rng.choice([np.uint16, np.uint32]))
    sizes = np.array(list(map(len, texts)))
    windows = Windows(np.zeros(1 << 16, np.uint8), np.zeros(15, np.int64))
    assert not decode_windows(ids, table, in_ids, drawn, sizes + rng.choice([-1, 1]), windows)
    assert decode_windows(ids, table, in_ids, drawn, sizes, windows)

    out, offsets = np.zeros(1 << 16, np.uint8), np.zeros(16, np.int64)
    cut_at_word_ends(windows, drawn, np.repeat(sizes, 3), out, offsets)
    for passage, (start, end) in enumerate(zip(*drawn, strict=True)):
        text = texts[passage // 3]
        expected = text[next_word_end(text, start) : next_word_end(text, end)]
        assert out[offsets[passage] : offsets[passage + 1]].tobytes() == expected


def test_uses_are_summed_by_language_and_word():
    random_numbers = np.random.default_rng(0).integers(9, size=(4, 300))
    uses = Uses(*map(np.ndarray.astype, random_numbers, (np.int16, np.int32, np.int64, np.int64)))
    sums = Uses(*(column[np.argsort(uses.langs)] for column in uses))
    count = add_uses(sums, np.full(9, -1), sums, 0)
    counts, held_out = Counter(), Counter()
    for lang, word, times, times_held_out in zip(*uses, strict=True):
        counts[lang, word] += times
        held_out[lang, word] += times_held_out
    expected = sorted((*key, counts[key], held_out[key]) for key in counts)
    assert sorted(zip(*(column[:count] for column in sums), strict=True)) == expected
