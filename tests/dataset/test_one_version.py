"""A reader sees one version of a dataset or an export from start to end, or a clear error."""

import os
import pickle
import shutil
import sys

import polars as pl
import pytest
from support import ROOT, call, refused, write

import tokpipe
from tokpipe import verbs
from tokpipe.dataset import opening, versions
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner
from tokpipe.storage.stores import NANOSECONDS, Status

GOLDEN = ROOT / "tests/golden/1"
TEXTS = [f"{number} " * 40 for number in range(1, 9)]


def collect(frame):
    try:
        return frame.collect()
    except pl.exceptions.ComputeError as error:
        if pl.__version__.startswith("1.") and "execution of a Python source" in str(error):
            pytest.skip("polars 1 raises an error of its own, which quotes ours")
        raise


READS = {
    "iterate": lambda data: [ids.tolist() for ids in data],
    "index": lambda data: data[-1].tolist(),
    "windows": lambda data: [window.tolist() for window in data.windows(16, seed=1)],
    "scan": lambda data: collect(data.scan())["input_ids"].to_list(),
    "trace": lambda data: data.trace(offset=data.tokens - 1)[0]["text"],
    "pickled": lambda data: pickle.loads(pickle.dumps(data.windows(16)))[0].tolist(),
}


def encode(folder, tokenizer, texts=TEXTS, **settings):
    """Encode two files into a shard each."""
    corpus = folder.with_name(f"{folder.name}-corpus")
    write(corpus / "a.jsonl", [{"text": text} for text in texts[:4]])
    write(corpus / "b.jsonl", [{"text": text} for text in texts[4:]])
    return tokpipe.encode(corpus, tokenizer, folder, shard_size=500, report=False, workers=1, **settings).path


def sizes(folder):
    files = [*folder.glob("shards/*"), *folder.glob("train*")]
    return {path.name: path.stat().st_size for path in files}


@pytest.fixture(scope="module")
def twins(small, tmp_path_factory):
    """Pairs of datasets and of exports whose files have the same names and sizes, and other ids."""
    folder = tmp_path_factory.mktemp("twins")
    swapped = [TEXTS[number ^ 1] for number in range(len(TEXTS))]
    datasets = encode(folder / "one", small), encode(folder / "other", small, swapped)
    exports = folder / "one-export", folder / "other-export"
    for dataset, export in zip(datasets, exports, strict=True):
        tokpipe.export(dataset, export, format="megatron", workers=1)
    for one, other in (datasets, exports):
        assert sizes(one) == sizes(other)
    return {"dataset": datasets, "export": exports}


def swap_folder(folder, other):
    folder.rename(folder.with_name("before"))
    shutil.copytree(other, folder)


def overwrite_ids(folder, other):
    """Do what a copy has done halfway: write over the files of ids, in place, and keep their times."""
    for path in [*folder.glob("shards/*"), *folder.glob("train.bin")]:
        status = path.stat()
        path.write_bytes((other / path.relative_to(folder)).read_bytes())
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + 1))


@pytest.mark.parametrize("kind", ["dataset", "export"])
@pytest.mark.parametrize("swap", [swap_folder, overwrite_ids])
@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_swapped_folder_is_an_error(kind, swap, read, twins, tmp_path):
    one, other = twins[kind]
    folder = shutil.copytree(one, tmp_path / "data")
    data = tokpipe.Dataset(folder)
    swap(folder, other)
    with refused(75, "has changed since it was opened. Reopen it"):
        read(data)
    assert read(tokpipe.Dataset(other)) != read(tokpipe.Dataset(one))


@pytest.mark.parametrize("kind", ["dataset", "export"])
def test_a_swap_stops_an_iteration_and_a_frame_that_were_begun(kind, twins, tmp_path, monkeypatch):
    monkeypatch.setattr("tokpipe.exports.reader.GROUP_TOKENS", 100)
    one, other = twins[kind]
    folder = shutil.copytree(one, tmp_path / "data")
    documents = iter(tokpipe.Dataset(folder))
    frame = tokpipe.Dataset(folder).scan()
    seen = [next(documents).tolist()]
    swap_folder(folder, other)
    with refused(75, "Reopen"):
        seen.extend(ids.tolist() for ids in documents)
    assert seen == READS["iterate"](tokpipe.Dataset(one))[: len(seen)]
    with refused(75, "Reopen"):
        collect(frame)


