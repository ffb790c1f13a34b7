"""How many workers this process may run. Python's own CPU count ignores containers and schedulers."""

import contextlib
import ctypes
import math
import os
from collections.abc import Iterator
from pathlib import Path

from tokpipe.settings import Resources
from tokpipe.settings.fields import MB

MEMORY_PER_WORKER = 600 * MB


def worker_count(resources: Resources, root: Path = Path("/")) -> int:
    if resources.workers:
        return resources.workers
    return max(1, min(cpu_limit(root), memory_limit(root) // MEMORY_PER_WORKER))


def cpu_limit(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += _slurm("SLURM_CPUS_PER_TASK") or _slurm("SLURM_CPUS_ON_NODE")
    for group in _control_groups(root, "cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if quota and quota[0] > 0:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def memory_limit(root: Path = Path("/")) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [mebibytes << 20 for mebibytes in _slurm("SLURM_MEM_PER_NODE")]
    limits += [cpu_limit(root) * mebibytes << 20 for mebibytes in _slurm("SLURM_MEM_PER_CPU")]
    for group in _control_groups(root, "memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def give_back_memory() -> None:
    """glibc keeps what was freed in small blocks, where a large array cannot use it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _slurm(variable: str) -> list[int]:
    value = os.environ.get(variable, "")
    return [int(value)] if value.isdecimal() and int(value) else []


def _numbers(*files: Path) -> list[int]:
    """The numbers in some files; none if one is missing or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, any of which may hold the limit. Both v1 and v2."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / folder for folder in (own, *own.parents))
