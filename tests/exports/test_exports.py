"""Exports, read back by the layouts that the trainers publish. tests/trainers has their own readers."""

import csv
import gzip
import itertools
import json
import os
import struct
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
import xxhash
from support import cli, contents, jsonl, make_records, refused, stamps, write

import tokpipe
from tokpipe.exports import order, verb, writing

FORMATS = ["megatron", "nanogpt", "llmc", "datatrove", "olmo", "packed"]
RECORDS = make_records(900)
RECORDS[5]["id"], RECORDS[700]["text"] = '=two\nlines, "quoted"', "long " * 9000


@pytest.fixture(scope="module")
def data(small, tmp_path_factory):
    """From a file that is read in parts, and a compressed one."""
    folder = tmp_path_factory.mktemp("exports")
    write(folder / "c/a.jsonl", b"\n" + jsonl(RECORDS[:600]))
    write(folder / "c/b.jsonl.gz", gzip.compress(jsonl(RECORDS[600:])))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tokpipe.dataset.shard.ROW_GROUP_TOKENS", 2000)
        return tokpipe.encode(folder / "c", small, folder / "data", shard_size="60KB", report=False)


def options(form, **settings):
    usual = {} if form in ("megatron", "nanogpt") else {"file_tokens": 7000}
    return {"format": form, **usual, **({"length": 300} if form == "packed" else {}), **settings}


