"""encode --keep: fields of the records as typed columns."""

import csv
import datetime
import decimal
import io
import json

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies
from support import HOSTILE, cli, jsonl, make_records, manifest, refused, rows, stamps, warned, write

import tokpipe
from tokpipe.corpus import kept_types
from tokpipe.corpus.batches import parse_chunks
from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import list_corpus
from tokpipe.corpus.plan import Span, SpanFacts
from tokpipe.corpus.reading import read_span
from tokpipe.settings.corpus import keeping
from tokpipe.settings.keeping import KEPT_TYPES, KeptField

FIELDS = ["url", "score", "year", "ok", "meta.licence"]
TYPES = [pa.string(), pa.float64(), pa.int64(), pa.bool_(), pa.string()]
FEW = 12  # records, which are parsed one by one
MANY = 600  # which take the fast path


def values_of(number):
    values = [f'https://example.org/é,"{number}"', number / 4, 2**53 + number, number % 2 == 0, "CC BY"]
    return {name: None if number % 7 == place else values[place] for place, name in enumerate(FIELDS)}


def with_metadata(count):
    records = []
    for number, record in enumerate(make_records(count)):
        values = values_of(number)
        records.append(record | {"meta": {"licence": values.pop("meta.licence")}} | values)
    return records


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0])
    writer.writeheader()
    writer.writerows(record | {"meta": json.dumps(record["meta"])} for record in records)
    return text.getvalue()


def without_nulls(records):
    return [{key: value for key, value in record.items() if value is not None} for record in records]


def write_parquet(path, table):
    pq.write_table(table, path)
    return path


CORPORA = {
    "jsonl": lambda records, folder: write(folder / "a.jsonl", records),
    "missing keys": lambda records, folder: write(folder / "a.jsonl", without_nulls(records)),
    "json": lambda records, folder: write(folder / "a.json", json.dumps(records, indent=1)),
    "json in a string": lambda records, folder: write(
        folder / "a.jsonl", [record | {"meta": json.dumps(record["meta"])} for record in records]
    ),
    "csv": lambda records, folder: write(folder / "a.csv", as_csv(records)),
    "parquet": lambda records, folder: write_parquet(folder / "a.parquet", pa.Table.from_pylist(records)),
    "iterable": lambda records, folder: iter(records),
    "polars": lambda records, folder: pl.DataFrame(records),
}


def kept(folder):
    names = list(manifest(folder)["kept"])
    return [{name: row[name] for name in names} for row in rows(folder)]


def column(records, small, folder, keep="x", **settings):
    """Encode records that have one more field, and return the type and the values of its column."""
    corpus = write(folder / "a.jsonl", [{"text": "t" * 100, "x": value} for value in records])
    dataset = tokpipe.encode(corpus, small, folder / "d", keep=keep, report=False, **settings).path
    return manifest(dataset)["kept"]["x"], [row["x"] for row in rows(dataset)]


@pytest.mark.parametrize("count", [FEW, MANY])
@pytest.mark.parametrize("kind", CORPORA)
def test_every_format_gives_the_same_columns(kind, count, small, tmp_path):
    corpus = CORPORA[kind](with_metadata(count), tmp_path)
    dataset = tokpipe.encode(corpus, small, tmp_path / "d", keep=FIELDS, report=False).path
    assert kept(dataset) == [values_of(number) for number in range(count)]
    schema = pq.read_schema(next(dataset.glob("shards/*")))
    assert [(field.name, field.type) for field in schema][-5:] == list(zip(FIELDS, TYPES, strict=True))
    assert manifest(dataset)["format_version"] == 2


def test_other_readers_see_the_nulls_and_the_dataset_verifies(small, tmp_path):
    import datasets

    corpus = write(tmp_path / "a.jsonl", with_metadata(MANY))
    dataset = tokpipe.encode(corpus, small, tmp_path / "d", keep=[*FIELDS, "absent:int"], shard_size="40KB")
    expected = [values_of(number) | {"absent": None} for number in range(MANY)]
    names = list(expected[0])
    assert dataset.scan().select(names).collect().to_dicts() == expected
    assert duckdb.read_parquet(f"{dataset.path}/shards/*").pl().select(names).to_dicts() == expected
    loaded = datasets.load_dataset(str(dataset.path), split="train", cache_dir=str(tmp_path / "cache"))
    assert loaded.select_columns(names).to_list() == expected
    cli("verify", dataset.path, "--reencode", 99)
    assert "score (float), year (int)" in cli("info", dataset.path).stdout


