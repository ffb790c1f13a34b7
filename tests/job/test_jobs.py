"""Job files."""

import json
import os
import shutil

import pytest
from support import SAMPLE, cli, contents, make_records, manifest, refused, shared, stored, write

import tokpipe

JOB = """
[corpus]
paths = "corpus"
[train]
output = "tokenizer"
vocab_size = 400
[encode]
output = "dataset"
"""
PRUNE = """
[prune]
output = "pruned"
vocab_size = 300
"""


def test_a_job_keeps_its_tokenizer_when_the_corpus_grows(tmp_path):
    job = write(tmp_path / "job.toml", JOB)
    records = make_records(100)
    write(tmp_path / "corpus/a.jsonl", records[:10])
    assert "would train" in cli("run", job, "--dry-run").stderr
    assert sorted(os.listdir(tmp_path)) == ["corpus", "job.toml"]
    assert tokpipe.run(job)["train"]["trained"]
    first = contents(tmp_path / "tokenizer")
    write(tmp_path / "corpus/b.jsonl", records[10:])
    assert tokpipe.run(job, dry_run=True)["encode"]["reasons"] == {"new": ["b.jsonl"]}
    summary = tokpipe.run(job)
    assert not summary["train"]["trained"] and summary["encode"]["shards_written"] == 1
    assert contents(tmp_path / "tokenizer") == first and stored(tmp_path / "dataset") == records
    cli("run", job, "--retrain")
    assert contents(tmp_path / "tokenizer") != first and stored(tmp_path / "dataset") == records


def test_a_job_encodes_with_what_it_has_trained_and_pruned_and_keeps_both(tmp_path):
    job = write(tmp_path / "job.toml", "workers = 1" + JOB + "report = false" + PRUNE)
    records = make_records(40)
    write(tmp_path / "corpus/a.jsonl", records[:20])
    assert tokpipe.run(job, train_only=True).keys() == {"train", "prune"}
    first = contents(tmp_path / "pruned")
    write(tmp_path / "corpus/b.jsonl", records[20:])
    assert not tokpipe.run(job, dry_run=True)["prune"]["trained"]
    summary = tokpipe.run(job)
    assert not summary["prune"]["trained"] and contents(tmp_path / "pruned") == first
    assert manifest(tmp_path / "dataset")["tokenizer"]["fingerprint"] == summary["prune"]["fingerprint"]
    assert stored(tmp_path / "dataset") == records
    assert tokpipe.run(job, retrain=True, train_only=True)["prune"]["base"] != summary["prune"]["base"]


@pytest.mark.parametrize("marks", ['bos = "[CLS]"', 'bos = "[CLS]"\neos = "[SEP]"'])
def test_wordpiece_needs_no_special_tokens_to_be_named(marks, tmp_path):
    job = JOB.replace("400", '400\nmodel = "wordpiece"') + "report = false\n" + marks
    write(tmp_path / "corpus/a.jsonl", [{"text": "The river rose."}])
    tokpipe.run(write(tmp_path / "job.toml", job), workers=1)
    dataset = tokpipe.Dataset(tmp_path / "dataset")
    assert dataset[0][[0, -1]].tolist() == [dataset.tokenizer.token_id(token) for token in ("[CLS]", "[SEP]")]


def test_a_job_with_given_tokenizers_and_a_report(small_folder, tmp_path):
    shutil.copytree(small_folder, tmp_path / "given")
    job = JOB.replace('"corpus"', json.dumps(str(SAMPLE))) + 'tokenizer = "given"\nreport = false\n'
    job += '[report]\noutput = "audit"\ntokenizers = ["given", "tokenizer"]\nwords = "whitespace"\n'
    summary = tokpipe.run(write(tmp_path / "job.toml", ("workers = 1\n" + job).replace("\n", "\r\n").encode("utf-16")))
    assert [total["tokenizer"] for total in summary["report"]["totals"]] == ["given", "tokenizer"]
    assert manifest(tmp_path / "dataset")["tokenizer"]["name"] == "given" and (tmp_path / "audit/report.csv").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + "shard_sise = 5", "in [encode]: There is no setting 'shard_sise'. Did you mean 'shard_size'?"),
        (JOB + "[reprot]", "Did you mean 'report'?"),
        (JOB + "workers = 2", "belongs at the top"),
        (JOB + 'text_field = "body"', "belongs in [corpus]"),
        (JOB + 'shard_size = "big"', "a size such as"),
        (JOB + 'tokenizer = "./missing"', "no tokenizer at"),
        (JOB + 'eos = "</s>"', "not among special"),
        (JOB + "[report]", "in [report]: output"),
        (JOB + "[", "not valid TOML"),
        (JOB.replace("400", "true"), "whole number"),
        (JOB.replace("400", '400\nspecial = ["<pad>"]'), "known EOS"),
        (JOB.replace("400", '400\nmodel = "wordpiece"') + 'bos = "<s>"', "not among special"),
        (JOB + 'eos = "</s>"' + PRUNE, "not among special"),
        (JOB + 'eos = "</s>"\ntokenizer = "pruned"' + PRUNE + 'tokenizer = "tokenizer"', "not among special"),
        (JOB + PRUNE.replace("300", "400"), "below that in [train]"),
        (JOB + PRUNE + 'tokenizer = "./pruned"', "replace its own tokenizer"),
        (JOB + PRUNE + 'tokenizer = "./missing"', "no tokenizer at"),
        ('[corpus]\npaths = "corpus"' + PRUNE, "[prune] needs the key tokenizer"),
        (JOB.replace('"dataset"', '"tokenizer"'), "own output folder"),
        ('[corpus]\npaths = "corpus"\n[encode]\noutput = "d"', "needs the key tokenizer"),
        ("", "needs a [corpus]"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_job_is_checked_before_any_work(text, message, tmp_path):
    write(tmp_path / "corpus/a.jsonl", make_records(5))
    with refused(2, message):
        tokpipe.run(write(tmp_path / "job.toml", text))
    assert sorted(os.listdir(tmp_path)) == ["corpus", "job.toml"]


def test_each_section_keeps_its_own_split_of_one_rank_file(tmp_path):
    ranks = shared("tokenizers/cl100k_base.tiktoken.zst")
    text = "1234567 isn't\n\n  THAT's all"
    write(tmp_path / "a.jsonl", [{"text": text}])
    job = f"""
        corpus = {{ paths = "a.jsonl" }}
        encode = {{ output = "dataset", tokenizer = "{ranks}", split = "qwen", report = false }}
        report = {{ output = "audit", tokenizers = ["{ranks}"] }}
    """
    summary = tokpipe.run(write(tmp_path / "job.toml", job))
    under_qwen = tokpipe.Tokenizer.load(ranks, split="qwen").encode(text)
    under_its_own = tokpipe.Tokenizer.load(ranks).encode(text)
    assert len(under_qwen) != len(under_its_own)
    assert tokpipe.Dataset(tmp_path / "dataset")[0].tolist()[:-1] == under_qwen
    assert summary["report"]["totals"][0]["tokens"] == len(under_its_own)


def test_train_only_comes_before_a_part_that_the_file_names(tmp_path):
    content = f"""
        corpus = {{ paths = "{SAMPLE}" }}
        train = {{ output = "tokenizer", vocab_size = 300 }}
        encode = {{ output = "data", part = "0/1" }}
    """
    job = write(tmp_path / "job.toml", content)
    with refused(2, "--train-only first"):
        tokpipe.run(job)
    assert list(tokpipe.run(job, train_only=True)) == ["train"]
    assert tokpipe.run(job)["encode"]["part"] == [0, 1]
