"""Files as people save them."""

import pytest
import zstandard
from corpus_files import CLEAN, RECORDS, SAVED, texts
from support import manifest, rows, stored, write


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_the_documents_are_the_same(name, encode, tmp_path):
    path = write(tmp_path / name, SAVED[name])
    assert stored(encode(path)) == RECORDS
    in_small_shards = encode(path, shard_size="20KB", workers=3)
    assert stored(in_small_shards) == RECORDS
    assert manifest(in_small_shards)["totals"]["shards"] > 3


def huge_window():
    """Return CLEAN in a zstd frame that asks for the largest window there is."""
    parameters = zstandard.ZstdCompressionParameters(window_log=31, hash_log=12, chain_log=12)
    packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    content = packer.compress(CLEAN) + packer.flush()
    assert zstandard.get_frame_parameters(content).window_size == 2**31
    return content


def test_a_zstd_window_of_two_gigabytes(encode, tmp_path):
    assert stored(encode(write(tmp_path / "a.jsonl.zst", huge_window()))) == RECORDS


def test_a_folder_saved_by_datasets(encode, tmp_path):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_list(RECORDS)).save_to_disk(tmp_path / "saved")
    datasets.load_from_disk(tmp_path / "saved").map(lambda row: {"size": len(row["text"])})  # leaves a cache file
    assert len(list(tmp_path.glob("saved/train/*.arrow"))) == 2
    assert stored(encode(tmp_path / "saved")) == RECORDS


@pytest.mark.parametrize(
    "content",
    [
        '{"meta": {"a": 1}\n, "text": "a"}\n{"text": "b"}',
        '{"text": "a"}\n{\n"text": "b"}',
        '{"text": "a"}{"text": "b"}',
    ],
)
def test_json_objects_need_not_keep_to_lines(content, encode, tmp_path):
    assert texts(encode(write(tmp_path / "a.json", content))) == ["a", "b"]


def test_a_field_whose_type_varies_and_a_line_longer_than_a_chunk(encode, tmp_path):
    records = [{"id": k if k % 2 else f"s{k}", "text": "word " * 20, "x": [k] if k % 3 else "y"} for k in range(2000)]
    records[900]["text"] = "long " * 1_000_000
    out = encode(write(tmp_path / "a.jsonl", records), shard_size="1MB")
    assert [(row["id"], row["text"]) for row in rows(out)] == [
        (str(record["id"]), record["text"]) for record in records
    ]


def test_a_document_larger_than_a_shard_gets_one(encode, tmp_path):
    records = [{"text": "before"}, {"text": "large " * 100_000}, {"text": "after"}]
    out = encode(write(tmp_path / "a.jsonl", records), shard_size="10KB")
    assert texts(out) == [record["text"] for record in records]
    assert manifest(out)["totals"]["shards"] == 2
