"""The benchmarks reach into the package, so each way in is run once here, on a tiny input. Nothing is timed."""

import importlib

import benchmark_mix
import benchmark_plan
import pyarrow as pa
import pytest
import zstandard
from support import ROOT, jsonl, make_records, write
from workbench import run_contender, write_arrow

RECORDS = make_records(200)
TEXTS = [record["text"] for record in RECORDS]


@pytest.fixture
def texts_file(tmp_path):
    write_arrow(tmp_path / "texts", pa.array(TEXTS, pa.large_string()), batch_rows=len(TEXTS))
    return tmp_path / "texts"


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "corpus/a.jsonl.zst", zstandard.compress(jsonl(RECORDS))).parent


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("scripts/*.py")))
def test_every_script_can_be_imported(name):
    assert importlib.import_module(name).__doc__


def test_encode_batch_gives_the_same_ids_for_both_inputs(texts_file, small_folder):
    from_arrow = run_contender("encode_batch", "Arrow", texts_file, small_folder)
    from_list = run_contender("encode_batch", "list", texts_file, small_folder)
    assert from_arrow.result["digest"] == from_list.result["digest"]


def test_the_merge_loop_gives_the_same_merges_on_two_threads(texts_file, small_folder):
    one, two = (run_contender("merge_loop", texts_file, small_folder, 400, threads) for threads in (1, 2))
    assert one.result["digest"] == two.result["digest"]


def test_the_floor_writes_every_id(corpus, small, tmp_path):
    lists = small.encode_batch(TEXTS)
    (tmp_path / "ids").mkdir()
    write_arrow(tmp_path / "ids/a.jsonl.zst", lists, batch_rows=50)
    assert run_contender("files_floor", corpus, tmp_path / "ids", tmp_path, 1).result == {"tokens": len(lists.values)}


def test_the_profile_of_a_worker_has_every_stage(corpus, small_folder, tmp_path):
    stages = run_contender("encode_stages", corpus, small_folder, tmp_path / "data").result
    assert all(seconds > 0 for seconds in stages.values())


def test_both_stages_of_the_mix_are_measured(corpus, small_folder, tmp_path, capsys):
    benchmark_mix.print_runs(benchmark_mix.pieces_of(corpus), 2000, small_folder, ["--json"], tmp_path / "work")
    assert capsys.readouterr().out.count("| 2,000 |") == 2


@pytest.mark.parametrize(("name", "argument"), [("planning", ".jsonl"), ("driving", "local")])
def test_a_synthetic_listing_is_planned_and_driven(name, argument, monkeypatch, capsys):
    monkeypatch.setattr(benchmark_plan, "FILES", 10)
    monkeypatch.setattr(benchmark_plan, "DRIVEN_UNITS", 10)
    benchmark_plan.run_as_child(name, argument)
    assert '"memory"' in capsys.readouterr().out
