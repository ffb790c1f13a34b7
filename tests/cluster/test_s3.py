"""The whole job, from and to a real S3 server."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
from servers import comparable, free_ports
from support import cli, contents, jsonl, make_records, refused, write, write_job

import tokpipe


def write_mixed_corpus(folder):
    """Write over a thousand files: large and tiny, of three formats, with one bad record."""
    write(folder / "big.jsonl", make_records(1500, "big"))
    write(folder / "packed.jsonl.gz", gzip.compress(jsonl(make_records(300, "packed")) + b"broken\n"))
    pq.write_table(pa.Table.from_pylist(make_records(900, "row")), folder / "rows.parquet", row_group_size=100)
    write(folder / "_SUCCESS", "")
    for number, record in enumerate(make_records(1050)):
        write(folder / f"tiny é/{number}.jsonl", [record])
    return folder


def test_the_whole_job_with_over_a_thousand_objects(s3, tmp_path):
    corpus = write_mixed_corpus(tmp_path / "c")
    s3.upload(corpus, "bucket/c")
    tokpipe.run(write_job(tmp_path / "local.toml", corpus, tmp_path / "out"))
    job = write_job(tmp_path / "job.toml", "s3://bucket/c", "s3://bucket/out")
    assert "Input: 1,053 files" in cli("run", job).stderr
    stored = s3.contents("bucket/out")
    assert comparable(stored) == comparable(contents(tmp_path / "out"))
    assert not [name for name in stored if "scratch/" in name]

    remote = tokpipe.Dataset("s3://bucket/out/data")
    local = tokpipe.Dataset(tmp_path / "out/data")
    assert remote[-1].tolist() == local[-1].tolist()
    assert remote.scan().collect().equals(local.scan().collect())
    assert "s3://bucket/c/" in cli("trace", "s3://bucket/out/megatron/train.bin", "--offset", 5).stdout

    again = tokpipe.run(job)
    assert again["encode"]["shards_written"] == 0
    assert again["export"][0]["written"] is False


def test_updates_verify_and_repair(s3, small):
    small.save("s3://bucket/tokenizer")
    for name in "abc":
        s3.put(f"bucket/u/{name}.jsonl", jsonl(make_records(100, name)))
    dataset = "s3://bucket/u/out"
    command = ["encode", "s3://bucket/u/*.jsonl", "-t", "s3://bucket/tokenizer", "-o", dataset, "--json"]
    command += ["--shard-size", "50KB", "--no-report"]
    cli(*command)

    s3.put("bucket/u/b.jsonl", jsonl(make_records(100, "B")))  # of the same size
    s3.files.delete_file("bucket/u/c.jsonl")
    assert json.loads(cli(*command).stdout)["shards_written"] == 1
    ids = tokpipe.Dataset(dataset).scan().collect()["id"].to_list()
    assert ids == [f"{tag}{k}" for tag in "aB" for k in range(100)]
    shards = s3.contents("bucket/u/out/shards")
    assert len(shards) == 2

    damaged = min(shards)
    s3.put(f"bucket/u/out/shards/{damaged}", shards[damaged][::-1])
    assert damaged in cli("verify", dataset, code=4).stderr
    cli(*command)
    cli("verify", dataset, "--reencode", 1)
    assert s3.contents("bucket/u/out/shards") == shards
    assert json.loads(cli("gc", dataset, "--json").stdout)["removed"] == []

    # The dataset lies inside the corpus's folder, and is no input.
    assert len(tokpipe.report("s3://bucket/u", small, workers=1).filter(documents=0)) == 0


def test_a_report_spares_the_rejections_of_a_dataset(s3, small):
    s3.put("bucket/spared/bad.jsonl", jsonl(make_records(9)) + b"broken\n")
    s3.put("bucket/spared/good.jsonl", jsonl(make_records(9)))
    output = "s3://bucket/spared/out"
    tokpipe.encode("s3://bucket/spared/bad.jsonl", small, output, on_error="skip", report=False)
    before = s3.contents("bucket/spared/out")["rejected.jsonl"]
    tokpipe.report("s3://bucket/spared/good.jsonl", small, output, workers=1)
    assert s3.contents("bucket/spared/out")["rejected.jsonl"] == before


def test_missing_places(s3, small, tmp_path, monkeypatch):
    for url in ("s3://bucket/nothing", "s3://no-bucket/x"):
        with refused(2, "Nothing exists"):
            tokpipe.encode(url, small, tmp_path)
    (unused_port,) = free_ports(1)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unused_port}")
    monkeypatch.setenv("TOKPIPE_RETRY_SECONDS", "1")
    with refused(75, "cannot be reached"):
        tokpipe.encode("s3://bucket/c", small, tmp_path)


def test_odd_keys_and_outputs(s3, small):
    content = jsonl(make_records(9))
    s3.put("bucket/odd/q?x=1@a.jsonl", content)
    s3.put("bucket/taken", content)
    assert len(tokpipe.encode("s3://bucket/odd", small, "s3://bucket//odd-out", report=False)) == 9
    cli("verify", "s3://bucket/odd-out", "--reencode", 1)
    for output in ("s3://bucket/taken", "s3://bucket/taken/below"):
        with refused(2, "s3://bucket/taken is an object"):
            tokpipe.encode("s3://bucket/odd", small, output)
    assert s3.files.open_input_file("bucket/taken").read() == content
