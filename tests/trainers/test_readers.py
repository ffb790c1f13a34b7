"""The trainers' own readers, and PyTorch's DataLoader. scripts/test-trainers installs them and runs this."""

import json
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from handover import SAMPLE, conversations, export, trained_in

import tokpipe


@pytest.fixture(scope="module", params=[65_536, 65_537], ids=["16-bit", "32-bit"])
def data(request, tmp_path_factory):
    """A dataset whose EOS is the largest id, just inside 16 bits or just past them."""
    special = [*(f"<|{k}|>" for k in range(request.param - 1001)), "<|endoftext|>"]
    tokenizer = tokpipe.train(SAMPLE, vocab_size=request.param, special=special)
    assert tokenizer.eos_id == request.param - 1
    return tokpipe.encode(SAMPLE, tokenizer, tmp_path_factory.mktemp("data"), shard_size="6KB", report=False)


def same_documents(found, data):
    return sorted(np.asarray(ids).tolist() for ids in found) == sorted(ids.tolist() for ids in data)


def test_megatron(data, tmp_path):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    tokpipe.export(data, tmp_path, format="megatron", validation=0.2, shuffle=1)
    for mmap in (True, False):
        splits = [IndexedDataset(str(tmp_path / split), mmap=mmap) for split in ("train", "val")]
        assert same_documents((split[k] for split in splits for k in range(len(split))), data)
    assert splits[0].document_indices.tolist() == list(range(len(splits[0]) + 1))


def test_datatrove(data, tmp_path):
    from datatrove.utils.dataset import DatatroveFileDataset, DatatroveFolderDataset

    summary = tokpipe.export(data, tmp_path, format="datatrove", file_tokens=3000, shuffle=1)
    token_size = data.tokenizer.dtype.itemsize
    found = []
    for file in summary["train"]["files"]:
        path = tmp_path / file["file"]
        first_line = Path(f"{path}.metadata").read_text().splitlines()[0]
        tokenizer_name, stated_size = first_line.split("|")
        assert int(stated_size) == token_size
        assert json.loads(Path(tokenizer_name, "tokenizer.json").read_bytes())
        # A sample has one token more than the sequence length, so this one is the whole file.
        sample = DatatroveFileDataset(str(path), file["tokens"] - 1, token_size, return_positions=True)[0]
        document_starts = np.flatnonzero(sample["positions"] == 0)
        found += np.split(sample["input_ids"].numpy(), document_starts[1:])
    assert same_documents(found, data)
    folder = DatatroveFolderDataset(str(tmp_path / "train"), 9, token_size=token_size)
    assert len(folder) == sum(file["tokens"] // 10 for file in summary["train"]["files"])


def test_olmo(data, tmp_path):
    import olmo_core.data
    from olmo_core.data.utils import iter_document_indices, load_array_slice

    lines = export(data, tmp_path, "--format", "olmo", "--file-tokens", 3000, "--shuffle", 1)
    dtype = data.tokenizer.dtype.type
    eos = data.tokenizer.eos_id
    paths = sorted(tmp_path.glob("train_*.npy"))
    # OLMo-core finds documents by the CSV file, or by the EOS if it is given one.
    for options in ({}, {"eos_token_id": eos, "dtype": dtype}):
        found = []
        for path in paths:
            for start, end in iter_document_indices(path, **options):
                found.append(load_array_slice(path, start, end, dtype))
        assert same_documents(found, data)
    names = vars(olmo_core.data) | {"sequence_length": 64}
    exec(lines, names)
    config = names["dataset"].replace(work_dir=str(tmp_path / "work"))
    assert (config.tokenizer.eos_token_id, config.tokenizer.vocab_size) == (eos, eos + 1)
    assert config.build()[0]["input_ids"].tolist() == np.fromfile(paths[0], dtype, 64).tolist()


def test_olmo_with_a_loss_mask(tmp_path):
    import olmo_core.data

    data = conversations(tmp_path)
    lines = export(data, tmp_path / "olmo", "--format", "olmo", "--file-tokens", 300)
    names = vars(olmo_core.data) | {"sequence_length": 64}
    exec(lines, names)
    dataset = names["dataset"].replace(work_dir=str(tmp_path / "work")).build()
    dataset.prepare()
    trained = [item["input_ids"][item["label_mask"]].tolist() for item in map(dataset.__getitem__, range(len(dataset)))]
    assert sorted(token for ids in trained for token in ids) == sorted(
        token for ids in trained_in(data) for token in ids
    )
    assert all(
        data.tokenizer.decode(dataset[k]["input_ids"][:2].tolist()) == "<|im_start|>user" for k in range(len(dataset))
    )


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_data_loader_with_workers(data, method):
    def batches(**place):
        windows = data.windows(32, seed=1, world_size=2, **place)
        return list(torch.utils.data.DataLoader(windows, 4, num_workers=2, multiprocessing_context=method))

    ids = np.concatenate(list(data))
    of_first_rank = batches(rank=0)
    found = torch.cat([*of_first_rank, *batches(rank=1)])
    expected = {tuple(ids[k : k + 32].tolist()) for k in range(0, len(ids) - 31, 32)}
    assert found.dtype == torch.int64
    assert len(found) == len(ids) // 64 * 2
    assert len(set(map(tuple, found.tolist())) & expected) == len(found)
    for resumed, original in zip(batches(rank=0, start=12), of_first_rank[3:], strict=True):
        assert torch.equal(resumed, original)


def note_offsets(rank, path, folder):
    """Join a group of two processes, and write the offsets of this one's windows to a file named for its rank."""
    torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    windows = tokpipe.Dataset(path).windows(32, seed=1)
    (folder / str(rank)).write_text(json.dumps([windows.offset(k) for k in range(len(windows))]))
    torch.distributed.destroy_process_group()


def test_ranks_come_from_torch_distributed(data, tmp_path, monkeypatch):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)
    torch.multiprocessing.start_processes(note_offsets, (data.path, tmp_path), nprocs=2, start_method="fork")
    first, second = (set(json.loads((tmp_path / str(rank)).read_text())) for rank in range(2))
    assert first.isdisjoint(second)
    assert len(first) == len(second) == data.tokens // 64
