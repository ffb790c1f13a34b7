"""Our Parquet writer against three readers."""

import io
import itertools

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokpipe.dataset.parquet import writer as parquet
from tokpipe.dataset.parquet.page_reader import PageReader as StoredIds
from tokpipe.dataset.parquet import pages
from tokpipe.dataset.layout import layout_of
from tokpipe.dataset.shard_file import ShardFile


def check(path, schema, groups):
    with open(path, "wb") as file:
        writer = parquet.Writer(file, schema, with_statistics=["lang"])
        for rows in groups:
            writer.write_group(pa.RecordBatch.from_pylist([rows[0], *rows], schema)[1:])  # as a slice
        writer.finish({b"note": b"x" * 300})
    expected, file = [row for rows in groups for row in rows], pq.ParquetFile(path, page_checksum_verification=True)
    assert file.schema_arrow.equals(schema) and file.metadata.metadata == {b"note": b"x" * 300}
    assert file.read().to_pylist() == pl.read_parquet(path).to_dicts() == expected
    assert duckdb.connect().read_parquet(str(path)).fetchall() == [
        tuple(row[name] for name in schema.names) for row in expected
    ]
    for k, rows in enumerate(groups):
        found, langs = file.metadata.row_group(k).column(1).statistics, [row["lang"] for row in rows]
        with open(path, "rb") as raw:
            assert ShardFile(raw).lists(k).to_pylist() == [row["input_ids"] for row in rows]
            between, bounds = ShardFile(raw).ids(k)
            for row, (start, stop) in list(zip(rows, itertools.pairwise(bounds), strict=True))[:20][::-1]:
                assert between(start, stop).tolist() == row["input_ids"]
        assert (found.min, found.max) == (min(langs), max(langs))


def records(largest):
    text, long = st.text(max_size=9), st.integers(-(2**63), 2**63 - 1)
    fields = {"id": text, "lang": text, "source": text, "position": long, "bytes": long, "lang_guessed": st.booleans()}
    fields |= {"input_ids": st.lists(st.integers(0, largest), max_size=20), "text_hash": st.integers(0, 2**64 - 1)}
    return st.fixed_dictionaries(fields).map(lambda row: row | {"tokens": len(row["input_ids"])})


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@settings(max_examples=60)
@given(data=st.data(), page=st.sampled_from([1, 3, 16, 1000]))
def test_readers_agree(dtype, data, page, tmp_path):
    groups = data.draw(
        st.lists(st.lists(records(min(np.iinfo(dtype).max, 1_999_999)), min_size=1, max_size=10), max_size=3)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "PAGE_VALUES", page)
        check(tmp_path / "a.parquet", layout_of(1, dtype).schema, groups)


@pytest.mark.parametrize("distinct", [1 << 16, 1 << 17])
def test_long_lists_and_many_groups(distinct, tmp_path):
    columns = {"input_ids": pa.list_(pa.uint32()), "lang": pa.string(), "tokens": pa.int32()}
    schema, rng = pa.schema(columns), np.random.default_rng(0)
    sizes = [63, 64, 65, 8192, 0, pages.PAGE_VALUES, 1, 2 * pages.PAGE_VALUES + 5, 0]
    rows = [{"input_ids": rng.integers(0, distinct, size).tolist(), "lang": "é", "tokens": size} for size in sizes]
    check(tmp_path / "a.parquet", schema, [rows, rows[4:5] * 20_000, *[rows[:1]] * 20])


def test_any_damage_to_the_ids_is_noticed_or_harmless():
    ids, sink = np.arange(0, 60_000, 999, dtype=np.uint16), io.BytesIO()
    rows = pa.record_batch({"ids": pa.ListArray.from_arrays([0, 9, len(ids)], ids)})
    parquet.Writer(sink, rows.schema).write_group(rows)
    chunk, noticed = sink.getvalue()[len(b"PAR1") :], 0
    for place, bit in itertools.product(range(len(chunk)), range(8)):
        try:
            damaged = chunk[:place] + bytes([chunk[place] ^ 1 << bit]) + chunk[place + 1 :]
            found = StoredIds(damaged, len(ids), np.uint16).between(0, len(ids))
            assert found.tolist() == ids.tolist()
        except OSError:
            noticed += 1
    assert noticed > 6 * len(chunk)
