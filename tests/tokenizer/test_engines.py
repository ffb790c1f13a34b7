"""The interface through which the rest of tokpipe uses a tokenizer."""

import itertools
import json
import subprocess
import sys
import typing

import numpy as np
import pyarrow as pa
import pytest
from handmade import GPT2_BYTE_LEVEL, added_token, by_patterns, document, sequence
from support import from_json, refused

from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.merges import list_merges, replay_merges

A, B, C = 64, 65, 66  # the ids of the bytes a, b and c
AB, ABC, BC, EOS = 256, 257, 258, 259
OWN_PATTERN = sequence(by_patterns(r" ?\w+"))


def tiny(**sections):
    """Return a tokenizer with the merges a+b and ab+c, and an entry bc that no merge makes."""
    file = document(added_tokens=[added_token("<eos>", "special")], **sections)
    file["model"]["vocab"] |= {"ab": AB, "abc": ABC, "bc": BC}
    file["model"]["merges"] = [["a", "b"], ["ab", "c"]]
    return from_json(file)


def strings(*texts):
    return pa.array(texts, pa.large_string())


@pytest.mark.parametrize("sections", [{}, {"pre_tokenizer": OWN_PATTERN}, {"normalizer": {"type": "NFD"}}])
def test_every_engine_encodes_and_decodes_alike(sections):
    engine = engine_of(tiny(**sections))
    encoded = engine.encode(strings("abc", "", "c<eos>"), allow_special=True, bos_id=A, eos_id=B)
    assert encoded.ids.tolist() == [A, ABC, B, A, B, A, C, EOS, B]
    assert encoded.bounds.tolist() == [0, 3, 5, 9]
    assert encoded.ids.dtype == np.uint16
    assert engine.encode(strings()).bounds.tolist() == [0]
    assert engine.decode(np.array([ABC, EOS])) == "abc<eos>"
    assert engine.vocabulary.eos == "<eos>"
    assert engine.vocabulary.bytes_of([AB, C]) == b"abc"


def test_the_kernels_write_ids_straight_into_the_given_array():
    out = np.empty(1000, np.uint16)
    assert np.shares_memory(engine_of(tiny()).encode(strings("abc abc"), out=out).ids, out)


@pytest.mark.parametrize(
    ("sections", "is_lossless"),
    [
        ({}, True),
        ({"pre_tokenizer": OWN_PATTERN}, True),
        ({"normalizer": {"type": "NFC"}}, False),
        ({"pre_tokenizer": GPT2_BYTE_LEVEL | {"add_prefix_space": True}}, False),
    ],
)
def test_a_tokenizer_is_lossless_if_all_its_stages_are(sections, is_lossless):
    engine = engine_of(tiny(**sections))
    assert engine.is_lossless == is_lossless
    assert engine.keeps_most_text


def test_bpe_answers_an_audits_questions():
    engine = engine_of(tiny())
    assert np.flatnonzero(engine.unreachable_entries()).tolist() == [BC]
    assert engine.cuts_marks_off
    assert not engine_of(tiny(layout="o200k")).cuts_marks_off

    smaller = engine.smaller_vocabularies()
    assert smaller.smallest_size == 258
    assert [smaller.costs_at(size)[ABC] for size in (258, 259, 260)] == [3, 2, 1]


def test_a_tokenizer_without_known_stages_promises_nothing():
    engine = engine_of(tiny(normalizer={"type": "NFD"}))
    assert engine.unsupported == "the normalizer NFD"
    assert not engine.is_lossless
    assert not engine.keeps_most_text
    assert not engine.cuts_marks_off
    assert engine.unreachable_entries() is None
    assert engine.smaller_vocabularies() is None


@pytest.mark.parametrize("sections", [{}, {"pre_tokenizer": OWN_PATTERN}])
def test_pre_tokens_are_normalized(sections):
    engine = engine_of(tiny(normalizer={"type": "Lowercase"}, **sections))
    found = [
        words.text[start:end].tobytes()
        for words in engine.pre_tokens(strings("One Two", "Three"))
        for start, end in itertools.pairwise(words.bounds)
    ]
    assert found == [b"one", b" two", b"three"]


def test_merges_are_listed_and_replayed():
    tokenizer = tiny()
    assert list_merges(tokenizer, first=1) == ([(AB, "a", "b")], 2)
    assert replay_merges(tokenizer, "abc ab") == [
        {"step": "Bytes", "tokens": ["a", "b", "c", "·", "a", "b"]},
        {"step": "Merge 1: a + b", "tokens": ["ab", "c", "·", "ab"]},
        {"step": "Merge 2: ab + c", "tokens": ["abc", "·", "ab"]},
    ]
    with refused(2, "no merges to show"):
        replay_merges(tiny(normalizer={"type": "NFD"}), "abc")


def test_only_encoding_imports_the_encoder(tmp_path):
    file = tmp_path / "t.json"
    file.write_text(json.dumps(document(normalizer={"type": "NFC"})))
    script = """
import pickle, sys, tokpipe
tokenizer = pickle.loads(pickle.dumps(tokpipe.Tokenizer.load(sys.argv[1])))
tokenizer.decode([tokenizer.token_id("a")])
tokenizer.save(sys.argv[2])
assert not {"numba", "tokpipe.kernels.bpe_encode.encode"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, file, tmp_path / "saved"], check=True)


def test_the_annotations_of_encode_batch_can_be_resolved():
    assert typing.get_type_hints(Tokenizer.encode_batch)["return"] is pa.Array
