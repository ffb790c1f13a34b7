"""Kernels that the package has no machine code for: they are compiled on first use, and cached."""

import os
import subprocess
import sys

import pytest
from machine_code_support import NOTICE, USE_A_KERNEL, copy_package, environment, messages_of_a_run
from support import SAMPLE, call, cli, write

NOT_PREBUILT = {"TOKPIPE_KERNELS": "native"}
BLOCKED = str(SAMPLE / "code.jsonl")  # nobody can make a folder in a file, not even root
NO_HOME = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), BLOCKED)


def test_processes_that_start_together_compile_once(tmp_path):
    variables = environment(tmp_path, **NOT_PREBUILT)
    processes = [subprocess.Popen(USE_A_KERNEL, env=variables, stderr=subprocess.PIPE, text=True) for _ in range(4)]
    compiled = 0
    for process in processes:
        _, messages = process.communicate()
        compiled += NOTICE in messages
    assert [process.returncode for process in processes] == [0] * 4
    assert compiled == 1
    assert messages_of_a_run(variables) == ""


def test_without_a_writable_home_the_cache_is_in_the_temporary_folder(tmp_path):
    variables = environment(BLOCKED, TMPDIR=str(tmp_path), **NO_HOME, **NOT_PREBUILT)
    assert str(tmp_path) in messages_of_a_run(variables)
    assert messages_of_a_run(variables) == ""


def test_with_nowhere_to_write_the_kernels_are_compiled_for_the_run(tmp_path):
    variables = environment(BLOCKED, **NO_HOME, **NOT_PREBUILT)
    no_temporary_folder = f"import tempfile; tempfile.tempdir = {BLOCKED!r}\n"
    done = call(sys.executable, "-c", no_temporary_folder + USE_A_KERNEL[-1], env=variables)
    assert done.stdout == "5\n"
    assert "for this run; set TOKPIPE_CACHE_DIR" in done.stderr


def test_numbas_settings_do_not_reach_the_compiler(tmp_path):
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CPU_NAME": "nonsense", "NUMBA_DUMP_LLVM": "1"}
    assert NOTICE in messages_of_a_run(environment(tmp_path, **NOT_PREBUILT, **settings))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_to_a_helper_in_another_file_takes_effect(tmp_path):
    kernels = copy_package(tmp_path)
    variables = environment(tmp_path / "cache")
    assert messages_of_a_run(variables, cwd=tmp_path) == ""
    edit(kernels / "text/utf8.py", "byte & 0xC0 == FIRST_CONTINUATION", "byte >= FIRST_CONTINUATION")
    assert NOTICE in messages_of_a_run(variables, cwd=tmp_path, count=4)
    assert messages_of_a_run(variables, cwd=tmp_path, count=4) == ""


@pytest.mark.parametrize("variant", ["", "native"], ids=["prebuilt", "to compile"])
def test_after_an_edit_a_running_process_loads_no_more_code(variant, tmp_path):
    kernels = copy_package(tmp_path)
    import_then_edit = f"import tokpipe.kernels.simd; open({str(kernels / 'buffers.py')!r}, 'a').write('# edited')\n"
    command = [sys.executable, "-c", import_then_edit + USE_A_KERNEL[-1]]
    variables = environment(tmp_path / "cache", TOKPIPE_KERNELS=variant)
    done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert "has changed since this process began" in done.stderr and not done.stdout
    assert not list((tmp_path / "cache").rglob("*.code"))


def edit_unseen(path, old, new):
    """Edit a file so that its size and time stay, as they seem to if it is saved twice within a second."""
    before = path.stat()
    edit(path, old, new)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_kernels_are_not_compiled_from_stale_bytecode(tmp_path):
    kernels = copy_package(tmp_path)
    call(sys.executable, "-m", "compileall", kernels)
    edit_unseen(kernels / "count/characters.py", "count = end - i", "count = end + 1")
    assert NOTICE in messages_of_a_run(environment(tmp_path / "cache"), cwd=tmp_path, count=6)


def test_an_editors_copies_are_no_source(tmp_path):
    kernels = copy_package(tmp_path)
    write(kernels / "count/.ipynb_checkpoints/ids-checkpoint.py", (kernels / "count/ids.py").read_text())
    (kernels / ".#simd.py").symlink_to("nowhere")
    assert messages_of_a_run(environment(tmp_path / "cache"), cwd=tmp_path) == ""


def test_a_python_that_prints_at_its_start_can_compile(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "print('Welcome')")
    done = call(*USE_A_KERNEL, env=environment(tmp_path, PYTHONPATH=str(tmp_path / "site"), **NOT_PREBUILT))
    assert done.stdout == "Welcome\n5\n"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("out: Int64s", "out: list[int]", "A kernel cannot take list[int]"),
        ("count = end - i\n", "count = end - i\n        print(count)\n", "which a kernel cannot use"),
    ],
    ids=["an unknown type", "Numba's run time"],
)
def test_a_kernel_that_cannot_stand_alone_is_refused(old, new, problem, tmp_path):
    edit(copy_package(tmp_path) / "count/characters.py", old, new)
    variables = environment(tmp_path / "cache")
    done = subprocess.run(USE_A_KERNEL, env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert "The kernels could not be compiled" in done.stderr
    assert problem in done.stderr


@pytest.mark.slow
def test_a_wrong_field_does_not_wait_for_the_encoder_to_be_compiled(small_folder, tmp_path):
    variables = environment(tmp_path / "cache", **NOT_PREBUILT)
    arguments = ["encode", SAMPLE, "-t", small_folder, "-o", tmp_path / "out"]
    assert "there is no field 'body'" in cli(*arguments, "--text-field", "body", code=3, env=variables).stderr
    assert not list(tmp_path.rglob("bpe_encode.encode.code"))
    cli(*arguments, "--overwrite", env=variables)
    assert len(list(tmp_path.rglob("bpe_encode.encode.code"))) == 1
