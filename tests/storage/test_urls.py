"""How a URL is read, and the URLs that fsspec opens."""

import contextlib
import functools
import http.server
import json
import threading

import pytest
from support import SAMPLE, cli, make_records, manifest, stored, write

from tokpipe.settings.access import access_to
from tokpipe.settings.urls import hide_credentials


@contextlib.contextmanager
def web_server(handler):
    """Serve on loopback, and yield the server's URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("given", "text", "user", "query"),
    [
        ("s3://key:se/cret@bucket/a@b?region=x", "s3://bucket/a@b", "key:se/cret", "region=x"),
        ("s3://key:se@cret@bucket//a?.jsonl", "s3://bucket/a?.jsonl", "key:se@cret", ""),
        ("http://127.0.0.1:8/data@v1/a?auth.token=x", "http://127.0.0.1:8/data@v1/a", "", "auth.token=x"),
        ("http://me:pw@127.0.0.1/a?bare", "http://127.0.0.1/a", "me:pw", "bare"),
        ("hf://datasets/a/b@main/c", "hf://datasets/a/b@main/c", "", ""),
    ],
)
def test_what_is_taken_out_of_a_url(given, text, user, query):
    url = hide_credentials(given)
    access = access_to(url)
    assert (url, access.user, access.query) == (text, user, query)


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
    nowhere = {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "TOKPIPE_RETRY_SECONDS": "0"}  # should one be tried after all
    shown = cli(*arguments, code=2, env=nowhere).stderr
    assert message in shown
    assert "secret" not in shown


@pytest.mark.parametrize("scheme", ["local", "file"])
def test_urls_for_input_tokenizer_and_output(scheme, small_folder, tmp_path):
    records = make_records(300)
    write(tmp_path / "c/deep/a.jsonl", records)
    root = f"{scheme}://{tmp_path}"
    command = ["encode", f"{root}/c", "-t", f"{scheme}://{small_folder}", "-o", f"{root}/out", "--no-report", "--json"]
    assert json.loads(cli(*command).stdout)["shards_written"] == 1
    assert json.loads(cli(*command).stdout)["shards_written"] == 0
    assert stored(tmp_path / "out") == records


def test_an_unknown_scheme_is_refused():
    assert "cannot be opened" in cli("info", "nope://x/y", code=2).stderr


def test_a_file_on_the_web_beside_one_on_disk(small_folder, tmp_path):
    on_web = make_records(50, "a")
    on_disk = make_records(5, "b")
    write(tmp_path / "web/a.jsonl", on_web)
    local = write(tmp_path / "b.jsonl", on_disk)
    with web_server(functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "web")) as site:
        url = f"{site}/a.jsonl?token=very-secret-token"
        cli("encode", url, local, "-t", small_folder, "-o", tmp_path / "out", "--no-report")
    assert stored(tmp_path / "out") == on_disk + on_web
    assert "very-secret" not in json.dumps(manifest(tmp_path / "out"))


def test_a_token_in_an_input_list_reaches_the_workers(small_folder, tmp_path):
    class WantsToken(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.path.endswith("?token=very-secret-token"):
                return super().send_head()
            return self.send_error(403)

    records = make_records(50)
    write(tmp_path / "web/a.jsonl", records)
    with web_server(functools.partial(WantsToken, directory=tmp_path / "web")) as site:
        inputs = write(tmp_path / "inputs.txt", f"{site}/a.jsonl?token=very-secret-token\n")
        cli("encode", "--input-list", inputs, "-t", small_folder, "-o", tmp_path / "out", "--no-report")
    assert stored(tmp_path / "out") == records


def test_a_failing_web_server_is_tried_again(small_folder, tmp_path):
    class Failing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    with web_server(Failing) as site:
        command = ["encode", f"{site}/a.jsonl", "-t", small_folder, "-o", tmp_path]
        assert "503" in cli(*command, code=75, env={"TOKPIPE_RETRY_SECONDS": "1"}).stderr
        assert "not a number" in cli(*command, code=2, env={"TOKPIPE_RETRY_SECONDS": "2m"}).stderr
