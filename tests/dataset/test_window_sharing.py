"""How Dataset.windows shares the tokens out among ranks."""

import numpy as np
import pytest
from support import make_records, refused, write

import tokpipe

LENGTH = 128
RANKS = 3


@pytest.fixture(scope="module")
def data(small, tmp_path_factory):
    """A dataset of many shards and row groups, with one document that spans many windows."""
    folder = tmp_path_factory.mktemp("windows")
    records = make_records(900)
    records[700]["text"] = "long " * 9000
    corpus = write(folder / "corpus.jsonl", records)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tokpipe.dataset.shard_writer.ROW_GROUP_TOKENS", 2000)
        return tokpipe.encode(corpus, small, folder / "data", shard_size="60KB", report=False)


@pytest.mark.parametrize("seed", [None, 7])
def test_windows_are_shared_out_seeded_and_resumable(seed, data, monkeypatch):
    monkeypatch.setattr("tokpipe.dataset.windows.STRETCH_TOKENS", 1500)
    ids = np.concatenate(list(data))
    by_rank = [data.windows(LENGTH, seed=seed, rank=rank, world_size=RANKS) for rank in range(RANKS)]
    offsets = [windows.offset(k) for windows in by_rank for k in range(len(windows))]
    assert len(offsets) == len(ids) // LENGTH // RANKS * RANKS
    assert len(set(offsets)) == len(offsets)
    assert all(offset % LENGTH == 0 for offset in offsets)
    assert (offsets == sorted(offsets)) == (seed is None)
    found = [window for windows in by_rank for window in windows]
    assert np.array_equal(found, [ids[offset : offset + LENGTH] for offset in offsets])

    resumed = data.windows(LENGTH, seed=seed, rank=1, world_size=RANKS, start=40)
    assert np.array_equal(list(resumed), list(by_rank[1])[40:])
    next_epoch = data.windows(LENGTH, seed=seed, epoch=1)
    assert (next_epoch.offset(0) == offsets[0]) == (seed is None)


def test_a_rank_must_be_below_the_world_size(data):
    with refused(2, "world_size"):
        data.windows(LENGTH, rank=RANKS, world_size=RANKS)
