"""A later format version can add columns, and a dataset of an earlier one keeps its own."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, contents, make_records, manifest, refused, rows, stamps, stored, write

import tokpipe
from tokpipe.dataset import column_values, layout
from tokpipe.dataset.describe import describe
from tokpipe.dataset.layout import Column
from tokpipe.dataset.manifest import VERSION, load_manifest
from tokpipe.dataset.shard_reader import open_shard
from tokpipe.dataset.verify import verify
from tokpipe.settings.datasets import Verifying
from tokpipe.settings.running import Resources

NEXT_VERSION = VERSION + 1
NEW_COLUMNS = (
    Column("is_odd", pa.uint8(), since=NEXT_VERSION, per_token=True),
    Column("first_id", pa.int32(), since=NEXT_VERSION),
)


@pytest.fixture
def next_version(monkeypatch):
    """Add a token column and a document column, as a later release would."""
    monkeypatch.setattr(layout, "COLUMNS", layout.COLUMNS + NEW_COLUMNS)
    monkeypatch.setattr("tokpipe.dataset.manifest.VERSION", NEXT_VERSION)
    monkeypatch.setitem(column_values.VALUES, "is_odd", lambda batch: batch.ids % 2)
    monkeypatch.setitem(column_values.VALUES, "first_id", lambda batch: batch.ids[batch.bounds[:-1]])


@pytest.fixture
def new(next_version, small, tmp_path, monkeypatch):
    """A dataset of the next version, with several shards of several row groups."""
    monkeypatch.setattr("tokpipe.dataset.shard_writer.ROW_GROUP_TOKENS", 2000)
    monkeypatch.setattr("tokpipe.text.arrays.SLICE", 4000)  # a row group ends only where a slice does
    corpus = write(tmp_path / "corpus/a.jsonl", make_records(300)).parent
    return tokpipe.encode(corpus, small, tmp_path / "new", shard_size="30KB").path


@pytest.fixture
def old(next_version, tmp_path):
    """A job whose dataset is of version 1."""
    return shutil.copytree(ROOT / "tests/golden/1", tmp_path / "old")


def problems(folder, **settings):
    summary = verify(folder, Verifying(reencode=99, **settings), Resources())
    assert summary["reencoded"] == summary["shards"]
    return summary["problems"]


def test_a_new_dataset_has_the_new_columns_and_verifies(new):
    assert manifest(new)["format_version"] == describe(new)["format_version"] == NEXT_VERSION
    assert stored(new) == make_records(300)
    for row in rows(new):
        assert row["is_odd"] == [token % 2 for token in row["input_ids"]]
        assert row["first_id"] == row["input_ids"][0]
    assert [ids.tolist() for ids in tokpipe.Dataset(new)] == [row["input_ids"] for row in rows(new)]
    assert problems(new) == {}


def test_a_row_group_gives_all_its_token_columns(new):
    loaded = load_manifest(new)
    with open_shard(new, loaded.shards()[0], loaded.layout) as file:
        assert file.num_row_groups > 1
        for group in range(file.num_row_groups):
            by_arrow = file.read_row_group(group)
            assert pa.table(file.token_columns(group)).equals(by_arrow.select(["input_ids", "is_odd"]))
            assert file.document_columns(group).equals(by_arrow.drop_columns(["input_ids", "is_odd"]))


def test_reencoding_compares_every_token_column(new, monkeypatch):
    monkeypatch.setitem(column_values.VALUES, "is_odd", lambda batch: np.zeros_like(batch.ids))
    assert set(problems(new).values()) == {"its source now gives other ids"}


def test_a_shard_must_have_the_columns_of_its_version(new):
    path = new / manifest(new)["shards"][0]["file"]
    pq.write_table(pq.read_table(path).drop_columns("is_odd"), path)
    with refused(3, "lacks the column is_odd"):
        tokpipe.Dataset(new)[0]


def test_version_1_still_opens_and_verifies(old):
    dataset = old / "dataset"
    assert [ids.tolist() for ids in tokpipe.Dataset(dataset)] == [row["input_ids"] for row in rows(dataset)]
    assert describe(dataset)["format_version"] == 1
    assert problems(dataset, source=old / "corpus") == {}


def test_version_1_is_resumed_as_version_1(old):
    dataset = old / "dataset"
    kept = contents(dataset / "shards")
    documents = stored(dataset)
    write(old / "corpus/more.jsonl", make_records(3))
    tokpipe.run(old / "job.toml", part="0/1")
    assert json.loads((dataset / ".tokpipe/plan.json").read_bytes())["format_version"] == 1
    write(old / "corpus/yet_more.jsonl", make_records(2, "y"))
    tokpipe.run(old / "job.toml")

    assert manifest(dataset)["format_version"] == 1
    assert stored(dataset) == documents + make_records(3) + make_records(2, "y")
    assert kept.items() < contents(dataset / "shards").items()
    assert all("is_odd" not in row and "first_id" not in row for row in rows(dataset))
    assert problems(dataset) == {}
    settled = stamps(dataset)
    tokpipe.run(old / "job.toml")
    assert stamps(dataset) == settled


def test_a_dataset_that_is_replaced_gets_the_newest_version(old):
    settings = {"on_error": "skip", "shard_size": "5MB", "overwrite": True, "report": False}
    tokpipe.encode(old / "corpus", old / "tokenizer", old / "dataset", **settings)
    assert manifest(old / "dataset")["format_version"] == NEXT_VERSION
    assert problems(old / "dataset") == {}


def test_a_version_from_the_future_is_refused(new, monkeypatch):
    monkeypatch.undo()
    with refused(2, f"format version {NEXT_VERSION}", "Upgrade tokpipe"):
        tokpipe.Dataset(new)


@pytest.mark.parametrize(("asked_for", "version"), [(False, 1), (True, NEXT_VERSION)])
def test_a_column_that_a_setting_asks_for_leaves_other_datasets_as_they_were(
    asked_for, version, next_version, small, tmp_path, monkeypatch
):
    released = layout.COLUMNS[: -len(NEW_COLUMNS)]
    monkeypatch.setattr(layout, "COLUMNS", (*released, NEW_COLUMNS[0]._replace(only_with="allow_special")))
    corpus = write(tmp_path / "a.jsonl", make_records(3))
    dataset = tokpipe.encode(corpus, small, tmp_path / "d", allow_special=asked_for).path
    assert manifest(dataset)["format_version"] == version
    assert ("is_odd" in rows(dataset)[0]) == asked_for
    assert problems(dataset) == {}


def test_a_manifest_with_an_unknown_type_of_ids_is_called_damaged(tmp_path):
    dataset = shutil.copytree(ROOT / "tests/golden/1/dataset", tmp_path / "d")
    content = manifest(dataset)
    content["tokenizer"]["dtype"] = "uint1"
    write(dataset / "manifest.json", json.dumps(content))
    with refused(3, "manifest.json is damaged"):
        tokpipe.Dataset(dataset)
