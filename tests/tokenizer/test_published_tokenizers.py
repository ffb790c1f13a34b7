"""The tokenizer files that people use, against their own libraries and published figures."""

import csv
import json
import random

import pytest
import tiktoken
from published_files import AWKWARD, CONVERTED_SENTENCEPIECE, SENTENCEPIECE, TEKKEN, path_of, real_texts
from references import openai_settings, read_ranks, reference, with_tokenizers
from support import cli, from_json, inflate, make_records, petrov_texts, published, sample_records, shared, write

import tokpipe
from tokpipe.tokenizer import engine_of

NOT_BYTE_LEVEL = (SENTENCEPIECE, CONVERTED_SENTENCEPIECE)


@pytest.mark.parametrize(
    ("name", "vocab_size", "eos_id"),
    [
        ("gpt2.tokenizer.json", 50_257, 50_256),
        ("gpt-neox-olmo.tokenizer.json", 50_280, 50_279),
        ("smollm2.tokenizer.json", 49_152, 0),
        ("olmo2-dolma2.tokenizer.json", 100_278, 100_257),
        ("cl100k_base.tiktoken", 100_277, 100_257),
        ("o200k_base.tiktoken", 200_019, 199_999),
        ("llama3.tiktoken", 128_256, 128_001),
        ("qwen.tiktoken", 151_851, 151_643),
        (TEKKEN, 131_072, 2),
        (SENTENCEPIECE, 32_000, 2),
        (CONVERTED_SENTENCEPIECE, 32_000, 2),
    ],
)
def test_ids_are_the_librarys(name, vocab_size, eos_id):
    tokenizer = published(name)
    assert tokenizer.vocab_size == vocab_size
    assert tokenizer.eos_id == eos_id
    assert tokenizer.engine == "tokpipe kernels"

    rng = random.Random(0)
    entries = [entry.decode(errors="ignore") for entry in engine_of(tokenizer).vocabulary.entries.to_pylist()]
    joined_entries = ["".join(rng.choices(entries, k=4)) for _ in range(3000)]
    texts = [*real_texts(), *AWKWARD, *entries[::7], *joined_entries]
    if name in NOT_BYTE_LEVEL:
        texts = [text for text in texts if "<unk>" not in text]
    assert tokenizer.encode_batch(texts).to_pylist() == reference(path_of(name))(texts)

    for record in sample_records()[:5]:
        assert tokenizer.decode(tokenizer.encode(record["text"])) == record["text"]


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
def test_special_tokens_are_tiktokens(name):
    ours = published(f"{name}.tiktoken")
    ranks = read_ranks(inflate(path_of(f"{name}.tiktoken")))
    theirs = tiktoken.Encoding(**openai_settings(name) | {"mergeable_ranks": ranks})
    text = "a\n ".join(sorted(theirs.special_tokens_set)) + "\n "
    assert ours.encode(text, allow_special=True) == theirs.encode(text, allowed_special="all")


def test_known_ids():
    cl100k = published("cl100k_base.tiktoken")
    assert cl100k.encode("The dog fetched the ball!") == [791, 5679, 42542, 279, 5041, 0]
    assert list(map(cl100k.token_bytes, cl100k.encode("loquacious"))) == [b"lo", b"qu", b"acious"]
    assert len(published("llama3.tiktoken").encode(" Việt")) == 1


@pytest.mark.slow
def test_petrovs_totals():
    totals = list(csv.DictReader(shared("published/petrov-2023-token-totals.csv").read_text().splitlines()))
    texts = [petrov_texts()[row["lang"]] for row in totals]
    assert len(totals) == 204
    for column, name in (("gpt2", "gpt2.tokenizer.json"), ("cl100k_base", "cl100k_base.tiktoken")):
        assert published(name).encode_batch(texts).value_lengths().to_pylist() == [int(row[column]) for row in totals]


@pytest.mark.parametrize("name", ["gpt2.tokenizer.json", "o200k_base.tiktoken"])
def test_one_endless_pre_token_has_the_librarys_ids(name):
    texts = ["a" * 30_000, " " * 30_000 + "x", "的一是不了人我在" * 3000]
    assert published(name).encode_batch(texts).to_pylist() == reference(path_of(name))(texts)


@pytest.mark.parametrize("name", ["llama3.tiktoken", TEKKEN, SENTENCEPIECE])
@pytest.mark.slow
def test_each_kind_goes_through_the_whole_pipeline(name, small, tmp_path):
    records = make_records(60)
    corpus = write(tmp_path / "a.jsonl", records)
    out = tmp_path / "out"
    tokpipe.encode(corpus, small, out, report=False)

    log = cli("encode", corpus, "-t", path_of(name), "-o", out, "--shard-size", "9KB", "--overwrite").stderr
    assert f"Engine: {published(name).engine}" in log
    assert "adds no BOS" in log

    dataset = tokpipe.Dataset(out)
    assert [dataset.tokenizer.decode(ids[:-1]) for ids in dataset] == [record["text"] for record in records]
    assert dataset.tokenizer.fingerprint == published(name).fingerprint
    as_json = out / "tokenizer/tokenizer.json"
    if name.endswith(".model"):
        assert not as_json.exists()  # that of the earlier tokenizer is gone
    else:
        assert from_json(as_json.read_bytes()).encode(records[0]["text"]) == dataset[0][:-1].tolist()
    cli("verify", out, "--reencode", 1)


def test_a_special_token_that_text_needs_stays_in_the_model():
    file = json.loads(inflate(path_of(CONVERTED_SENTENCEPIECE)))
    special_token = file["added_tokens"][0]
    file["added_tokens"] += [special_token | {"content": text} for text in ("<0x0A>", "!", "▁yes")]
    assert from_json(file).encode("Hi!\n yes") == with_tokenizers(json.dumps(file))(["Hi!\n yes"])[0]
