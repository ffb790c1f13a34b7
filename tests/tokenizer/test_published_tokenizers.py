"""The tokenizers that people use, against their own libraries and published figures."""

import csv
import functools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import tiktoken
import tokenizers
from references import openai_settings, read_ranks, reference, with_tiktoken, with_tokenizers
from support import (
    SAMPLE,
    awkward_texts,
    cli,
    corpus_slice,
    from_json,
    inflate,
    make_records,
    manifest,
    petrov_texts,
    published,
    refused,
    sample_records,
    shared,
    write,
)

import tokpipe

ON_KERNELS = {
    "gpt2.tokenizer.json": (50_257, 50_256),
    "gpt-neox-olmo.tokenizer.json": (50_280, 50_279),
    "smollm2.tokenizer.json": (49_152, 0),
    "olmo2-dolma2.tokenizer.json": (100_278, 100_257),
    "cl100k_base.tiktoken": (100_277, 100_257),
    "o200k_base.tiktoken": (200_019, 199_999),
    "llama3.tiktoken": (128_256, 128_001),
    "qwen.tiktoken": (151_851, 151_643),
    "mistral-tekken-240718.json": (131_072, 2),
}
FILES = ON_KERNELS | {"mistral-v1.sentencepiece.model": (32_000, 2), "mistral-v1-converted.tokenizer.json": (32_000, 2)}
MODELS = [
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/roberta-base",
]
AWKWARD = [
    *awkward_texts(1500),
    " Việt",
    "x\u07fd\u0334",
    "1234567",
    "a \n ",
    "|||IP_ADDRESS|||",
    "!\x04!",
    " " * 30 + "x",
]


def path_of(name):
    return shared(f"tokenizers/{name}.zst")


@functools.cache
def from_hub(name):
    try:
        return tokpipe.Tokenizer.load(name)
    except tokpipe.TokpipeError as error:
        if error.exit_code != 75:
            raise
        pytest.skip(f"needs the model {name}")


def real_texts():
    return [record["text"][:6000] for record in corpus_slice(16)[::12] + sample_records()]


@pytest.mark.parametrize("name", FILES)
def test_ids_are_the_librarys(name):
    ours, rng = published(name), random.Random(0)
    assert (ours.vocab_size, ours.eos_id, ours.engine == "tokpipe kernels") == (*FILES[name], name in ON_KERNELS)
    tokens = [token.decode(errors="ignore") for token in ours._spellings.to_pylist()]
    texts = [*real_texts(), *AWKWARD, *tokens[::7], *("".join(rng.choices(tokens, k=4)) for _ in range(3000))]
    if name not in ON_KERNELS:
        texts = [text for text in texts if "<unk>" not in text]
    assert ours.encode_batch(texts).to_pylist() == reference(path_of(name))(texts)
    assert [ours.decode(ours.encode(record["text"])) for record in sample_records()[:5]] == [
        r["text"] for r in sample_records()[:5]
    ]


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
def test_special_tokens_are_tiktokens(name):
    ours, ranks = published(f"{name}.tiktoken"), read_ranks(inflate(path_of(f"{name}.tiktoken")))
    theirs = tiktoken.Encoding(**openai_settings(name) | {"mergeable_ranks": ranks})
    text = "a\n ".join(sorted(theirs.special_tokens_set)) + "\n "
    assert ours.encode(text, allow_special=True) == theirs.encode(text, allowed_special="all")


def test_known_ids():
    cl100k = published("cl100k_base.tiktoken")
    assert cl100k.encode("The dog fetched the ball!") == [791, 5679, 42542, 279, 5041, 0]
    assert list(map(cl100k.token_bytes, cl100k.encode("loquacious"))) == [b"lo", b"qu", b"acious"]
    assert len(published("llama3.tiktoken").encode(" Việt")) == 1


def test_petrovs_totals():
    totals = list(csv.DictReader(shared("published/petrov-2023-token-totals.csv").read_text().splitlines()))
    texts = [petrov_texts()[row["lang"]] for row in totals]
    assert len(totals) == 204
    for column, name in (("gpt2", "gpt2.tokenizer.json"), ("cl100k_base", "cl100k_base.tiktoken")):
        assert published(name).encode_batch(texts).value_lengths().to_pylist() == [int(row[column]) for row in totals]


@pytest.mark.parametrize("name", ["gpt2.tokenizer.json", "o200k_base.tiktoken"])
def test_one_endless_piece_has_the_librarys_ids(name):
    texts = ["a" * 30_000, " " * 30_000 + "x", "的一是不了人我在" * 3000]
    assert published(name).encode_batch(texts).to_pylist() == reference(path_of(name))(texts)


