"""Each kernel against its plain twin. The last test runs this file again with bounds checks on."""

import codecs
import itertools
import json
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import tokenizers
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SPLITS, awkward_text, awkward_texts, from_json, sample_records, write_learned

from tokpipe.corpus.totals import Totals
from tokpipe.kernels import simd
from tokpipe.kernels.bpe_train import rounds
from tokpipe.kernels.bpe_train.threads import CLAIMED, ROW
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.kernels.jit import kernel
from tokpipe.kernels.pretokenize.split import make_splitter, split_pieces
from tokpipe.kernels.text.strings import to_utf8
from tokpipe.kernels.text.utf8 import is_utf8
from tokpipe.tokenizer.models.bpe import encoder
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.training.bpe.merges import Parity, Rules, learn_merges
from tokpipe.training.sampling.draw import count_words


def our_pieces(text, name):
    data = text.encode()
    bounds = np.zeros(len(data) + 2, np.int64)
    found, _ = split_pieces(simd.padded(data), np.array([0, len(data)]), 0, bounds, make_splitter(*splits.NAMED[name]))
    return [data[start:end].decode() for start, end in itertools.pairwise(bounds[: found + 1].tolist())]


def as_words(counts):
    bounds = np.cumsum([0, *map(len, counts)])
    return Words(simd.padded(b"".join(counts)), bounds, np.array(list(counts.values()), np.int64))


def as_counts(words):
    spans = itertools.pairwise(words.bounds.tolist())
    return {words.text[a:b].tobytes(): count for (a, b), count in zip(spans, words.counts.tolist(), strict=True)}


def count_pieces(counter, texts, split):
    count_words(counter, texts, from_json(write_learned([], split, ["<|endoftext|>"])))


def learned(counts, wanted, shards, parity=None, **rules):
    return [merge[:3] for merge in learn_merges(as_words(counts), wanted, shards, Rules(**rules), parity)]


def trained_on(texts, split, wanted, special=("<|endoftext|>",)):
    counter = WordCounter()
    count_pieces(counter, pa.array(texts, pa.large_string()), split)
    merges = [merge[:2] for merge in learn_merges(counter.words(), wanted, 1, Rules())]
    return write_learned(merges, split, special), merges


@pytest.mark.parametrize("name", SPLITS)
@settings(max_examples=300)
@given(text=awkward_text | st.text(max_size=30))
def test_split_agrees_with_the_pattern(name, text):
    assert our_pieces(text, name) == twins.split(text, name)


@pytest.mark.parametrize("name", SPLITS)
def test_split_agrees_on_every_short_string(name):
    for letters in itertools.product(" \n\t'/sA中\u03011.", repeat=4):
        assert our_pieces("".join(letters), name) == twins.split("".join(letters), name)


def test_default_split_keeps_marks_with_their_letters(small):
    assert our_pieces("हिन्दी", "o200k") == ["हिन्दी"] and small._definition.model.split.family == "o200k"
    assert len(our_pieces("हिन्दी", "gpt2")) == 6


@pytest.mark.parametrize("name", SPLITS)
def test_word_counts_agree(name):
    texts = [*awkward_texts(3000), "x" * 31, "x" * 32, "x" * 33, "x" * 64 + "y", "x" * 64 + "z", "\0" * 40, "\0" * 41]
    counter = WordCounter()
    count_pieces(counter, pa.array(texts, pa.large_string()), name)
    assert as_counts(counter.words()) == Counter(piece.encode() for text in texts for piece in twins.split(text, name))


@settings(max_examples=300)
@given(
    counts=st.sampled_from(["a", "ab", "abc", "ab\0é "]).flatmap(
        lambda letters: st.dictionaries(
            st.text(letters, min_size=1, max_size=14).map(str.encode),
            st.integers(1, 4) | st.integers(2**31, 2**40),
            max_size=12,
        )
    ),
    shards=st.integers(1, 5),
)
def test_merges_are_the_textbook_ones_for_any_shards(counts, shards):
    assert learned(counts, 30, shards) == twins.train(counts, 30)


def word_counts(letters):
    return st.dictionaries(
        st.text(letters, min_size=1, max_size=9).map(str.encode), st.integers(1, 5), min_size=1, max_size=8
    )


