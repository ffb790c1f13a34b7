"""The whole job on the real corpus, and what comes out of it."""

import csv
import json
from collections import Counter

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from support import cli, contents, corpus_slice, jsonl, manifest, read_records, shared, stored, write

import tokpipe

JOB = """
[corpus]
paths = [{corpus}]
[train]
output = "tokenizer"
vocab_size = {size}
[encode]
output = "dataset"
"""


def run_job(folder, corpus, size):
    cli("run", write(folder / "job.toml", JOB.format(corpus=json.dumps(str(corpus)), size=size)))
    return folder / "dataset"


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    return run_job(tmp_path_factory.mktemp("narrow"), shared("corpus"), 65536)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    return run_job(folder, write(folder / "corpus.jsonl", corpus_slice(16)), 65537)


@pytest.mark.slow
def test_whole_corpus_decodes_exactly_and_is_reported(narrow):
    data, expected = tokpipe.Dataset(narrow), Counter()
    tokenizer = data.tokenizer
    assert (tokenizer.vocab_size, tokenizer.eos_id, len(data)) == (65536, 65535, 50_793)
    records = (record for path in sorted(shared("corpus").iterdir()) for record in read_records(path))
    for record, ids, labels in zip(records, data, data.scan().select("id", "lang").collect().rows(), strict=True):
        assert ids.dtype == np.uint16 and ids[-1] == 65535 and tokenizer.decode(ids[:-1]) == record["text"]
        assert labels == (record["id"], record["lang"])
        sizes = {"documents": 1, "bytes": len(record["text"].encode()), "characters": len(record["text"])}
        expected.update({(record["lang"], key): value for key, value in (sizes | {"tokens": len(ids) - 1}).items()})
    with open(narrow / "report/report.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 40 and all(1 < float(row["tokens_per_word"]) < 8 for row in rows)
    keys = ("documents", "bytes", "characters", "tokens")
    assert {(row["lang"], key): int(row[key]) for row in rows for key in keys} == expected


def test_one_more_entry_makes_the_shards_uint32(wide):
    assert stored(wide) == [{key: record[key] for key in ("id", "text", "lang")} for record in corpus_slice(16)]
    assert tokpipe.Dataset(wide)[0][-1] == 65536


@pytest.mark.parametrize(("which", "bits"), [pytest.param("narrow", 16, marks=pytest.mark.slow), ("wide", 32)])
def test_other_libraries_read_the_shards(which, bits, request, tmp_path):
    import datasets

    folder = request.getfixturevalue(which)
    data, pattern = tokpipe.Dataset(folder), str(folder / "shards/*.parquet")
    total, last = sum(int(ids.sum(dtype=np.int64)) for ids in data), data[-1].tolist()
    assert manifest(folder)["totals"]["tokens"] == sum(map(len, data))

    column = pq.read_table(folder / "shards")["input_ids"]
    assert column.type.value_type == pa.type_for_alias(f"uint{bits}") and column[-1].as_py() == last

    series = pl.read_parquet(pattern)["input_ids"]
    assert series.dtype == pl.List(getattr(pl, f"UInt{bits}")) and series[-1].to_list() == last
    assert series.cast(pl.List(pl.Int64)).list.sum().sum() == total

    query = "SELECT count(*), sum(list_sum(input_ids)), any_value(typeof(input_ids)) FROM read_parquet(?)"
    kind = "USMALLINT[]" if bits == 16 else "UINTEGER[]"
    assert duckdb.execute(query, [pattern]).fetchone() == (len(data), total, kind)

    loaded = datasets.load_dataset("parquet", data_files=pattern, split="train", cache_dir=str(tmp_path))
    assert len(loaded) == len(data) and loaded[-1]["input_ids"] == last
    assert loaded.features["input_ids"].feature.dtype == f"uint{bits}"


@pytest.mark.slow
def test_output_is_the_same_bytes_for_any_workers(tmp_path):
    records, corpus = corpus_slice(16), tmp_path / "corpus"
    write(corpus / "a.jsonl", records[0::3])
    write(corpus / "b.jsonl.zst", zstandard.compress(jsonl(records[1::3])))
    pq.write_table(pa.Table.from_pylist(records[2::3]), corpus / "c.parquet", row_group_size=100)
    results = []
    for workers in (1, 2, 7):
        out = tmp_path / str(workers)
        tokenizer = tokpipe.train(corpus, out / "t", vocab_size=20_000, sample="9MB", seed=5, workers=workers)
        tokpipe.encode(corpus, tokenizer, out / "d", shard_size="1MB", word_sample="20KB", workers=workers)
        results.append(contents(out))
    assert results[0] == results[1] == results[2]
    assert sum(name.startswith("d/shards/") for name in results[0]) > 20
    assert [row["id"] for row in stored(tmp_path / "7/d")] == [r["id"] for k in range(3) for r in records[k::3]]
