"""When the input changes, a second run does only what it must, and leaves each current document exactly once."""

import gzip
import json
import os
import shutil

import pytest
from rerun_checks import assert_holds_exactly, sources_redone
from support import cli, contents, jsonl, make_records, manifest, refused, rows, stamps, write

import tokpipe
from tokpipe.dataset.state.receipts import Receipts
from tokpipe.encoding.block import EncodeBlock


def test_an_unchanged_run_writes_nothing_and_loads_no_encoder(small_folder, corpus, out):
    command = ["encode", corpus, "-t", small_folder, "-o", out, "--json"]
    cli(*command)
    before = stamps(out)
    again = cli(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert stamps(out) == before
    assert json.loads(again.stdout)["shards_written"] == 0
    imports = again.stderr
    assert "pyarrow" in imports
    assert "numba" not in imports
    assert "bpe_encode.encode" not in imports
    assert "polars" not in imports


def touch_everything(corpus):
    for path in corpus.rglob("*"):
        os.utime(path, (1, 1))


@pytest.mark.parametrize(
    ("change", "reasons", "redone"),
    [
        pytest.param(
            lambda corpus: write(corpus / "0.jsonl", make_records(3, "new")),
            {"new": ["0.jsonl"]},
            {"0.jsonl"},
            id="added",
        ),
        pytest.param(
            lambda corpus: write(corpus / "big.jsonl", make_records(301, "big")),
            {"changed": ["big.jsonl"]},
            {"big.jsonl"},
            id="grown",
        ),
        pytest.param(
            lambda corpus: write(corpus / "big.jsonl", make_records(300, "BIG")),
            {"changed": ["big.jsonl"]},
            {"big.jsonl"},
            id="same size",
        ),
        pytest.param(
            lambda corpus: (corpus / "packed.jsonl.gz").unlink(),
            {"removed": ["packed.jsonl.gz"]},
            set(),
            id="removed",
        ),
        pytest.param(
            lambda corpus: (corpus / "small/a.jsonl").unlink(),
            {"removed": ["small/a.jsonl"], "in a shard with a changed or removed file": ["small/b.jsonl"]},
            {"small/b.jsonl"},
            id="removed from a shared shard",
        ),
        pytest.param(touch_everything, {}, set(), id="touched"),
    ],
)
def test_only_what_changed_is_redone(change, reasons, redone, encode, corpus, out):
    encode()
    change(corpus)
    before = stamps(out)
    assert encode(dry_run=True)["reasons"] == reasons
    assert stamps(out) == before

    encode()
    assert_holds_exactly(out, corpus)
    assert sources_redone(out, before) == redone
    settled = stamps(out)
    encode()
    assert stamps(out) == settled


def test_a_dry_run_of_a_new_dataset_makes_no_folder(small_folder, corpus, out):
    done = cli("encode", corpus, "-t", small_folder, "-o", out, "--dry-run")
    assert "4 files new: big.jsonl" in done.stderr
    assert "would encode 4 files" in done.stderr
    assert not out.exists()


def test_moving_the_corpus_and_the_output_redoes_nothing(encode, corpus, out, tmp_path):
    encode()
    copied = shutil.copytree(corpus, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    moved = shutil.copytree(out, tmp_path / "moved", ignore=shutil.ignore_patterns(".*"))
    before = stamps(moved)
    encode(copied, moved)
    assert sources_redone(moved, before) == set()
    assert manifest(moved)["root"] == str(copied)


def test_an_input_that_moves_the_root_loses_and_doubles_nothing(encode, out, tmp_path):
    inner = write(tmp_path / "root/in/x.jsonl", make_records(3, "i"))
    outer = write(tmp_path / "root/x.jsonl", make_records(3, "o"))
    os.utime(outer, ns=(0, inner.stat().st_mtime_ns))  # the name, size and time that the inner file had
    encode(inner)
    encode([inner, outer])
    assert_holds_exactly(out, tmp_path / "root")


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
    encode(corpus / pattern)
    assert not [row for row in rows(out) if "far" in row["source"]]


@pytest.mark.parametrize("changes", [1, 1000])
def test_an_input_that_changes_during_the_run(changes, encode, corpus, out, monkeypatch):
    note_block = Receipts.note_block
    sizes = list(range(310, 310 + changes))

    def change_the_input_first(*arguments):
        if sizes:
            write(corpus / "big.tmp", make_records(sizes.pop(0), "late")).replace(corpus / "big.jsonl")
        note_block(*arguments)

    monkeypatch.setattr(Receipts, "note_block", change_the_input_first)
    if changes > 1:
        with refused(75, "big.jsonl changed while it was read"):
            encode()
        monkeypatch.undo()
    encode()
    assert_holds_exactly(out, corpus)


def test_one_compressed_file_is_shared_out_and_resumes_midway(encode, out, tmp_path, monkeypatch):
    path = write(tmp_path / "one/a.jsonl.gz", gzip.compress(jsonl(make_records(6000))))
    encode_block = EncodeBlock.__call__
    note_block = Receipts.note_block

    def note_the_worker(*arguments):
        write(tmp_path / f"pids/{os.getpid()}", b"")
        return encode_block(*arguments)

    def stop_midway(receipts, shard, rejections):
        note_block(receipts, shard, rejections)
        if shard.block >= 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(EncodeBlock, "__call__", note_the_worker)
    monkeypatch.setattr(Receipts, "note_block", stop_midway)
    with pytest.raises(KeyboardInterrupt):
        encode(path, workers=3)
    monkeypatch.undo()
    assert len(os.listdir(tmp_path / "pids")) == 3
    assert not (out / "manifest.json").exists()

    before = stamps(out / "shards")
    write(path.parent / "0-added-meanwhile.jsonl", make_records(3, "new"))
    encode(path.parent)
    assert_holds_exactly(out, path.parent)
    after = stamps(out / "shards")
    kept = [shard for shard, stamp in before.items() if after[shard] == stamp]
    assert len(kept) >= 20


def test_an_unchanged_report_is_not_made_again(small, corpus, out):
    first = tokpipe.report(corpus, small, out)
    before = stamps(out)
    assert tokpipe.report(corpus, small, out).equals(first)
    assert stamps(out) == before
    write(corpus / "more.jsonl", make_records(2))
    assert tokpipe.report(corpus, small, out)["documents"].sum() == first["documents"].sum() + 2
