"""The whole job, from and to a real S3 server."""

import contextlib
import gzip
import json
import random
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import KEY, SCOPED_KEY, SECRET, free_ports, kill_tree, until
from support import COMMAND, cli, contents, jsonl, make_records, refused, write, write_job

import tokpipe
from tokpipe.storage import locks
from tokpipe.storage.locations import location
from tokpipe.storage.output import Output


def results(files):
    """Without what names the place or the time."""
    return {
        name: content
        for name, content in files.items()
        if ".tokpipe" not in name and not name.endswith(("manifest.json", "export.json"))
    }


def upload(s3, folder, prefix):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda item: s3.put(f"{prefix}/{item[0]}", item[1]), contents(folder).items()))


def test_the_whole_job_with_over_a_thousand_objects(s3, tmp_path):
    corpus = write(tmp_path / "c/big.jsonl", make_records(1500, "big")).parent
    write(corpus / "packed.jsonl.gz", gzip.compress(jsonl(make_records(300, "packed")) + b"broken\n"))
    pq.write_table(pa.Table.from_pylist(make_records(900, "row")), corpus / "rows.parquet", 100)
    write(corpus / "_SUCCESS", "")
    for k, record in enumerate(make_records(1050)):
        write(corpus / f"tiny é/{k}.jsonl", [record])
    upload(s3, corpus, "bucket/c")
    tokpipe.run(write_job(tmp_path / "local.toml", corpus, tmp_path / "out"))
    job = write_job(tmp_path / "job.toml", "s3://bucket/c", "s3://bucket/out")
    assert "Input: 1,053 files" in cli("run", job).stderr
    stored = s3.contents("bucket/out")
    assert results(stored) == results(contents(tmp_path / "out")) and not [
        name for name in stored if "scratch/" in name
    ]

    data, local = tokpipe.Dataset("s3://bucket/out/data"), tokpipe.Dataset(tmp_path / "out/data")
    assert data[-1].tolist() == local[-1].tolist() and data.scan().collect().equals(local.scan().collect())
    assert "s3://bucket/c/" in cli("trace", "s3://bucket/out/megatron/train.bin", "--offset", 5).stdout
    again = tokpipe.run(job)
    assert (again["encode"]["shards_written"], again["export"][0]["written"]) == (0, False)


def test_updates_verify_and_repair(s3, small_folder, small):
    small.save("s3://bucket/tokenizer")
    for name in "abc":
        s3.put(f"bucket/u/{name}.jsonl", jsonl(make_records(100, name)))
    command = ["encode", "s3://bucket/u/*.jsonl", "-t", "s3://bucket/tokenizer", "-o", "s3://bucket/u/out", "--json"]
    command += ["--shard-size", "50KB", "--no-report"]
    cli(*command)
    s3.put("bucket/u/b.jsonl", jsonl(make_records(100, "B")))  # of the same size
    s3.files.delete_file("bucket/u/c.jsonl")
    assert json.loads(cli(*command).stdout)["shards_written"] == 1
    data, before = tokpipe.Dataset("s3://bucket/u/out"), s3.contents("bucket/u/out/shards")
    assert (
        data.scan().collect()["id"].to_list() == [f"{tag}{k}" for tag in "aB" for k in range(100)] and len(before) == 2
    )
    s3.put(f"bucket/u/out/shards/{min(before)}", before[min(before)][::-1])
    assert min(before) in cli("verify", "s3://bucket/u/out", code=4).stderr
    cli(*command)
    cli("verify", "s3://bucket/u/out", "--reencode", 1)
    assert (
        s3.contents("bucket/u/out/shards") == before
        and json.loads(cli("gc", "s3://bucket/u/out", "--json").stdout)["removed"] == []
    )
    assert len(tokpipe.report("s3://bucket/u", small, workers=1).filter(documents=0)) == 0  # and its output is no input


class Relay:
    """Passes connections on, and calls back once, in the middle of the first large upload."""

    def __init__(self, port, on_upload):
        self.listener, self.fired = socket.create_server(("127.0.0.1", 0)), threading.Event()
        self._port, self._on_upload = port, on_upload
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self.listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            threading.Thread(target=self._copy, args=(server, client, False), daemon=True).start()
            self._copy(client, server, True)

    def _copy(self, source, sink, watch):
        sent = 0
        with contextlib.suppress(OSError):
            while piece := source.recv(8192):
                sink.sendall(piece)
                sent = len(piece) + (0 if b" HTTP/1.1\r\n" in piece else sent)
                if watch and b"PAR1" not in piece and sent > 60_000 and not self.fired.is_set():
                    self.fired.set()
                    self._on_upload()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("patience", [300, 1])