@pytest.mark.parametrize("name", MODELS)
def test_models_by_name(name):
    ours, texts = from_hub(name), real_texts()[::3] + AWKWARD[::3]
    assert ours.engine.startswith("tokpipe" if name.endswith("/roberta-base") else "tokenizers 0.23")
    content = ours._stored.content.decode()
    assert ours.encode_batch(texts).to_pylist() == with_tokenizers(content)(texts)
    special = ours._definition.special
    text = " a ".join(special)
    assert ours.encode(text, allow_special=True) == with_tokenizers(content, True)([text])[0]
    assert set(ours.encode(text)).isdisjoint(set(special.values()) - {ours._definition.unknown_id})


IN_TOKENIZERS_1 = """
import json, sys, tokpipe
texts, ours = json.load(sys.stdin), tokpipe.Tokenizer.load(sys.argv[1])
data = tokpipe.encode(sys.argv[2], ours, sys.argv[3], eos="none", shard_size="5KB", workers=2)
stored = [ids.tolist() for ids in data]
print(json.dumps([ours.engine, ours.encode_batch(texts).to_pylist(), stored, ours.decode(data[0])]))
"""


@pytest.mark.parametrize("name", [*MODELS[:3], "mistral-v1-converted.tokenizer.json"])
def test_with_tokenizers_1_installed(name, tmp_path):
    if not (rewrite := Path(sys.prefix, "tokenizers-1")).exists():
        pytest.skip("needs tokenizers 1.0, which scripts/test installs")
    ours = from_hub(name) if "/" in name else published(name)
    ours.save(tmp_path / "t")
    texts = [record["text"] for record in sample_records()] + ["a</s>b [SEP] <s>"]
    command = [sys.executable, "-c", IN_TOKENIZERS_1, tmp_path / "t", SAMPLE, tmp_path / "out"]
    environment = os.environ | {"PYTHONPATH": str(rewrite)}
    engine, ids, stored, text = json.loads(
        subprocess.check_output(command, input=json.dumps(texts).encode(), env=environment)
    )
    assert engine.startswith("tokenizers 1.") and ids == ours.encode_batch(texts).to_pylist() and stored == ids[:-1]
    assert text == ours.decode(ids[0])


def test_a_revision_and_a_job_that_names_a_model(tmp_path):
    from huggingface_hub import hf_hub_download

    name = "openai-community/gpt2"
    ours, commit = from_hub(name), Path(hf_hub_download(name, "tokenizer.json")).parent.name
    job = f"[corpus]\npaths = '{SAMPLE}'\n[encode]\noutput = 'out'\nreport = false\ntokenizer = '{name}@{commit}'"
    tokpipe.run(write(tmp_path / "job.toml", job))
    assert manifest(tmp_path / "out")["tokenizer"]["fingerprint"] == ours.fingerprint
    offline = {"HF_HUB_OFFLINE": "1"}
    assert "15496" in cli("show", "-t", f"{name}@{commit}", "Hello", env=offline).stdout
    assert "no such model or revision" in cli("show", "-t", f"{name}@nope", "a", code=2, env=offline).stderr


