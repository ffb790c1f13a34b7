"""A report on several datasets."""

import json

import polars as pl
import pytest
from support import cli, make_records, refused, write
from test_page import opened

import tokpipe

RECORDS = make_records(300)
PARTS = {"web": RECORDS[:200], "<b>=books": RECORDS[200:]}


@pytest.fixture(scope="module")
def datasets(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    return [
        tokpipe.encode(iter(records), small, folder / name, shard_size="20KB", report=False)
        for name, records in PARTS.items()
    ]


def report_in(folder):
    return json.loads((folder / "report.json").read_bytes())


@pytest.mark.parametrize("word_sample", ["all", "1KB"])
def test_the_whole_and_each_dataset_are_as_they_would_be_alone(word_sample, datasets, small, bytewise, tmp_path):
    frame = tokpipe.report(datasets, bytewise, tmp_path / "both", word_sample=word_sample)
    for dataset in datasets:
        own_rows = frame.filter(pl.col("dataset") == dataset.path.name).drop("dataset")
        assert own_rows.equals(tokpipe.report(dataset, bytewise, word_sample=word_sample))
    assert pl.read_csv(tmp_path / "both/report.csv").columns == frame.columns

    tokpipe.report(write(tmp_path / "all.jsonl", RECORDS), [small, bytewise], tmp_path / "one", word_sample=word_sample)
    both, one = report_in(tmp_path / "both"), report_in(tmp_path / "one")
    assert both["records"] == one["records"]
    for found, expected in zip(both["rows"] + both["totals"], one["rows"] + one["totals"], strict=True):
        assert found == pytest.approx(expected)


def test_datasets_with_other_tokenizers_are_measured_under_both(datasets, bytewise, tmp_path):
    other = tokpipe.encode(iter(RECORDS[:5]), bytewise, tmp_path / "other", report=False)
    frame = tokpipe.report([datasets[0], other]).filter(pl.col("tokenizer") == bytewise.name)
    assert set(frame["dataset"]) == {"web", "other"}
    assert frame["tokens"].equals(frame["bytes"])


def test_the_terminal_and_the_page_have_a_row_for_each(datasets, tmp_path):
    paths = [dataset.path for dataset in datasets]
    printed = cli("report", *paths).stdout
    assert [line.split()[1] for line in printed.splitlines() if line.startswith(tuple(PARTS))] == ["200", "100"]
    assert not (paths[0] / "report").exists()
    cli("report", *paths, "-o", tmp_path)
    with opened(tmp_path) as page:
        assert page.locator("table.datasets tbody th").all_inner_texts() == list(PARTS)
        assert page.locator("table.datasets tbody td:nth-of-type(1)").all_inner_texts() == ["200", "100"]


def test_what_is_refused(datasets):
    with refused(2, "in one dataset"):
        tokpipe.report(datasets, reference="en")
    with refused(2, "alone"):
        tokpipe.report(datasets, output=datasets[1].path / "report")
