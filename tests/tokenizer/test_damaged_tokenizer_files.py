"""Seeded damage to each kind of file: the tokenizer loads and works, or is refused with one of tokpipe's errors."""

import base64
import contextlib
import copy
import json
import random
import re

import pytest
from handmade import added_token, document
from support import write

import tokpipe
from tokpipe.tokenizer.pretokenize import splits

ROUNDS = 400
VALUES = [None, True, -1, 0, 7, 2**70, 0.5, "", "a", "a b", "\ud800", "Sequence", [], ["a"], [[]], {}, {"type": "a"}]
INSERTS = [b"", b"\n", b"\r", b" ", b"\0", b"\xff", b'"', b"=", b"-", b"9" * 30, b"\xef\xbb\xbf"]
PYTHONS_WORDS = re.compile("object has no|object is not|NoneType|unhashable|indices must|not supported between")


def bpe_json():
    file = document("o200k", added_tokens=[added_token("<s>", "special")], normalizer={"type": "NFC"})
    file["model"] |= {"vocab": file["model"]["vocab"] | {"ab": 256}, "merges": [["a", "b"]]}
    file["post_processor"] = {"type": "RobertaProcessing", "cls": ["<s>", 257], "sep": ["<s>", 257]}
    return file


def rank_files():
    tokens = [base64.b64encode(token).decode() for token in [*(bytes([byte]) for byte in range(256)), b"ab"]]
    config = {"pattern": splits.spell(splits.GPT2), "default_vocab_size": 259, "default_num_special_tokens": 2}
    tekken = {
        "config": config,
        "vocab": [{"rank": rank, "token_bytes": token} for rank, token in enumerate(tokens)],
        "special_tokens": [{"rank": 0, "token_str": "<s>"}],
    }
    return tekken, "".join(f"{token} {rank}\n" for rank, token in enumerate(tokens))


def folders():
    """Return the files of each kind of folder, as text or as the value of their JSON."""
    tekken, ranks = rank_files()
    options = {"do_lower_case": True, "add_bos_token": True, "additional_special_tokens": ["<b>"]}
    listed = {"added_tokens_decoder": {"300": {"content": "<a>", "special": True}}, "eos_token": "<a>"}
    older = {
        "special_tokens_map.json": {"eos_token": {"content": "<a>", "lstrip": True}},
        "added_tokens.json": {"<a>": 300},
        "tokenizer_config.json": options | {"extra_special_tokens": {"image_token": "<i>"}},
    }
    bpe = {"vocab.json": bpe_json()["model"]["vocab"], "merges.txt": "#version: 0.2\na b\n"}
    sidecar = {"pattern": "gpt2", "special_tokens": {"<s>": 300}, "eos_token": "<s>", "normalizer": "nfc"}
    return {
        "tokenizer.json": {"tokenizer.json": bpe_json()},
        "Unigram": {"tokenizer.json": {"model": {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1]]}}},
        "tekken": {"tekken.json": tekken},
        "both": {"tokenizer.json": bpe_json(), "tekken.json": tekken},
        "ranks": {"a.tiktoken": ranks, "a.tiktoken.json": sidecar},
        "vocab.json": bpe | {"tokenizer_config.json": options | listed | {"tokenizer_class": "GPT2Tokenizer"}},
        "vocab.txt": older | {"vocab.txt": "[UNK]\na\n##b\n", "config.json": {"model_type": "mpnet"}},
    }


def with_a_value_changed(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    changed = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del changed[key]
    else:
        changed[key] = with_a_value_changed(value[key], rng)
    return changed


def as_bytes(content):
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def damaged(content, rng):
    if not isinstance(content, str) and rng.random() < 0.8:
        return json.dumps(with_a_value_changed(content, rng)).encode()
    data = as_bytes(content)
    start = rng.randrange(len(data))
    return data[:start] + rng.choice(INSERTS) + data[start + rng.choice([0, 1, 5, len(data)]) :]


@pytest.mark.parametrize("kind", folders())
def test_a_damaged_folder_is_loaded_or_refused(kind, tmp_path):
    files = folders()[kind]
    for name, content in files.items():
        write(tmp_path / name, as_bytes(content))
    tokpipe.Tokenizer.load(tmp_path)

    rng = random.Random(kind)
    for _ in range(ROUNDS):
        name = rng.choice(list(files))
        write(tmp_path / name, damaged(files[name], rng))
        try:
            tokenizer = tokpipe.Tokenizer.load(tmp_path)
        except tokpipe.TokpipeError as error:
            assert not PYTHONS_WORDS.search(str(error))
        else:
            with contextlib.suppress(tokpipe.TokpipeError):
                tokenizer.decode(tokenizer.encode("ab é <a><s>", allow_special=True))
        write(tmp_path / name, as_bytes(files[name]))
