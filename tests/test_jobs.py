"""Job files, and the schedules that ship with them."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT, SAMPLE, cli, contents, make_records, manifest, refused, stored, write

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


def test_a_job_keeps_its_tokenizer_when_the_corpus_grows(tmp_path):
    job, records = write(tmp_path / "job.toml", JOB), make_records(100)
    write(tmp_path / "corpus/a.jsonl", records[:10])
    assert "would train" in cli("run", job, "--dry-run").stderr and sorted(os.listdir(tmp_path)) == [
        "corpus",
        "job.toml",
    ]
    assert tokpipe.run(job)["train"]["trained"]
    first = contents(tmp_path / "tokenizer")
    write(tmp_path / "corpus/b.jsonl", records[10:])
    assert tokpipe.run(job, dry_run=True)["encode"]["reasons"] == {"new": ["b.jsonl"]}
    summary = tokpipe.run(job)
    assert not summary["train"]["trained"] and summary["encode"]["shards_written"] == 1
    assert contents(tmp_path / "tokenizer") == first and stored(tmp_path / "dataset") == records
    cli("run", job, "--retrain")
    assert contents(tmp_path / "tokenizer") != first and stored(tmp_path / "dataset") == records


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


def scheduled_command(name):
    text = (ROOT / "jobs" / name).read_text()
    if name == "crontab":
        return text.splitlines()[-1].split(maxsplit=5)[5]
    if name == "tokpipe.service":
        return text.partition("ExecStart=")[2].splitlines()[0]
    (container,) = yaml.safe_load(text)["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    return shlex.join(["/srv/tokpipe/.venv/bin/tokpipe", *container["args"]])


@pytest.mark.parametrize("name", ["crontab", "tokpipe.service", "cronjob.yaml"])
def test_each_schedules_command_runs_the_nightly_job(name, tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "corpus")
    shutil.copy(ROOT / "jobs/nightly.toml", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    subprocess.run(scheduled_command(name).replace("/srv/tokpipe", str(tmp_path)), shell=True, check=True)
    assert manifest(tmp_path / "dataset")["totals"]["documents"] == 60


def test_the_array_examples_run_the_nightly_job(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "corpus")
    shutil.copy(ROOT / "jobs/nightly.toml", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    script = (ROOT / "jobs/slurm.sbatch").read_text().replace("/srv/tokpipe", str(tmp_path))
    job = yaml.safe_load((ROOT / "jobs/indexed-job.yaml").read_text())["spec"]

    def step(name):
        return subprocess.check_output(["sh", "-c", script, "-", name], env=os.environ | {"SLURM_ARRAY_TASK_ID": "0"})

    assert list(json.loads(step("train"))) == ["train"] and json.loads(step("part"))["encode"]["shards_written"] == 1
    arguments = shlex.join(job["template"]["spec"]["containers"][0]["args"]).replace("/srv/tokpipe", str(tmp_path))
    printed = cli(*shlex.split(arguments.replace("$(JOB_COMPLETION_INDEX)", "15"))).stdout
    assert json.loads(printed)["encode"]["part"] == [15, job["completions"]]
    assert json.loads(step("finish"))["encode"]["documents"] == 60
