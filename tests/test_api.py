"""The Python interface."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support import SAMPLE, contents, make_records, manifest, refused, rows, sample_records, write

import tokpipe
from tokpipe.text.arrays import SLICE, as_arrays

UNGUARDED = """
import sys, tokpipe, tokpipe.workers.pool
tokpipe.workers.pool.START_METHOD = sys.argv[1]
print("started")
tokenizer = tokpipe.train(sys.argv[2], vocab_size=400, workers=2)
data = tokpipe.encode(sys.argv[2], tokenizer, "out", workers=2, shard_size="5KB")
print(len(data), len(tokpipe.report(sys.argv[2], [tokenizer], workers=2)))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_script_needs_no_main_guard(method, tmp_path):
    script = write(tmp_path / "script.py", UNGUARDED)
    printed = subprocess.check_output([sys.executable, script, method, SAMPLE], cwd=tmp_path, text=True, timeout=300)
    assert printed == "started\n60 15\n"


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


def test_dataset_is_a_sequence(small, tmp_path, monkeypatch):
    monkeypatch.setattr("tokpipe.dataset.shard.ROW_GROUP_TOKENS", 3000)
    records = make_records(3000)
    data = tokpipe.encode(write(tmp_path / "a.jsonl", records), small, tmp_path / "d[1]", shard_size="300KB")
    expected = [[*small.encode(record["text"]), small.eos_id] for record in records]
    assert len(data) == 3000 and [ids.tolist() for ids in data] == expected and data.tokens == sum(map(len, expected))
    for index in [*range(0, 3000, 37), -1, -3000, np.int64(5)]:
        assert data[index].tolist() == expected[index]
    with pytest.raises(IndexError):
        data[3000]
    assert data.scan().select("id").collect()["id"].to_list() == [record["id"] for record in records]


def test_special_tokens_in_documents_and_around_them(tmp_path):
    tokenizer = tokpipe.train(SAMPLE, vocab_size=300, special=["<s>", "</s>"])
    corpus, (a, b) = write(tmp_path / "a.jsonl", [{"text": "a</s>b"}, {"text": "</s>"}]), map(tokenizer.token_id, "ab")
    plain = tokenizer.encode("</s>")
    for name, settings, expected in [
        ("default", {}, [[a, *plain, b, 299], [*plain, 299]]),
        ("allowed", {"allow_special": True, "bos": "<s>"}, [[298, a, 299, b, 299], [298, 299, 299]]),
        ("bare", {"eos": "none", "bos": "<s>"}, [[298, a, *plain, b], [298, *plain]]),
    ]:
        assert [ids.tolist() for ids in tokpipe.encode(corpus, tokenizer, tmp_path / name, **settings)] == expected
    assert (manifest(tmp_path / "bare")["recipe"]["bos_id"], manifest(tmp_path / "bare")["recipe"]["eos_id"]) == (
        298,
        None,
    )
    with refused(2, "--eos '<eos>'", "'</s>'"):
        tokpipe.encode(corpus, tokenizer, tmp_path / "x", eos="<eos>")


def test_no_known_eos_is_an_error_before_any_work(tmp_path):
    with refused(2, "--eos"):
        tokpipe.encode(SAMPLE, tokpipe.train(SAMPLE, vocab_size=300, special=["<pad>"]), tmp_path / "d")
    assert not os.listdir(tmp_path)


def test_corpus_settings_come_as_an_object_or_as_arguments(small, tmp_path):
    path = write(tmp_path / "a.jsonl", [{"body": "hello", "key": 7, "l": "en"}])
    tokpipe.encode(tokpipe.Corpus([path], "body", id_field="key", lang_field="l"), small, tmp_path / "a")
    tokpipe.encode(str(path), small, tmp_path / "b", text_field="body", id_field="key", lang_field="l")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert [(row["id"], row["lang"], row["text"]) for row in rows(tmp_path / "a")] == [("7", "en", "hello")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "--vocab-size) is required"),
        ({"vocab_sise": 300}, "Did you mean 'vocab_size'?"),
        ({"vocab_size": 256}, "at least 257"),
        ({"vocab_size": 10**9}, "to 2,000,000"),
        ({"vocab_size": 300, "sample": "lots"}, "'all' or a size"),
        ({"vocab_size": 300, "split": "bert"}, "gpt2, cl100k, o200k"),
        ({"vocab_size": 300, "workers": 0}, "--workers"),
        ({"vocab_size": 300, "classic": "no"}, "true or false"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with refused(2, message):
        tokpipe.train(SAMPLE, **settings)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file["model"]["merges"].append(["zz", "top"]), "'zz'"),
        (lambda file: file["model"]["merges"].append(["a", "b", "c"]), "not a pair"),
        (lambda file: file["model"].update(merges=["t h", "the"]), "not a pair"),
        (lambda file: file["model"]["merges"].append("th"), "neither all pairs"),
        (lambda file: file["model"]["merges"].insert(0, "t h"), "neither all pairs"),
        (lambda file: file["model"]["vocab"].update(a=0), "two tokens"),
        (lambda file: file["model"]["vocab"].update(zz=-4), "whole number"),
        (lambda file: file["model"]["vocab"].update(zz=2**40), "limit"),
        (lambda file: file["model"].update(dropout=0.1), "dropout"),
        (lambda file: file["model"].update(vocab=[]), "not in its vocabulary"),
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