@settings(max_examples=200)
@given(counts=word_counts("abéè中丫😀"), shards=st.integers(1, 3), longest=st.integers(2, 9), least=st.integers(1, 3))
def test_rules_agree(counts, shards, longest, least):
    def allowed(left, right):
        joined = left + right
        unfinished = codecs.utf_8_decode(joined, "replace", False)[0] == ""
        whole = all(half.decode(errors="ignore").encode() == half for half in (left, right))
        return (
            len(joined) <= longest
            and joined != b"ab"
            and (
                whole
                or unfinished
                or (len(joined.decode(errors="replace")) == 1 and joined.decode(errors="ignore") != "")
            )
        )

    rules = {"longest": longest, "min_count": least, "whole_characters": True, "taken": [b"ab"]}
    assert learned(counts, 30, shards, **rules) == [row for row in twins.train(counts, 30, allowed) if row[2] >= least]


@settings(max_examples=200)
@given(
    groups=st.lists(word_counts("abc"), min_size=4, max_size=4),
    shards=st.integers(1, 3),
)
def test_parity_agrees(groups, shards):
    words = [word for group in groups for word in group]
    joined = Words(
        simd.padded(b"".join(words)),
        np.cumsum([0, *map(len, words)]),
        np.array([n for g in groups for n in g.values()]),
    )
    parity = Parity(np.repeat(np.array([0, 1, 3, 4], np.int16), list(map(len, groups))), 2, 0.0)
    assert [merge[:3] for merge in learn_merges(joined, 20, shards, Rules(), parity)] == twins.train_for_parity(
        groups[:2], groups[2:], 20
    )


def test_counts_too_large_to_sort_by_are_kept_exactly():
    counts = {bytes([97 + k % 3, 100 + k]) * 2: (1 << 56) + k * 7 % 5 for k in range(20)} | {
        b"%d!" % k: 1 for k in range(99)
    }
    assert learned(counts, 30, 2) == twins.train(counts, 30)


def test_a_failing_thread_stops_the_merge_loop(monkeypatch):
    def fail(shards, thread, threads, history, tokens, board):
        board[ROW * (thread + 1) + CLAIMED] = -5  # nobody can take its shard
        raise ZeroDivisionError

    monkeypatch.setattr(rounds, "help_rounds", fail)
    with pytest.raises(ZeroDivisionError):
        learned({b"abab": 3, b"abc": 2}, 5, 2)


def test_merges_agree_while_the_pair_table_grows():
    rng = random.Random(1)
    counts = {bytes(rng.choices(b"abcdefgh", k=rng.randint(2, 9))): rng.randint(1, 9) for _ in range(250)}
    assert learned(counts, 5000, 3) == twins.train(counts, 5000)


@pytest.mark.parametrize("name", SPLITS)
@pytest.mark.parametrize("cache_lines", [2, 1 << 12])
def test_ids_agree_with_hugging_face(name, cache_lines, monkeypatch):
    """Trained until whole pieces are tokens, so that any wrong cut shows as other ids."""
    monkeypatch.setattr(encoder, "SMALL_CACHE_LINES", cache_lines)
    monkeypatch.setattr(encoder, "CACHE_LINES", cache_lines)
    texts = awkward_texts(6000, seed=cache_lines) + awkward_texts(30, longest=3000)
    content, _ = trained_on(texts[::2], name, 20_000)
    ours, theirs = from_json(content), tokenizers.Tokenizer.from_str(content.decode())
    for allow_special in (False, True):
        theirs.encode_special_tokens = not allow_special
        expected = [encoding.ids for encoding in theirs.encode_batch_fast(texts)]
        assert ours.encode_batch(texts, allow_special=allow_special).to_pylist() == expected


@settings(max_examples=60)
@given(
    corpus=st.lists(st.text("abc", min_size=1, max_size=40), min_size=1, max_size=8),
    text=st.text("abc", min_size=1, max_size=300) | st.integers(1, 3000).map(lambda size: "a" * size),
)
def test_merging_agrees_on_short_and_long_pieces(corpus, text):
    content, merges = trained_on(corpus, "gpt2", 25)
    assert from_json(content).encode(text) == twins.merge(text.encode(), merges)


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32), letters=st.sampled_from(["a中丫", "éèф ", "กข中é😀a"]), is_shuffled=st.booleans())
def test_starting_from_characters_changes_no_id(seed, letters, is_shuffled):
    """Merges cross characters at every stage, and may rank before those that make their halves."""
    rng = random.Random(seed)
    texts = ["".join(rng.choices(letters, k=rng.randint(1, rng.choice([4, 30, 500])))) for _ in range(30)]
    document = json.loads(trained_on(texts[: rng.randint(1, 9)], "o200k", rng.randint(1, 60))[0])
    merges = document["model"]["merges"]
    for _ in range(rng.randint(1, 9) if is_shuffled and merges else 0):
        merges.insert(rng.randrange(len(merges)), merges.pop(rng.randrange(len(merges))))
    expected = tokenizers.Tokenizer.from_str(json.dumps(document)).encode_batch_fast(texts)
    assert from_json(document).encode_batch(texts).to_pylist() == [one.ids for one in expected]


