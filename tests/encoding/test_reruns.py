"""A second run does only what it must, and leaves each current document exactly once."""

import gzip
import json
import os
import shutil

import pyarrow.parquet as pq
import pytest
from support import SAMPLE, cli, contents, jsonl, make_records, manifest, refused, rows, stamps, stored, write

import tokpipe
from tokpipe.dataset.state.receipts import Receipts
from tokpipe.encoding.block import EncodeBlock


@pytest.fixture
def corpus(tmp_path):
    """A file that is cut into ranges, one cut as it is inflated, and two that share a shard."""
    write(tmp_path / "corpus/big.jsonl", make_records(300, "big"))
    write(tmp_path / "corpus/packed.jsonl.gz", gzip.compress(jsonl(make_records(300, "packed"))))
    write(tmp_path / "corpus/small/a.jsonl", make_records(5, "a"))
    write(tmp_path / "corpus/small/b.jsonl", make_records(5, "b"))
    return tmp_path / "corpus"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def encode(small, corpus, out):
    def run(inputs=corpus, folder=out, tokenizer=small, **settings):
        return tokpipe.encode(inputs, tokenizer, folder, **{"shard_size": "30KB", "report": False} | settings)

    return run


def check(out, *folders):
    """The dataset holds the documents that the folders hold now, and nothing else."""
    files = [path for folder in folders for path in folder.rglob("*.jsonl*") if out not in path.parents]
    lines = [line for path in files for line in (gzip.open if path.suffix == ".gz" else open)(path, "rb")]
    assert sorted(stored(out), key=str) == sorted(map(json.loads, lines), key=str)
    assert sorted(os.listdir(out / "shards")) == sorted(os.path.basename(s["file"]) for s in manifest(out)["shards"])


def sources_redone(out, before):
    fresh = {path for path, stamp in stamps(out / "shards").items() if before.get(path) != stamp and path.is_file()}
    return {source for path in fresh for source in pq.read_table(path)["source"].to_pylist()}