def test_truncation_is_ignored_and_bert_needs_an_eos(tmp_path, caplog):
    ours, corpus = from_hub("sentence-transformers/all-MiniLM-L6-v2"), write(tmp_path / "a.txt", "Don't 中文 " * 500)
    with refused(2, "--eos"):
        tokpipe.encode(corpus, ours, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    (ids,) = tokpipe.encode(corpus, ours, tmp_path / "out", eos="[SEP]", bos="[CLS]")
    assert (
        ids.tolist() == [101, *ours.encode("Don't 中文 ") * 500, 102] and "truncation setting is ignored" in caplog.text
    )
    assert json.loads((tmp_path / "out/report/report.json").read_bytes())["rows"][0]["words"] == 1000


@pytest.mark.parametrize("name", ["llama3.tiktoken", "mistral-tekken-240718.json", "mistral-v1.sentencepiece.model"])
def test_each_kind_goes_through_the_whole_pipeline(name, small, tmp_path):
    records, out = make_records(60), tmp_path / "out"
    command = ["encode", write(tmp_path / "a.jsonl", records), "-t", path_of(name), "-o", out, "--shard-size", "9KB"]
    tokpipe.encode(tmp_path / "a.jsonl", small, out, report=False)
    log = cli(*command, "--overwrite").stderr
    assert f"Engine: {published(name).engine}" in log and "adds no BOS" in log
    data = tokpipe.Dataset(out)
    assert [data.tokenizer.decode(ids[:-1]) for ids in data] == [record["text"] for record in records]
    assert data.tokenizer.fingerprint == published(name).fingerprint and not (out / "tokenizer/tokenizer.json").exists()
    cli("verify", out, "--reencode", 1)


@pytest.mark.parametrize("name", ["cl100k_base.tiktoken", "llama3.tiktoken", "mistral-tekken-240718.json"])
def test_converted_to_hugging_face_and_back(name, tmp_path):
    cli("convert", path_of(name), "-o", tmp_path / "hf", "--format", "hf")
    texts, ours = real_texts()[::4] + AWKWARD, published(name)
    expected = ours.encode_batch(texts, allow_special=True).to_pylist()
    assert with_tokenizers((tmp_path / "hf/tokenizer.json").read_text(), True)(texts) == expected
    cli("convert", tmp_path / "hf", "-o", tmp_path / "back.tiktoken", "--format", "tiktoken")
    back = tokpipe.Tokenizer.load(tmp_path / "back.tiktoken")
    assert back.encode_batch(texts, allow_special=True).to_pylist() == expected and back.eos_id == ours.eos_id
    assert "tekken" in name or back.fingerprint == ours.fingerprint


@pytest.mark.parametrize("split", ["o200k", r"\p{N}{1,3}+|\s+$|^\S|\p{L}+|[\s\S]"])
def test_a_trained_tokenizer_becomes_a_rank_file(split, tmp_path):
    ours = tokpipe.train(
        write(tmp_path / "a.jsonl", [{"text": t} for t in AWKWARD]), tmp_path / "t", vocab_size=600, split=split
    )
    cli("convert", tmp_path / "t", "-o", tmp_path / "t.tiktoken", "--format", "tiktoken")
    sidecar = json.loads((tmp_path / "t.tiktoken.json").read_bytes())
    theirs = with_tiktoken(sidecar["pattern"], read_ranks((tmp_path / "t.tiktoken").read_bytes()))
    assert theirs(AWKWARD) == ours.encode_batch(AWKWARD).to_pylist() and sidecar["special_tokens"] == {
        "<|endoftext|>": 599
    }
    (tmp_path / "t.tiktoken.json").unlink()
    assert "--split" in cli("show", "-t", tmp_path / "t.tiktoken", "a", code=2).stderr
    listed = cli("merges", tmp_path / "t.tiktoken", "--split", sidecar["pattern"], "--json").stdout
    assert len(json.loads(listed)["merges"]) == 599 - 256
    bare = tokpipe.Tokenizer.load(tmp_path / "t.tiktoken", split=sidecar["pattern"])
    assert bare.encode_batch(AWKWARD).to_pylist() == theirs(AWKWARD)
    table = tokpipe.report(SAMPLE, [tmp_path / "t", tmp_path / "t.tiktoken"], split=sidecar["pattern"])
    assert table.group_by("tokenizer").agg("tokens")["tokens"].n_unique() == 1


def test_a_pattern_of_ones_own_is_translated(tmp_path):
    pattern = r"(?:\p{N}){1,3}+|[^\S\r\n]{2}+|\s++$|^.|\p{L}+|\s"
    source = write(tmp_path / "t.tiktoken", b"".join(inflate(path_of("cl100k_base.tiktoken")).splitlines(True)[:3000]))
    cli("convert", source, "--split", pattern, "-o", tmp_path / "t.json", "--format", "hf")
    expected = with_tiktoken(pattern, read_ranks(source.read_bytes()))(AWKWARD)
    assert with_tokenizers((tmp_path / "t.json").read_text())(AWKWARD) == expected


def test_training_with_any_pattern_gives_hugging_faces_merges():
    pattern, texts = r"\p{L}+|\p{N}{2}", [record["text"] for record in sample_records()]
    steps, theirs = tokenizers.pre_tokenizers, tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = steps.Sequence(
        [steps.Split(tokenizers.Regex(pattern), "isolated"), steps.ByteLevel(False, use_regex=False)]
    )
    theirs.train_from_iterator(
        texts, tokenizers.trainers.BpeTrainer(vocab_size=999, initial_alphabet=steps.ByteLevel.alphabet())
    )
    ours = tokpipe.train(SAMPLE, vocab_size=1000, classic=True, split=pattern)
    assert json.loads(ours._stored.content)["model"]["merges"] == json.loads(theirs.to_str())["model"]["merges"]
    with refused(2, "--split", "Mend the pattern"):
        tokpipe.train(SAMPLE, vocab_size=300, split="(a")


def swap_two_merges(file):
    file["model"]["merges"][:2] = file["model"]["merges"][1::-1]


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("gpt-neox-olmo.tokenizer.json", None, "normalizes text"),
        ("smollm2.tokenizer.json", None, "several steps"),
        ("olmo2-dolma2.tokenizer.json", None, "not special"),
        ("mistral-v1.sentencepiece.model", None, "SentencePiece"),
        ("gpt2.tokenizer.json", swap_two_merges, "order"),
        ("gpt2.tokenizer.json", lambda file: file["model"]["merges"].pop(), "does not merge"),
        ("gpt2.tokenizer.json", lambda file: file["model"]["vocab"].update(zqxjkv=50_257), "other ids for 'zqxjkv'"),
    ],
)
def test_what_a_rank_file_cannot_express_is_refused(name, change, reason, tmp_path):
    source = path_of(name)
    if change:
        file = json.loads(inflate(source))
        change(file)
        source = write(tmp_path / "changed.json", json.dumps(file))
    assert reason in cli("convert", source, "-o", tmp_path / "t.tiktoken", "--format", "tiktoken", code=2).stderr
    assert not list(tmp_path.glob("t.*"))


