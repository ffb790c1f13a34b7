"""Packing by best fit."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from exported import ROW_LENGTH, export_record, packed_rows, sequences_of, usual_settings
from support import contents, refused, shared

import tokpipe
from tokpipe.exports import best_fit
from tokpipe.exports.formats import packed


def pack(data, folder, **settings):
    return tokpipe.export(data, folder, **usual_settings("packed", pack="best-fit", **settings))


def cut_into_rows(documents, length):
    """Return what `sequences_of` is to find of some documents, sorted."""
    return sorted(
        (start == 0, ids[start : start + length].tolist()) for ids in documents for start in range(0, len(ids), length)
    )


@pytest.mark.parametrize("pad", [None, "none"])
@pytest.mark.parametrize("length", [1, 37, ROW_LENGTH, 50_000])
def test_only_a_document_longer_than_a_row_is_cut_and_no_token_is_lost(length, pad, data, tmp_path, monkeypatch):
    monkeypatch.setattr(best_fit, "WINDOW_TOKENS", 9000)
    monkeypatch.setattr(packed, "ROW_GROUP_TOKENS", 4000)
    summary = pack(data, tmp_path, length=length, pad=pad, file_tokens=40_000, validation=0.2)
    found = []
    for split in ("train", "val"):
        rows = list(packed_rows(tmp_path, split))
        found += [sequence for row in rows for sequence in sequences_of(row)]
        lengths = [len(row["input_ids"]) for row in rows]
        assert sum(lengths) == summary[split]["tokens"] + summary[split]["padded"]
        assert summary[split]["dropped"] == 0
        if pad == "none":
            assert max(lengths) <= length
            assert summary[split]["padded"] == 0
        else:
            assert set(lengths) == {length}
    assert sorted(found) == cut_into_rows(data, length)


def test_the_bytes_follow_from_the_seeds_and_not_from_the_workers(data, tmp_path):
    def files(name, **settings):
        pack(data, tmp_path / name, **settings)
        return contents(tmp_path / name)

    assert files("one", shuffle=1, workers=1) == files("three", shuffle=1, workers=3)
    others = [files("plain"), files("seeded", seed=1), files("one", shuffle=1), files("other", shuffle=2)]
    assert len({one["train_00000.parquet"] for one in others}) == len(others)


def test_rows_do_not_come_in_the_order_in_which_they_were_filled(data, tmp_path):
    pack(data, tmp_path, length=1000, file_tokens="1M")
    longest = [max(row["seq_lengths"]) for row in packed_rows(tmp_path, "train")]
    assert abs(np.corrcoef(longest, range(len(longest)))[0, 1]) < 0.4


def test_a_window_ends_at_a_number_of_documents_too(data, tmp_path, monkeypatch):
    monkeypatch.setattr(best_fit, "WINDOW_DOCUMENTS", 100)
    pack(data, tmp_path, length=1_000_000, file_tokens="1M", pad="none")
    documents = [len(row["document_starts"]) for row in packed_rows(tmp_path, "train")]
    assert sum(documents) == len(data)
    assert max(documents) < 300


def test_stream_is_the_default_and_keeps_the_first_format_version(data, tmp_path):
    tokpipe.export(data, tmp_path, **usual_settings("packed"))
    assert not tokpipe.export(data, tmp_path, **usual_settings("packed", pack="stream"))["written"]
    assert "pack" not in export_record(tmp_path)["recipe"]
    assert export_record(tmp_path)["format_version"] == 1
    with refused(2, "--pack was 'stream' and is 'best-fit'"):
        pack(data, tmp_path)
    with refused(2, "--pack does not apply to --format hf"):
        tokpipe.export(data, tmp_path, format="hf", pack="best-fit")


@pytest.mark.slow
def test_the_real_corpus_fills_its_rows(gpt2, tmp_path):
    data = tokpipe.encode(shared("corpus"), gpt2, tmp_path / "data", report=False)
    for length in (2048, 8192):
        tokpipe.export(data, tmp_path / "packed", format="packed", pack="best-fit", length=length, overwrite=True)
        places = real = 0
        for path in tmp_path.glob("packed/train_*.parquet"):
            for batch in pq.ParquetFile(path).iter_batches(1000, columns=["labels"]):
                labels = batch["labels"].flatten()
                places += len(labels)
                real += pc.sum(pc.not_equal(labels, -100)).as_py()
        assert real == data.tokens
        assert real >= 0.99 * places
