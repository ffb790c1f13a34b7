"""Kills, signals, locks and full disks."""

import contextlib
import gzip
import os
import resource
import runpy
import signal
import subprocess
import time

import psutil
import pytest
from support import COMMAND, ROOT, cli, contents, jsonl, make_records, manifest, refused, stamps, stored, write

import tokpipe
from tokpipe.dataset.state.receipts import Receipts
from tokpipe.encoding.block import EncodeBlock
from tokpipe.settings import Resources
from tokpipe.storage.output import Output
from tokpipe.workers import limits


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write(folder / "a.jsonl", jsonl(make_records(15_000, "a")) + b"broken\n")
    write(folder / "b.jsonl.gz", gzip.compress(jsonl(make_records(25_000, "b")), 1))
    for k in range(50):
        write(folder / f"tiny/{k}.txt", f"file {k}")
    return folder


@pytest.fixture
def arguments(corpus, small_folder):
    return f"{corpus} -t {small_folder} --shard-size 100KB --workers 2 --on-error skip --no-report".split()


@contextlib.contextmanager
def midway(arguments, out):
    """A run that has a receipt for a shard, and is paused."""
    with psutil.Popen([*COMMAND, "encode", *arguments, "-o", out], stderr=subprocess.PIPE, process_group=0) as process:
        try:
            while not list(out.glob(".tokpipe/receipts/*.parquet.json")):
                assert process.poll() is None
                time.sleep(0.002)
            process.suspend()
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def test_killed_at_random_and_rerun_it_gives_the_same_bytes(arguments, tmp_path):
    kills = runpy.run_path(ROOT / "scripts/fault_test.py")["fault_test"](arguments, 6, 0, tmp_path)
    assert kills["rounds"] == 6 and kills["parent"] + kills["worker"] >= 6


@pytest.mark.parametrize("update", [False, True])
def test_a_crash_at_every_step_of_publishing(update, small, tmp_path, monkeypatch):
    def crashing(original):
        def call(*arguments, **options):
            if os.getpid() == parent and next(steps, None) is None:
                raise KeyboardInterrupt
            return original(*arguments, **options)

        return call

    parent, step = os.getpid(), 0
    while True:
        corpus, out = tmp_path / f"c{step}", tmp_path / f"o{step}"
        if update:
            tokpipe.encode(
                write(corpus / "a.jsonl", make_records(9, "old")).parent, small, out, report=False, shard_size="2KB"
            )
        write(corpus / "a.jsonl", make_records(10))
        steps = iter(range(step))
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(os, "replace", crashing(os.replace))
            patch.setattr(os, "unlink", crashing(os.unlink))
            tokpipe.encode(corpus, small, out, report=False, shard_size="2KB")
            break
        if update:
            assert len(list(tokpipe.Dataset(out))) in (9, 10)
        tokpipe.encode(corpus, small, out, report=False, shard_size="2KB")
        assert stored(out) == make_records(10)
        step += 1
    assert step > 10


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_ends_the_run_with_75_and_keeps_its_shards(number, arguments, tmp_path):
    with midway(arguments, tmp_path) as process:
        receipts = [tmp_path / "shards" / path.stem for path in tmp_path.glob(".tokpipe/receipts/*.parquet.json")]
        os.killpg(process.pid, number)
        process.resume()
        log = process.communicate(timeout=60)[1]
    assert process.returncode == 75 and b"Interrupted" in log and b"Traceback" not in log
    before = stamps(tmp_path)
    assert not (tmp_path / "manifest.json").exists()
    cli("encode", *arguments, "-o", tmp_path)
    assert all(stamps(tmp_path)[path] == before[path] for path in receipts)
    assert manifest(tmp_path)["totals"]["documents"] == 40_050


def test_one_writer_at_a_time_and_the_lock_dies_with_its_owner(arguments, tmp_path):
    with midway(arguments, tmp_path) as process:
        assert "Another tokpipe is writing" in cli("encode", *arguments, "-o", tmp_path, code=75).stderr
        cli("gc", tmp_path, code=75)
        workers = process.children()
        process.kill()
        process.communicate(timeout=60)  # ends only when the workers, which share the pipe, are gone
    assert workers
    junk = write(tmp_path / ".tokpipe/scratch/half-a-shard", b"PAR1")
    cli("verify", tmp_path, code=4)
    assert "half-a-shard" in cli("gc", tmp_path, "--dry-run").stderr and junk.exists()
    cli("gc", tmp_path)
    assert not junk.exists() and os.listdir(tmp_path / "shards")
    cli("gc", tmp_path, "--unfinished")
    assert not os.listdir(tmp_path / "shards")
    cli("encode", *arguments, "-o", tmp_path)
    cli("verify", tmp_path)


def test_threads_of_one_process_are_locked_out_too(small, corpus, tmp_path):
    with Output(tmp_path).locked(), refused(75, "Another tokpipe"):
        tokpipe.encode(corpus, small, tmp_path)


def test_a_unit_that_kills_every_worker_ends_the_run(small, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(EncodeBlock, "__call__", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with refused(75, "signal 9", "--workers"):
        tokpipe.encode(corpus / "tiny", small, tmp_path)


@pytest.mark.parametrize("room", [100, 20_000])
def test_a_full_disk_leaves_the_last_dataset_readable(room, small_folder, tmp_path):
    corpus, out = write(tmp_path / "c/a.jsonl", make_records(20)).parent, tmp_path / "out"
    command = ["encode", corpus, "-t", small_folder, "-o", out]
    cli(*command)
    before = contents(out)
    write(corpus / "a.jsonl", make_records(20_000))
    done = cli(*command, code=75, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "Free some space" in done.stderr and before.items() <= contents(out).items()
    assert len(list(tokpipe.Dataset(out))) == 20 and not os.listdir(out / ".tokpipe/scratch")
    cli(*command)
    assert len(tokpipe.Dataset(out)) == 20_000


@pytest.mark.parametrize(
    ("files", "environment", "expected"),
    [
        ({}, {}, 16),
        ({"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, {}, 3),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, {}, 2),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, {}, 16),
        ({"a/b/memory.max": "2500000000"}, {}, 4),
        ({"memory/memory.limit_in_bytes": "100000000"}, {}, 1),
        ({}, {"SLURM_CPUS_PER_TASK": "5", "SLURM_CPUS_ON_NODE": "10"}, 5),
        ({}, {"SLURM_MEM_PER_NODE": "4000"}, 6),
    ],
)
def test_workers_follow_cpu_and_memory_limits(files, environment, expected, tmp_path, monkeypatch):
    write(tmp_path / "proc/self/cgroup", "0::/a/b\n3:cpu,cpuacct:/job\n4:memory:/job\n")
    for name, content in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, content)
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 1 << 20)
    assert limits.worker_count(Resources(), tmp_path) == expected
    assert limits.worker_count(Resources(workers=7), tmp_path) == 7
