"""The same job on a real Ray cluster."""

import json
import os
import subprocess

from servers import RAY_ENVIRONMENT, comparable, free_ports, freeze_if_working_in, kill_tree, until
from support import COMMAND, ROOT, SAMPLE, cli, contents, make_records, write, write_job

import tokpipe


def test_a_local_cluster_and_an_unreachable_one(small_folder, tmp_path):
    command = ["encode", SAMPLE, "-t", small_folder, "-o", tmp_path, "--no-report", "--executor", "ray"]
    (unused_port,) = free_ports(1)
    assert "cannot be reached" in cli(*command, "--ray-address", f"127.0.0.1:{unused_port}", code=75).stderr
    assert "Ray: 1 node, 1 CPU" in cli(*command, "--workers", 1, env=RAY_ENVIRONMENT).stderr
    assert len(tokpipe.Dataset(tmp_path)) == 60


def test_the_whole_job_gives_the_same_bytes(cluster, tmp_path):
    write(tmp_path / "c/a.jsonl", make_records(2000))
    tokpipe.run(write_job(tmp_path / "local.toml", "c", "local"))
    write_job(tmp_path / "job.toml", "c", "ray")
    assert "Ray: 2 nodes" in cli("run", "job.toml", *cluster.flags, cwd=tmp_path).stderr
    found = comparable(contents(tmp_path / "ray"))
    expected = comparable(contents(tmp_path / "local"))
    assert found.keys() <= expected.keys()
    assert all(found[name] == expected[name] for name in found if "index/" not in name)
    cli("verify", tmp_path / "ray/data", "--reencode", 2, *cluster.flags)


def test_a_mix_in_two_stages_on_a_cluster_and_a_bucket(cluster, s3, tmp_path):
    text = (ROOT / "jobs/mix.toml").read_text().replace('paths = ["', f'paths = ["{ROOT}/jobs/')
    local = tokpipe.run(write(tmp_path / "local.toml", text.replace("../out/mix", "local")))
    job = write(tmp_path / "job.toml", text.replace("../out/mix", "s3://bucket/teams/ours/mix"))
    remote = json.loads(cli("run", job, "--json", *cluster.flags).stdout)
    assert [stage["books"] for stage in remote["export"]] == [stage["books"] for stage in local["export"]]
    stored = s3.contents("bucket/teams/ours/mix")
    for name in ("main/train.bin", "main/val-web.bin", "annealing/train.bin", "report/report.csv"):
        assert stored[name] == (tmp_path / "local" / name).read_bytes()
    assert not [name for name in stored if "scratch/" in name]
    assert [stage["written"] for stage in tokpipe.run(job)["export"]] == [False, False]


def test_a_wrong_token_is_no_reason_to_try_again(cluster, small_folder, tmp_path):
    command = ["encode", SAMPLE, "-t", small_folder, "-o", tmp_path, *cluster.flags]
    assert "RAY_AUTH_TOKEN" in cli(*command, code=2, env={"RAY_AUTH_TOKEN": "0" * 64}).stderr


def test_from_and_to_a_bucket(cluster, s3, small_folder, tmp_path):
    corpus = write(tmp_path / "c/a.jsonl", make_records(900)).parent
    s3.upload(corpus, "bucket/teams/ours/ray")
    settings = ["-t", small_folder, "--shard-size", "90KB"]
    cli("encode", "s3://bucket/teams/ours/ray", "-o", "s3://bucket/teams/ours/by-ray", *settings, *cluster.flags)
    cli("encode", corpus, "-o", tmp_path / "out", *settings)
    assert comparable(s3.contents("bucket/teams/ours/by-ray")) == comparable(contents(tmp_path / "out"))


def test_workers_get_the_credentials_in_a_url(cluster, seaweed, small_folder, tmp_path):
    corpus = write(tmp_path / "c/a.jsonl", make_records(90)).parent
    seaweed.upload(corpus, "bucket/closed/c")  # which the nodes' own key cannot read
    source = seaweed.url("bucket/closed/c")
    cli("encode", source, "-t", small_folder, "-o", "s3://bucket/closed/out", "--no-report", *cluster.flags)
    assert len(tokpipe.Dataset(seaweed.url("bucket/closed/out"))) == 90


def test_a_lost_node_costs_only_its_unfinished_units(cluster, small_folder, tmp_path):
    corpus = write(tmp_path / "a.jsonl", make_records(30_000))
    command = ["encode", corpus, "-t", small_folder, "--shard-size", "60KB", "--no-report", "--json"]
    shards = json.loads(cli(*command, "-o", tmp_path / "local").stdout)["shards"]

    on_cluster = [*COMMAND, *command, "-o", tmp_path / "ray", *cluster.flags]
    run = subprocess.Popen(on_cluster, stderr=subprocess.PIPE, text=True)
    until(lambda: len(os.listdir(tmp_path / "ray/shards")) > shards // 4)
    until(lambda: freeze_if_working_in(cluster.nodes[1], tmp_path))  # a node that dies between two tasks loses none
    until(lambda: len(os.listdir(tmp_path / "ray/shards")) > shards // 2)
    early_inodes = {path: path.stat().st_ino for path in sorted(tmp_path.glob("ray/shards/*"))}
    kill_tree(cluster.nodes[1])
    _, log = run.communicate(timeout=300)

    assert run.returncode == 0, log
    assert "was lost" in log
    assert contents(tmp_path / "ray/shards") == contents(tmp_path / "local/shards")
    written_again = [path for path, inode in early_inodes.items() if path.stat().st_ino != inode]
    assert len(written_again) <= 2


def test_a_node_with_other_versions_is_refused_by_name(cluster, small_folder, tmp_path):
    write(tmp_path / "site/xxhash-1.0.dist-info/METADATA", "Name: xxhash\nVersion: 1.0\n")
    cluster.add_node(PYTHONPATH=f"{tmp_path}/site:{os.environ.get('PYTHONPATH', '')}")
    log = cli("encode", SAMPLE, "-t", small_folder, "-o", tmp_path / "out", *cluster.flags, code=2).stderr
    assert "(127.0.0.1, " in log
    assert "has xxhash 1.0, not" in log
    assert not list(tmp_path.glob("out/shards/*"))