def test_an_unchanged_run_writes_nothing_and_loads_no_kernel(small_folder, corpus, out):
    command = ["encode", corpus, "-t", small_folder, "-o", out, "--json"]
    cli(*command)
    before = stamps(out)
    again = cli(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert stamps(out) == before and json.loads(again.stdout)["shards_written"] == 0
    assert "pyarrow" in again.stderr and "numba" not in again.stderr and "polars" not in again.stderr


@pytest.mark.parametrize(
    ("change", "reasons", "redone"),
    [
        (lambda c: write(c / "0.jsonl", make_records(3, "new")), {"new": ["0.jsonl"]}, {"0.jsonl"}),
        (lambda c: write(c / "big.jsonl", make_records(301, "big")), {"changed": ["big.jsonl"]}, {"big.jsonl"}),
        (lambda c: write(c / "big.jsonl", make_records(300, "BIG")), {"changed": ["big.jsonl"]}, {"big.jsonl"}),
        (lambda c: (c / "packed.jsonl.gz").unlink(), {"removed": ["packed.jsonl.gz"]}, set()),
        (
            lambda c: (c / "small/a.jsonl").unlink(),
            {"removed": ["small/a.jsonl"], "in a shard with a changed or removed file": ["small/b.jsonl"]},
            {"small/b.jsonl"},
        ),
        (lambda c: [os.utime(path, (1, 1)) for path in c.rglob("*")], {}, set()),
    ],
    ids=["added", "grown", "same size", "removed", "removed from a pack", "touched"],
)
def test_only_what_changed_is_redone(change, reasons, redone, encode, corpus, out):
    encode()
    change(corpus)
    before = stamps(out)
    assert encode(dry_run=True)["reasons"] == reasons and stamps(out) == before
    encode()
    check(out, corpus)
    assert sources_redone(out, before) == redone
    settled = stamps(out)
    encode()
    assert stamps(out) == settled


def test_a_dry_run_of_a_new_dataset_makes_no_folder(small_folder, corpus, out):
    done = cli("encode", corpus, "-t", small_folder, "-o", out, "--dry-run")
    assert "4 files new: big.jsonl" in done.stderr and "would encode 4 files" in done.stderr and not out.exists()


def test_moving_the_corpus_and_the_output_redoes_nothing(encode, corpus, out, tmp_path):
    encode()
    copied = shutil.copytree(corpus, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    moved = shutil.copytree(out, tmp_path / "moved", ignore=shutil.ignore_patterns(".*"))
    before = stamps(moved)
    encode(copied, moved)
    assert sources_redone(moved, before) == set() and manifest(moved)["root"] == str(copied)


def test_an_input_that_moves_the_root_loses_and_doubles_nothing(encode, out, tmp_path):
    inner, outer = (
        write(tmp_path / name, make_records(3, tag)) for name, tag in (("r/in/x.jsonl", "i"), ("r/x.jsonl", "o"))
    )
    os.utime(outer, ns=(0, inner.stat().st_mtime_ns))  # the name, size and time that the inner file had
    encode(inner)
    encode([inner, outer])
    check(out, tmp_path / "r")


def test_a_vanished_input_is_an_error(encode, corpus, out, tmp_path):
    other = write(tmp_path / "disk/x.jsonl", make_records(3))
    encode([corpus, other.parent])
    before = contents(out)
    other.unlink()
    with refused(3, "disk holds no data files", "mounted"):
        encode([corpus, other.parent])
    other.parent.rmdir()
    with refused(2, "Nothing exists", "mounted"):
        encode([corpus, other.parent])
    assert contents(out) == before


@pytest.mark.parametrize("times", [1, 1000])
def test_an_input_that_changes_during_the_run(times, encode, corpus, out, monkeypatch):
    original, left = Receipts.note_shard, iter(range(times))

    def meddle(*arguments):
        if (k := next(left, None)) is not None:
            write(corpus / "big.tmp", make_records(310 + k, "late")).replace(corpus / "big.jsonl")
        original(*arguments)

    monkeypatch.setattr(Receipts, "note_shard", meddle)
    if times > 1:
        with refused(75, "big.jsonl changed while it was read"):
            encode()
        monkeypatch.undo()
    encode()
    check(out, corpus)


def test_one_compressed_file_is_shared_out_and_resumes_part_way(encode, out, tmp_path, monkeypatch):
    path = write(tmp_path / "one/a.jsonl.gz", gzip.compress(jsonl(make_records(6000))))
    original_call, original_note = EncodeBlock.__call__, Receipts.note_shard

    def leave_a_trace(*arguments):
        write(tmp_path / f"pids/{os.getpid()}", b"")
        return original_call(*arguments)

    def stop_midway(journal, shard, rejections):
        original_note(journal, shard, rejections)
        if shard.block >= 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(EncodeBlock, "__call__", leave_a_trace)
    monkeypatch.setattr(Receipts, "note_shard", stop_midway)
    with pytest.raises(KeyboardInterrupt):
        encode(path, workers=3)
    monkeypatch.undo()
    first = stamps(out / "shards")
    assert len(os.listdir(tmp_path / "pids")) == 3 and not (out / "manifest.json").exists()
    write(path.parent / "0-added-meanwhile.jsonl", make_records(3, "new"))
    encode(path.parent)
    check(out, path.parent)
    assert sum(stamps(out / "shards")[shard] == stamp for shard, stamp in first.items()) >= 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eos": "none"}, "--eos was 1499 and is None"),
        ({"shard_size": "1MB"}, "--shard-size was 30000 and is 1000000"),
        ({"lang": "en"}, "--lang was None and is 'en'"),
        ({"tokenizer": None}, "the tokenizer was small"),
    ],
)
def test_another_setting_is_refused_unless_asked_for(settings, message, encode, out):
    encode(report=True)
    before = contents(out)
    settings = {"tokenizer": tokpipe.train(SAMPLE, vocab_size=300)} if "tokenizer" in settings else settings
    with refused(2, message, "--overwrite"):
        encode(**settings)
    assert contents(out) == before
    data = encode(overwrite=True, **settings)
    assert len(data) == len(rows(out)) == 610 and data.tokenizer.decode(data[0]).startswith("big0 ")
    assert not (out / "report/report.csv").exists()  # it described the old data


def test_after_bad_input_the_old_dataset_stands_and_skipping_resumes(encode, corpus, out):
    encode()
    bad = write(corpus / "z.jsonl", jsonl(make_records(2, "z")) + b"broken\n")
    with refused(3, "z.jsonl, line 3"):
        encode()
    assert len(tokpipe.Dataset(out)) == 610
    assert len(encode(on_error="skip")) == 612 and (out / "rejected.jsonl").exists()
    with refused(3, "z.jsonl, line 3"):  # an earlier skip does not excuse it now
        encode()
    write(bad, make_records(3, "z"))
    encode()
    check(out, corpus)
    assert not (out / "rejected.jsonl").exists()


