"""The first release ran WordPiece and SentencePiece on their libraries. golden/by-library is what it made so."""

import shutil

import pytest
from support import ROOT, cli, stamps

import tokpipe


@pytest.mark.parametrize("name", ["wordpiece", "unigram"])
def test_a_rerun_on_the_kernels_redoes_nothing(name, tmp_path, caplog):
    old = shutil.copytree(ROOT / "tests/golden/by-library", tmp_path / "old")
    before = stamps(old / name / "shards")
    with caplog.at_level("INFO"):
        summary = tokpipe.run(old / f"{name}.toml")
    assert "Engine: tokpipe kernels" in caplog.text
    assert summary["encode"]["shards_written"] == 0
    assert stamps(old / name / "shards") == before
    cli("verify", old / name, "--reencode", 1)