@pytest.mark.parametrize("name", ["dataset", "export", "first dataset", "first export"])
def test_the_same_bytes_read_on(name, twins, tmp_path):
    first_release = {"first dataset": GOLDEN / "dataset", "first export": GOLDEN / "megatron"}
    original = first_release.get(name) or twins[name][0]
    folder = shutil.copytree(original, tmp_path / "data")
    opened = {read: tokpipe.Dataset(folder) for read in READS.values()}
    swap_folder(folder, original)
    for path in folder.rglob("*"):
        os.utime(path, (5, 5))
    for read, data in opened.items():
        assert read(data) == read(tokpipe.Dataset(original))


@pytest.mark.parametrize(("name", "kind"), [("dataset", "dataset"), ("megatron", "export")])
def test_a_folder_of_the_first_release_is_held_too(name, kind, twins, tmp_path):
    folder = shutil.copytree(GOLDEN / name, tmp_path / "data")
    data = tokpipe.Dataset(folder)
    swap_folder(folder, twins[kind][0])
    for read in (lambda: data[0], lambda: data.tokenizer):
        with refused(75, "Reopen"):
            read()


def test_a_shard_is_hashed_only_once_it_is_touched_and_then_once(twins, tmp_path, monkeypatch):
    hashed = []
    has_bytes_of = opening.has_bytes_of
    monkeypatch.setattr(opening, "has_bytes_of", lambda shard, path: hashed.append(path) or has_bytes_of(shard, path))
    data = tokpipe.Dataset(shutil.copytree(twins["dataset"][0], tmp_path / "data"))
    assert len(list(data)) == len(TEXTS) and not hashed
    shard = min(data.path.glob("shards/*"))
    os.utime(shard, (5, 5))
    assert len([*data, *data]) == 2 * len(TEXTS)
    assert hashed == [shard]


def test_a_stamp_in_whole_seconds_counts_only_once_its_second_is_over(monkeypatch):
    monkeypatch.setattr(versions.time, "time_ns", lambda: 1000 * NANOSECONDS + 5)
    assert versions.Stamp.of(Status(7, 1000 * NANOSECONDS)).is_too_new
    assert not versions.Stamp.of(Status(7, 990 * NANOSECONDS)).is_too_new


def test_after_a_rerun_the_kept_shards_read_on_and_the_others_ask_to_reopen(small, tmp_path):
    data = tokpipe.Dataset(encode(tmp_path / "data", small))
    encode(tmp_path / "data", small, [*TEXTS[:4], "Other words."])
    assert data.tokenizer.decode(data[0][:-1]) == TEXTS[0]
    with refused(75, "Reopen") as raised:
        data[-1]
    assert "verify" not in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert len(tokpipe.Dataset(data.path)) == 5


@pytest.mark.parametrize("change", ["tokenizer", "bos"])
def test_the_tokenizer_is_that_of_the_version_that_was_opened(change, small, tmp_path):
    data = tokpipe.Dataset(encode(tmp_path / "data", small))
    tokpipe.export(data, tmp_path / "export", format="hf", workers=1)
    export = tokpipe.Dataset(tmp_path / "export")
    if change == "tokenizer":
        encode(data.path, GOLDEN / "tokenizer", overwrite=True)
    else:
        encode(data.path, small, bos="<|endoftext|>", overwrite=True)
    tokpipe.export(data.path, export.path, format="hf", workers=1, overwrite=True)
    for read in (lambda: data.tokenizer, lambda: export.tokenizer, lambda: export[0]):
        with refused(75, "Reopen"):
            read()


