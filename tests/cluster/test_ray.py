"""The same job on a real Ray cluster."""

import json
import os
import subprocess

from servers import RAY_ENVIRONMENT, free_ports, kill_tree, until
from support import COMMAND, SAMPLE, cli, contents, make_records, write, write_job
from test_s3 import results, upload

import tokpipe


def on(cluster):
    return "--executor", "ray", "--ray-address", cluster.address


def test_a_local_cluster_and_an_unreachable_one(small_folder, tmp_path):
    command = ["encode", SAMPLE, "-t", small_folder, "-o", tmp_path, "--no-report", "--executor", "ray"]
    assert "cannot be reached" in cli(*command, "--ray-address", f"127.0.0.1:{free_ports(1)[0]}", code=75).stderr
    assert (
        "Ray: 1 node, 1 CPU" in cli(*command, "--workers", 1, env=RAY_ENVIRONMENT).stderr
        and len(tokpipe.Dataset(tmp_path)) == 60
    )


def test_the_whole_job_gives_the_same_bytes(cluster, tmp_path):
    write(tmp_path / "c/a.jsonl", make_records(2000))
    tokpipe.run(write_job(tmp_path / "local.toml", "c", "local"))
    write_job(tmp_path / "job.toml", "c", "ray")
    assert "Ray: 2 nodes" in cli("run", "job.toml", *on(cluster), cwd=tmp_path).stderr
    found, expected = (results(contents(tmp_path / name)) for name in ("ray", "local"))
    assert found.keys() <= expected.keys() and all(
        found[name] == expected[name] for name in found if "index/" not in name
    )
    cli("verify", tmp_path / "ray/data", "--reencode", 2, *on(cluster))


def test_a_wrong_token_is_no_reason_to_try_again(cluster, small_folder, tmp_path):
    done = cli(
        "encode", SAMPLE, "-t", small_folder, "-o", tmp_path, *on(cluster), code=2, env={"RAY_AUTH_TOKEN": "0" * 64}
    )
    assert "RAY_AUTH_TOKEN" in done.stderr


def test_from_and_to_a_bucket(cluster, s3, small_folder, tmp_path):
    upload(s3, write(tmp_path / "c/a.jsonl", make_records(900)).parent, "bucket/ray")
    settings = ["-t", small_folder, "--shard-size", "90KB"]
    cli("encode", "s3://bucket/ray", "-o", "s3://bucket/by-ray", *settings, *on(cluster))
    cli("encode", tmp_path / "c", "-o", tmp_path / "out", *settings)
    assert results(s3.contents("bucket/by-ray")) == results(contents(tmp_path / "out"))


def test_a_lost_node_costs_only_its_unfinished_units(cluster, small_folder, tmp_path):
    command = ["encode", write(tmp_path / "a.jsonl", make_records(30_000)), "-t", small_folder, "--shard-size", "60KB"]
    command = [*map(str, command), "--no-report", "--json", "-o"]
    shards = json.loads(cli(*command, tmp_path / "local").stdout)["shards"]
    run = subprocess.Popen([*COMMAND, *command, tmp_path / "ray", *on(cluster)], stderr=subprocess.PIPE, text=True)
    until(lambda: len(os.listdir(tmp_path / "ray/shards")) > shards // 2)
    early = {path: path.stat().st_ino for path in sorted(tmp_path.glob("ray/shards/*"))}
    kill_tree(cluster.nodes[1])
    log = run.communicate(timeout=300)[1]
    assert run.returncode == 0 and "was lost" in log, log
    assert contents(tmp_path / "ray/shards") == contents(tmp_path / "local/shards")
    assert sum(path.stat().st_ino != inode for path, inode in early.items()) <= 2


def test_a_node_with_other_versions_is_refused_by_name(cluster, small_folder, tmp_path):
    write(tmp_path / "site/xxhash-1.0.dist-info/METADATA", "Name: xxhash\nVersion: 1.0\n")
    cluster.add_node(PYTHONPATH=f"{tmp_path}/site:{os.environ.get('PYTHONPATH', '')}")
    done = cli("encode", SAMPLE, "-t", small_folder, "-o", tmp_path / "out", *on(cluster), code=2)
    assert (
        "(127.0.0.1, " in done.stderr
        and "has xxhash 1.0, not" in done.stderr
        and not list(tmp_path.glob("out/shards/*"))
    )
