"""Opening a shard, and reading its row groups."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.layout import INPUT_IDS, Layout
from tokpipe.dataset.lists import bounds_of, flat_values
from tokpipe.dataset.manifest import Shard
from tokpipe.dataset.parquet.reader import Reader
from tokpipe.errors import InputError
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import id_lists


class TokenReader(NamedTuple):
    """A way to read any stretch of one token column of a row group."""

    between: Callable[[int, int], NDArray[Any]]  # gives the values from a start to a stop
    bounds: NDArray[np.int64]  # where each document's values start, and then where the last one's end


class ShardReader(Reader):
    """An open shard. It reads token columns several times as fast as Arrow does."""

    def __init__(self, raw: BinaryIO, layout: Layout) -> None:
        super().__init__(raw)
        self.layout = layout

    def group_rows(self) -> list[slice]:
        """Return the rows of each row group."""
        sizes = (self.metadata.row_group(group).num_rows for group in range(self.num_row_groups))
        return [slice(*bounds) for bounds in itertools.pairwise(itertools.accumulate(sizes, initial=0))]

    def document_columns(self, group: int) -> pa.Table:
        """Read all the columns of a row group that have one value for each document."""
        return self.read_row_group(group, self.layout.document_schema.names, use_threads=False)

    def token_columns(self, group: int) -> pa.RecordBatch:
        """Read all the columns of a row group that have a value for each token."""
        return pa.record_batch({name: self.token_column(group, name) for name in self.layout.token_schema.names})

    def token_column(self, group: int, name: str) -> pa.Array:
        """Read one token column of a row group, as a list for each document."""
        between, bounds = self.token_reader(group, name)
        return id_lists(between(0, bounds[-1]), bounds)

    def token_reader(self, group: int, name: str = INPUT_IDS) -> TokenReader:
        """Return a reader of one token column that decodes only the pages that it is asked for."""
        if not self.is_written_by_tokpipe:  # another writer's pages may be in any encoding
            lists = self.column(group, name)
            return TokenReader(lambda start, stop: flat_values(lists)[start:stop], np.asarray(lists.offsets, np.int64))
        lengths = self.column(group, "tokens")
        if not len(lengths):
            raise OSError("a row group has no rows")
        bounds = bounds_of(lengths)
        return TokenReader(self.page_reader(group, name, bounds[-1]).between, bounds)


@contextlib.contextmanager
def open_shard(folder: Location, shard: Shard, layout: Layout) -> Iterator[ShardReader]:
    """Open a shard of the dataset in a folder. Damage that shows now, or while it is read, raises InputError."""
    path = folder / str(shard.file)
    try:
        with path.open("rb") as raw, ShardReader(raw, layout) as file:
            if file.metadata.num_rows != shard.documents:
                raise OSError(f"it has {file.metadata.num_rows:,} rows, not {shard.documents:,}")
            missing = set(layout.schema.names) - set(file.schema_arrow.names)
            if missing:
                raise OSError(f"it lacks the column {min(missing)}")
            yield file
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read ({str(error).strip()}). Run tokpipe verify, then the encode command again."
        ) from None
