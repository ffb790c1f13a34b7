"""Tokenizers that are loaded by their name on the Hugging Face Hub."""

import json
from pathlib import Path

import pytest
from handmade import added_token
from published_files import AWKWARD, CONVERTED_SENTENCEPIECE, json_text, real_texts, run_with_tokenizers_1
from references import with_tokenizers
from support import SAMPLE, cli, from_hub, from_json, manifest, published, refused, sample_records, write

import tokpipe
from tokpipe.tokenizer import engine_of

NOT_BYTE_LEVEL = ["google-bert/bert-base-uncased", "google-t5/t5-small", "FacebookAI/xlm-roberta-base"]
IN_TOKENIZERS_1 = """
import json, sys, tokpipe
tokenizer = tokpipe.Tokenizer.load(sys.argv[1])
dataset = tokpipe.encode(sys.argv[2], tokenizer, sys.argv[3], eos="none", shard_size="5KB", workers=2)
print(json.dumps({
    "engine": tokenizer.engine,
    "ids": tokenizer.encode_batch(json.load(sys.stdin)).to_pylist(),
    "stored_ids": [ids.tolist() for ids in dataset],
    "first_text": tokenizer.decode(dataset[0]),
}))
"""


@pytest.mark.parametrize("name", [*NOT_BYTE_LEVEL, "FacebookAI/roberta-base"])
@pytest.mark.slow
def test_models_by_name(name):
    tokenizer = from_hub(name)
    content = json_text(tokenizer)
    texts = real_texts()[::3] + AWKWARD[::3]
    assert tokenizer.engine == "tokpipe kernels"
    assert tokenizer.encode_batch(texts).to_pylist() == with_tokenizers(content)(texts)

    vocabulary = engine_of(tokenizer).vocabulary
    text = " a ".join(vocabulary.special)
    assert tokenizer.encode(text, allow_special=True) == with_tokenizers(content, allow_special=True)([text])[0]
    only_on_request = set(vocabulary.special.values()) - {vocabulary.unknown_id}
    assert only_on_request.isdisjoint(tokenizer.encode(text))


@pytest.mark.parametrize("name", [*NOT_BYTE_LEVEL, CONVERTED_SENTENCEPIECE])
@pytest.mark.slow
def test_with_tokenizers_1_installed(name, tmp_path):
    tokenizer = from_hub(name) if name in NOT_BYTE_LEVEL else published(name)
    file = json.loads(json_text(tokenizer))
    file["added_tokens"] += [added_token("<|only_a_library|>", "rstrip"), added_token("\t<|matches_these|>")]
    from_json(file).save(tmp_path / "t")
    texts = [record["text"] for record in sample_records()] + ["a</s>b [SEP] <s>"]
    ids = tokenizer.encode_batch(texts).to_pylist()

    found = run_with_tokenizers_1(IN_TOKENIZERS_1, [tmp_path / "t", SAMPLE, tmp_path / "out"], texts)
    assert found["engine"].startswith("tokenizers 1.")
    assert found["ids"] == ids
    assert found["stored_ids"] == ids[:-1]
    assert found["first_text"] == tokenizer.decode(ids[0])


def test_a_revision_and_a_job_that_names_a_model(tmp_path):
    from huggingface_hub import hf_hub_download

    name = "openai-community/gpt2"
    tokenizer = from_hub(name)
    commit = Path(hf_hub_download(name, "tokenizer.json")).parent.name
    job = f"[corpus]\npaths = '{SAMPLE}'\n[encode]\noutput = 'out'\nreport = false\ntokenizer = '{name}@{commit}'"
    tokpipe.run(write(tmp_path / "job.toml", job))
    assert manifest(tmp_path / "out")["tokenizer"]["fingerprint"] == tokenizer.fingerprint

    offline = {"HF_HUB_OFFLINE": "1"}
    assert "15496" in cli("show", "-t", f"{name}@{commit}", "Hello", env=offline).stdout
    assert "no such model or revision" in cli("show", "-t", f"{name}@nope", "a", code=2, env=offline).stderr


def test_truncation_is_ignored_and_bert_needs_an_eos(tmp_path, caplog):
    tokenizer = from_hub("sentence-transformers/all-MiniLM-L6-v2")
    corpus = write(tmp_path / "a.txt", "Don't 中文 " * 500)
    out = tmp_path / "out"
    with refused(2, "--eos"):
        tokpipe.encode(corpus, tokenizer, out)
    assert not out.exists()

    (ids,) = tokpipe.encode(corpus, tokenizer, out, eos="[SEP]", bos="[CLS]")
    assert ids.tolist() == [101, *tokenizer.encode("Don't 中文 ") * 500, 102]
    assert "truncation setting is ignored" in caplog.text
    assert json.loads((out / "report/report.json").read_bytes())["rows"][0]["words"] == 1000
