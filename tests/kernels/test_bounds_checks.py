"""Running the kernels' tests again with every access checked against the bounds of its array."""

import os
import subprocess
import sys

import pytest
from support import run_kernel_tests

WITH_CHECKS = {"NUMBA_BOUNDSCHECK": "1"}
HASH_A_BYTE = """
import sys, numpy as np
from tokpipe.kernels.count.words import Words, hash_words
hash_words(Words(np.zeros(int(sys.argv[1]), np.uint8), np.array([0, 1]), np.array([1])), np.array([0]))
"""


def test_a_wide_load_is_checked_over_its_width():
    def messages(text_size):
        command = [sys.executable, "-c", HASH_A_BYTE, str(text_size)]
        return subprocess.run(command, env=os.environ | WITH_CHECKS, capture_output=True, text=True).stderr

    assert "Error" not in messages(32)
    assert "IndexError: In the kernel hash_words, an access is out of bounds" in messages(31)


@pytest.mark.slow
def test_kernels_with_bounds_checks():
    run_kernel_tests(WITH_CHECKS)
