"""The CPUs and memory that this process may use. Python's own CPU count ignores containers and schedulers.

`root` is where /proc and /sys are looked for.
"""

import ctypes
import math
import os
from collections.abc import Iterator
from pathlib import Path

from tokpipe.settings import Resources
from tokpipe.settings.sizes import MB

MEMORY_PER_WORKER = 600 * MB
_MEBIBYTE = 1 << 20  # what Slurm counts memory in


def worker_count(resources: Resources, root: Path = Path("/")) -> int:
    """Return the number of workers that was asked for, or else as many as the CPUs and the memory allow."""
    if resources.workers:
        return resources.workers
    fit_in_memory = memory_limit(root) // MEMORY_PER_WORKER
    return max(1, min(cpu_limit(root), fit_in_memory))


def cpu_limit(root: Path = Path("/")) -> int:
    """Return the lowest number of CPUs that the machine, Slurm and the control groups allow."""
    limits = [_cpus_of_process()]
    from_slurm = _slurm_number("SLURM_CPUS_PER_TASK") or _slurm_number("SLURM_CPUS_ON_NODE")
    if from_slurm:
        limits.append(from_slurm)
    for group in _control_groups(root, "cpu"):
        from_group = _cpus_of_group(group)
        if from_group:
            limits.append(from_group)
    return min(limits)


def memory_limit(root: Path = Path("/")) -> int:
    """Return the lowest number of bytes that the machine, Slurm and the control groups allow."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    per_node = _slurm_number("SLURM_MEM_PER_NODE")
    if per_node:
        limits.append(per_node * _MEBIBYTE)
    per_cpu = _slurm_number("SLURM_MEM_PER_CPU")
    if per_cpu:
        limits.append(cpu_limit(root) * per_cpu * _MEBIBYTE)
    for group in _control_groups(root, "memory"):
        limits += _numbers_in(group / "memory.max")  # cgroup v2
        limits += _numbers_in(group / "memory.limit_in_bytes")  # cgroup v1
    return min(limits)


def give_back_memory() -> None:
    """Return freed memory to the system. glibc keeps what was freed in small amounts, where no large array fits."""
    c_library = ctypes.CDLL(None)
    if hasattr(c_library, "malloc_trim"):
        c_library.malloc_trim(0)


def _cpus_of_process() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _cpus_of_group(group: Path) -> int | None:
    """Return the CPUs that a control group's quota of time comes to, if it has one."""
    numbers = _numbers_in(group / "cpu.max")  # cgroup v2
    if not numbers:
        numbers = _numbers_in(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")  # cgroup v1
    if not numbers:
        return None
    quota, period = numbers
    return math.ceil(quota / period) if quota > 0 else None


def _slurm_number(variable: str) -> int | None:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else None


def _numbers_in(*files: Path) -> list[int]:
    """Return the numbers in some files, or none at all if one is missing or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control groups and of those above them, any of which may set a limit."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        is_v2 = not controllers
        if is_v2 or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                yield root / "sys/fs/cgroup" / controllers / folder