@pytest.mark.parametrize(
    ("values", "kept_type", "stored"),
    [
        ([1, 2, None], "int", [1, 2, None]),
        ([*[1] * MANY, 2.5], "float", [*[1.0] * MANY, 2.5]),
        ([float("nan"), 1e-7, -2], "float", [None, 1e-7, -2.0]),
        ([2**63 - 1, -(2**63)], "int", [2**63 - 1, -(2**63)]),
        ([1, 2**64 - 1], "any", ["1", str(2**64 - 1)]),
        (["", "3", "NA"], "string", ["", "3", "NA"]),
        ([["é", 1.10], {"a": None}], "json", ['["é", 1.1]', '{"a": null}']),
        ([None, None], "string", [None, None]),
    ],
)
def test_a_type_is_inferred(values, kept_type, stored, small, tmp_path):
    assert column(values, small, tmp_path) == (kept_type, stored)


@pytest.mark.parametrize("count", [FEW, MANY])
def test_a_value_of_the_wrong_type_is_a_bad_record(count, small, tmp_path):
    values = ["high", *[2.5] * count, True]
    with refused(3, "a.jsonl, line 1: the field 'x' is the text 'high', and its column holds numbers", "--keep x:any"):
        column(values, small, tmp_path)
    assert column(values, small, tmp_path, on_error="skip") == ("float", [2.5] * count)
    rejected = [json.loads(line) for line in (tmp_path / "d/rejected.jsonl").read_text().splitlines()]
    assert [one["record"] for one in rejected] == [1, count + 2]
    cli("verify", tmp_path / "d", "--reencode", 9)
    assert column(values, small, tmp_path, "x:any", overwrite=True) == ("any", ["high", *["2.5"] * count, "true"])


def test_numbers_in_quotes_need_a_stated_type(small, tmp_path):
    values = [1.5, 2, "3.5", "n/a", 4]
    with refused(3, "line 3", "--keep x:float or x:any would take it"):
        column(values, small, tmp_path)
    assert column(values, small, tmp_path, "x:float", overwrite=True) == ("float", [1.5, 2, 3.5, None, 4])


def test_later_files_get_the_types_of_the_first_run(small, tmp_path):
    write(tmp_path / "c/b.jsonl", [{"text": "one", "x": 1}])
    arguments = (tmp_path / "c", small, tmp_path / "d")
    tokpipe.encode(*arguments, keep="x")
    settled = stamps(tmp_path / "d/shards")
    tokpipe.encode(*arguments, keep="x")
    assert stamps(tmp_path / "d/shards") == settled
    write(tmp_path / "c/a.jsonl", [{"text": "two", "x": 2.0}, {"text": "half", "x": 0.5}])
    with refused(3, "a.jsonl, line 2", "is 0.5", "whole numbers", "--keep x:float"):
        tokpipe.encode(*arguments, keep="x")
    with refused(2, "--keep was ['x'] and is ['x:float']", "--overwrite"):
        tokpipe.encode(*arguments, keep="x:float")


def test_types_come_from_files_all_through_the_corpus(small, tmp_path, monkeypatch):
    monkeypatch.setattr(kept_types, "MOST_EXAMINED_SOURCES", 4)
    for number in range(40):
        write(tmp_path / f"c/{number:02}.jsonl", [{"text": "t", "x": 1.5 if number > 20 else None}])
    assert manifest(tokpipe.encode(tmp_path / "c", small, tmp_path / "d", keep="x").path)["kept"] == {"x": "float"}


def test_cells_are_typed_by_their_spelling(small, tmp_path):
    text = "text,zip,n,flag,word\na,01234, 1 ,TRUE,NA\nb,90210,NA,false,x\nc,10001,+3,,7\n"
    dataset = tokpipe.encode(write(tmp_path / "a.csv", text), small, tmp_path / "d", keep=["zip", "n", "flag", "word"])
    assert [list(row.values()) for row in kept(dataset.path)] == [
        ["01234", 1, True, "NA"],
        ["90210", None, False, "x"],
        ["10001", 3, None, "7"],
    ]


def test_the_types_of_arrow(small, tmp_path):
    columns = {
        "narrow": (pa.array([0.7, float("nan")], pa.float32()), [0.7, None]),
        "whole": (pa.array([3.0, 4.0]), [3.0, 4.0]),
        "money": (pa.array([decimal.Decimal("1.50"), None]), [1.5, None]),
        "long": (pa.array([decimal.Decimal(2**62 + 1), None], pa.decimal128(20, 0)), [2**62 + 1, None]),
        "time": (pa.array([datetime.datetime(2024, 5, 1, 12), None]), ["2024-05-01 12:00:00", None]),
        "map": (pa.array([[("a", float("nan"))], None], pa.map_(pa.string(), pa.float64())), ['{"a": null}', None]),
        "day": (pa.array([datetime.date(2024, 5, 1), None]), ["2024-05-01", None]),
        "coded": (pa.array(["a", None]).dictionary_encode(), ["a", None]),
        "listed": (pa.array([["mit"], []]), ['["mit"]', "[]"]),
        "raw": (pa.array([b"\xff", b"ok"]), ["ff", "ok"]),
    }
    table = pa.table({"text": ["a", "b"], **{name: array for name, (array, _) in columns.items()}})
    dataset = tokpipe.encode(write_parquet(tmp_path / "a.parquet", table), small, tmp_path / "d", keep=list(columns))
    assert dataset.scan().select(list(columns)).collect().to_dict(as_series=False) == {
        name: values for name, (_, values) in columns.items()
    }
    assert manifest(dataset.path)["kept"]["whole"] == "float"