def documents(folder, eos, split="train"):
    """Each format's documents, by its own means of telling them apart."""
    form, found = json.loads((folder / "export.json").read_bytes())["recipe"]["format"], []
    if form == "megatron":
        index = (folder / f"{split}.idx").read_bytes()
        *head, count, more = struct.unpack("<9sQBQQ", index[:34])
        lengths, starts = np.frombuffer(index, "<i4", count, 34), np.frombuffer(index, "<i8", offset=34 + 4 * count)
        assert head == [b"MMIDIDX\0\0", 1, 8] and starts[count:].tolist() == list(range(more)) and more == count + 1
        ids = np.fromfile(folder / f"{split}.bin", "<u2")
        return [ids[start // 2 :][:length].tolist() for start, length in zip(starts[:count], lengths, strict=True)]
    for path in sorted(folder.glob(f"{split}/*.ds")):
        ids, ends = np.fromfile(path, "<u2"), np.fromfile(f"{path}.index", "<u8").tolist()
        assert path.with_suffix(".ds.metadata").read_text().split("\n")[:2] == [f"{folder}/tokenizer|2", str(len(ids))]
        found += (ids[start:end].tolist() for start, end in itertools.pairwise([0, *ends]))
    for path in sorted(folder.glob(f"{split}_*.npy")):
        rows = csv.reader(gzip.decompress(path.with_suffix(".csv.gz").read_bytes()).decode().splitlines())
        found += (np.fromfile(path, "<u2")[int(start) : int(end)].tolist() for start, end, *_ in rows)
    for row in (row for path in sorted(folder.glob(f"{split}_*.parquet")) for row in pq.read_table(path).to_pylist()):
        assert len(row["input_ids"]) == 300
        for start, end in itertools.pairwise(itertools.accumulate(row["seq_lengths"], initial=0)):
            found += [[]] if start in row["document_starts"] else []
            found[-1] += row["input_ids"][start:end]
    if form == "nanogpt":
        ids = np.fromfile(folder / f"{split}.bin", "<u2")
        found = [part.tolist() for part in np.split(ids, np.flatnonzero(ids == eos) + 1)[:-1]]
    if form == "llmc":
        files = [path.read_bytes() for path in sorted(folder.glob(f"{split}_*.bin"))]
        assert all(file[:1024] == struct.pack("<3i", 20240520, 1, len(file) // 2 - 512) + bytes(1012) for file in files)
        ids = np.concatenate([np.frombuffer(file[1024:], "<u2") for file in files])
        found = [[*part[1:].tolist(), eos] for part in np.split(ids, np.flatnonzero(ids == eos))[1:]]
    return found


def exported(data, folder, form="megatron", split="train", **settings):
    """The numbers of the documents in an export."""
    tokpipe.export(data, folder, **options(form, **settings))
    numbers = {tuple(ids.tolist()): k for k, ids in enumerate(data)}
    return [numbers[tuple(ids)] for ids in documents(folder, data.tokenizer.eos_id, split)]


@pytest.mark.parametrize("form", FORMATS)
def test_every_document_comes_back_in_order(form, data, tmp_path):
    assert exported(data, tmp_path, form) == list(range(900))


@pytest.mark.parametrize("form", FORMATS)
def test_a_shuffle_is_the_same_however_the_work_is_cut(form, data, tmp_path, monkeypatch):
    first = exported(data, tmp_path / "a", form, shuffle=3, validation=0.1, workers=1)
    before = contents(tmp_path / "a")
    monkeypatch.setattr(order, "IN_MEMORY", 20_000)
    monkeypatch.setattr(order, "FAN_OUT", 3)
    assert exported(data, tmp_path / "b", form, shuffle=3, validation=0.1, workers=3) == first != sorted(first)
    assert sorted(first + exported(data, tmp_path / "b", form, "val", shuffle=3, validation=0.1)) == list(range(900))
    ids = {name: content for name, content in before.items() if name.endswith((".bin", ".idx", ".ds", ".npy"))}
    assert ids.items() <= contents(tmp_path / "b").items() and not list(tmp_path.glob("b/.tokpipe/scratch/*"))


def test_a_shuffle_is_uniform(data, tmp_path):
    cells = Counter()
    for seed in range(6):
        found = exported(data, tmp_path / str(seed), shuffle=seed)
        cells.update((place // 150, number // 150) for place, number in enumerate(found))
        assert sum(b == a + 1 for a, b in itertools.pairwise(found)) < 6
    assert sum((count - 150) ** 2 / 150 for count in cells.values()) < 52.6  # chi-squared, 25 degrees, p = 0.001


def test_validation_stays_put_and_keeps_duplicates_together(data, small, tmp_path):
    held = {RECORDS[k]["text"] for k in exported(data, tmp_path / "a", split="val", validation="20%")}
    assert held == {r["text"] for r in RECORDS if xxhash.xxh3_64_intdigest(r["text"].encode()) < 0.2 * 2**64}
    grown = make_records(200, "new") + [record | {"id": "again"} for record in RECORDS] + RECORDS[::-1]
    grown = tokpipe.encode(write(tmp_path / "c.jsonl", grown), small, tmp_path / "d", report=False)
    tokpipe.export(grown, tmp_path / "b", format="megatron", validation=0.2)
    train, val = ({small.decode(ids[:-1]) for ids in documents(tmp_path / "b", 0, split)} for split in ("train", "val"))
    assert held <= val and train.isdisjoint(val) and 130 < len(held) < 230


def test_languages_are_selected_and_mixed(data, tmp_path):
    assert {RECORDS[k]["lang"] for k in exported(data, tmp_path / "a", only_lang=["eng_Latn", "hi"])} == {"en", "hi"}
    found = Counter(exported(data, tmp_path / "b", mix="en=9,hi=1", tokens="30K", shuffle=1))
    summary = tokpipe.export(data, tmp_path / "b", format="megatron", mix={"hi": 1, "en": 9}, tokens=30_000, shuffle=1)
    for lang, target in {"en": 27_000, "hi": 3000}.items():
        sizes = {k: len(data[k]) for k, record in enumerate(RECORDS) if record["lang"] == lang}
        tokens, epochs = sum(found[k] * size for k, size in sizes.items()), target / sum(sizes.values())
        assert target - max(sizes.values()) < tokens <= target and (epochs > 1) == (lang == "en")
        assert {found[k] for k in sizes} == {int(epochs), int(epochs) + 1}
        row = summary["languages"][lang]
        assert (row["tokens"], row["epochs"]) == (tokens, tokens / sum(sizes.values()))
    assert max(Counter(exported(data, tmp_path / "c", mix=["en=1", "hi=1"])).values()) == 1


@pytest.mark.parametrize("pad", [None, "none"])
def test_packing_says_what_it_padded_or_dropped(pad, data, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "ROW_GROUP_TOKENS", 1000)
    train = tokpipe.export(data, tmp_path, **options("packed", pad=pad))["train"]
    ids = [
        k
        for path in sorted(tmp_path.glob("*.parquet"))
        for row in pq.read_table(path)["input_ids"].to_pylist()
        for k in row
    ]
    whole = np.concatenate(list(data)).tolist()
    assert (train["padded"], train["dropped"]) == ((0, len(whole) % 300) if pad else (-len(whole) % 300, 0))
    assert ids == whole[: len(whole) - train["dropped"]] + [data.tokenizer.eos_id] * train["padded"] != whole


def test_wide_ids_are_kept_or_refused(tmp_path):
    wide = tokpipe.train(
        write(tmp_path / "a.txt", "a"),
        vocab_size=70_000,
        special=[*(f"<{k}>" for k in range(65_500)), "</s>"][-65_400:],
    )
    data = tokpipe.encode(tmp_path / "a.txt", wide, tmp_path / "d", report=False)
    with refused(2, "nanogpt holds ids up to 65,535"):
        tokpipe.export(data, tmp_path / "n", format="nanogpt")
    tokpipe.export(data, tmp_path / "l", format="llmc")
    assert np.fromfile(tmp_path / "l/train_00000.bin", "<u4")[[0, 1, 2, 256, 257]].tolist() == [
        20240801,
        7,
        2,
        65_655,
        64,
    ]
    assert not (tmp_path / "n").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "packed"}, "--length"),
        ({"format": "olmo", "length": 5}, "does not apply"),
        ({"format": "olmo", "only_lang": "xx"}, "no language 'xx'"),
        ({"format": "olmo", "mix": "en=0"}, "weights above 0"),
        ({"format": "olmo", "tokens": "1T"}, "repeated over"),
        ({"format": "olmo", "tokens": 1}, "Nothing is left"),
        ({"format": "olmo", "validation": 5}, "a share below 1"),
        ({"format": "llmc", "file_tokens": "3B"}, "at most"),
    ],
)
def test_wrong_settings(settings, message, data, tmp_path):
    with refused(2, message):
        tokpipe.export(data, tmp_path, **settings)
    assert os.listdir(tmp_path) in ([], [".tokpipe"])


def test_an_export_is_kept_replaced_or_left_whole(data, tmp_path, monkeypatch):
    write(tmp_path / "notes.txt", "mine")
    tokpipe.export(data, tmp_path, **options("olmo"))
    before, times = contents(tmp_path), stamps(tmp_path)
    assert not tokpipe.export(data, tmp_path, **options("olmo"))["written"] and stamps(tmp_path) == times
    with refused(2, "--format was 'olmo' and is 'megatron'", "--overwrite"):
        tokpipe.export(data, tmp_path, format="megatron")
    with monkeypatch.context() as patch, refused(75, "Free some space"):
        patch.setattr(verb, "_write_beside", lambda *_: os.write(os.open("/dev/full", os.O_WRONLY), b"x"))
        tokpipe.export(data, tmp_path, format="megatron", overwrite=True)
    assert contents(tmp_path) == before
    (tmp_path / "train_00003.npy").unlink()
    assert tokpipe.export(data, tmp_path, **options("olmo"))["written"] and contents(tmp_path) == before
    tokpipe.export(data, tmp_path, format="nanogpt", overwrite=True)
    assert sorted(os.listdir(tmp_path)) == [".tokpipe", "export.json", "index", "notes.txt", "tokenizer", "train.bin"]
    with refused(2, "val.bin was not written by tokpipe"):
        tokpipe.export(
            data, write(tmp_path / "val.bin", "mine").parent, format="nanogpt", validation=0.5, overwrite=True
        )


def test_a_job_exports_again_when_its_corpus_grows(small_folder, tmp_path):
    job = f"""
        corpus.paths = "."
        encode = {{ output = "data", tokenizer = "{small_folder}", report = false }}
        export = [
            {{ output = "m", format = "megatron", mix = {{ en = 1 }} }},
            {{ output = "p", format = "packed", length = 9 }},
        ]
    """
    for count in (1, 2):
        write(tmp_path / f"{count}.jsonl", make_records(60))
        assert tokpipe.run(write(tmp_path / "job.toml", job))["export"][1]["train"]["documents"] == 60 * count


def source_of(k):
    return ("a.jsonl", k + 2) if k < 600 else ("b.jsonl.gz", k - 599)


def test_trace_in_a_dataset(data):
    starts = np.cumsum([0, *map(len, data)]).tolist()
    for k in (0, 5, 333, 599, 600, 899):
        for query in ({"id": RECORDS[k]["id"]}, {"offset": starts[k]}, {"offset": starts[k + 1] - 1}):
            (found,) = data.trace(**query)
            assert (found["source"], found["record"], found["document"]) == (*source_of(k), k)
            assert found["text"] == RECORDS[k]["text"] + "<|endoftext|>"
    assert "⟦<|endoftext|>⟧" in cli("trace", data.path, "--offset", starts[1] - 1).stdout
    assert "must be below" in cli("trace", data.path, "--offset", starts[-1], code=2).stderr
    assert "no document" in cli("trace", data.path, "--id", "nope", code=2).stderr


@pytest.mark.parametrize("form", FORMATS)
def test_trace_in_an_export(form, data, tmp_path):
    from tokpipe.exports.trace import Tracing, trace

    numbers = exported(data, tmp_path, form, shuffle=1)
    starts = np.cumsum([0, *(len(data[k]) for k in numbers)]).tolist()
    for place in (0, 450, 899, numbers.index(700)):
        k = numbers[place]
        for query in ({"id": RECORDS[k]["id"]}, {"offset": starts[place]}, {"offset": starts[place + 1] - 1}):
            (found,) = trace(tmp_path, Tracing(**query))
            assert (found["source"], found["record"]) == source_of(k)
            assert found["text"].replace("<|endoftext|>", "") == RECORDS[k]["text"]
    last = json.loads((tmp_path / "export.json").read_bytes())["splits"]["train"]["files"][-1]
    printed = json.loads(cli("trace", tmp_path / last["file"], "--offset", last["tokens"] - 1, "--json").stdout)
    assert printed["matches"][0]["id"] == RECORDS[numbers[-1]]["id"]


@pytest.mark.parametrize("seed", [None, 7])
def test_windows_are_shared_out_seeded_and_resumable(seed, data, monkeypatch):
    monkeypatch.setattr("tokpipe.dataset.windows.BLOCK_TOKENS", 1500)
    whole, ranks = np.concatenate(list(data)), [data.windows(128, seed=seed, rank=k, world_size=3) for k in range(3)]
    offsets = [windows.offset(k) for windows in ranks for k in range(len(windows))]
    assert len(set(offsets)) == len(offsets) == len(whole) // 128 // 3 * 3 and not any(k % 128 for k in offsets)
    assert (offsets == sorted(offsets)) == (seed is None)
    assert np.array_equal([window for windows in ranks for window in windows], [whole[k : k + 128] for k in offsets])
    assert np.array_equal(list(data.windows(128, seed=seed, rank=1, world_size=3, start=40)), list(ranks[1])[40:])
    assert (data.windows(128, seed=seed, epoch=1).offset(0) == offsets[0]) == (seed is None)
    with refused(2, "world_size"):
        data.windows(128, rank=3, world_size=3)


def test_an_export_spares_other_results(data, small, tmp_path):
    small.save(tmp_path / "t")
    tokpipe.encode(write(tmp_path / "a.txt", "a"), small, tmp_path / "d", report=False)
    for folder in (tmp_path / "t", tmp_path / "d", data.path):
        before = contents(folder)
        with refused(2, "a folder of its own"):
            tokpipe.export(data, folder, format="olmo", overwrite=True)
        assert contents(folder) == before


def test_dropped_tokens_are_not_counted_for_their_languages(data, tmp_path):
    summary = tokpipe.export(data, tmp_path, format="packed", length=50_000, pad="none")
    for name in ("tokens", "documents"):
        assert sum(row[name] for row in summary["languages"].values()) == summary["train"][name]
