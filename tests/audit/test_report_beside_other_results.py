"""A report into a folder that holds a dataset or a tokenizer: report touches only its own files."""

import pytest
from shared_folders import REJECTED, assert_only_added, clean_corpus, flawed_corpus, make_result, visible_files
from support import cli, refused

import tokpipe

REPORT_FILES = {"report.json", "report.csv", "report.html", "curve.csv", "vocabulary.csv"}

pytestmark = pytest.mark.parametrize("kind", ["dataset", "tokenizer"])


def test_a_report_without_rejections_leaves_the_other_result_whole(kind, small_folder, tmp_path):
    clean = clean_corpus(tmp_path)
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small_folder, folder)
    assert REJECTED in before
    cli("report", clean, "-t", small_folder, "-o", folder)
    assert_only_added(folder, before, REPORT_FILES)


def test_another_results_rejections_are_not_replaced(kind, small, tmp_path):
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small, folder)
    with refused(2, REJECTED, f"belongs to the {kind}"):
        tokpipe.report(flawed_corpus(tmp_path, "other.jsonl"), small, folder, on_error="skip")
    assert visible_files(folder) == before


def test_its_own_rejections_come_and_go_beside_a_result_that_has_none(kind, small, tmp_path):
    clean = clean_corpus(tmp_path)
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, clean, small, folder)
    tokpipe.report(flawed, small, folder, on_error="skip")
    assert_only_added(folder, before, REPORT_FILES | {REJECTED})
    tokpipe.report(clean, small, folder)
    assert_only_added(folder, before, REPORT_FILES)


def test_the_same_rejections_are_shared(kind, small, tmp_path):
    flawed = flawed_corpus(tmp_path)
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small, folder)
    tokpipe.report(flawed, small, folder, on_error="skip")
    assert_only_added(folder, before, REPORT_FILES)
    tokpipe.report(clean_corpus(tmp_path), small, folder)
    assert_only_added(folder, before, REPORT_FILES)
