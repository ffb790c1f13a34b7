"""Helpers for the tests that give a trainer the very lines that an export prints."""

import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "jobs" / "sample"


def model_folder(name, parent):
    """A published model's tokenizer files, uncompressed, in a new folder."""
    models = ROOT.parent / "shared/data/models"
    if not models.exists():
        pytest.skip("needs the public test data, at ../shared/data/models")
    (parent / name).mkdir()
    for path in (models / name).glob("*.zst"):
        with zstandard.open(path) as file:
            (parent / name / path.stem).write_bytes(file.read())
    return parent / name


def export(data, folder, *flags):
    """Run the export command, and return the lines that it prints for the trainer."""
    command = [sys.executable, "-m", "tokpipe", "export", data.path, "-o", folder, *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr.partition("To train on it:\n")[2]
