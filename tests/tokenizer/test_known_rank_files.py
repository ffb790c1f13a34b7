"""The rank files of Llama 4, Kimi K2 and Qwen 3.5, which load by their content alone."""

import base64
import functools
import json
import pickle
import unicodedata

import pytest
import tiktoken
from published_files import AWKWARD, real_texts
from references import with_tiktoken, with_tokenizers
from support import SAMPLE, inflate, model_folder, sample_records, shared, stamps, write

import tokpipe
from tokpipe.tokenizer import engine_of, load_all

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
SPACES = [r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"]


def words(restriction=""):
    capital = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}" + restriction + "]"
    small = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}" + restriction + "]"
    return [f"{PREFIX}{capital}*{small}+{CONTRACTION}?", f"{PREFIX}{capital}+{small}*{CONTRACTION}?"]


ALTERNATIVES = {
    "llama4": [*words(), r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n/]*", *SPACES],
    "kimi-k2": [r"[\p{Han}]+", *words(r"&&[^\p{Han}]"), r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n]*", *SPACES],
    "qwen3.6": [CONTRACTION, PREFIX + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", *SPACES],
}
DECOMPOSED = "Vie\u0323\u0302t cafe\u0301"


def file_of(name):
    (file,) = shared(f"models/{name}").glob("*.zst")
    return file


@functools.cache
def loaded(name):
    return tokpipe.Tokenizer.load(shared(f"models/{name}"))


def ranks_of(name):
    lines = map(bytes.split, inflate(file_of(name)).splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


@pytest.mark.parametrize("name", ALTERNATIVES)
def test_the_ids_are_those_of_tiktoken(name):
    # Python's NFC knows marks that are newer than the tables of tokenizers, which tokpipe follows.
    texts = [text for text in [*real_texts()[::4], *AWKWARD, DECOMPOSED] if "\u07fd" not in text]
    as_given = [unicodedata.normalize("NFC", text) for text in texts] if name == "qwen3.6" else texts
    expected = with_tiktoken("|".join(ALTERNATIVES[name]), ranks_of(name))(as_given)
    assert loaded(name).encode_batch(texts).to_pylist() == expected


@pytest.mark.parametrize(
    ("name", "size", "bos_id", "eos_id", "some_ids"),
    [
        (
            "llama4",
            202048,
            200000,
            200001,
            {"<|eot|>": 200008, "<|patch|>": 200092, "<|reasoning_thinking_end|>": 201143},
        ),
        ("kimi-k2", 163840, 163584, 163585, {"<|im_middle|>": 163601, "<|reserved_token_163589|>": 163589}),
        ("qwen3.6", 248077, None, 248044, {"<|im_end|>": 248046, "<think>": 248068, "<|audio_pad|>": 248076}),
    ],
)
def test_the_special_tokens(name, size, bos_id, eos_id, some_ids):
    tokenizer = loaded(name)
    assert (tokenizer.vocab_size, engine_of(tokenizer).vocabulary.bos_id, tokenizer.eos_id) == (size, bos_id, eos_id)
    assert tokenizer.encode("".join(some_ids), allow_special=True) == list(some_ids.values())
    assert set(some_ids.values()).isdisjoint(tokenizer.encode("".join(some_ids)))


@pytest.mark.parametrize(
    ("name", "fingerprint"), [("llama4", "12dd2b737c3e"), ("kimi-k2", "4184d16aa62c"), ("qwen3.6", "781ba97bf01f")]
)
def test_the_file_and_the_folder_are_one_tokenizer(name, fingerprint, tmp_path):
    for given in (file_of(name), model_folder(name, tmp_path)):
        assert tokpipe.Tokenizer.load(given).fingerprint == loaded(name).fingerprint
    assert loaded(name).fingerprint.startswith(fingerprint)


def test_qwen_keeps_its_nfc_in_every_copy(tmp_path):
    tokenizer = loaded("qwen3.6")
    expected = tokenizer.encode(unicodedata.normalize("NFC", DECOMPOSED))
    tokenizer.save(tmp_path / "saved")
    assert with_tokenizers((tmp_path / "saved/tokenizer.json").read_text())([DECOMPOSED]) == [expected]
    assert pickle.loads(pickle.dumps(tokenizer)).encode(DECOMPOSED) == expected

    (ids,) = tokpipe.encode(write(tmp_path / "a.txt", DECOMPOSED), tokenizer, tmp_path / "out", report=False)
    stored = tokpipe.Tokenizer.load(tmp_path / "out/tokenizer")
    assert ids.tolist() == [*expected, 248044]
    assert (stored.fingerprint, stored.encode(DECOMPOSED)) == (tokenizer.fingerprint, expected)


def test_kimis_configuration_names_its_special_tokens(tmp_path):
    folder = model_folder("kimi-k2", tmp_path)
    names = {163584: "[BOS]", 163585: "[EOS]", 163586: "<|end_of_msg|>", 163606: "<think>"}
    listed = {token_id: {"content": name, "special": True} for token_id, name in names.items()}
    write(folder / "tokenizer_config.json", json.dumps({"added_tokens_decoder": listed, "eos_token": "<|end_of_msg|>"}))
    tokenizer = tokpipe.Tokenizer.load(folder)
    assert tokenizer.encode("<think><|reserved_token_163587|>", allow_special=True) == [163606, 163587]
    assert (tokenizer.eos_id, tokenizer.token_id("<|im_end|>")) == (163586, None)
    assert tokenizer.fingerprint != loaded("kimi-k2").fingerprint

    tokpipe.encode(SAMPLE, tokenizer, tmp_path / "out", bos="none", report=False)
    assert tokpipe.Tokenizer.load(tmp_path / "out/tokenizer").fingerprint == tokenizer.fingerprint
    texts = [record["text"] for record in sample_records()]
    converted = with_tokenizers((tmp_path / "out/tokenizer/tokenizer.json").read_text())
    assert converted(texts) == tokenizer.encode_batch(texts).to_pylist()


@pytest.mark.parametrize(
    ("name", "size", "fingerprint"),
    [("llama4", 200000, "0c071ad2ea3d"), ("kimi-k2", 163584, "453e3e5c114e"), ("qwen3.6", 248044, "1406016a68ed")],
)
def test_with_a_pattern_given_the_file_is_what_it_was_while_unknown(name, size, fingerprint, tmp_path, caplog):
    file = model_folder(name, tmp_path) / file_of(name).stem
    tokenizer = tokpipe.Tokenizer.load(file, split="o200k")
    assert (tokenizer.vocab_size, tokenizer.eos_id, tokenizer.fingerprint[:12]) == (size, None, fingerprint)
    assert tokenizer.decode(tokenizer.encode(DECOMPOSED)) == DECOMPOSED
    assert tokenizer.name == {"llama4": "llama4", "kimi-k2": "tiktoken", "qwen3.6": "qwen3_6"}[name]

    tokpipe.encode(SAMPLE, tokenizer, tmp_path / "out", eos="none", report=False)
    assert "give no --split" in caplog.text
    before = stamps(tmp_path / "out/shards")
    write(file.with_name(file.name + ".json"), '{"pattern": "o200k"}')
    tokpipe.encode(SAMPLE, file, tmp_path / "out", eos="none", report=False)
    assert stamps(tmp_path / "out/shards") == before


def test_odd_rank_files_give_the_ids_of_tiktoken(tmp_path):
    tokens = [bytes([byte]) for byte in range(0xF5)] + [b"ab", b"bc", b"a\xff", b"ab", b"abc", b""]
    lines = [b"%s %d\n" % (base64.b64encode(token) or b"=", rank) for rank, token in enumerate(tokens)]
    file = write(tmp_path / "odd.tiktoken", b"".join(lines))
    special = {"<|end|>": 300, "<|reserved_300|>": 300}
    write(tmp_path / "odd.tiktoken.json", json.dumps({"pattern": "gpt2", "special_tokens": special}))
    ranks = {token: rank for rank, token in enumerate(tokens)}
    reference = tiktoken.Encoding("odd", pat_str=r" ?\S+", mergeable_ranks=ranks, special_tokens=special)

    tokenizer = tokpipe.Tokenizer.load(file)
    text = "abcab ab é<|end|>bc<|reserved_300|>"
    assert tokenizer.encode(text, allow_special=True) == reference.encode(text, allowed_special="all")
    tokenizer.save(tmp_path / "saved")
    assert tokpipe.Tokenizer.load(tmp_path / "saved").encode(text) == tokenizer.encode(text)


def test_among_several_tokenizers_it_takes_the_split_as_in_the_first_release():
    file = shared("models/llama4/tokenizer.model.zst")
    ranked, _ = load_all([file, shared("tokenizers/gpt2.tokenizer.json.zst")], split="o200k")
    assert ranked.fingerprint == tokpipe.Tokenizer.load(file, split="o200k").fingerprint
