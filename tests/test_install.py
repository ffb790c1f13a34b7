"""The package, installed outside the checkout."""

import os
import shutil
import sys
import sysconfig

import pytest
from support import ROOT, SAMPLE, call, manifest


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
