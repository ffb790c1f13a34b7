"""Published tokenizers of each family, on the kernels, against their own libraries and through the verbs."""

import functools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sentencepiece
import tokenizers
from published_files import AWKWARD, real_texts
from random_tokenizers import precompiled
from support import SAMPLE, from_hub, from_json, refused, sample_records, shared, warned, write

import tokpipe
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.merges import list_merges, replay_merges

CHARACTER_JSON = [
    "models/gemma3/tokenizer.json.zst",
    "models/llama2/tokenizer.json.zst",
    "models/mistral-v0.3/tokenizer.json.zst",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-mpnet-base-v2",
]
BYTE_LEVEL_JSON = [
    "tokenizers/gpt2.tokenizer.json.zst",
    "tokenizers/gpt-neox-olmo.tokenizer.json.zst",
    "models/qwen3/tokenizer.json.zst",
    "models/deepseek-v3/tokenizer.json.zst",
    "FacebookAI/roberta-base",
]
MODELS = [
    "models/llama2/tokenizer.model.zst",
    "models/mistral-v0.3/tokenizer.model.zst",
    "google-t5/t5-small:spiece.model",
]
# Runs the command line with the other libraries out of reach.
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["tokenizers", "sentencepiece", "tiktoken", "google.protobuf", "regex"]))
from tokpipe.__main__ import run
run()
"""


@functools.lru_cache(1)
def load(name):
    if name.endswith(".zst"):
        return tokpipe.Tokenizer.load(shared(name))
    model, _, file_name = name.partition(":")
    tokenizer = from_hub(model)
    if not file_name:
        return tokenizer
    from huggingface_hub import hf_hub_download

    return tokpipe.Tokenizer.load(hf_hub_download(model, file_name))


def content_of(tokenizer):
    (content,) = engine_of(tokenizer).definition.files.values()
    return content


@pytest.mark.slow
@pytest.mark.parametrize("name", CHARACTER_JSON + BYTE_LEVEL_JSON)
def test_ids_offsets_and_text_are_those_of_tokenizers(name):
    ours = load(name)
    theirs = tokenizers.Tokenizer.from_buffer(content_of(ours))
    theirs.no_truncation()
    theirs.no_padding()
    special = list(engine_of(ours).vocabulary.special)
    texts = [*real_texts()[::4], *AWKWARD[::3], " a ".join(special[:5] + special[-2:]), "x".join(special[:3])]
    texts = [text.lstrip("\x00\x0b\x1c\x7f") for text in texts]  # tokenizers misplaces what follows those
    expected = theirs.encode_batch(texts, add_special_tokens=False)
    ids = [encoding.ids for encoding in expected]
    assert ours.engine == "tokpipe kernels"
    assert ours.encode_batch(texts, allow_special=True).to_pylist() == ids
    for text, encoding in zip(texts, expected, strict=True):
        assert ours.encode_with_offsets(text, allow_special=True) == (encoding.ids, encoding.offsets), text
    if name in CHARACTER_JSON:
        assert ours.decode_batch(ids) == theirs.decode_batch(ids, skip_special_tokens=False)


@pytest.mark.parametrize("name", MODELS)
def test_ids_and_text_are_those_of_sentencepiece(name):
    ours = load(name)
    theirs = sentencepiece.SentencePieceProcessor(model_proto=content_of(ours))
    texts = real_texts()[::4] + AWKWARD
    texts.append(" ".join(texts))  # which is long enough for Unigram's sums to be rebased
    ids = list(map(theirs.encode, texts))
    assert ours.engine == "tokpipe kernels"
    assert ours.encode_batch(texts).to_pylist() == ids
    assert ours.decode_batch(ids) == list(map(theirs.decode, ids))
    assert ours.encode("a</s>b", allow_special=True) == [*theirs.encode("a"), theirs.eos_id(), *theirs.encode("b")]
    assert ours.encode("a\ud800") == theirs.encode("a\ufffd")


def test_offsets_lead_back_through_the_normalizer():
    text = "\x01Café  ﬁn\n中"
    ids, spans = load("google-t5/t5-small").encode_with_offsets(text[1:])
    assert [text[1:][start:end] for start, end in spans] == ["Café", "ﬁn", "中", "中"]
    _, spans = load("google-t5/t5-small").encode_with_offsets(text)
    assert [text[start:end] for start, end in spans] == ["\x01Café", "ﬁn", "中", "中"]
    assert len(ids) == len(spans)
    assert load("google-t5/t5-small").encode_with_offsets("") == ([], [])


def test_offsets_of_a_rank_file_cover_whole_characters():
    tokenizer = load("tokenizers/cl100k_base.tiktoken.zst")
    text = "a 🦜<|endoftext|>"
    ids, spans = tokenizer.encode_with_offsets(text, allow_special=True)
    assert ids == tokenizer.encode(text, allow_special=True)
    assert [text[start:end] for start, end in spans] == ["a", " 🦜", "🦜", "🦜", "<|endoftext|>"]


def test_threads_share_a_tokenizer():
    tokenizer = load("models/llama2/tokenizer.json.zst")
    texts = real_texts()
    expected = tokenizer.encode_batch(texts)
    with ThreadPoolExecutor(4) as pool:
        assert all(expected.equals(found) for found in pool.map(tokenizer.encode_batch, [texts] * 8))


def test_merges_of_characters_are_listed_and_replayed():
    tokenizer = load("models/llama2/tokenizer.json.zst")
    assert list_merges(tokenizer, first=1).merges == [(260, "·", "t")]
    steps = replay_merges(tokenizer, "the")
    assert steps[0] == {"step": "Characters", "tokens": ["·", "t", "h", "e"]}
    assert steps[-1]["tokens"] == ["·the"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [MODELS[0], MODELS[2], "google-t5/t5-small", "google-bert/bert-base-uncased"])
def test_every_verb_works_with_no_extra(name, tmp_path):
    tokenizer = load(name)
    tokenizer.save(tmp_path / "t")

    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("encode", SAMPLE, "-t", "t", "-o", "data", "--eos", "[SEP]" if "bert" in name else "</s>")
    run("verify", "data", "--reencode", 60)
    run("export", "data", "-o", "exported", "--format", "megatron")
    assert str(tokenizer.encode("river")[0]) in run("show", "-t", "t", "river")
    assert sample_records()[0]["id"] in run("trace", "exported", "--offset", "0", "--json")
    assert json.loads((tmp_path / "data/report/report.json").read_bytes())["rows"]


def english_bpe(**options):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(["the river rose"], tokenizers.trainers.BpeTrainer(show_progress=False, **options))
    return tokenizer.to_str()


@pytest.mark.parametrize("options", [{}, {"end_of_word_suffix": "</w>"}], ids=["kernels", "library"])
def test_encode_says_how_much_text_has_no_token(options, tmp_path, caplog):
    tokenizer = write(tmp_path / "tokenizer.json", english_bpe(**options))
    corpus = write(tmp_path / "a.jsonl", '{"text": "река река"}\n{"text": "the river"}\n{"text": "река река"}\n')
    for _first_run_and_rerun in range(2):
        tokpipe.encode(corpus, tokenizer, tmp_path / "out", eos="none", report=False)
        assert any("lack 16 characters, which is about 59.3% of the text" in warning for warning in warned(caplog))
    tokpipe.encode(write(tmp_path / "b.txt", "the river"), tokenizer, tmp_path / "whole", eos="none", report=False)
    assert warned(caplog) == []


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        (MODELS[2], "line breaks; tabs; indentation and runs of blanks; variants of characters"),
        ("google-bert/bert-base-uncased", "runs of blanks; capitals; accents"),
        (MODELS[0], None),
    ],
)
def test_a_note_says_what_a_tokenizer_changes(name, lost, tmp_path, caplog):
    tokpipe.encode(write(tmp_path / "a.txt", "if x:\n    y"), load(name), tmp_path / "out", eos="none", report=False)
    assert lost in caplog.text if lost else "It changes text" not in caplog.text


def test_what_the_kernels_lack_runs_on_sentencepiece():
    from sentencepiece import sentencepiece_model_pb2 as protobuf

    model = protobuf.ModelProto.FromString(content_of(load(MODELS[0])))
    model.denormalizer_spec.precompiled_charsmap = precompiled("nmt_nfkc")
    tokenizer = from_json(model.SerializeToString())
    assert tokenizer.engine.startswith("sentencepiece")
    assert tokenizer.encode("the river") == load(MODELS[0]).encode("the river")
    with refused(2, "no offsets", "a denormalizer"):
        tokenizer.encode_with_offsets("the river")


def test_a_run_of_blanks_that_is_an_added_token_stands_for_blanks():
    tokenizer = tokpipe.Tokenizer.load(shared("models/gemma3/tokenizer.json.zst"))
    assert list(map(tokenizer.token_bytes, tokenizer.encode("a\n    b"))) == [b"a", b"\n", b"    ", b"b"]
