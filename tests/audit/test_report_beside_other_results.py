"""A report into a folder that holds a dataset or a tokenizer: report touches only its own files."""

import pytest
from support import cli, contents, jsonl, make_records, refused, write

import tokpipe

REPORT_FILES = {"report.json", "report.csv", "report.html", "curve.csv", "vocabulary.csv"}
REJECTED = "rejected.jsonl"

pytestmark = pytest.mark.parametrize("kind", ["dataset", "tokenizer"])


@pytest.fixture
def clean(tmp_path):
    return write(tmp_path / "clean.jsonl", make_records(30))


@pytest.fixture
def flawed(tmp_path):
    return write(tmp_path / "flawed.jsonl", jsonl(make_records(30)) + b"not JSON\n")


def make_result(kind, corpus, tokenizer, folder):
    """Write a result of one kind, and return its files."""
    if kind == "dataset":
        tokpipe.encode(corpus, tokenizer, folder, on_error="skip")
    else:
        tokpipe.train(corpus, folder, vocab_size=300, on_error="skip")
    return visible_files(folder)


def visible_files(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def assert_only_added(folder, before, names):
    after = visible_files(folder)
    assert after.keys() == before.keys() | names
    assert {name: after[name] for name in before} == before


def test_a_report_without_rejections_leaves_the_other_result_whole(kind, clean, flawed, small_folder, tmp_path):
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small_folder, folder)
    assert REJECTED in before
    cli("report", clean, "-t", small_folder, "-o", folder)
    assert_only_added(folder, before, REPORT_FILES)


def test_another_results_rejections_are_not_replaced(kind, flawed, small, tmp_path):
    folder = tmp_path / "result"
    before = make_result(kind, flawed, small, folder)
    with refused(2, REJECTED, f"belongs to the {kind}"):
        tokpipe.report(flawed, small, folder, on_error="skip")
    assert visible_files(folder) == before


def test_its_own_rejections_come_and_go_beside_a_result_that_has_none(kind, clean, flawed, small, tmp_path):
    folder = tmp_path / "result"
    before = make_result(kind, clean, small, folder)
    tokpipe.report(flawed, small, folder, on_error="skip")
    assert_only_added(folder, before, REPORT_FILES | {REJECTED})
    tokpipe.report(clean, small, folder)
    assert_only_added(folder, before, REPORT_FILES)
