"""Helpers for the tests that give a trainer the very lines that an export prints."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

import tokpipe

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


def conversations(folder):
    """A dataset of two exchanges each, under Qwen 3's own template."""
    records = [
        {"q": [{"from": who, "value": f"{who} {number} {turn}."} for turn in range(2) for who in ("human", "gpt")]}
        for number in range(16)
    ]
    return tokpipe.encode(records, model_folder("qwen3", folder), folder / "chat", chat="q", report=False)


def trained_in(data):
    """The ids that each document of a dataset is trained on."""
    rows = data.scan().select("input_ids", "loss_mask").collect().iter_rows()
    return [list(itertools.compress(ids, mask)) for ids, mask in rows]


def export(data, folder, *flags):
    """Run the export command, and return the lines that it prints for the trainer."""
    command = [sys.executable, "-m", "tokpipe", "export", data.path, "-o", folder, *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr.partition("To train on it:\n")[2]
