"""Where compiled kernels are kept, and when they are compiled anew."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, SAMPLE, call

USE_A_KERNEL = "from tokpipe.corpus.totals import load_kernels; load_kernels()"


def test_processes_that_start_together_compile_once(tmp_path):
    environment = os.environ | {"TOKPIPE_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", USE_A_KERNEL]
    together = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) for _ in range(4)]
    messages = [process.communicate()[1] for process in together]
    assert [process.returncode for process in together] == [0] * 4
    assert sum("Compiling kernels" in message for message in messages) == 1
    assert call(*command, env=environment).stderr == ""


def test_without_a_writable_home_the_cache_is_in_the_temporary_folder(tmp_path):
    blocked = SAMPLE / "code.jsonl"  # nobody can make a folder in a file, not even root
    environment = os.environ | dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "TOKPIPE_CACHE_DIR", "NUMBA_CACHE_DIR"), str(blocked)
    )
    environment["TMPDIR"] = str(tmp_path)
    assert str(tmp_path) in call(sys.executable, "-c", USE_A_KERNEL, env=environment).stderr
    assert call(sys.executable, "-c", USE_A_KERNEL, env=environment).stderr == ""


def test_an_edit_to_any_kernel_file_compiles_anew(tmp_path):
    shutil.copytree(ROOT / "tokpipe", tmp_path / "tokpipe")
    options = {"cwd": tmp_path, "env": os.environ | {"TOKPIPE_CACHE_DIR": str(tmp_path / "cache")}}
    call(sys.executable, "-c", USE_A_KERNEL, **options)
    with open(tmp_path / "tokpipe/kernels/simd.py", "a") as file:
        file.write("# edited\n")
    assert "Compiling kernels" in call(sys.executable, "-c", USE_A_KERNEL, **options).stderr


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_anew(suffix, tmp_path):
    command, environment = [sys.executable, "-c", USE_A_KERNEL], os.environ | {"TOKPIPE_CACHE_DIR": str(tmp_path)}
    call(*command, env=environment)
    for path in tmp_path.rglob(f"*.{suffix}"):
        path.write_bytes(path.read_bytes()[:30])
    assert "Compiling kernels" in call(*command, env=environment).stderr
    assert call(*command, env=environment).stderr == ""
