"""The number of workers follows the limits of containers and schedulers."""

import os

import pytest
from support import write

from tokpipe.settings import Resources
from tokpipe.workers import limits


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
        ({}, {"SLURM_MEM_PER_CPU": "100"}, 2),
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
