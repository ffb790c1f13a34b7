"""A dataset's shards, or an export's split, as a polars LazyFrame.

A frame is collected long after it is made. polars' own reader would take whatever files are there by then, and it does
not check their pages' checksums.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from tokpipe.dataset.manifest import PlacedShard
from tokpipe.dataset.opening import OpenManifest, pin_of
from tokpipe.dataset.shard_reader import ShardReader, open_shard
from tokpipe.storage.locations import Location

_SHARDS_AT_ONCE = 8


class Query(NamedTuple):
    """What polars asks for: some columns of those of the first `rows` that a predicate is true for."""

    columns: list[str]
    predicate: pl.Expr | None
    rows: int

    @property
    def tested_columns(self) -> list[str]:
        return [] if self.predicate is None else self.predicate.meta.root_names()

    def answer(self, table: pa.Table, rows_before: int) -> pl.DataFrame:
        """Return what it asks for of some consecutive rows."""
        frame = pl.DataFrame(table).head(self.rows - rows_before)
        if self.predicate is not None:
            frame = frame.filter(self.predicate)
        return frame.select(self.columns)


def frame_of(schema: pa.Schema, rows: int, read: Callable[[Query], Iterator[pl.DataFrame]]) -> pl.LazyFrame:
    """Return a frame of so many rows, which calls `read` whenever it is collected."""

    def frames(columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: Any) -> Iterator[Any]:
        return read(Query(schema.names if columns is None else columns, predicate, rows if most is None else most))

    return register_io_source(frames, schema=pl.DataFrame(schema.empty_table()).schema)


def lazy_frame(folder: Location, manifest: OpenManifest) -> pl.LazyFrame:
    """Return all columns of all documents of a dataset."""

    def read(query: Query) -> Iterator[pl.DataFrame]:
        read_shard = functools.partial(_read_shard, folder, manifest, query)
        shards = [placed for placed in manifest.placed_shards() if placed.documents_before < query.rows]
        for first in range(0, len(shards), _SHARDS_AT_ONCE):
            with ThreadPoolExecutor(_SHARDS_AT_ONCE) as pool:
                by_shard = list(pool.map(read_shard, shards[first : first + _SHARDS_AT_ONCE]))
            for by_group in by_shard:
                yield from by_group

    return frame_of(manifest.layout.schema, manifest.totals()["documents"], read)


def _read_shard(folder: Location, manifest: OpenManifest, query: Query, placed: PlacedShard) -> list[pl.DataFrame]:
    """Return a frame for each row group that has any of the rows."""
    frames = []
    with open_shard(folder, placed.shard, manifest.layout, pin_of(manifest, placed.shard)) as file:
        for group, rows in enumerate(file.group_rows()):
            rows_before = placed.documents_before + rows.start
            if rows_before < query.rows and _has_match(query, file, group):
                frames.append(query.answer(_read(file, group, [*query.columns, *query.tested_columns]), rows_before))
    return frames


def _has_match(query: Query, file: ShardReader, group: int) -> bool:
    """Try the predicate on its own columns, which may spare decoding the ids."""
    tested = query.tested_columns
    if query.predicate is None or not tested or set(tested) >= set(query.columns):
        return True
    return not pl.DataFrame(_read(file, group, tested)).filter(query.predicate).is_empty()


def _read(file: ShardReader, group: int, names: list[str]) -> pa.Table:
    layout = file.layout
    columns = {}
    for name in dict.fromkeys(names):
        if name in layout.token_schema.names:
            columns[name] = file.token_column(group, name)
        else:
            columns[name] = file.column(group, name).cast(layout.schema.field(name).type)
    return pa.table(columns)
