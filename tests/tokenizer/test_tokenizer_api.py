"""The public members of Tokenizer."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support import make_records, refused, sample_records, write

import tokpipe
from tokpipe.text.arrays import SLICE, as_arrays


def test_encode_batch_takes_python_and_arrow_strings(small):
    texts = [record["text"] for record in sample_records()] + [""]
    expected, array = [small.encode(text) for text in texts], pa.array(texts)
    forms = [texts, iter(texts), array, array.cast(pa.string_view()), array.dictionary_encode(), pl.Series(texts)]
    forms += [pl.Series(texts, dtype=kind) for kind in (pl.Categorical, pl.Enum(sorted(set(texts))))]
    forms += [pa.DictionaryArray.from_arrays(range(len(texts)), array.cast(pa.string_view()))]
    for form in [*forms, pa.chunked_array([array[:7], array[7:7], array[7:]])]:
        assert small.encode_batch(form).to_pylist() == expected
    assert small.encode_batch([]).type == pa.list_(pa.uint16())
    assert small.encode_batch(texts * 300).to_pylist() == expected * 300
    assert small.decode(small.encode_batch(texts)[3]) == texts[3]


def test_long_python_strings_are_converted_a_few_at_a_time():
    texts = ["é" * (SLICE // 3), "a" * 2 * SLICE, "", "b" * (SLICE // 2)] * 3
    parts = [part.to_pylist() for part in as_arrays(texts)]
    assert [text for part in parts for text in part] == texts
    assert all(len(part) == 1 or sum(map(len, part)) <= SLICE for part in parts)


@pytest.mark.parametrize("texts", ["one string", ["a", None], [b"a"], pa.array(["a", None]), pa.array([1]), 7])
def test_what_is_not_text_is_refused(small, texts):
    with refused(2):
        small.encode_batch(texts)


@pytest.mark.parametrize("ids", [[1500], [-1], [1.5], [2**70], np.array([[1]]), "ab"])
def test_what_is_no_id_is_refused(small, ids):
    with refused(2):
        small.decode(ids)


def test_a_partial_character_decodes_to_the_replacement(small):
    assert small.decode([small.token_id("a"), *small.encode("𝄞")[:1]]) == "a\ufffd"


def test_threads_share_a_tokenizer(small):
    texts = [record["text"] for record in make_records(4000)]
    expected = small.encode_batch(texts)
    with ThreadPoolExecutor(4) as pool:
        assert all(result.equals(expected) for result in pool.map(small.encode_batch, [texts] * 8))


def test_a_tokenizer_is_saved_and_pickled_whole(small, tmp_path):
    small.save(tmp_path / "t")
    for copy in (tokpipe.Tokenizer.load(tmp_path / "t/tokenizer.json"), pickle.loads(pickle.dumps(small))):
        assert (copy.fingerprint, copy.eos_id, copy.encode("river")) == (small.fingerprint, 1499, small.encode("river"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file["model"]["merges"].append(["zz", "top"]), "'zz'"),
        (lambda file: file["model"]["merges"].append(["a", "b", "c"]), "not a pair"),
        (lambda file: file["model"].update(merges=["t h", "the"]), "not a pair"),
        (lambda file: file["model"]["merges"].append("th"), "not a pair"),
        (lambda file: file["model"]["vocab"].update(zz=-4), "whole number"),
        (lambda file: file["model"]["vocab"].update(zz=2**40), "limit"),
        (lambda file: file["model"].update(dropout=0.1), "dropout"),
        (lambda file: file["model"].update(vocab=[]), "a list as model.vocab, where an object is expected"),
        (lambda file: file.pop("model"), "'model' is missing"),
    ],
)
def test_a_damaged_tokenizer_is_refused(small_folder, tmp_path, damage, message):
    document = json.loads((small_folder / "tokenizer.json").read_bytes())
    damage(document)
    with refused(3, "bad.json", message):
        tokpipe.Tokenizer.load(write(tmp_path / "bad.json", json.dumps(document)))


def test_arguments_of_the_wrong_kind_are_refused(small):
    for call in (
        lambda: small.encode("a", allow_special={"<|endoftext|>"}),
        lambda: small.encode_batch({"text": ["a"]}),
        lambda: small.encode_batch(pl.DataFrame({"text": ["a"]})),
        lambda: small.encode_batch(pa.table({"text": ["a"]}).to_pandas()),
        lambda: small.token_id(b"a"),
        lambda: tokpipe.Tokenizer.load(None),
    ):
        with refused(2):
            call()
