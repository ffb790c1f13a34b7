"""Dataset as a sequence of documents."""

import numpy as np
import pytest
from support import make_records, write

import tokpipe


def test_dataset_is_a_sequence(small, tmp_path, monkeypatch):
    monkeypatch.setattr("tokpipe.dataset.shard_writer.ROW_GROUP_TOKENS", 3000)
    monkeypatch.setattr("tokpipe.text.arrays.SLICE", 4000)  # a row group ends only where a slice does
    records = make_records(3000)
    data = tokpipe.encode(write(tmp_path / "a.jsonl", records), small, tmp_path / "d[1]", shard_size="300KB")
    expected = [[*small.encode(record["text"]), small.eos_id] for record in records]
    assert len(data) == 3000 and [ids.tolist() for ids in data] == expected and data.tokens == sum(map(len, expected))
    for index in [*range(0, 3000, 37), -1, -3000, np.int64(5)]:
        assert data[index].tolist() == expected[index]
    with pytest.raises(IndexError):
        data[3000]
    assert data.scan().select("id").collect()["id"].to_list() == [record["id"] for record in records]
