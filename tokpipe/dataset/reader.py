"""The Dataset that users hold."""

import bisect
import contextlib
import functools
import itertools
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.manifest import TOKENIZER, Manifest, Placed, Shard, load_sound_manifest
from tokpipe.dataset.shard import flat_ids, shard_schema
from tokpipe.dataset.shard_file import ShardFile
from tokpipe.dataset.tracing import Found, check_offset, describe
from tokpipe.dataset.windows import Windows
from tokpipe.errors import InputError
from tokpipe.settings import StrPath
from tokpipe.settings.exporting import Tracing
from tokpipe.storage.locations import Location, Url, location
from tokpipe.storage.stores import request
from tokpipe.tokenizer import Tokenizer

if TYPE_CHECKING:
    import polars as pl


@contextlib.contextmanager
def open_shard(folder: Location, shard: Shard) -> Iterator[ShardFile]:
    path = folder / str(shard.file)
    try:
        with path.open("rb") as raw, ShardFile(raw) as file:
            if file.metadata.num_rows != shard.documents:
                raise OSError(f"it has {file.metadata.num_rows:,} rows, not {shard.documents:,}")
            if lacking := set(shard_schema(np.uint32).names) - set(file.schema_arrow.names):
                raise OSError(f"it lacks the column {min(lacking)}")
            yield file
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read ({str(error).strip()}). Run tokpipe verify, then the encode command again."
        ) from None


def dataset_tokenizer(folder: Location, manifest: Manifest) -> Tokenizer:
    tokenizer = Tokenizer.load(str(folder.absolute() / TOKENIZER))
    if tokenizer.fingerprint != manifest.tokenizer["fingerprint"]:
        raise InputError(f"{folder / TOKENIZER} is not the tokenizer that made the ids. Run the encode command again.")
    tokenizer.name = manifest.tokenizer["name"]
    return tokenizer


class _Group(NamedTuple):
    """A row group that has been read."""

    first: int  # documents before it
    offset: int  # tokens before it
    lists: pa.Array


class Dataset:
    """An encoded corpus: a sequence of documents, each a NumPy array of ids."""

    def __init__(self, path: StrPath | Url) -> None:
        self.path = location(path).absolute()
        self._manifest = load_sound_manifest(self.path)
        self._placed = list(self._manifest.placed())
        self._totals = self._manifest.totals()
        self._last = _NO_GROUP

    @property
    def tokens(self) -> int:
        """The number of ids, with BOS and EOS."""
        return self._totals["tokens"]

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return dataset_tokenizer(self.path, self._manifest)

    def __len__(self) -> int:
        return self._totals["documents"]

    def __getitem__(self, index: int) -> NDArray[Any]:
        index, group = range(len(self))[operator.index(index)], self._last
        if not 0 <= index - group.first < len(group.lists):
            group = self._read_group("first", index)
        return flat_ids(group.lists.slice(index - group.first, 1)).copy()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for placed in self._placed:
            with open_shard(self.path, placed.shard) as file:
                for group in range(file.num_row_groups):
                    lists = file.lists(group)
                    ids = lists.values.to_numpy()
                    yield from (ids[start:end].copy() for start, end in itertools.pairwise(lists.offsets.to_pylist()))

    def scan(self) -> "pl.LazyFrame":
        """All columns of all shards, in document order."""
        import polars as pl

        paths = [str(self.path / str(placed.shard.file)) for placed in self._placed]
        if isinstance(self.path, Url):  # polars would go by other credentials and endpoints
            from pyarrow import dataset

            found = request(
                paths[0], lambda store: dataset.dataset(list(map(store.path, paths)), filesystem=store.files)
            )
            return pl.scan_pyarrow_dataset(found)
        return pl.scan_parquet(paths, glob=False)

    def windows(
        self,
        length: int,
        *,
        seed: int | None = None,
        epoch: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        start: int = 0,
    ) -> Windows:
        """All tokens, end to end, as one rank's windows of `length`. `start` is how many it has used already."""
        return Windows(self._read_tokens, self.tokens, length, seed, epoch, (rank, world_size), start)

    def trace(self, *, id: str | None = None, offset: int | None = None) -> list[dict[str, Any]]:
        """The source, record and text of the documents with an id, or of the one that holds a token."""
        settings, shards = Tracing(id=id, offset=offset), self._placed
        if settings.offset is not None:
            check_offset(settings.offset, self.tokens, self.path)
            shards = [self._shard_at("offset", settings.offset)]
        found = (one for placed in shards for one in self._search(placed, settings))
        return describe(found, self.tokenizer, self._manifest.root, settings, settings.offset, self.path)

    def __repr__(self) -> str:
        return f"<Dataset {str(self.path)!r}: {len(self):,} documents, {self.tokens:,} tokens>"

    def __fspath__(self) -> str:
        return str(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tokenizer"} | {"_last": _NO_GROUP}

    def _shard_at(self, measure: str, place: int) -> Placed:
        return self._placed[bisect.bisect_right(self._placed, place, key=operator.attrgetter(measure)) - 1]

    def _read_group(self, measure: Literal["first", "offset"], place: int) -> _Group:
        """The one that holds a document or a token."""
        placed = self._shard_at(measure, place)
        with open_shard(self.path, placed.shard) as file:
            rows = np.cumsum([0, *(file.metadata.row_group(k).num_rows for k in range(file.num_row_groups))])
            tokens = np.append(0, np.cumsum(file.read(["tokens"], use_threads=False)["tokens"], dtype=np.int64))
            starts = {"first": placed.first + rows, "offset": placed.offset + tokens[rows]}
            k = int(np.searchsorted(starts[measure], place, "right")) - 1
            group = self._last = _Group(int(starts["first"][k]), int(starts["offset"][k]), file.lists(k))
        return group

    def _read_tokens(self, start: int, stop: int) -> NDArray[Any]:
        parts = []
        while start < stop:
            group = self._last
            if not 0 <= start - group.offset < len(group.lists.values):
                group = self._read_group("offset", start)
            parts.append(flat_ids(group.lists)[start - group.offset : stop - group.offset])
            start += len(parts[-1])
        return np.concatenate(parts)

    def _search(self, placed: Placed, settings: Tracing) -> Iterator[Found]:
        with open_shard(self.path, placed.shard) as file:
            table = file.read(["id", "lang", "source", "position", "tokens"], use_threads=False)
        ends = placed.offset + np.cumsum(table["tokens"], dtype=np.int64)
        if settings.offset is None:
            rows = np.flatnonzero(pc.equal(table["id"], settings.id))
        else:
            rows = np.searchsorted(ends, [settings.offset], "right")
        for row in rows.tolist():
            (about,) = table.slice(row, 1).to_pylist()
            about["record"] = about.pop("position") + placed.lines_before
            about |= {"offset": int(ends[row]) - about["tokens"], "document": placed.first + row}
            yield Found(about | {"shard": placed.shard.file}, self[placed.first + row])


_NO_GROUP = _Group(0, 0, pa.array([], pa.list_(pa.uint16())))
