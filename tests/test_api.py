"""The Python interface."""

import json
import os
import subprocess
import sys

import pytest
from support import SAMPLE, cli, contents, manifest, refused, rows, write

import tokpipe

UNGUARDED = """
import sys, tokpipe, tokpipe.workers.pool
tokpipe.workers.pool.START_METHOD = sys.argv[1]
print("started")
tokenizer = tokpipe.train(sys.argv[2], vocab_size=400, workers=2)
data = tokpipe.encode(sys.argv[2], tokenizer, "out", workers=2, shard_size="5KB")
print(len(data), len(tokpipe.report(sys.argv[2], [tokenizer], workers=2)))
"""


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_a_script_needs_no_main_guard(method, tmp_path):
    script = write(tmp_path / "script.py", UNGUARDED)
    printed = subprocess.check_output([sys.executable, script, method, SAMPLE], cwd=tmp_path, text=True, timeout=300)
    assert printed == "started\n60 15\n"


def test_special_tokens_in_documents_and_around_them(tmp_path):
    tokenizer = tokpipe.train(SAMPLE, vocab_size=300, special=["<s>", "</s>"])
    corpus = write(tmp_path / "a.jsonl", [{"text": "a</s>b"}, {"text": "</s>"}])
    a, b = map(tokenizer.token_id, "ab")
    plain = tokenizer.encode("</s>")
    for name, settings, expected in [
        ("default", {}, [[a, *plain, b, 299], [*plain, 299]]),
        ("allowed", {"allow_special": True, "bos": "<s>"}, [[298, a, 299, b, 299], [298, 299, 299]]),
        ("bare", {"eos": "none", "bos": "<s>"}, [[298, a, *plain, b], [298, *plain]]),
    ]:
        assert [ids.tolist() for ids in tokpipe.encode(corpus, tokenizer, tmp_path / name, **settings)] == expected
    recipe = manifest(tmp_path / "bare")["recipe"]
    assert (recipe["bos_id"], recipe["eos_id"]) == (298, None)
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


@pytest.mark.parametrize("copies", [1, 2])
def test_show_returns_what_the_command_prints(copies, small_folder):
    text = "Grüße<|endoftext|>"
    printed = cli("show", *["-t", small_folder] * copies, "--allow-special", "--json", text).stdout
    tokenizers = small_folder if copies == 1 else [small_folder] * copies
    assert tokpipe.show(tokenizers, text, allow_special=True) == json.loads(printed)


def test_show_takes_a_tokenizer_and_refuses_none_or_no_text(small):
    assert tokpipe.show(small, "The river")["ids"] == small.encode("The river")
    with refused(2, "needs a tokenizer"):
        tokpipe.show([], "The river")
    with refused(2, "must be a string"):
        tokpipe.show(small, None)


def test_show_gives_a_list_for_a_list_of_one_tokenizer(small):
    (shown,) = tokpipe.show([small], "The river")["tokenizers"]
    assert shown["ids"] == small.encode("The river")


def test_show_takes_a_record_as_it_is_or_in_json(small):
    fields = {"prompt_field": "prompt", "completion_field": "answer"}
    record = {"prompt": "Which?", "answer": " The river"}
    shown = tokpipe.show(small, record, **fields)
    assert shown == tokpipe.show(small, json.dumps(record), **fields)
    assert (shown["loss_mask"][0], shown["loss_mask"][-1]) == (0, 1)
    with refused(2, "only what JSON can"):
        tokpipe.show(small, {"prompt": {1}}, **fields)


def test_show_replays_the_merges_of_a_text_with_a_lone_surrogate(small):
    shown = tokpipe.show(small, "The river\ud800", steps=True)
    assert shown["steps"][-1]["tokens"] == shown["tokens"]
