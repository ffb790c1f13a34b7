"""Running the kernels' tests again with every access checked against the bounds of its array."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

from tokpipe.kernels.jit import kernel
from tokpipe.kernels.simd import VECTOR, between

TESTS = ROOT / "tests"
RUN_AGAIN = [
    TESTS / "kernels",
    TESTS / "corpus" / "test_reader_fuzz.py",
    TESTS / "tokenizer" / "test_tokenizer_features.py",
]
LEFT_OUT = TESTS / "kernels" / "test_kernel_cache.py"  # it is about compiling, and not about what the kernels do


@kernel
def zeros_after_first_byte(text):
    return between(text, 1, 0, 0)


def check_that_a_vector_is_checked_over_its_width():
    all_bits = -1
    assert zeros_after_first_byte(np.zeros(VECTOR + 1, np.uint8)) == all_bits
    with pytest.raises(IndexError):
        zeros_after_first_byte(np.zeros(VECTOR, np.uint8))


def run_again_with_checks():
    command = [sys.executable, "-m", "pytest", "-q", "-x", "--ignore", LEFT_OUT, *RUN_AGAIN]
    done = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_kernels_with_bounds_checks():
    """The second run includes this test, which there makes sure that the checks are on."""
    if os.environ.get("NUMBA_BOUNDSCHECK"):
        check_that_a_vector_is_checked_over_its_width()
    else:
        run_again_with_checks()
