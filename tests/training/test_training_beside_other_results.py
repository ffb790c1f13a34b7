"""Training into a folder that holds a dataset, a report or an export: train touches only its own files."""

import json

import pytest
from support import contents, jsonl, make_records, refused, write

import tokpipe

TRAINING_FILES = {"training.json", "tokenizer.json", "tokenizer_config.json"}
REJECTED = "rejected.jsonl"


@pytest.fixture
def clean(tmp_path):
    return write(tmp_path / "clean.jsonl", make_records(30))


@pytest.fixture
def flawed(tmp_path):
    return write(tmp_path / "flawed.jsonl", jsonl(make_records(30)) + b"not JSON\n")


def make_result(kind, corpus, tokenizer, folder):
    if kind == "dataset":
        tokpipe.encode(corpus, tokenizer, folder, on_error="skip", report=False)
    elif kind == "report":
        tokpipe.report(corpus, tokenizer, folder, on_error="skip")
    else:
        dataset = folder.with_name("exported")
        make_result("dataset", corpus, tokenizer, dataset)
        tokpipe.export(dataset, folder, format="megatron")


def train(corpus, folder, **settings):
    return tokpipe.train(corpus, folder, vocab_size=300, on_error="skip", **settings)


def visible_files(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def assert_only_added(folder, before, names):
    after = visible_files(folder)
    assert after.keys() == before.keys() | names
    assert {name: after[name] for name in before} == before


@pytest.mark.parametrize("kind", ["dataset", "report", "export"])
def test_training_without_rejections_leaves_the_other_result_whole(kind, clean, flawed, small, tmp_path):
    folder = tmp_path / "result"
    make_result(kind, flawed, small, folder)
    before = visible_files(folder)
    assert (REJECTED in before) == (kind != "export")
    train(clean, folder)
    assert_only_added(folder, before, TRAINING_FILES)


@pytest.mark.parametrize("kind", ["dataset", "report"])
def test_another_results_rejections_are_not_replaced(kind, flawed, small, tmp_path, caplog):
    folder = tmp_path / "result"
    make_result(kind, flawed, small, folder)
    before = visible_files(folder)
    caplog.clear()
    caplog.set_level("INFO", "tokpipe")
    with refused(2, REJECTED, f"belongs to the {kind}"):
        train(flawed, folder)
    assert visible_files(folder) == before
    assert "Sample:" not in caplog.text  # the refusal comes before the training


@pytest.mark.parametrize("kind", ["dataset", "report", "export"])
def test_its_own_rejections_come_and_go_beside_a_result_that_has_none(kind, clean, flawed, small, tmp_path):
    folder = tmp_path / "result"
    make_result(kind, clean, small, folder)
    before = visible_files(folder)
    train(flawed, folder)
    assert_only_added(folder, before, TRAINING_FILES | {REJECTED})
    assert json.loads((folder / REJECTED).read_bytes())["file"] == flawed.name
    train(clean, folder, retrain=True)
    assert_only_added(folder, before, TRAINING_FILES)


def test_a_dataset_can_be_made_around_its_tokenizer(flawed, tmp_path):
    dataset = tmp_path / "dataset"
    trained = train(flawed, dataset / "tokenizer")
    make_result("dataset", flawed, dataset / "tokenizer", dataset)
    before = visible_files(dataset)
    assert {REJECTED, f"tokenizer/{REJECTED}"} <= before.keys()
    assert train(flawed, dataset / "tokenizer").fingerprint == trained.fingerprint
    train(flawed, dataset / "tokenizer", retrain=True)
    assert visible_files(dataset) == before
