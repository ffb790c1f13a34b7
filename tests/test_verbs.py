"""The command line, the Python functions and a job file are three ways to the same verbs."""

import inspect
import json

import pytest
from support import SAMPLE, cli, contents, write

import tokpipe
from tokpipe import job
from tokpipe.cli import main
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.fields import definitions

JOB = f"""
corpus = {{ paths = "{SAMPLE}", id_field = "lang" }}
train = {{ output = "tokenizer", vocab_size = 400, digits = "single" }}
encode = {{ output = "dataset", shard_size = "10KB", words = "whitespace" }}
report = {{ output = "report", baselines = true }}
export = {{ output = "export", format = "packed", length = 64 }}
"""


def results(folder):
    found = {name: contents(folder / name) for name in ("tokenizer", "dataset", "report", "export")}
    assert all(found.values())
    return found


def test_the_three_fronts_write_the_same_bytes(tmp_path, monkeypatch):
    from_job = tokpipe.run(write(tmp_path / "job/job.toml", JOB))

    (tmp_path / "python").mkdir()
    monkeypatch.chdir(tmp_path / "python")
    corpus = tokpipe.Corpus(SAMPLE, id_field="lang")
    tokenizer = tokpipe.train(corpus, "tokenizer", vocab_size=400, digits="single")
    dataset = tokpipe.encode(corpus, tokenizer, "dataset", shard_size="10KB", words="whitespace")
    tokpipe.report(corpus, tokenizer, "report", baselines=True)
    from_python = tokpipe.export(dataset, "export", format="packed", length=64)

    (tmp_path / "cli").mkdir()
    monkeypatch.chdir(tmp_path / "cli")
    inputs = [SAMPLE, "--id-field", "lang"]
    cli("train", *inputs, "-o", "tokenizer", "--vocab-size", 400, "--digits", "single")
    cli("encode", *inputs, "-t", "tokenizer", "-o", "dataset", "--shard-size", "10KB", "--words", "whitespace")
    cli("report", *inputs, "-t", "tokenizer", "-o", "report", "--baselines")
    printed = cli("export", "dataset", "-o", "export", "--format", "packed", "--length", 64, "--json").stdout

    assert results(tmp_path / "job") == results(tmp_path / "python") == results(tmp_path / "cli")
    assert from_job["export"][0] | {"output": "export"} == from_python == json.loads(printed)


@pytest.mark.parametrize("verb", ["train", "prune", "encode", "report", "export"])
def test_each_front_takes_the_same_settings(verb):
    classes = job.EXPORT if verb == "export" else (*job.SECTIONS[verb], Corpus)
    keys = {definition.name for definition in definitions(*classes, Resources)}
    if verb in ("train", "prune"):
        keys.remove("mix")  # which weighs the corpora that only a job has
    flags = {parameter.name for parameter in main.commands[verb].params} - {"as_json", "log_format", "quiet"}
    arguments = set(inspect.signature(getattr(tokpipe, verb)).parameters)
    assert keys == flags
    assert keys - {"paths"} == arguments - {"corpus"}
