"""Training into a folder that holds a dataset, a report or an export: train touches only its own files."""

import json

import pytest
from shared_folders import REJECTED, assert_only_added, clean_corpus, flawed_corpus, make_result, visible_files
from support import refused

import tokpipe

TRAINING_FILES = {"training.json", "tokenizer.json", "tokenizer_config.json"}


def train(corpus, folder, **settings):
    return tokpipe.train(corpus, folder, vocab_size=300, on_error="skip", **settings)


@pytest.mark.parametrize("kind", ["dataset", "report", "export"])
def test_training_without_rejections_leaves_the_other_result_whole(kind, small, tmp_path):
    clean = clean_corpus(tmp_path)
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small, folder)
    assert (REJECTED in before) == (kind != "export")
    train(clean, folder)
    assert_only_added(folder, before, TRAINING_FILES)


@pytest.mark.parametrize("kind", ["dataset", "report"])
def test_another_results_rejections_are_not_replaced(kind, small, tmp_path, caplog):
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small, folder)
    caplog.clear()
    caplog.set_level("INFO", "tokpipe")
    with refused(2, REJECTED, f"belongs to the {kind}"):
        train(flawed_corpus(tmp_path, "other.jsonl"), folder)
    assert visible_files(folder) == before
    assert "Sample:" not in caplog.text  # the refusal comes before the training


@pytest.mark.parametrize("kind", ["dataset", "report", "export"])
def test_its_own_rejections_come_and_go_beside_a_result_that_has_none(kind, small, tmp_path):
    clean = clean_corpus(tmp_path)
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, clean, small, folder)
    train(flawed, folder)
    assert_only_added(folder, before, TRAINING_FILES | {REJECTED})
    assert json.loads((folder / REJECTED).read_bytes())["file"] == flawed.name
    train(clean, folder, retrain=True)
    assert_only_added(folder, before, TRAINING_FILES)


def test_a_dataset_can_be_made_around_its_tokenizer(tmp_path):
    flawed = flawed_corpus(tmp_path)
    dataset = tmp_path / "dataset"
    trained = train(flawed, dataset / "tokenizer")
    before = make_result("dataset", flawed, dataset / "tokenizer", dataset)
    assert {REJECTED, f"tokenizer/{REJECTED}"} <= before.keys()
    assert train(flawed, dataset / "tokenizer").fingerprint == trained.fingerprint
    train(flawed, dataset / "tokenizer", retrain=True)
    assert visible_files(dataset) == before
