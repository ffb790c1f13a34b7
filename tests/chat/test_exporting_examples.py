"""Exports carry the mask, or refuse."""

import itertools

import numpy as np
import pyarrow.parquet as pq
import pytest
from chat_support import CHATML, HELLO, encode, make_conversations
from support import cli, contents, make_records, refused, rows_of, warned, write

import tokpipe
from tokpipe.exports import spilling

LENGTH = 200
BEST_FIT = {"format": "packed", "pack": "best-fit", "length": LENGTH}


@pytest.fixture(scope="module")
def data(chatml, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    records = make_conversations(120)
    encode(records + records[:10], chatml, folder, shard_size="10KB", keep="score", loss="last")
    return folder / "data"


@pytest.fixture(scope="module")
def web(chatml, tmp_path_factory):
    return tokpipe.encode(make_records(20), chatml, tmp_path_factory.mktemp("plain") / "web", report=False).path


def labelled(row):
    mask = row.get("loss_mask", [1] * len(row["input_ids"]))
    return row["input_ids"], [
        token if is_trained else -100 for token, is_trained in zip(row["input_ids"], mask, strict=True)
    ]


def parquet_rows(folder):
    return [row for path in sorted(folder.glob("train_*.parquet")) for row in pq.read_table(path).to_pylist()]


def sequences(rows, pad_id):
    """The ids and labels of each sequence of some packed rows, without the padding."""
    found = []
    for row in rows:
        bounds = np.cumsum([0, *row["seq_lengths"]])
        found += [(row["input_ids"][start:end], row["labels"][start:end]) for start, end in itertools.pairwise(bounds)]
    return [(ids, labels) for ids, labels in found if (set(ids), set(labels)) != ({pad_id}, {-100})]


def test_hf(data, web, tmp_path):
    tokpipe.export([web, data], tmp_path, format="hf", file_tokens=9000)
    expected = [labelled(row) for row in rows_of(web) + rows_of(data)]
    assert [(row["input_ids"], row["labels"]) for row in parquet_rows(tmp_path)] == expected
    assert tokpipe.Dataset(tmp_path).tokenizer.decode([tokpipe.Dataset(tmp_path).tokenizer.eos_id]) == "<|im_end|>"


def test_olmo(data, tmp_path):
    tokpipe.export(data, tmp_path, format="olmo", file_tokens=9000)
    ids = [np.fromfile(path, np.uint16) for path in sorted(tmp_path.glob("train_*.npy"))]
    masks = [np.fromfile(path, np.uint8) for path in sorted(tmp_path.glob("labels_mask_train_*.npy"))]
    assert len(ids) > 2
    assert list(map(len, ids)) == list(map(len, masks))
    assert np.concatenate(masks).tolist() == [one for row in rows_of(data) for one in row["loss_mask"]]
    tokpipe.export(data, tmp_path, format="hf", overwrite=True)
    assert not list(tmp_path.glob("*.npy"))


@pytest.mark.parametrize("pad", [None, "none"])
def test_a_stream_has_labels_and_a_warning(pad, data, tmp_path, caplog):
    tokpipe.export(data, tmp_path, format="packed", length=LENGTH, pad=pad, file_tokens=9000)
    assert "--pack best-fit" in warned(caplog)[0]
    labels = [label for row in parquet_rows(tmp_path) for label in row["labels"]]
    expected = [label for row in rows_of(data) for label in labelled(row)[1]]
    assert abs(len(labels) - len(expected)) < LENGTH
    assert labels == (expected + [-100] * LENGTH)[: len(labels)]


@pytest.mark.parametrize("name", ["megatron", "nanogpt", "llmc", "datatrove"])
def test_the_other_formats_refuse(name, data, web, tmp_path):
    with refused(2, f"--format {name} cannot carry a loss mask", "hf, packed or olmo"):
        tokpipe.export([web, data], tmp_path / "out", format=name)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("too_long", [None, "drop", "cut"])
@pytest.mark.parametrize("more", [{}, {"pad": "none", "shuffle": 1, "file_tokens": 5000}])
def test_best_fit_splits_no_example(too_long, more, data, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(spilling, "IN_MEMORY", 50_000)
    summary = tokpipe.export(data, tmp_path, too_long=too_long, **BEST_FIT, **more)
    whole = [labelled(row) for row in rows_of(data)]
    expected = [(ids, labels) for ids, labels in whole if len(ids) <= LENGTH]
    long = [(ids[:LENGTH], labels[:LENGTH]) for ids, labels in whole if len(ids) > LENGTH]
    cut = [(ids, labels) for ids, labels in long if max(labels) >= 0]
    assert 0 < len(cut) < len(long)
    cut = cut if too_long == "cut" else []

    rows = parquet_rows(tmp_path)
    assert sorted(sequences(rows, tokpipe.Dataset(data).tokenizer.eos_id)) == sorted(expected + cut)
    assert all(max(row["labels"][1:]) >= 0 for row in rows)
    books = summary["books"]
    assert (books["too_long"]["documents"], books["cut"]["documents"]) == (len(long) - len(cut), len(cut))
    assert books["read"]["tokens"] == sum(books[entry]["tokens"] for entry in ("too_long", "cut", "train"))
    assert [f"Dropped {len(long)} examples" in one for one in warned(caplog)] == ([] if too_long else [True])


def test_plain_text_in_the_mix_is_still_split(data, web, tmp_path):
    summary = tokpipe.export([data, web], tmp_path, too_long="cut", shuffle=0, **BEST_FIT)
    assert summary["datasets"]["web"]["tokens"] == tokpipe.Dataset(web).tokens > 20 * LENGTH
    cli("verify", tmp_path)
    with refused(2, "--too-long is for conversations"):
        tokpipe.export(web, tmp_path / "other", too_long="cut", **BEST_FIT)


def test_when_nothing_fits(data, tmp_path):
    with refused(2, "Nothing is left", "130 too long"):
        tokpipe.export(data, tmp_path, **BEST_FIT | {"length": 5})


@pytest.mark.parametrize("settings", [{"format": "hf"}, {"format": "olmo"}, BEST_FIT | {"length": 2000}], ids=str)
def test_an_export_gives_its_mask_back(settings, data, tmp_path):
    tokpipe.export(data, tmp_path / "one", where="score > 1", dedup=True, shuffle=3, workers=1, **settings)
    tokpipe.export(data, tmp_path / "two", where="score > 1", dedup=True, shuffle=3, workers=2, **settings)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    export = tokpipe.Dataset(tmp_path / "one")
    expected = {row["id"]: row["loss_mask"] for row in rows_of(data) if row["score"] > 1}
    assert sorted(export.scan().select("id", "loss_mask").collect().iter_rows()) == sorted(expected.items())
    (in_export,), (in_dataset,) = (one.trace(id="c52") for one in (export, tokpipe.Dataset(data)))
    ((start, end),) = in_export["trained"]
    assert in_export["trained"] == in_dataset["trained"]
    assert in_export["text"][start:end] == make_conversations(53)[52]["messages"][-1]["content"] + "<|im_end|>\n"
    cli("verify", export.path)


def test_after_knows_examples_that_were_cut_and_text_that_was_mixed(data, web, tmp_path):
    first = tokpipe.export([data, web], tmp_path / "first", too_long="cut", **BEST_FIT)
    rest = tokpipe.export([data, web], tmp_path / "rest", format="hf", after=tmp_path / "first")
    assert rest["train"]["documents"] == first["books"]["too_long"]["documents"]
    tokpipe.export(web, tmp_path / "plain", format="megatron")
    later = tokpipe.export([data, web], tmp_path / "later", format="hf", after=tmp_path / "plain")
    assert later["books"]["after"]["documents"] == 20


def test_one_text_with_two_masks_is_no_repeat(chatml, tmp_path):
    unweighted = [HELLO[0], HELLO[1] | {"weight": 0}]
    encode([unweighted + HELLO, HELLO + unweighted, HELLO + unweighted], chatml, tmp_path)
    assert tokpipe.export(tmp_path / "data", tmp_path / "hf", format="hf", dedup=True)["train"]["documents"] == 2


def test_two_templates_in_one_export_are_warned_of(data, chatml, tmp_path, caplog):
    corpus = write(tmp_path / "a.jsonl", [{"m": HELLO}])
    template = write(tmp_path / "t.jinja", "<s>" + CHATML)
    other = tokpipe.encode(corpus, chatml, tmp_path / "other", chat="m", chat_template=template, report=False)
    tokpipe.export([data, other], tmp_path / "hf", format="hf")
    assert "the chat template of data, and other had another" in warned(caplog)[0]