VERBS = {
    "export": lambda folder, workers: tokpipe.export(folder, f"{folder}-out", format="hf", workers=workers),
    "report": lambda folder, workers: tokpipe.report(folder, workers=workers),
    "vocab": lambda folder, workers: tokpipe.vocab(GOLDEN / "tokenizer", corpus=folder, workers=workers),
    "trace": lambda folder, workers: verbs.trace(str(folder), {"offset": 0}),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_verb_tells_a_change_from_damage(verb, twins, tmp_path, monkeypatch):
    one, other = twins["dataset"]
    folder = shutil.copytree(one, tmp_path / "data")

    def load_then_swap(*arguments):
        loaded = versions.load_version(*arguments)
        swap_folder(folder, other)
        return loaded

    with monkeypatch.context() as patch, refused(75, "has changed since it was opened"):
        patch.setattr(opening, "load_version", load_then_swap)
        verb(folder, workers=2)
    write(min(folder.glob("shards/*")), b"")
    with refused(3, "cannot be read", "Run tokpipe verify"):
        verb(folder, workers=1)


def test_an_export_that_is_being_replaced_is_worth_a_retry_and_one_that_was_left_is_not(twins, tmp_path):
    folder = shutil.copytree(twins["export"][0], tmp_path / "export")
    (folder / "export.json").unlink()
    for read in (tokpipe.Dataset, verbs.info, lambda path: verbs.trace(path, {"offset": 0})):
        with Output(folder, Owner.EXPORT).locked(), refused(75, "Another tokpipe is writing"):
            read(str(folder))
        with refused(2, "no export.json. Run the export command again"):
            read(str(folder))


def test_a_tokenizer_that_is_being_replaced_is_worth_a_retry(twins, tmp_path):
    folder = shutil.copytree(twins["dataset"][0], tmp_path / "data")
    shutil.copytree(GOLDEN / "tokenizer", folder / "tokenizer", dirs_exist_ok=True)
    shutil.copy(folder / "manifest.json", folder / ".tokpipe/plan.json")
    with Output(folder, Owner.DATASET).locked(), refused(75, "Another tokpipe is writing"):
        VERBS["trace"](folder, 1)
    with refused(3, "is not the tokenizer that made the ids"):
        VERBS["trace"](folder, 1)


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "garbled": lambda path: path.write_bytes(path.read_bytes()[::-1]),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize(
    ("kind", "pattern", "reads"),
    [
        ("dataset", "shards/*", READS),
        ("dataset", "tokenizer/tokenizer.json", ["trace"]),
        ("export", "index/*", READS),
        ("export", "tokenizer/*", ["trace"]),
    ],
)
def test_damage_is_one_line_with_the_remedy(kind, pattern, reads, damage, twins, tmp_path):
    folder = shutil.copytree(twins[kind][0], tmp_path / "data")
    damage(max(folder.glob(pattern)))
    for name in reads:
        with refused(3, "encode command again" if kind == "dataset" else "export command again") as raised:
            READS[name](tokpipe.Dataset(folder))
        assert "\n" not in str(raised.value)


def test_damage_under_an_open_dataset_is_still_damage(twins, tmp_path):
    data = tokpipe.Dataset(shutil.copytree(twins["dataset"][0], tmp_path / "data"))
    DAMAGE["cut"](min(data.path.glob("shards/*")))
    with refused(3, "Run tokpipe verify"):
        data[0]


def test_a_frame_checks_the_pages(twins, tmp_path):
    folder = shutil.copytree(twins["dataset"][0], tmp_path / "data")
    shard = min(folder.glob("shards/*"))
    write(shard, shard.read_bytes().replace(b"a.jsonl:1", b"x.jsonl:1", 1))
    with refused(3, "cannot be read"):
        collect(tokpipe.Dataset(folder).scan())


@pytest.mark.parametrize("key", ['"offset"', '"xxh3"', '"vocab_size"', '"share"', '"uint16"', '"train.bin"'])
def test_a_garbled_word_in_export_json(key, twins, tmp_path):
    folder = shutil.copytree(twins["export"][0], tmp_path / "export")
    write(folder / "export.json", (folder / "export.json").read_text().replace(key, key.upper(), 1))
    for read in (tokpipe.Dataset, verbs.info):
        with refused(3, "export.json is damaged", "Run the export command again"):
            read(str(folder))


def test_a_garbled_index_of_the_first_release(tmp_path):
    folder = shutil.copytree(GOLDEN / "megatron", tmp_path / "export")
    index = folder / "index/train_00000.arrow"
    write(index, index.read_bytes().replace(b"tokens", b"tokenz"))
    with refused(3, index.name, "--overwrite"):
        tokpipe.Dataset(folder)[0]


def test_too_many_open_files_are_no_damage(twins):
    program = """
import resource, sys, tokpipe
data = tokpipe.Dataset(sys.argv[1])
data[0]
resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
try:
    data[-1]
except tokpipe.TokpipeError as error:
    print(error)
"""
    message = call(sys.executable, "-c", program, twins["dataset"][0]).stdout
    assert "open files" in message and "verify" not in message


@pytest.mark.parametrize(
    "query",
    [
        lambda frame: frame,
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.head(0),
        lambda frame: frame.head(11).filter(pl.col("tokens") > 150).select("id"),
        lambda frame: frame.filter(pl.col("lang") == "hi").select("input_ids"),
        lambda frame: frame.filter(pl.col("lang") == "none"),
        lambda frame: frame.filter(pl.col("tokens") > 150).head(7),
        lambda frame: frame.filter(pl.col("tokens") > pl.col("tokens").mean()).tail(3),
    ],
)
def test_a_frame_answers_as_polars_own_reader_does(query):
    expected = query(pl.scan_parquet(GOLDEN / "dataset/shards/*.parquet")).collect()
    found = query(tokpipe.Dataset(GOLDEN / "dataset").scan()).collect()
    assert found.schema == expected.schema and found.equals(expected)
