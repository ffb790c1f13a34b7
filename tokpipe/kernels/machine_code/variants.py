"""The CPUs that machine code is built for, and which of those this process uses."""

import functools
import hashlib
import os
from typing import NamedTuple

from tokpipe.errors import UsageError

VARIANT_VARIABLE = "TOKPIPE_KERNELS"
BOUNDS_CHECK_VARIABLE = "NUMBA_BOUNDSCHECK"
NATIVE = "native"


class Variant(NamedTuple):
    """What machine code is compiled for, in LLVM's terms."""

    name: str
    triple: str
    cpu: str
    features: tuple[str, ...]  # that a CPU must have to run it
    checks_bounds: bool = False

    @property
    def folder_name(self) -> str:
        """A name that no other variant has, also where different machines share a cache."""
        name = self.name
        if name == NATIVE:
            name += "-" + hashlib.sha256(repr(self).encode()).hexdigest()[:16]
        return f"{name}-checked" if self.checks_bounds else name


# The levels of the x86-64 psABI. LLVM reports a feature only if the operating system supports it too.
_LEVEL_2 = ("cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3")
_LEVEL_3 = (*_LEVEL_2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_LEVEL_4 = (*_LEVEL_3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl")

PREBUILT = (  # the best first
    Variant("avx512", "x86_64-unknown-linux-gnu", "x86-64-v4", _LEVEL_4),
    Variant("avx2", "x86_64-unknown-linux-gnu", "x86-64-v3", _LEVEL_3),
    Variant("baseline", "x86_64-unknown-linux-gnu", "x86-64", ()),
    Variant("aarch64", "aarch64-unknown-linux-gnu", "generic", ()),
)


def this_machine() -> Variant:
    """Return the variant that is for exactly this CPU and operating system."""
    import llvmlite.binding as llvm  # slow to import, and a run may call no kernel

    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list them on every platform
        features = {}
    present = tuple(sorted(name for name, is_present in features.items() if is_present))
    # A virtual machine may hide features that its CPU's name implies, so the name is not used.
    return Variant(NATIVE, llvm.get_process_triple(), "generic", present)


def prebuilt_for_platform(triple: str) -> list[Variant]:
    """Return the prebuilt variants for an architecture and operating system, whatever the CPU."""
    architecture, *system = triple.split("-")
    if "linux" not in system:
        return []
    return [variant for variant in PREBUILT if variant.triple.startswith(f"{architecture}-")]


def runnable_on(machine: Variant) -> list[Variant]:
    """Return the variants that a machine can run, the one to prefer first. The last is the machine's own."""
    present = set(machine.features)
    prebuilt = [variant for variant in prebuilt_for_platform(machine.triple) if present.issuperset(variant.features)]
    return [*prebuilt, machine]


@functools.cache
def chosen_variant() -> Variant:
    """Return the variant that this process uses: the best that it can run, unless the environment names one."""
    runnable = {variant.name: variant for variant in runnable_on(this_machine())}
    name = os.environ.get(VARIANT_VARIABLE) or next(iter(runnable))
    if name not in runnable:
        raise UsageError(
            f"{VARIANT_VARIABLE} is {name!r}, but this machine can run only {', '.join(runnable)}. "
            "Name one of those, or unset it."
        )
    checks_bounds = os.environ.get(BOUNDS_CHECK_VARIABLE, "0") not in ("", "0")
    return runnable[name]._replace(checks_bounds=checks_bounds)
