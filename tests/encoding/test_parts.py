"""Scheduler arrays, and URLs that fsspec opens."""

import functools
import http.server
import json
import subprocess
import threading
import time

import pytest
from support import COMMAND, SAMPLE, cli, contents, make_records, manifest, refused, stored, write, write_job

import tokpipe
from tokpipe.settings import urls
from tokpipe.storage.output import Output


def test_four_parts_with_one_started_twice_and_one_killed(small_folder, tmp_path):
    command = ["encode", write(tmp_path / "a.jsonl", make_records(20_000)), "-t", small_folder, "--shard-size", "60KB"]
    command, out = list(map(str, [*command, "--no-report", "--workers", 1, "--json", "-o"])), tmp_path / "out"
    shards = json.loads(cli(*command, tmp_path / "whole").stdout)["shards"]
    parts = [subprocess.Popen([*COMMAND, *command, out, "--part", f"{k}/4"]) for k in (3, 1, 0, 1, 2)]
    while not list(out.glob(".tokpipe/receipts/part-3-*")) and parts[0].poll() is None:
        time.sleep(0.005)
    parts[0].kill()
    assert [part.wait() for part in parts] == [-9, 0, 0, 0, 0] and not (out / "manifest.json").exists()
    assert json.loads(cli(*command, out, "--part", "2/4").stdout)["shards_written"] == 0
    assert 0 < json.loads(cli(*command, out).stdout)["shards_written"] <= shards // 4 + 1
    assert contents(out / "shards") == contents(tmp_path / "whole/shards") and manifest(out) == manifest(
        tmp_path / "whole"
    )


def test_parts_agree_on_one_plan_while_the_corpus_changes(small, tmp_path, caplog):
    for name in "bcd":
        write(tmp_path / f"c/{name}.jsonl", make_records(90, name))
    encode = functools.partial(tokpipe.encode, tmp_path / "c", small, tmp_path / "out", shard_size="40KB", report=False)
    first = encode(part="1/2")
    write(tmp_path / "c/a.jsonl", make_records(9, "a"))
    assert first["documents"] + encode(part=(0, 2))["documents"] == 270 and "has changed since" in caplog.text
    write(tmp_path / "c/c.jsonl", make_records(5, "C"))
    encode()
    expected = [*make_records(9, "a"), *make_records(90, "b"), *make_records(5, "C"), *make_records(90, "d")]
    assert sorted(stored(tmp_path / "out"), key=str) == sorted(expected, key=str)


def test_parts_do_not_run_beside_a_whole_run(small_folder, tmp_path):
    command = ["encode", write(tmp_path / "a.txt", "a"), "-t", small_folder, "-o", tmp_path / "out"]
    with Output(tmp_path / "out").locked():
        cli(*command, "--part", "0/2", code=75)
    with Output(tmp_path / "out").locked(shared=True):
        cli(*command, code=75)
        cli(*command, "--part", "0/2")
    cli(*command, "--part", "2/2", code=2)


def test_a_job_in_parts(tmp_path):
    write(tmp_path / "c/a.jsonl", make_records(2000))
    job = write_job(tmp_path / "job.toml", "c", "out")
    with refused(2, "--train-only"):
        tokpipe.run(job, part="0/2")
    assert list(tokpipe.run(job, train_only=True)) == ["train"]
    assert all(list(tokpipe.run(job, part=f"{k}/2")) == ["train", "encode"] for k in range(2))
    last = tokpipe.run(job)
    assert (last["encode"]["shards_written"], last["export"][0]["train"]["documents"]) == (0, 2000)


@pytest.mark.parametrize("scheme", ["local", "file"])
def test_urls_for_input_tokenizer_and_output(scheme, small_folder, tmp_path):
    records = make_records(300)
    write(tmp_path / "c/deep/a.jsonl", records)
    command = [
        "encode",
        f"{scheme}://{tmp_path}/c",
        "-t",
        f"{scheme}://{small_folder}",
        "-o",
        f"{scheme}://{tmp_path}/out",
    ]
    assert [json.loads(cli(*command, "--no-report", "--json").stdout)["shards_written"] for _ in range(2)] == [1, 0]
    assert stored(tmp_path / "out") == records
    assert "cannot be opened" in cli("info", "nope://x/y", code=2).stderr


def test_a_file_on_the_web_beside_one_on_disk(small_folder, tmp_path):
    write(tmp_path / "web/a.jsonl", make_records(50, "a"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "web")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, local = f"http://127.0.0.1:{server.server_port}/a.jsonl", write(tmp_path / "b.jsonl", make_records(5, "b"))
        cli(
            "encode", f"{url}?token=very-secret-token", local, "-t", small_folder, "-o", tmp_path / "out", "--no-report"
        )
        server.shutdown()
    assert stored(tmp_path / "out") == make_records(5, "b") + make_records(50, "a")
    assert "very-secret" not in json.dumps(manifest(tmp_path / "out"))


@pytest.mark.parametrize(
    ("given", "url", "access"),
    [
        ("s3://key:se/cret@bucket/a@b?region=x", "s3://bucket/a@b", ("key:se/cret", "region=x")),
        ("s3://key:se@cret@bucket//a?.jsonl", "s3://bucket/a?.jsonl", ("key:se@cret", "")),
        ("http://127.0.0.1:8/data@v1/a?auth.token=x", "http://127.0.0.1:8/data@v1/a", ("", "auth.token=x")),
        ("http://me:pw@127.0.0.1/a?bare", "http://127.0.0.1/a", ("me:pw", "bare")),
        ("hf://datasets/a/b@main/c", "hf://datasets/a/b@main/c", ("", "")),
    ],
)
def test_what_is_set_aside(given, url, access, monkeypatch):
    monkeypatch.setattr(urls, "known", {})
    assert (urls.set_aside(given), urls.access_to(url)) == (url, access)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "s3://key:secret@bucket/job.toml"], "must be local"),
        (["info", "s3:/key:secret@bucket/c"], "scheme://"),
        (["info", "simplecache::s3://key:secret@bucket/c"], "scheme://"),
        (["export", "s3://bucket/a?region=a", "-o", "s3://bucket/b?region=b", "--format", "llmc"], "given twice"),
        (["train", SAMPLE, "-o", "memory://out", "--vocab-size", 300], "lose it"),
    ],
)
def test_urls_that_cannot_be_meant(arguments, message):
    shown = cli(*arguments, code=2).stderr
    assert message in shown and "secret" not in shown


def test_a_failing_web_server_is_tried_again(small_folder, tmp_path):
    class Failing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ["encode", f"http://127.0.0.1:{server.server_port}/a.jsonl", "-t", small_folder, "-o", tmp_path]
        assert "503" in cli(*command, code=75, env={"TOKPIPE_RETRY_SECONDS": "1"}).stderr
        assert "not a number" in cli(*command, code=2, env={"TOKPIPE_RETRY_SECONDS": "2m"}).stderr
        server.shutdown()