def test_a_known_rank_file_is_recognised_however_it_is_saved(tmp_path):
    content = inflate(path_of("cl100k_base.tiktoken")).decode().replace("\n", "\r\n").rstrip()
    ours = tokpipe.Tokenizer.load(write(tmp_path / "tokenizer.model", content.encode("utf-16")))
    assert (ours.fingerprint, ours.eos_id) == (published("cl100k_base.tiktoken").fingerprint, 100_257)


@pytest.mark.parametrize("name", ["gpt2.tokenizer.json", "qwen.tiktoken", *list(FILES)[-3:]])
def test_a_damaged_file_is_refused(name, tmp_path):
    content = inflate(path_of(name))
    for damaged in (content[:1001], content[:5000] + b"\xff" * 90 + content[5090:], b"", b"<html>", b"[]", b"{}"):
        with refused(3, "bad"):
            tokpipe.Tokenizer.load(write(tmp_path / "bad", damaged))


@pytest.mark.parametrize(("name", "extra"), [(list(FILES)[-2], "sentencepiece"), (list(FILES)[-1], "tokenizers")])
def test_a_missing_extra_is_named(name, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with refused(2, f"tokpipe[{extra}]"):
        tokpipe.Tokenizer.load(path_of(name))


def test_a_text_that_a_library_refuses_is_named(tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "[UNK]"}
    corpus = write(tmp_path / "a.jsonl", [{"text": "a"}, {"text": "b", "id": "second"}])
    with refused(3, "a.jsonl, document 'second'", "UNK"):
        tokpipe.encode(corpus, write(tmp_path / "t.json", json.dumps({"model": model})), tmp_path / "out", eos="none")


def test_a_special_token_that_text_needs_stays_in_the_model():
    file = json.loads(inflate(path_of("mistral-v1-converted.tokenizer.json")))
    file["added_tokens"] += [file["added_tokens"][0] | {"content": text} for text in ("<0x0A>", "!", "▁yes")]
    assert from_json(file).encode("Hi!\n yes") == with_tokenizers(json.dumps(file))(["Hi!\n yes"])[0]


@pytest.mark.parametrize(
    "config", [{"added_tokens_decoder": {"1500": {"content": "<tool>"}}}, {"add_prefix_space": True}]
)
def test_what_only_the_configuration_has_is_not_ignored(config, small, tmp_path, caplog):
    small.save(tmp_path)
    write(tmp_path / "tokenizer_config.json", json.dumps(config))
    with refused(2, "transformers would apply"):
        tokpipe.Tokenizer.load(tmp_path)
    assert tokpipe.Tokenizer.load(tmp_path / "tokenizer.json").vocab_size == 1500 and "file alone" in caplog.text


def test_a_pattern_means_the_same_wherever_it_is_named(tmp_path):
    source = write(tmp_path / "t.tiktoken", b"".join(inflate(path_of("cl100k_base.tiktoken")).splitlines(True)[:3000]))
    write(tmp_path / "t.tiktoken.json", json.dumps({"pattern": "cl100k"}))
    assert tokpipe.Tokenizer.load(source).encode("the 1") == published("cl100k_base.tiktoken").encode("the 1")
    pattern = openai_settings("cl100k_base")["pat_str"]
    trained = tokpipe.train(write(tmp_path / "a.txt", "1234567 " * 9), vocab_size=300, split=pattern)
    assert len(trained.encode("1234567")) == 3
    assert (
        "other ids"
        in cli("convert", source, "--split", r" ?\w+|\s", "-o", tmp_path / "hf", "--format", "hf", code=2).stderr
    )


def test_a_sentencepiece_model_cut_between_two_pieces_is_refused(tmp_path):
    content, place = inflate(path_of("mistral-v1.sentencepiece.model")), 0
    for _ in range(5000):
        place += 2 + content[place + 1]
    with refused(3, "cut short"):
        tokpipe.Tokenizer.load(write(tmp_path / "a.model", content[:place]))
