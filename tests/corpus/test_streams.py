"""A corpus from stdin, or from Python's iterables and tables."""

import io
import json
import subprocess
import tempfile

import datasets
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from corpus_files import CLEAN, RECORDS, SAVED, rejected_places, texts
from layouts import DE, EN, labels, plain, tar_of
from support import COMMAND, cli, contents, jsonl, refused, stamps, stored, warned, write

import tokpipe


@pytest.fixture(autouse=True)
def no_copy_is_left(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert list(folder.glob("tokpipe-*")) == []


def piped(content, *arguments, code=0):
    done = subprocess.run([*COMMAND, *map(str, arguments)], input=content, capture_output=True)
    assert done.returncode == code and b"Traceback" not in done.stderr, done.stderr
    return done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize(
    "content",
    [CLEAN, SAVED["a.jsonl.zst"], SAVED["jq.json"].encode(), SAVED["a.parquet"], tar_of({"a.jsonl": CLEAN}, "w:gz")],
    ids=["lines", "zstd", "jq", "parquet", "tar"],
)
def test_stdin(content, small_folder, tmp_path):
    _, log = piped(content, "encode", "-", "-t", small_folder, "-o", tmp_path / "out", "--no-report")
    assert stored(tmp_path / "out") == RECORDS
    assert "cannot resume" in log


def test_a_job_reads_stdin_once_for_all_its_steps(tmp_path):
    steps = 'train = {output = "t", vocab_size = 400}\ncount = {}\nencode = {output = "d"}\nreport = {output = "r"}'
    job = write(tmp_path / "job.toml", f'corpus = {{paths = "-"}}\n{steps}')
    summary = json.loads(piped(CLEAN, "run", job, "--json")[0])
    assert stored(tmp_path / "d") == RECORDS
    assert summary["count"]["tokenizers"][0]["tokens"] == summary["encode"]["tokens"]
    from_a_file = tokpipe.train(write(tmp_path / "a.jsonl", CLEAN), vocab_size=400)
    assert summary["train"]["fingerprint"] == from_a_file.fingerprint


@pytest.mark.parametrize(
    ("content", "flags", "code", "message"),
    [
        (b"", [], 3, "stdin is empty"),
        (b"a,b\n1,2\n", [], 2, "--input-format"),
        (CLEAN + b"{\n", [], 3, "Error: stdin, line 407"),
        (CLEAN, ["--part", "0/2"], 2, "Parts cannot share stdin"),
        (CLEAN, ["--executor", "ray"], 2, "A cluster cannot read"),
        (CLEAN, ["more.jsonl"], 2, "the only input"),
    ],
    ids=range(6),
)
def test_what_stdin_refuses(content, flags, code, message, small_folder, tmp_path):
    assert message in piped(content, "encode", "-", "-t", small_folder, "-o", tmp_path / "out", *flags, code=code)[1]


def test_a_wrong_field_does_not_wait_for_the_end_of_the_pipe(small_folder):
    with subprocess.Popen(["yes", '{"content": "a"}'], stdout=subprocess.PIPE) as endless:
        done = cli("count", "-", "-t", small_folder, stdin=endless.stdout, code=3)
        endless.kill()
    assert "--text-field content" in done.stderr


TABLE = pa.Table.from_pylist(RECORDS)
CORPORA = {
    "dicts": lambda: RECORDS,
    "generator": lambda: (record | {"image": object()} for record in RECORDS),
    "arrow": lambda: TABLE,
    "arrow batch": lambda: TABLE.to_batches()[0],
    "arrow reader": lambda: TABLE.to_reader(50),
    "arrow dataset": lambda: pa.dataset.dataset(TABLE),
    "polars": lambda: pl.DataFrame(RECORDS).with_columns(pl.col("lang").cast(pl.Categorical)),
    "polars lazy": lambda: pl.LazyFrame(RECORDS),
    "pandas": lambda: pd.DataFrame(RECORDS).assign(mixed=[1, "a"] * (len(RECORDS) // 2)),
    "arrow batches": lambda: iter(TABLE.to_batches(50)),
    "pandas chunks": lambda: pd.read_json(io.BytesIO(CLEAN), lines=True, chunksize=50),
    "datasets transformed": lambda: datasets.Dataset.from_list(
        [record | {"body": record["text"], "text": ""} for record in RECORDS]
    ).with_transform(lambda rows: rows | {"text": rows["body"]}),
    "duckdb": lambda: duckdb.from_arrow(TABLE),
    "datasets": lambda: datasets.Dataset.from_list(RECORDS[::-1]).select(range(len(RECORDS))[::-1]),
    "datasets streaming": lambda: datasets.Dataset.from_list(RECORDS).to_iterable_dataset(),
    "datasets mapped": lambda: datasets.Dataset.from_list(RECORDS).to_iterable_dataset().map(dict),
}


@pytest.mark.parametrize("kind", CORPORA)
def test_python_corpora(kind, encode, caplog):
    assert stored(encode(CORPORA[kind]())) == RECORDS
    assert warned(caplog) == []


@pytest.mark.parametrize(
    "make",
    [list, tuple, iter, pa.array, pl.Series, pd.Series, lambda texts: datasets.Dataset.from_list(plain(texts))["text"]],
)
def test_strings_are_documents(make, encode):
    documents = [*DE, ".", "中文", "see a/b.txt"]
    assert texts(encode(make(documents))) == documents


def test_strings_that_may_be_paths_stay_paths(encode, tmp_path):
    first = str(write(tmp_path / "my corpus/a.jsonl", plain(DE)).parent)
    second = str(write(tmp_path / "b.jsonl", plain(EN)))
    for paths in ([second, first], iter([second, first]), pd.Series([second, first])):
        assert texts(encode(paths)) == EN + DE
    for missing in (
        ["corpsu"],
        ["no such/a.jsonl"],
        ["/no such/folder"],
        [first, "not there"],
        ["x/*"],
        ["my corpus/typo"],
        ["données"],
        ["no_*"],
    ):
        with refused(2, "Nothing exists at", "{'text': ...}"):
            encode(missing)


@pytest.mark.parametrize("path", [".", "*", "my_*", "my_[cd]orpus", "my_corpus/part ?"])
def test_relative_paths_and_globs_stay_paths(path, encode, tmp_path, monkeypatch):
    write(tmp_path / "in/my_corpus/part 1/a.jsonl", plain(DE))
    monkeypatch.chdir(tmp_path / "in")
    assert texts(encode([path])) == DE


def test_a_few_words_that_might_be_a_path_get_a_warning(encode, caplog):
    assert texts(encode(["my corpus"])) == ["my corpus"]
    assert "no such path" in warned(caplog)[0]


def test_what_pandas_leaves_out_is_no_label(encode):
    frame = pd.DataFrame({"text": DE, "lang": [None, None, "de"]})
    chunks = pd.read_csv(io.StringIO(frame.to_csv()), chunksize=2)
    for corpus in (frame, frame.to_dict("records"), chunks):
        assert labels(encode(corpus)) == ["und", "und", "de"]


@pytest.mark.parametrize("settings", [{"encoding": "latin-1"}, {"text_unit": "line"}, {"lang_from_path": "folder"}])
def test_settings_of_files_are_refused(settings, encode):
    with refused(2):
        encode(DE, **settings)


def test_a_tokenizer_knows_its_stream_by_content(tmp_path):
    for _ in range(2):
        tokpipe.train(["aaa bbb."] * 9, tmp_path / "out", vocab_size=260)
    with refused(2, "other input", "--retrain"):
        tokpipe.train(["xyz qrs."] * 9, tmp_path / "out", vocab_size=260)


def test_every_verb_takes_them(small, tmp_path):
    path = write(tmp_path / "a.jsonl", CLEAN)
    assert tokpipe.train(iter(RECORDS), vocab_size=400).fingerprint == tokpipe.train(path, vocab_size=400).fingerprint
    assert tokpipe.count(TABLE, small) == tokpipe.count(path, small)
    assert tokpipe.report(iter(RECORDS), small).equals(tokpipe.report(path, small))


def test_bad_records_are_named_by_their_number(encode):
    records = [{"text": "one"}, {"text": None}, 3, {"text": "lone \ud800"}]
    with refused(3, "iterable.jsonl, line 2", "null"):
        encode(records)
    out = encode(records, on_error="skip")
    assert texts(out) == ["one", "lone \ufffd"]
    assert rejected_places(out) == [("iterable.jsonl", 2), ("iterable.jsonl", 3)]
    with refused(3, "table.parquet, row 2", "null"):
        encode(pd.DataFrame(records[:2]))


@pytest.mark.parametrize("make", [iter, pa.Table.from_pylist, pl.DataFrame, pd.DataFrame])
def test_a_wrong_text_field_lists_the_fields(make, encode):
    with refused(3, "no field 'text'", "--text-field content"):
        encode(make([{"content": "a", "url": "u"}]))


def test_a_callers_error_passes_and_a_wrong_setting_uses_nothing_up(encode, small, tmp_path):
    def failing():
        yield from RECORDS
        raise FileNotFoundError("the caller's own")

    with pytest.raises(Exception, match="the caller's own"):
        encode(failing())
    records = iter(RECORDS)
    with refused(2, "no-tokenizer.json"):
        tokpipe.encode(records, tmp_path / "no-tokenizer.json", tmp_path / "out")
    assert next(records, None) is not None
    with refused(2, "a split"):
        encode(datasets.DatasetDict(train=datasets.Dataset.from_list(RECORDS)))


def test_a_second_stream_never_replaces_a_dataset_unasked(small, tmp_path):
    out = tmp_path / "out"
    tokpipe.encode(DE, small, out)
    before = stamps(out / "shards")
    tokpipe.encode(DE, small, out)
    assert stamps(out / "shards") == before
    kept = contents(out / "shards")
    for other in (EN, write(tmp_path / "a.jsonl", jsonl(plain(EN)))):
        with refused(2, "--overwrite"):
            tokpipe.encode(other, small, out)
    assert contents(out / "shards") == kept
    tokpipe.encode(EN, small, out, overwrite=True)
    assert texts(out) == EN
    cli("verify", out)
    assert "cannot be read again" in cli("verify", out, "--reencode", 1, code=2).stderr