def test_raising_the_size_limit_brings_skipped_documents_in(encode, corpus, out):
    records = [*make_records(200, "p"), {"id": "long", "text": "long " * 40_000, "lang": "en"}, *make_records(200, "q")]
    write(corpus / "long.jsonl.gz", gzip.compress(jsonl(records)))
    assert len(encode(on_error="skip", max_document_size="50KB")) == 1010
    encode(on_error="skip")
    check(out, corpus)


def test_output_inside_the_corpus_is_not_read(encode, corpus):
    write(corpus / "bad.jsonl", b"broken\n")
    tokenizer = tokpipe.train(corpus, corpus / "t", vocab_size=300, on_error="skip")
    for inputs in (corpus, corpus, f"{corpus}/**/*"):
        assert len(encode(inputs, corpus / "d", tokenizer, on_error="skip", report=True)) == 610
    with refused(2, "own output"):
        encode(next(corpus.glob("d/shards/*")))


@pytest.mark.parametrize(
    "name", ["manifest.json", "report/report.csv", "tokenizer/tokenizer.json", "shards/0000000-000000.parquet"]
)
def test_a_file_of_someone_elses_is_never_replaced(name, encode, out):
    path = write(out / name, "mine")
    with refused(2, str(path), "not written by tokpipe"):
        encode(overwrite=True)
    assert path.read_text() == "mine"


def test_other_verbs_spare_other_peoples_files_too(small, tmp_path):
    mine = [write(tmp_path / name, "mine") for name in ("tokenizer.json", "report.html")]
    for call in (
        lambda: tokpipe.train(SAMPLE, tmp_path, vocab_size=300, retrain=True),
        lambda: tokpipe.report(SAMPLE, small, tmp_path),
        lambda: small.save(tmp_path),
    ):
        with refused(2, "not written by tokpipe"):
            call()
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_notes_in_the_output_survive(encode, corpus, out):
    encode()
    notes = [write(out / name, "mine") for name in ("notes.txt", "shards/notes.txt")]
    (corpus / "big.jsonl").unlink()
    encode()
    cli("gc", out, "--unfinished")
    assert all(path.exists() for path in notes)


def test_a_repair_under_another_size_limit_loses_and_doubles_nothing(encode, out, tmp_path):
    records = [{"id": str(k), "text": f"{k} " * (1 + k * 7919 % 3000), "lang": "en"} for k in range(60)]
    corpus = write(tmp_path / "c/a.jsonl.gz", gzip.compress(jsonl(records))).parent
    encode(corpus, max_document_size="9500")
    encode(write(corpus / "b.jsonl", make_records(3)).parent)
    assert "also against the source" in cli("verify", out, "--reencode", 99).stderr
    (out / manifest(out)["shards"][2]["file"]).unlink()
    encode(corpus)
    check(out, corpus)


@pytest.mark.parametrize("pattern", ["", "*/*.jsonl"])
def test_one_of_several_disks_going_away_is_an_error(pattern, encode, corpus, out, tmp_path):
    disk = write(tmp_path / "disk/far.jsonl", make_records(5, "far")).parent
    (corpus / "mounted").symlink_to(disk)
    encode(corpus / pattern)
    before = contents(out)
    (disk / "far.jsonl").unlink()
    with refused(3, "mounted", "Mount the disk"):
        encode(corpus / pattern)
    assert contents(out) == before
    (corpus / "mounted").unlink()
    assert not [row for row in rows(encode(corpus / pattern).path) if "far" in row["source"]]


def test_a_corpus_folder_called_shards_is_read_every_time(encode, tmp_path):
    root = write(tmp_path / "c/shards/a.jsonl", make_records(5)).parent.parent
    assert [len(encode(root, root)) for _ in range(2)] == [5, 5]


def test_a_name_that_tokpipe_gave_up_is_free_again(encode, corpus, out):
    bad = write(corpus / "bad.jsonl", "broken\n")
    encode(on_error="skip")
    bad.unlink()
    encode()
    write(out / "rejected.jsonl", "mine")
    write(corpus / "more.jsonl", make_records(2))
    with refused(2, "rejected.jsonl was not written by tokpipe"):
        encode()
    assert (out / "rejected.jsonl").read_text() == "mine"


def test_an_unchanged_report_is_not_made_again(small, corpus, out):
    first, before = tokpipe.report(corpus, small, out), stamps(out)
    assert tokpipe.report(corpus, small, out).equals(first) and stamps(out) == before
    write(corpus / "more.jsonl", make_records(2))
    assert tokpipe.report(corpus, small, out)["documents"].sum() == first["documents"].sum() + 2
