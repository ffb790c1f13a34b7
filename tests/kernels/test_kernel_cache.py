"""Where compiled kernels are kept, and when they are compiled anew."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, SAMPLE, call

USE_A_KERNEL = [sys.executable, "-c", "from tokpipe.corpus.totals import load_kernels; load_kernels()"]
NOTICE = "Compiling kernels"


def with_cache_in(folder):
    """Return an environment in which kernels are cached in a folder."""
    return os.environ | {"TOKPIPE_CACHE_DIR": str(folder)}


def messages_of_a_run(environment, cwd=None):
    """Use a kernel in a new process, and return what that prints to stderr."""
    return call(*USE_A_KERNEL, env=environment, cwd=cwd).stderr


def test_processes_that_start_together_compile_once(tmp_path):
    environment = with_cache_in(tmp_path)
    processes = [subprocess.Popen(USE_A_KERNEL, env=environment, stderr=subprocess.PIPE, text=True) for _ in range(4)]
    compiled = 0
    for process in processes:
        _, messages = process.communicate()
        compiled += NOTICE in messages
    assert [process.returncode for process in processes] == [0] * 4
    assert compiled == 1
    assert messages_of_a_run(environment) == ""


def test_without_a_writable_home_the_cache_is_in_the_temporary_folder(tmp_path):
    blocked = SAMPLE / "code.jsonl"  # nobody can make a folder in a file, not even root
    variables = ("HOME", "XDG_CACHE_HOME", "TOKPIPE_CACHE_DIR", "NUMBA_CACHE_DIR")
    environment = os.environ | dict.fromkeys(variables, str(blocked))
    environment["TMPDIR"] = str(tmp_path)
    assert str(tmp_path) in messages_of_a_run(environment)
    assert messages_of_a_run(environment) == ""


def test_an_edit_to_any_kernel_file_compiles_anew(tmp_path):
    shutil.copytree(ROOT / "tokpipe", tmp_path / "tokpipe")
    environment = with_cache_in(tmp_path / "cache")
    messages_of_a_run(environment, cwd=tmp_path)
    with open(tmp_path / "tokpipe/kernels/simd.py", "a") as file:
        file.write("# edited\n")
    assert NOTICE in messages_of_a_run(environment, cwd=tmp_path)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_anew(suffix, tmp_path):
    environment = with_cache_in(tmp_path)
    messages_of_a_run(environment)
    for path in tmp_path.rglob(f"*.{suffix}"):
        path.write_bytes(path.read_bytes()[:30])
    assert NOTICE in messages_of_a_run(environment)
    assert messages_of_a_run(environment) == ""
