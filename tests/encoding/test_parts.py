"""--part I/N, as the tasks of a scheduler's array use it."""

import functools
import json
import signal
import subprocess
import time

from support import COMMAND, cli, contents, make_records, manifest, refused, stored, write, write_job

import tokpipe
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner


def test_four_parts_with_one_started_twice_and_one_killed(small_folder, out, tmp_path):
    source = write(tmp_path / "a.jsonl", make_records(20_000))
    command = f"encode {source} -t {small_folder} --shard-size 60KB --no-report --workers 1 --json".split()

    def summary(*more):
        return json.loads(cli(*command, *more).stdout)

    whole = tmp_path / "whole"
    shards = summary("-o", whole)["shards"]
    killed, *others = [
        subprocess.Popen([*COMMAND, *command, "-o", out, "--part", f"{number}/4"]) for number in (3, 1, 0, 1, 2)
    ]
    while not list(out.glob(".tokpipe/receipts/part-3-*")) and killed.poll() is None:
        time.sleep(0.005)
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    assert [process.wait() for process in others] == [0, 0, 0, 0]
    assert not (out / "manifest.json").exists()

    assert summary("-o", out, "--part", "2/4")["shards_written"] == 0
    assert 0 < summary("-o", out)["shards_written"] <= shards // 4 + 1
    assert contents(out / "shards") == contents(whole / "shards")
    assert manifest(out) == manifest(whole)


def test_parts_agree_on_one_plan_while_the_corpus_changes(small, out, tmp_path, caplog):
    corpus = tmp_path / "corpus"
    for name in "bcd":
        write(corpus / f"{name}.jsonl", make_records(90, name))
    encode = functools.partial(tokpipe.encode, corpus, small, out, shard_size="40KB", report=False)
    first = encode(part="1/2")
    write(corpus / "a.jsonl", make_records(9, "a"))
    second = encode(part=(0, 2))
    assert first["documents"] + second["documents"] == 270
    assert "has changed since" in caplog.text

    write(corpus / "c.jsonl", make_records(5, "C"))
    encode()
    expected = [*make_records(9, "a"), *make_records(90, "b"), *make_records(5, "C"), *make_records(90, "d")]
    assert sorted(stored(out), key=str) == sorted(expected, key=str)


def test_parts_do_not_run_beside_a_whole_run(small_folder, out, tmp_path):
    command = ["encode", write(tmp_path / "a.txt", "a"), "-t", small_folder, "-o", out]
    with Output(out, Owner.DATASET).locked():
        cli(*command, "--part", "0/2", code=75)
    with Output(out, Owner.DATASET).locked(shared=True):
        cli(*command, code=75)
        cli(*command, "--part", "0/2")
    cli(*command, "--part", "2/2", code=2)


def test_a_job_in_parts(tmp_path):
    write(tmp_path / "corpus/a.jsonl", make_records(2000))
    job = write_job(tmp_path / "job.toml", "corpus", "out")
    with refused(2, "--train-only"):
        tokpipe.run(job, part="0/2")
    assert list(tokpipe.run(job, train_only=True)) == ["train"]
    assert list(tokpipe.run(job, part="0/2")) == ["train", "encode"]
    assert list(tokpipe.run(job, part="1/2")) == ["train", "encode"]
    last = tokpipe.run(job)
    assert last["encode"]["shards_written"] == 0
    assert last["export"][0]["train"]["documents"] == 2000


def test_a_part_counts_the_changed_files_and_not_their_units(small, tmp_path, caplog):
    corpus = write(tmp_path / "c/a.jsonl", make_records(600))
    settings = {"shard_size": "20KB"}
    assert tokpipe.encode(corpus.parent, small, tmp_path / "d", part="0/2", **settings)["shards_written"] > 1
    write(corpus, make_records(601))
    tokpipe.encode(corpus.parent, small, tmp_path / "d", part="1/2", **settings)
    assert "will encode 1 file: a.jsonl" in caplog.text
