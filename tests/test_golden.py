"""What each format version stored still opens, whole. A folder of golden/ is its job.toml, run once and never again."""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support import cli, contents, golden_jobs, json_paths, make_records, manifest, read_records, refused, stored, write

import tokpipe
from tokpipe.dataset.manifest import VERSION

GOLDEN = Path(__file__).parent / "golden"
WITH_TEXT = (1, 2)  # the format versions whose folders have plain text. That of version 3 has conversations
SEVERAL = GOLDEN / "several-corpora"  # with each other kind of tokenizer, an inventory and two stages; but no pages


@pytest.fixture(params=WITH_TEXT)
def old(request, tmp_path):
    return shutil.copytree(GOLDEN / str(request.param), tmp_path / "old")


def documents(folder):
    records = read_records(folder / "corpus/documents.jsonl")
    return [{key: record[key] for key in ("id", "text", "lang")} for record in records if record["text"]]


def test_it_opens(old):
    dataset, tokenizer = tokpipe.Dataset(old / "dataset"), tokpipe.Tokenizer.load(old / "tokenizer")
    assert stored(old / "dataset") == documents(old)
    assert [ids.tolist() for ids in dataset] == [
        [*tokenizer.encode(one["text"]), tokenizer.eos_id] for one in documents(old)
    ]
    cli("verify", old / "dataset", "--reencode", 9, "--source", old / "corpus")
    assert json.loads(cli("info", old / "dataset", "--json").stdout)["records"]["rejected"] == 1
    assert json.loads(cli("merges", old / "tokenizer", "--json").stdout)["merges"][0]["count"] > 1
    (traced,) = json.loads(cli("trace", old / "megatron", "--offset", 100, "--json").stdout)["matches"]
    assert (traced["id"], traced["text"]) == (documents(old)[0]["id"], documents(old)[0]["text"] + "<|endoftext|>")
    assert len(tokpipe.report(dataset, max_drift="0%", compare_to=old / "dataset/report")) == 15


def test_its_job_goes_on(old):
    kept = contents(old / "dataset/shards") | contents(old / "tokenizer")
    write(old / "corpus/more.jsonl", make_records(3))
    tokpipe.run(old / "job.toml")
    assert stored(old / "dataset") == documents(old) + make_records(3)
    assert kept.items() < (contents(old / "dataset/shards") | contents(old / "tokenizer")).items()


@pytest.mark.parametrize("version", WITH_TEXT)
def test_a_new_run_of_its_job_writes_the_same_format(version, tmp_path):
    old = GOLDEN / str(version)
    shutil.copytree(old / "corpus", tmp_path / "corpus")
    tokpipe.run(shutil.copy(old / "job.toml", tmp_path))
    for name in ("tokenizer/tokenizer.json", "dataset/rejected.jsonl", "megatron/train.bin", "megatron/train.idx"):
        assert (tmp_path / name).read_bytes() == (old / name).read_bytes()
    for name in (
        "tokenizer/training.json",
        "dataset/manifest.json",
        "dataset/report/report.json",
        "megatron/export.json",
    ):
        assert json_paths(json.loads((tmp_path / name).read_bytes())) >= json_paths(
            json.loads((old / name).read_bytes())
        )
    before, now = (manifest(folder / "dataset") for folder in (old, tmp_path))
    assert now["format_version"] == version
    for first, second in zip(before["shards"], now["shards"], strict=True):
        assert first["token_digest"] == second["token_digest"]
        assert pq.read_table(old / "dataset" / first["file"]) == pq.read_table(tmp_path / "dataset" / second["file"])
    before, now = (
        next(csv.reader((one / "dataset/report/report.csv").read_text().splitlines())) for one in (old, tmp_path)
    )
    assert now[: len(before)] == before


def test_an_export_of_the_first_release_is_read_checked_and_kept(tmp_path):
    old = shutil.copytree(GOLDEN / "1", tmp_path / "old")
    expected = [ids.tolist() for ids in tokpipe.Dataset(old / "dataset")]
    assert [ids.tolist() for ids in tokpipe.Dataset(old / "megatron")] == expected
    assert f"{len(expected)} documents" in cli("info", old / "megatron").stdout
    assert "no checksums" in cli("verify", old / "megatron").stderr
    summary = tokpipe.export(old / "dataset", old / "megatron", format="megatron")
    assert (summary["written"], summary.get("warnings")) == (False, None)

    ids = (old / "megatron/train.bin").read_bytes()
    write(old / "megatron/train.bin", b"\xff\xff" + ids[2:])
    assert "past the vocabulary" in cli("verify", old / "megatron", code=4).stderr
    tokpipe.export(old / "dataset", old / "megatron", format="megatron", overwrite=True)
    assert (old / "megatron/train.bin").read_bytes() == ids


def test_kept_columns_of_version_2_are_traced_in_its_export():
    (traced,) = tokpipe.Dataset(GOLDEN / "2/megatron").trace(id=documents(GOLDEN / "2")[1]["id"])
    assert traced["kept"] == {"meta.score": 1.5, "year": 2001, "ok": False, "url": None, "tags": '["a", 1]'}
    assert traced["dataset"] == "dataset"
    cli("verify", GOLDEN / "2/megatron")


