"""What each format writes, and what it refuses."""

import os

import numpy as np
import pytest
from exported import FORMAT_NAMES, RECORDS, ROW_LENGTH, exported_numbers, packed_rows, usual_settings
from support import SAMPLE, refused, write

import tokpipe
from tokpipe.exports.formats import FORMATS, packed


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_every_document_comes_back_in_order(format_name, data, tmp_path):
    assert exported_numbers(data, tmp_path, format_name) == list(range(len(RECORDS)))


@pytest.mark.parametrize("pad", [None, "none"])
def test_packing_says_what_it_padded_or_dropped(pad, data, tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "ROW_GROUP_TOKENS", 1000)
    train = tokpipe.export(data, tmp_path, **usual_settings("packed", pad=pad))["train"]
    found = []
    for row in packed_rows(tmp_path, "train"):
        found += row["input_ids"]

    ids = np.concatenate(list(data)).tolist()
    in_last_row = len(ids) % ROW_LENGTH
    assert in_last_row > 0
    if pad == "none":
        assert (train["padded"], train["dropped"]) == (0, in_last_row)
        assert found == ids[:-in_last_row]
    else:
        assert (train["padded"], train["dropped"]) == (ROW_LENGTH - in_last_row, 0)
        assert found == ids + [data.tokenizer.eos_id] * train["padded"]


def test_dropped_tokens_are_not_counted_for_their_languages(data, tmp_path):
    summary = tokpipe.export(data, tmp_path, format="packed", length=50_000, pad="none")
    for name in ("tokens", "documents"):
        assert sum(row[name] for row in summary["languages"].values()) == summary["train"][name]


def test_wide_ids_are_kept_or_refused(tmp_path):
    corpus = write(tmp_path / "a.txt", "a")
    special = [*(f"<{k}>" for k in range(65_399)), "</s>"]
    wide = tokpipe.train(corpus, vocab_size=70_000, special=special)
    data = tokpipe.encode(corpus, wide, tmp_path / "data", report=False)

    with refused(2, "nanogpt holds ids up to 65,535"):
        tokpipe.export(data, tmp_path / "nanogpt", format="nanogpt")
    assert not (tmp_path / "nanogpt").exists()

    tokpipe.export(data, tmp_path / "llmc", format="llmc")
    numbers = np.fromfile(tmp_path / "llmc/train_00000.bin", "<u4").tolist()
    assert numbers[:3] == [20240801, 7, 2]  # the header's magic number, version and tokens
    assert numbers[256:] == [65_655, 64]  # the EOS, then "a"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "packed"}, "--length"),
        ({"format": "packed", "length": 5, "pad": "no such token"}, "needs padding"),
        ({"format": "olmo", "length": 5}, "does not apply"),
        ({"format": "olmo", "only_lang": "xx"}, "no language 'xx'"),
        ({"format": "olmo", "mix": "en=0"}, "weights above 0"),
        ({"format": "olmo", "tokens": "1T"}, "repeated over"),
        ({"format": "olmo", "tokens": 1}, "Nothing is left"),
        ({"format": "olmo", "validation": 5}, "a share below 1"),
        ({"format": "llmc", "file_tokens": "3B"}, "at most"),
        ({"format": "datatrove", "tokenizer_name": "a|b"}, "cannot hold a name"),
    ],
)
def test_wrong_settings(settings, message, data, tmp_path):
    with refused(2, message):
        tokpipe.export(data, tmp_path, **settings)
    assert os.listdir(tmp_path) in ([], [".tokpipe"])


def test_datatroves_count_in_words_is_rounded_before_its_prefix_is_chosen(tmp_path):
    bytewise = tokpipe.train(SAMPLE, vocab_size=257)
    tokpipe.encode(write(tmp_path / "a.txt", "a" * 999_599), bytewise, tmp_path / "d", report=False)
    tokpipe.export(tmp_path / "d", tmp_path / "e", format="datatrove")
    (metadata,) = (tmp_path / "e").glob("train/*.ds.metadata")
    assert metadata.read_text().split("\n")[1:] == ["999600", "1 MT"]


def test_every_format_starts_its_file_names_with_the_split():
    assert [name for name, kind in FORMATS.items() if not kind.file_name.startswith("{split}")] == []
