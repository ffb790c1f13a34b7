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
from tokpipe.dataset.parquet.page_reader import Indexed
from tokpipe.dataset.parquet.reader import Reader
from tokpipe.dataset.versions import Pin, reading
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import id_lists

REPAIR = "Run tokpipe verify, then the encode command again."


class TokenReader(NamedTuple):
    """A way to read any stretch of one token column of a row group."""

    between: Callable[[int, int], NDArray[Any]]  # gives the values from a start to a stop
    bounds: NDArray[np.int64]  # where each document's values start, and then where the last one's end
    indexed: Callable[[Any, Any], Indexed | None] = lambda starts, stops: None  # see `PageReader.indexed`


class ShardReader(Reader):
    """An open shard. It reads token columns several times as fast as Arrow does."""

    def __init__(self, raw: BinaryIO, layout: Layout, pin: Pin | None = None) -> None:
        super().__init__(raw)
        self.layout = layout
        self._pin = pin

    def confirm(self) -> None:
        """Raise FolderChangedError if what has been read may be another version's."""
        if self._pin:
            self._pin.confirm()

    def group_rows(self) -> list[slice]:
        """Return the rows of each row group."""
        sizes = (self.metadata.row_group(group).num_rows for group in range(self.num_row_groups))
        return [slice(*bounds) for bounds in itertools.pairwise(itertools.accumulate(sizes, initial=0))]

    def document_columns(self, group: int) -> pa.Table:
        """Read all the columns of a row group that have one value for each document."""
        return self.read_row_group(group, self.layout.document_schema.names, use_threads=False)

    def token_columns(self, group: int) -> pa.RecordBatch:
        """Read all the columns of a row group that have a value for each token, and confirm what is read so far."""
        columns = {name: self.token_column(group, name) for name in self.layout.token_schema.names}
        self.confirm()  # a caller that yields row groups may never reach the end of its `with` block
        return pa.record_batch(columns)

    def token_column(self, group: int, name: str) -> pa.Array:
        """Read one token column of a row group, as a list for each document."""
        reader = self.token_reader(group, name)
        return id_lists(reader.between(0, reader.bounds[-1]), reader.bounds)

    def token_reader(self, group: int, name: str = INPUT_IDS) -> TokenReader:
        """Return a reader of one token column that decodes only the pages that it is asked for."""
        if not self.is_written_by_tokpipe:  # another writer's pages may be in any encoding
            lists = self.column(group, name)
            return TokenReader(lambda start, stop: flat_values(lists)[start:stop], np.asarray(lists.offsets, np.int64))
        lengths = self.column(group, "tokens")
        if not len(lengths):
            raise OSError("a row group has no rows")
        bounds = bounds_of(lengths)
        pages = self.page_reader(group, name, bounds[-1])
        return TokenReader(pages.between, bounds, pages.indexed)


@contextlib.contextmanager
def open_shard(folder: Location, shard: Shard, layout: Layout, pin: Pin | None = None) -> Iterator[ShardReader]:
    """Open a shard of the dataset in a folder. Damage that shows now, or while it is read, raises InputError.

    A reader without the folder's lock gives the shard's pin. Then another version raises FolderChangedError, at the
    latest when the `with` block ends.
    """
    path = folder / str(shard.file)
    with reading(path, pin, REPAIR), path.open("rb") as raw, ShardReader(raw, layout, pin) as file:
        if problem := _footer_problem(file, shard):
            file.confirm()  # it may be a sound shard of another version
            raise OSError(problem)
        yield file


def _footer_problem(file: ShardReader, shard: Shard) -> str | None:
    if file.metadata.num_rows != shard.documents:
        return f"it has {file.metadata.num_rows:,} rows, not {shard.documents:,}"
    if sum(rows.stop - rows.start for rows in file.group_rows()) != shard.documents:
        return "its row groups do not add up"
    missing = set(file.layout.schema.names) - set(file.schema_arrow.names)
    return f"it lacks the column {min(missing)}" if missing else None
