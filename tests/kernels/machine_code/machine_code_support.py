"""Using a small kernel in a new process, of the checkout or of a copy that a test may change."""

import os
import shutil
import sys

from support import ROOT, call

from tokpipe.kernels.machine_code.files import CodeFile
from tokpipe.kernels.machine_code.variants import chosen_variant

MODULE = "tokpipe.kernels.count.characters"
COUNT_CHARACTERS = f"""
import numpy as np
from {MODULE} import count_characters
counts = np.zeros(1, np.int64)
count_characters(np.frombuffer("naïve".encode(), np.uint8), np.array([0, 6]), counts)
print(*counts)
"""
USE_A_KERNEL = [sys.executable, "-c", COUNT_CHARACTERS]
NOTICE = "Compiling kernels"


def environment(cache, **more):
    return os.environ | {"TOKPIPE_CACHE_DIR": str(cache)} | more


def messages_of_a_run(variables, cwd=None, count=5):
    """Use the kernel, check its result, and return what is printed to stderr."""
    done = call(*USE_A_KERNEL, env=variables, cwd=cwd)
    assert done.stdout == f"{count}\n"
    return done.stderr


def copy_package(folder):
    """Copy the package, which a process that runs in the folder then imports. Return its kernels' folder."""
    shutil.copytree(ROOT / "tokpipe", folder / "tokpipe", ignore=shutil.ignore_patterns("__pycache__"))
    return folder / "tokpipe/kernels"


def prebuilt_file(kernels):
    return kernels / "prebuilt" / CodeFile(MODULE, chosen_variant()).place
