"""Tokenizer files that are saved oddly, damaged or incomplete, and libraries that are missing or refuse."""

import json
import random
import sys

import pytest
from published_files import CONVERTED_SENTENCEPIECE, SENTENCEPIECE, TEKKEN, json_text, path_of
from random_tokenizers import random_sentencepiece
from support import from_json, inflate, published, refused, write

import tokpipe


def test_a_known_rank_file_is_recognised_however_it_is_saved(tmp_path):
    content = inflate(path_of("cl100k_base.tiktoken")).decode().replace("\n", "\r\n").rstrip()
    tokenizer = tokpipe.Tokenizer.load(write(tmp_path / "tokenizer.model", content.encode("utf-16")))
    assert tokenizer.fingerprint == published("cl100k_base.tiktoken").fingerprint
    assert tokenizer.eos_id == 100_257


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_changes_no_fingerprint(encoding, small, tmp_path):
    marked = "\N{BYTE ORDER MARK}" + json_text(small)
    assert tokpipe.Tokenizer.load(write(tmp_path / "t.json", marked.encode(encoding))).fingerprint == small.fingerprint


@pytest.mark.parametrize(
    "name", ["gpt2.tokenizer.json", "qwen.tiktoken", TEKKEN, SENTENCEPIECE, CONVERTED_SENTENCEPIECE]
)
def test_a_damaged_file_is_refused(name, tmp_path):
    content = inflate(path_of(name))
    cut_short = content[:1001]
    overwritten = content[:5000] + b"\xff" * 90 + content[5090:]
    for damaged in (cut_short, overwritten, b"", b"<html>", b"[]", b"{}"):
        with refused(3, "bad"):
            tokpipe.Tokenizer.load(write(tmp_path / "bad", damaged))


def test_a_sentencepiece_model_cut_between_two_pieces_is_refused(tmp_path):
    content = inflate(path_of(SENTENCEPIECE))
    end = 0
    for _ in range(5000):  # a piece is a byte for its field, a byte for its size, and its value
        end += 2 + content[end + 1]
    with refused(3, "cut short"):
        tokpipe.Tokenizer.load(write(tmp_path / "a.model", content[:end]))


@pytest.mark.parametrize(
    "config", [{"added_tokens_decoder": {"1500": {"content": "<tool>"}}}, {"add_prefix_space": True}]
)
def test_what_only_the_configuration_has_is_not_ignored(config, small, tmp_path, caplog):
    small.save(tmp_path)
    write(tmp_path / "tokenizer_config.json", json.dumps(config))
    with refused(2, "transformers would apply"):
        tokpipe.Tokenizer.load(tmp_path)
    assert tokpipe.Tokenizer.load(tmp_path / "tokenizer.json").vocab_size == 1500
    assert "file alone" in caplog.text


@pytest.mark.parametrize("extra", ["sentencepiece", "tokenizers"])
def test_a_missing_extra_is_named(extra, monkeypatch):
    contents = {
        "sentencepiece": random_sentencepiece(random.Random(0), "CHAR").SerializeToString(),
        "tokenizers": {"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}},
    }
    monkeypatch.setitem(sys.modules, extra, None)
    with refused(2, f"tokpipe[{extra}]"):
        from_json(contents[extra])


def test_a_text_that_a_library_refuses_is_named(tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "[UNK]"}
    tokenizer = write(tmp_path / "t.json", json.dumps({"model": model}))
    corpus = write(tmp_path / "a.jsonl", [{"text": "a"}, {"text": "b", "id": "second"}])
    with refused(3, "a.jsonl, document 'second'", "UNK"):
        tokpipe.encode(corpus, tokenizer, tmp_path / "out", eos="none")