def test_a_dataset_and_an_export_of_the_first_release_mix_with_new_ones(tmp_path):
    old = GOLDEN / "1"
    records = [record | {"score": 3} for record in documents(old)[:5] + make_records(4)]
    new = tokpipe.encode(write(tmp_path / "a.jsonl", records), old / "tokenizer", tmp_path / "new", keep="score")
    both = tokpipe.export([old / "dataset", new], tmp_path / "both", format="megatron", dedup=True)
    assert both["train"]["documents"] == len(documents(old)) + 4
    later = tokpipe.export(new, tmp_path / "later", format="megatron", after=old / "megatron")
    assert (later["books"]["after"]["documents"], later["train"]["documents"]) == (5, 4)

    bare = tokpipe.encode(tmp_path / "a.jsonl", old / "tokenizer", tmp_path / "bare", eos="none")
    with refused(2, "another BOS or EOS", "--overwrite"):
        tokpipe.export(bare, tmp_path / "refused", format="megatron", after=old / "megatron")


def test_each_format_version_has_its_folder():
    assert [manifest(GOLDEN / f"{version}/dataset")["format_version"] for version in range(1, VERSION + 1)] == [1, 2, 3]


def test_conversations_of_version_3_open_and_their_job_goes_on(tmp_path):
    old = shutil.copytree(GOLDEN / "3", tmp_path / "old")
    cli("verify", old / "dataset", "--reencode", 9, "--source", old / "corpus")
    for name in ("dataset", "packed", "olmo"):
        (traced,) = tokpipe.Dataset(old / name).trace(id="hello")
        assert [traced["text"][start:end] for start, end in traced["trained"]] == ["Hello<|im_end|>\n"]
        cli("verify", old / name)
    kept = contents(old / "dataset/shards")
    summary = tokpipe.run(old / "job.toml")
    assert (summary["encode"]["shards_written"], summary["encode"]["trained_tokens"]) == (0, 200)
    assert contents(old / "dataset/shards") == kept


def test_a_best_fit_export_opens():
    """It has format version 2 of exports, and was made from the dataset of version 1."""
    export = GOLDEN / "exports-2/packed"
    found = [ids.tolist() for split in ("train", "val") for ids in tokpipe.Dataset(export, split=split)]
    assert sorted(found) == sorted(ids.tolist() for ids in tokpipe.Dataset(GOLDEN / "1/dataset"))
    cli("verify", export)


def test_a_training_record_still_recognises_its_documents_and_their_lines(tmp_path):
    """It was trained on the corpus of version 1."""
    texts = [one["text"] for one in documents(GOLDEN / "1")[:9]]
    for corpus in (iter([{"text": text} for text in texts]), write(tmp_path / "a.txt", "\n".join(texts))):
        assert tokpipe.report(corpus, GOLDEN / "drawn-texts")["seen_in_training"].to_list() == [1]


def test_the_jobs_on_several_corpora_keep_what_they_made(tmp_path):
    jobs = golden_jobs(tmp_path)
    old = shutil.copytree(SEVERAL, tmp_path / "several", dirs_exist_ok=True)
    extended, mixed, wordpiece = map(tokpipe.run, jobs)
    assert not any(step["trained"] for step in (extended["train"], mixed["train"], mixed["prune"], wordpiece["train"]))
    assert [dataset["shards_written"] for dataset in mixed["encode"].values()] == [0, 0]
    for name in ("first/train_00000.parquet", "first/val-web_00000.parquet", "second/train_00000.parquet"):
        assert pq.read_table(old / name) == pq.read_table(SEVERAL / name)


def test_two_stages_open_and_share_no_document():
    splits = [("first", "train"), ("first", "validation_web"), ("second", "train")]
    exports = [tokpipe.Dataset(SEVERAL / name, split=split) for name, split in splits]
    texts = [export.tokenizer.decode(ids[:-1]) for export in exports for ids in export]
    records = [record for path in (SEVERAL / "corpus").iterdir() for record in read_records(path)]
    assert sorted(texts) == sorted(record["text"] for record in records)


def test_a_new_run_of_the_jobs_on_several_corpora_writes_their_keys_and_columns(tmp_path):
    for job in golden_jobs(tmp_path):
        tokpipe.run(job)
    for name in ("training.json", "manifest.json", "export.json", "report.json", "entries.json"):
        for path in SEVERAL.rglob(name):
            now = tmp_path / "several" / path.relative_to(SEVERAL)
            assert json_paths(json.loads(now.read_bytes())) >= json_paths(json.loads(path.read_bytes()))
    for name in ("report.csv", "entries.csv"):
        before, now = ((one / "audit" / name).read_text().partition("\n")[0] for one in (SEVERAL, tmp_path / "several"))
        assert now.startswith(before)


@pytest.mark.parametrize(("name", "base"), [("pruned", "several-corpora/unigram"), ("extended", "1/tokenizer")])
def test_an_id_map_spells_each_entry_in_the_ids_of_its_base(name, base):
    new, old = tokpipe.Tokenizer.load(SEVERAL / name), tokpipe.Tokenizer.load(GOLDEN / base)
    id_map = json.loads((SEVERAL / name / "id_map.json").read_bytes())
    spelled = [b"".join(map(old.token_bytes, old_ids)) for old_ids in id_map]
    assert spelled == [new.token_bytes(new_id) for new_id in range(new.vocab_size)]
