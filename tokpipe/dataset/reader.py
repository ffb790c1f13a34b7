"""The Dataset that users hold."""

import bisect
import contextlib
import functools
import itertools
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tokpipe.dataset.manifest import TOKENIZER, Manifest, Shard, load_manifest
from tokpipe.dataset.shard import flat_ids
from tokpipe.errors import InputError
from tokpipe.settings import StrPath
from tokpipe.tokenizer import Tokenizer

if TYPE_CHECKING:
    import polars as pl


@contextlib.contextmanager
def open_shard(folder: Path, shard: Shard) -> Iterator[pq.ParquetFile]:
    path = folder / str(shard.file)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            if file.metadata.num_rows != shard.documents:
                raise OSError(f"it has {file.metadata.num_rows:,} rows, not {shard.documents:,}")
            yield file
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read ({str(error).strip()}). Run tokpipe verify, then the encode command again."
        ) from None


def read_column(file: pq.ParquetFile, group: int, name: str) -> pa.Array:
    column = file.read_row_group(group, [name], use_threads=False)[name]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def dataset_tokenizer(folder: Path, manifest: Manifest) -> Tokenizer:
    tokenizer = Tokenizer.load(folder / TOKENIZER)
    if tokenizer.fingerprint != manifest.tokenizer["fingerprint"]:
        raise InputError(f"{folder / TOKENIZER} is not the tokenizer that made the ids. Run the encode command again.")
    tokenizer.name = manifest.tokenizer["name"]
    return tokenizer


class Dataset:
    """An encoded corpus: a sequence of documents, each a NumPy array of ids."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser().absolute()
        self._manifest = load_manifest(self.path)
        if not self._manifest.adds_up:
            raise InputError(f"The manifest in {self.path} does not add up. Run tokpipe verify.")
        self._shards = self._manifest.shards()
        self._starts = [0, *itertools.accumulate(shard.documents for shard in self._shards)]
        self._group: tuple[int, Any] = (0, ())  # the row group last read: its first document, and its ids

    @property
    def tokens(self) -> int:
        """The number of ids, with BOS and EOS."""
        return sum(shard.tokens for shard in self._shards)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return dataset_tokenizer(self.path, self._manifest)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[operator.index(index)]
        first, lists = self._group
        if not first <= index < first + len(lists):
            first, lists = self._group = self._read_group(index)
        return flat_ids(lists.slice(index - first, 1)).copy()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for shard in self._shards:
            with open_shard(self.path, shard) as file:
                for group in range(file.num_row_groups):
                    lists = read_column(file, group, "input_ids")
                    ids = lists.values.to_numpy()
                    yield from (ids[start:end].copy() for start, end in itertools.pairwise(lists.offsets.to_pylist()))

    def scan(self) -> "pl.LazyFrame":
        """All columns of all shards, in document order."""
        import polars as pl

        return pl.scan_parquet([self.path / str(shard.file) for shard in self._shards], glob=False)

    def __repr__(self) -> str:
        return f"<Dataset {str(self.path)!r}: {len(self):,} documents, {self.tokens:,} tokens>"

    def __fspath__(self) -> str:
        return str(self.path)

    def _read_group(self, index: int) -> tuple[int, pa.Array]:
        number = bisect.bisect_right(self._starts, index) - 1
        first, group = self._starts[number], 0
        with open_shard(self.path, self._shards[number]) as file:
            while index >= first + (rows := file.metadata.row_group(group).num_rows):
                first, group = first + rows, group + 1
            return first, read_column(file, group, "input_ids")
