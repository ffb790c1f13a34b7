"""Our Parquet writer against three other readers and our own."""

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

from tokpipe.dataset.layout import INPUT_IDS, Column, Layout, layout_of
from tokpipe.dataset.parquet import pages
from tokpipe.dataset.parquet.page_reader import PageReader
from tokpipe.dataset.parquet.spec import MAGIC
from tokpipe.dataset.parquet.writer import Writer
from tokpipe.dataset.shard_reader import ShardReader

METADATA = {b"note": b"x" * 300}
LARGEST_ID = 1_999_999
FEWEST_COLUMNS = (
    Column(INPUT_IDS, None, since=1, per_token=True),
    Column("lang", pa.string(), since=1),
    Column("tokens", pa.int32(), since=1),
)


def check_round_trip(path, layout, groups):
    """Write row groups, each a list of dicts, and see that every reader gives them back."""
    write_groups(path, layout.schema, groups)
    check_other_readers(path, layout.schema, groups)
    with open(path, "rb") as raw:
        shard = ShardReader(raw, layout)
        for number, rows in enumerate(groups):
            check_own_reader(shard, number, rows)


def write_groups(path, schema, groups):
    with open(path, "wb") as file:
        writer = Writer(file, schema, with_statistics=["lang"])
        for rows in groups:
            as_a_slice = pa.RecordBatch.from_pylist([rows[0], *rows], schema)[1:]
            writer.write_group(as_a_slice)
        writer.finish(METADATA)


def check_other_readers(path, schema, groups):
    expected = [row for rows in groups for row in rows]
    file = pq.ParquetFile(path, page_checksum_verification=True)
    assert file.schema_arrow.equals(schema)
    assert file.metadata.metadata == METADATA
    assert file.read().to_pylist() == expected
    assert pl.read_parquet(path).to_dicts() == expected
    as_tuples = [tuple(row[name] for name in schema.names) for row in expected]
    assert duckdb.connect().read_parquet(str(path)).fetchall() == as_tuples
    for number, rows in enumerate(groups):
        statistics = file.metadata.row_group(number).column(schema.get_field_index("lang")).statistics
        langs = [row["lang"] for row in rows]
        assert (statistics.min, statistics.max) == (min(langs), max(langs))


def check_own_reader(shard, group, rows):
    token_columns = shard.token_columns(group)
    for name in shard.layout.token_schema.names:
        assert token_columns[name].to_pylist() == [row[name] for row in rows]
        between, bounds, indexed = shard.token_reader(group, name)
        for index in reversed(range(min(20, len(rows)))):
            assert between(bounds[index], bounds[index + 1]).tolist() == rows[index][name]
            if stored := indexed(bounds[index : index + 1], bounds[index + 1 : index + 2]):
                indices = stored.indices[bounds[index] : bounds[index + 1]]
                assert stored.dictionary[indices].tolist() == rows[index][name]


def shard_rows(largest_id):
    text = st.text(max_size=9)
    int64 = st.integers(-(2**63), 2**63 - 1)
    columns = {
        "id": text,
        "lang": text,
        INPUT_IDS: st.lists(st.integers(0, largest_id), max_size=20),
        "source": text,
        "position": int64,
        "bytes": int64,
        "text_hash": st.integers(0, 2**64 - 1),
        "lang_guessed": st.booleans(),
    }
    return st.fixed_dictionaries(columns).map(lambda row: row | {"tokens": len(row[INPUT_IDS])})


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@settings(max_examples=60)
@given(data=st.data(), page_values=st.sampled_from([1, 3, 16, 1000]))
def test_readers_agree(dtype, data, page_values, tmp_path):
    group = st.lists(shard_rows(min(np.iinfo(dtype).max, LARGEST_ID)), min_size=1, max_size=10)
    groups = data.draw(st.lists(group, max_size=3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "PAGE_VALUES", page_values)
        check_round_trip(tmp_path / "a.parquet", layout_of(1, dtype, recipe={}), groups)


@pytest.mark.parametrize("distinct", [1 << 16, 1 << 17])
def test_long_lists_and_many_groups(distinct, tmp_path):
    rng = np.random.default_rng(0)
    sizes = [63, 64, 65, 8192, 0, pages.PAGE_VALUES, 1, 2 * pages.PAGE_VALUES + 5, 0]
    rows = [{INPUT_IDS: rng.integers(0, distinct, size).tolist(), "lang": "é", "tokens": size} for size in sizes]
    many_empty_lists = [rows[sizes.index(0)]] * 20_000
    small_groups = [rows[:1]] * 20
    layout = Layout(FEWEST_COLUMNS, pa.uint32())
    check_round_trip(tmp_path / "a.parquet", layout, [rows, many_empty_lists, *small_groups])


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32"])
def test_further_columns_of_small_integers(dtype, tmp_path):
    value_type = pa.from_numpy_dtype(dtype)
    further = (
        Column("per_token", value_type, since=2, per_token=True),
        Column("per_document", value_type, since=2),
        Column("score", pa.float64(), since=2),
        Column("weight", pa.float32(), since=2),
    )
    extremes = [int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), 1]
    rows = [
        {
            INPUT_IDS: [7, 8, 9] * repeats,
            "lang": "en",
            "tokens": 3 * repeats,
            "per_token": extremes * repeats,
            "per_document": extreme,
            "score": repeats / 3,
            "weight": repeats / 4,
        }
        for repeats, extreme in zip([1, 0, 7], extremes, strict=True)
    ]
    check_round_trip(tmp_path / "a.parquet", Layout(FEWEST_COLUMNS + further, pa.uint16()), [rows])


def test_any_damage_to_the_ids_is_noticed_or_harmless():
    ids = np.arange(0, 60_000, 999, dtype=np.uint16)
    rows = pa.record_batch({"ids": pa.ListArray.from_arrays([0, 9, len(ids)], ids)})
    file = io.BytesIO()
    Writer(file, rows.schema).write_group(rows)
    column = file.getvalue().removeprefix(MAGIC)
    noticed = 0
    for place, bit in itertools.product(range(len(column)), range(8)):
        damaged = bytearray(column)
        damaged[place] ^= 1 << bit
        try:
            found = PageReader(bytes(damaged), len(ids), np.uint16).between(0, len(ids))
        except OSError:
            noticed += 1
        else:
            assert found.tolist() == ids.tolist()
    assert noticed > 6 * len(column)
