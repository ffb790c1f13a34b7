"""The package outside the checkout, and its kernel cache."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support import ROOT, SAMPLE, manifest

USE_A_KERNEL = "from tokpipe.audit.totals import load_kernels; load_kernels()"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "tokpipe", checkout / "tokpipe", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path / "dist", checkout)
        (package,) = (tmp_path / "dist").iterdir()
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
            call("git", *step, cwd=checkout)
        package = f"git+{checkout.as_uri()}"
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, package)
    shutil.rmtree(checkout)
    shutil.copytree(SAMPLE, tmp_path / "jobs/sample")
    shutil.copy(ROOT / "jobs/quickstart.toml", tmp_path / "jobs")

    # Without the site module, the editable install of the checkout is out of sight.
    environment = os.environ | {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    environment |= {"TOKPIPE_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    before = sorted(site.rglob("*"))
    done = call(
        sys.executable, "-S", site / "bin/tokpipe", "run", "jobs/quickstart.toml", cwd=tmp_path, env=environment
    )
    assert done.stderr.count("Compiling kernels") == 1 and "Warning" not in done.stderr
    assert manifest(tmp_path / "out/quickstart/dataset")["totals"]["documents"] == 60
    assert sorted(site.rglob("*")) == before  # so a read-only install works
    assert any(site.glob("tokpipe-*/licenses/LICENSE"))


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