def test_wide_ids_agree_with_hugging_face():
    rng = random.Random(2)
    texts = [" ".join("".join(rng.choices("abcdéф中", k=rng.randint(3, 12))) for _ in range(99)) for _ in range(500)]
    content, _ = trained_on(texts, "o200k", 70_000)
    ours = from_json(content).encode_batch(texts)
    assert ours.type == pa.list_(pa.uint32()) and max(ours.values.to_pylist()) > 65_535
    assert ours.to_pylist() == [one.ids for one in tokenizers.Tokenizer.from_str(content.decode()).encode_batch(texts)]


@given(text=st.text("ab<>", max_size=30))
def test_special_tokens_match_leftmost_then_longest(text):
    content = write_learned([], "gpt2", ["<a", "<ab>", "b><", "<>"])
    expected = tokenizers.Tokenizer.from_str(content.decode()).encode(text).ids
    assert from_json(content).encode(text, allow_special=True) == expected


@settings(max_examples=500)
@given(text=awkward_text | st.text() | st.text(st.characters(min_codepoint=0xD7F0, max_codepoint=0xE010, codec=None)))
def test_every_string_decodes_to_itself(small, text):
    assert small.decode(small.encode(text)) == text


@settings(max_examples=300)
@given(
    texts=st.lists(
        st.lists(
            st.integers(0, 70).map("a".__mul__)
            | st.text(st.characters(codec=None), max_size=3)
            | st.sampled_from("\0\x7f\x80\xff\u0100\u07ff\u0800\ud800\uffff\U00010000\U0010ffff"),
            max_size=6,
        ).map("".join),
        max_size=4,
    )
)
def test_strings_become_the_bytes_that_python_makes(texts):
    data, offsets = to_utf8([*texts, *map(np.str_, texts)], np.empty(0, np.uint8))
    expected = [text.encode(errors="surrogatepass") for text in [*texts, *map(np.str_, texts)]]
    assert [data[start:end].tobytes() for start, end in itertools.pairwise(offsets)] == expected


def test_a_text_is_encoded_alike_whatever_lies_around_it(small):
    texts = awkward_texts(400)
    whole = pa.array(texts, pa.large_string())
    assert [small.encode_batch(whole[k : k + 1])[0].as_py() for k in range(400)] == list(map(small.encode, texts))


def test_bytes_that_are_not_utf8_stay_inside_their_buffers(small):
    rng = random.Random(3)
    blobs = [rng.randbytes(rng.randrange(200)) for _ in range(500)] + [b"\xf0", b"a\xe2", b"\xff" * 99]
    lists = small.encode_batch(pa.array(blobs, pa.large_binary()).view(pa.large_string()))
    assert [b"".join(map(small.token_bytes, ids)) for ids in lists.to_pylist()] == blobs


@settings(max_examples=1000)
@given(
    around=st.tuples(st.integers(0, 140), st.integers(0, 70)),
    middle=st.text(max_size=3).map(str.encode)
    | st.lists(st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"), max_size=4).map(bytes),
)
def test_utf8_is_checked_as_python_does(around, middle):
    data = b"a" * around[0] + middle + b"a" * around[1]
    assert is_utf8(data) == (data.decode(errors="ignore").encode() == data)


def test_characters_are_counted():
    texts, totals = [record["text"] for record in sample_records()] + awkward_texts(100), Totals()
    totals.add_documents(pa.array(map(str, range(len(texts)))), pa.array(texts, pa.large_string()))
    assert {int(k): row[2] for k, row in totals.as_lists().items()} == dict(enumerate(map(len, texts)))


@kernel
def wide_load(text):
    return simd.between(text, 1, 0, 0)


def test_kernels_with_bounds_checks():
    if os.environ.get("NUMBA_BOUNDSCHECK"):
        assert wide_load(np.zeros(65, np.uint8)) == -1
        with pytest.raises(IndexError):
            wide_load(np.zeros(64, np.uint8))
        return
    command = [sys.executable, "-m", "pytest", "-q", "-x", __file__]
    command += [
        ROOT / "tests" / name for name in ("corpus/test_reader_fuzz.py", "tokenizer/test_tokenizer_features.py")
    ]
    done = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