def test_the_types_of_python(small, tmp_path):
    values = [decimal.Decimal("4.5"), decimal.Decimal(3), float("inf"), float("nan")]
    records = ({"text": "a", "x": value, "tags": {"b", "a"}} for value in values)
    dataset = tokpipe.encode(records, small, tmp_path / "d", keep=["x", "tags"])
    assert kept(dataset.path) == [{"x": value, "tags": '["a", "b"]'} for value in (4.5, 3, float("inf"), None)]


def test_a_whole_number_may_be_spelled_as_a_float(small, tmp_path):
    assert column([1e15, 3.0, -0.0], small, tmp_path, "x:int") == ("int", [10**15, 3, 0])


def test_folders_give_values_and_a_field_that_none_has_is_named(small, tmp_path, caplog):
    write(tmp_path / "c/year=2020/a.jsonl", [{"text": "a", "lang": "en"}, {"text": "b", "lang": "en", "year": 1}])
    write(tmp_path / "c/year=2021/b.txt", "c")
    for _ in range(2):
        dataset = tokpipe.encode(tmp_path / "c", small, tmp_path / "d", keep=["year", "yaer"], report=False)
        assert "No record has a value in the field 'yaer'. Check its name." in warned(caplog)
    assert [row["year"] for row in rows(dataset.path)] == [2020, 1, 2021]


def test_a_name_that_is_taken_is_refused_with_a_way_out(small, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "a", "source": "wiki"}])
    dataset = tokpipe.encode(corpus, small, tmp_path / "d", keep="my_source=source").path
    assert kept(dataset) == [{"my_source": "wiki"}]
    for name in [*pq.read_schema(next(dataset.glob("shards/*"))).names[:-1], "dataset", "ID"]:
        with refused(2, f"--keep my_{name}={name}"):
            tokpipe.encode(corpus, small, tmp_path / "other", keep=name)
    with refused(2, "another --keep has that name"):
        tokpipe.encode(corpus, small, tmp_path / "other", keep=["a", "a=b"])


def test_trace_shows_them_as_text(small, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": "a", "id": "1", "note": " ".join(HOSTILE), "n": 2}])
    dataset = tokpipe.encode(corpus, small, tmp_path / "d", keep=["note", "n"])
    tokpipe.export(dataset, tmp_path / "e", format="packed", length=8, pack="best-fit")
    for folder in (dataset.path, tmp_path / "e"):
        assert tokpipe.Dataset(folder).trace(id="1")[0]["kept"] == {"note": " ".join(HOSTILE), "n": 2}
        printed = cli("trace", folder, "--offset", 0).stdout
        assert "Kept note  <script>" in printed
        assert "\x1b" not in printed


JSON_VALUES = strategies.recursive(
    strategies.none() | strategies.booleans() | strategies.integers() | strategies.floats() | strategies.text(),
    lambda inner: strategies.lists(inner, max_size=2) | strategies.dictionaries(strategies.just("x"), inner),
    max_leaves=3,
)


@settings(max_examples=150)
@given(strategies.lists(JSON_VALUES, min_size=1, max_size=3), strategies.sampled_from(KEPT_TYPES))
def test_the_fast_path_agrees_with_the_full_parser(tmp_path_factory, values, kept_type):
    def read(padding):
        path = write(tmp_path_factory.mktemp("fast") / "a.jsonl", jsonl({"text": padding, "x": x} for x in values))
        fields = [KeptField("a", "x", kept_type), KeptField("b", "x.x", "any")]
        corpus = keeping(tokpipe.Corpus(path, on_error="skip"), fields)
        books = Books()
        chunks = read_span(Span.whole(list_corpus(corpus).sources[0]), corpus, 1 << 20, SpanFacts())
        batches = list(parse_chunks(chunks, corpus, books))
        return [[column.to_pylist() for column in batch.kept] for batch in batches], books.rejections

    assert read("t" * 40_000) == read("t")
