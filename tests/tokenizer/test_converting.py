"""Converting between tokenizer.json and rank files."""

import json

import pytest
from published_files import AWKWARD, SENTENCEPIECE, TEKKEN, path_of, real_texts
from references import read_ranks, with_tiktoken, with_tokenizers
from support import SAMPLE, cli, inflate, published, write

import tokpipe


@pytest.mark.parametrize("name", ["cl100k_base.tiktoken", "llama3.tiktoken", TEKKEN])
@pytest.mark.slow
def test_converted_to_hugging_face_and_back(name, tmp_path):
    original = published(name)
    texts = real_texts()[::4] + AWKWARD
    expected = original.encode_batch(texts, allow_special=True).to_pylist()

    cli("convert", path_of(name), "-o", tmp_path / "hf", "--format", "hf")
    assert with_tokenizers((tmp_path / "hf/tokenizer.json").read_text(), allow_special=True)(texts) == expected

    cli("convert", tmp_path / "hf", "-o", tmp_path / "back.tiktoken", "--format", "tiktoken")
    back = tokpipe.Tokenizer.load(tmp_path / "back.tiktoken")
    assert back.encode_batch(texts, allow_special=True).to_pylist() == expected
    assert back.eos_id == original.eos_id
    if name != TEKKEN:
        assert back.fingerprint == original.fingerprint


@pytest.mark.parametrize("split", ["o200k", r"\p{N}{1,3}+|\s+$|^\S|\p{L}+|[\s\S]"])
def test_a_trained_tokenizer_becomes_a_rank_file(split, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": text} for text in AWKWARD])
    folder = tmp_path / "t"
    rank_file = tmp_path / "t.tiktoken"
    sidecar_file = tmp_path / "t.tiktoken.json"
    trained = tokpipe.train(corpus, folder, vocab_size=600, split=split)

    cli("convert", folder, "-o", rank_file, "--format", "tiktoken")
    sidecar = json.loads(sidecar_file.read_bytes())
    pattern = sidecar["pattern"]
    tiktokens_ids = with_tiktoken(pattern, read_ranks(rank_file.read_bytes()))(AWKWARD)
    assert tiktokens_ids == trained.encode_batch(AWKWARD).to_pylist()
    assert sidecar["special_tokens"] == {"<|endoftext|>": 599}

    # Without its sidecar, the file needs --split.
    sidecar_file.unlink()
    assert "--split" in cli("show", "-t", rank_file, "a", code=2).stderr
    listed = cli("merges", rank_file, "--split", pattern, "--json").stdout
    assert len(json.loads(listed)["merges"]) == 599 - 256
    assert tokpipe.Tokenizer.load(rank_file, split=pattern).encode_batch(AWKWARD).to_pylist() == tiktokens_ids
    table = tokpipe.report(SAMPLE, [folder, rank_file], split=pattern)
    assert table.group_by("tokenizer").agg("tokens")["tokens"].n_unique() == 1


def swap_two_merges(model):
    first, second, *rest = model["merges"]
    model["merges"] = [second, first, *rest]


def drop_a_merge(model):
    model["merges"].pop()


def add_an_entry_without_a_merge(model):
    model["vocab"]["zqxjkv"] = 50_257


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("gpt-neox-olmo.tokenizer.json", None, "normalizes text"),
        ("smollm2.tokenizer.json", None, "several steps"),
        ("olmo2-dolma2.tokenizer.json", None, "not special"),
        (SENTENCEPIECE, None, "BPE over characters"),
        ("gpt2.tokenizer.json", swap_two_merges, "order"),
        ("gpt2.tokenizer.json", drop_a_merge, "does not merge"),
        ("gpt2.tokenizer.json", add_an_entry_without_a_merge, "other ids for 'zqxjkv'"),
    ],
)
def test_what_a_rank_file_cannot_express_is_refused(name, change, reason, tmp_path):
    source = path_of(name)
    if change:
        file = json.loads(inflate(source))
        change(file["model"])
        source = write(tmp_path / "changed.json", json.dumps(file))
    assert reason in cli("convert", source, "-o", tmp_path / "t.tiktoken", "--format", "tiktoken", code=2).stderr
    assert not list(tmp_path.glob("t.*"))