def test_the_server_goes_away_in_mid_upload(patience, s3, small_folder, tmp_path):
    rng = random.Random(0)
    corpus = write(tmp_path / "c/a.jsonl", [{"text": rng.randbytes(500).hex()} for _ in range(1500)]).parent
    upload(s3, corpus, "bucket/noise")
    settings, out = ["-t", small_folder, "--shard-size", "300KB", "--no-report"], f"bucket/away-{patience}"
    cli("encode", corpus, *settings, "-o", tmp_path / "out")
    relay = Relay(int(s3.endpoint.rpartition(":")[2]), lambda: kill_tree(s3.process))
    command = ["encode", "s3://bucket/noise", *settings, "-o", f"s3://{out}"]
    environment = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.listener.getsockname()[1]}"}
    with ThreadPoolExecutor(1) as pool, relay.listener:
        run = pool.submit(
            cli, *command, env=environment | {"TOKPIPE_RETRY_SECONDS": str(patience)}, code=0 if patience > 1 else 75
        )
        assert relay.fired.wait(120)
        time.sleep(2) if patience > 1 else run.result()
        s3.start()
        run.result()
    cli(*command)
    assert results(s3.contents(out)) == results(contents(tmp_path / "out"))


def test_parts_and_a_kill_on_a_store(s3, small_folder, tmp_path):
    upload(s3, write(tmp_path / "c/a.jsonl", make_records(3000)).parent, "bucket/p")
    settings = ["-t", small_folder, "--shard-size", "60KB", "--no-report", "--workers", 1]
    cli("encode", tmp_path / "c", *settings, "-o", tmp_path / "out")
    command = list(map(str, ["encode", "s3://bucket/p", *settings, "-o", "s3://bucket/parts"]))
    parts = [subprocess.Popen([*COMMAND, *command, "--part", f"{k}/3"]) for k in range(3)]
    until(lambda: any(location("s3://bucket/parts/.tokpipe/receipts").glob("part-0-*")))
    parts[0].kill()
    assert [part.wait() for part in parts][1:] == [0, 0]
    cli(*command)
    assert results(s3.contents("bucket/parts")) == results(contents(tmp_path / "out"))


def test_leases_keep_two_writers_apart(s3, monkeypatch):
    first, second = (Output(location("s3://bucket/leased")) for _ in range(2))
    with (
        first.locked(shared=True),
        second.locked(shared=True),
        refused(75, "Another tokpipe"),
        Output(first.root).locked(),
    ):
        pass
    with first.locked():
        with refused(75, "Another tokpipe"), second.locked(shared=True):
            pass
        monkeypatch.setattr(locks, "EXPIRY", -1)
        with second.locked(), refused(75, "took over"):
            first.write({"late": b"x"})
    assert "late" not in s3.contents("bucket/leased")


def test_no_secret_is_stored_or_shown(seaweed, small_folder):
    seaweed.put("bucket/s/a.jsonl", jsonl(make_records(9)))
    place = f"bucket/{{}}?endpoint_override={seaweed.endpoint}".format
    given = f"s3://{KEY}:{quote(SECRET, safe='')}@"
    done = cli("encode", given + place("s"), "-t", small_folder, "-o", given + place("secret"), "--json")
    wrong = cli("encode", f"s3://{KEY}:wrong-secret-1@" + place("s"), "-t", small_folder, "-o", "x", code=2)
    extra = cli("info", "x", given + place("s"), code=2)
    shown = done.stdout + done.stderr + wrong.stderr + extra.stderr + repr(seaweed.contents("bucket/secret"))
    assert "denied" in wrong.stderr and not any(word in shown for word in (KEY, "secret-0123", "wrong-secret"))


def test_missing_places(s3, small, tmp_path, monkeypatch):
    for url in ("s3://bucket/nothing", "s3://no-bucket/x"):
        with refused(2, "Nothing exists"):
            tokpipe.encode(url, small, tmp_path)
    monkeypatch.setenv("TOKPIPE_RETRY_SECONDS", "1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    with refused(75, "cannot be reached"):
        tokpipe.encode("s3://bucket/c", small, tmp_path)


def test_odd_keys_and_outputs(s3, small):
    s3.put("bucket/odd/q?x=1@a.jsonl", content := jsonl(make_records(9)))
    s3.put("bucket/taken", content)
    assert len(tokpipe.encode("s3://bucket/odd", small, "s3://bucket//odd-out", report=False)) == 9
    cli("verify", "s3://bucket/odd-out", "--reencode", 1)
    for output in ("s3://bucket/taken", "s3://bucket/taken/below"):
        with refused(2, "s3://bucket/taken is an object"):
            tokpipe.encode("s3://bucket/odd", small, output)
    assert s3.files.open_input_file("bucket/taken").read() == content


def test_credentials_for_one_prefix_are_enough(s3, monkeypatch, tmp_path):
    s3.put("bucket/teams/ours/c/a.jsonl", jsonl(make_records(300)))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", SCOPED_KEY)
    job = write_job(tmp_path / "job.toml", "s3://bucket/teams/ours/c", "s3://bucket/teams/ours/out")
    assert tokpipe.run(job)["encode"]["documents"] == 300
    cli(
        "encode",
        "s3://bucket/teams/ours/c",
        "-t",
        "s3://bucket/teams/ours/out/tokenizer",
        "-o",
        "s3://bucket/teams/whole",
    )
    assert json.loads(cli("verify", "s3://bucket/teams/whole", "--json").stdout)["ok"]
    with pytest.raises(tokpipe.TokpipeError, match="denied"):
        tokpipe.run(write_job(tmp_path / "other.toml", "s3://bucket/teams/ours/c", "s3://bucket/teams/theirs/out"))
