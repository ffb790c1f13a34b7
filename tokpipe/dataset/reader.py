"""The Dataset that users hold."""

import bisect
import functools
import itertools
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.dataset.layout import INPUT_IDS
from tokpipe.dataset.lists import bounds_of, flat_values
from tokpipe.dataset.manifest import PlacedShard, load_sound_manifest
from tokpipe.dataset.shard_reader import ShardReader, open_shard
from tokpipe.dataset.tracing import Found, check_offset, describe_matches
from tokpipe.dataset.windows import Windows
from tokpipe.settings import StrPath
from tokpipe.settings.exporting import Tracing
from tokpipe.storage.locations import Url, location
from tokpipe.storage.retries import request

if TYPE_CHECKING:
    import polars as pl

    from tokpipe.tokenizer import Tokenizer


class _RowGroup(NamedTuple):
    """The ids of a row group, and how much of the dataset comes before it."""

    documents_before: int
    tokens_before: int
    ids: pa.Array  # a list for each document

    def holds_document(self, index: int) -> bool:
        return 0 <= index - self.documents_before < len(self.ids)

    def holds_token(self, offset: int) -> bool:
        return 0 <= offset - self.tokens_before < len(self.ids.values)


class _GroupStarts(NamedTuple):
    """How much of the dataset comes before each row group of a shard."""

    documents_before: NDArray[np.int64]
    tokens_before: NDArray[np.int64]


_NO_ROW_GROUP = _RowGroup(0, 0, pa.array([], pa.list_(pa.uint16())))
# The two ways to count a place in a dataset. Each takes a PlacedShard or a _GroupStarts.
_IN_DOCUMENTS = operator.attrgetter("documents_before")
_IN_TOKENS = operator.attrgetter("tokens_before")


class Dataset:
    """An encoded corpus: a sequence of documents, each a NumPy array of ids."""

    def __init__(self, path: StrPath | Url) -> None:
        self.path = location(path).absolute()
        self._manifest = load_sound_manifest(self.path)
        self._shards = list(self._manifest.placed_shards())
        self._totals = self._manifest.totals()
        self._last_read = _NO_ROW_GROUP

    @property
    def tokens(self) -> int:
        """The number of ids, with BOS and EOS."""
        return self._totals["tokens"]

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        """The tokenizer that made the ids."""
        from tokpipe.dataset.stored_tokenizer import dataset_tokenizer  # loads kernels, which reading ids does not need

        return dataset_tokenizer(self.path, self._manifest)

    def __len__(self) -> int:
        return self._totals["documents"]

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = operator.index(index)
        if index < 0:
            index += len(self)
        if not 0 <= index < len(self):
            raise IndexError(f"The dataset has {len(self):,} documents.")
        group = self._last_read
        if not group.holds_document(index):
            group = self._read_row_group(index, _IN_DOCUMENTS)
        return flat_values(group.ids.slice(index - group.documents_before, 1)).copy()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for placed in self._shards:
            with open_shard(self.path, placed.shard, self._manifest.layout) as file:
                for group in range(file.num_row_groups):
                    lists = file.token_column(group, INPUT_IDS)
                    ids = flat_values(lists)
                    for start, end in itertools.pairwise(lists.offsets.to_pylist()):
                        yield ids[start:end].copy()

    def scan(self) -> "pl.LazyFrame":
        """Return all columns of all shards, in document order."""
        import polars as pl

        paths = [str(self.path / str(placed.shard.file)) for placed in self._shards]
        if isinstance(self.path, Url):  # polars would go by other credentials and endpoints
            return pl.scan_pyarrow_dataset(_arrow_dataset(paths))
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
        """Return all tokens, end to end, as one rank's windows of `length`. `start` is how many it has used already."""
        return Windows(
            self._read_tokens,
            self.tokens,
            length,
            seed=seed,
            epoch=epoch,
            rank=rank,
            world_size=world_size,
            start=start,
        )

    def trace(self, *, id: str | None = None, offset: int | None = None) -> list[dict[str, Any]]:
        """Return the source, record and text of the documents with an id, or of the one that holds a token."""
        settings = Tracing(id=id, offset=offset)
        shards = self._shards
        if settings.offset is not None:
            check_offset(settings.offset, self.tokens, self.path)
            shards = [self._shard_at(settings.offset, _IN_TOKENS)]
        found = itertools.chain.from_iterable(self._search(placed, settings) for placed in shards)
        return describe_matches(
            found,
            self.tokenizer,
            root=self._manifest.root,
            document_id=settings.id,
            offset=settings.offset,
            path=self.path,
        )

    def __repr__(self) -> str:
        return f"<Dataset {str(self.path)!r}: {len(self):,} documents, {self.tokens:,} tokens>"

    def __fspath__(self) -> str:
        return str(self.path)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is large and can be read again."""
        state = vars(self) | {"_last_read": _NO_ROW_GROUP}
        state.pop("tokenizer", None)
        return state

    def _shard_at(self, place: int, counted: "operator.attrgetter[Any]") -> PlacedShard:
        return self._shards[bisect.bisect_right(self._shards, place, key=counted) - 1]

    def _read_row_group(self, place: int, counted: "operator.attrgetter[Any]") -> _RowGroup:
        """Read the row group that holds a document or a token, and keep it for the next look-up."""
        placed = self._shard_at(place, counted)
        with open_shard(self.path, placed.shard, self._manifest.layout) as file:
            starts = _group_starts(file, placed)
            number = int(np.searchsorted(counted(starts), place, "right")) - 1
            group = _RowGroup(
                documents_before=int(starts.documents_before[number]),
                tokens_before=int(starts.tokens_before[number]),
                ids=file.token_column(number, INPUT_IDS),
            )
        self._last_read = group
        return group

    def _read_tokens(self, start: int, stop: int) -> NDArray[Any]:
        """Return the ids between two offsets, across documents and shards."""
        stretches = []
        while start < stop:
            group = self._last_read
            if not group.holds_token(start):
                group = self._read_row_group(start, _IN_TOKENS)
            stretch = flat_values(group.ids)[start - group.tokens_before : stop - group.tokens_before]
            stretches.append(stretch)
            start += len(stretch)
        return np.concatenate(stretches)

    def _search(self, placed: PlacedShard, settings: Tracing) -> Iterator[Found]:
        """Yield the documents of one shard that have the id, or that hold the token."""
        with open_shard(self.path, placed.shard, self._manifest.layout) as file:
            table = file.read(["id", "lang", "source", "position", "tokens"], use_threads=False)
        offsets = placed.tokens_before + bounds_of(table["tokens"])
        if settings.offset is None:
            rows = np.flatnonzero(pc.equal(table["id"], settings.id)).tolist()
        else:
            rows = [int(np.searchsorted(offsets, settings.offset, "right")) - 1]
        for row in rows:
            document = placed.documents_before + row
            (about,) = table.slice(row, 1).to_pylist()
            about["record"] = placed.lines_before + about.pop("position")
            about["offset"] = int(offsets[row])
            about["document"] = document
            about["shard"] = placed.shard.file
            yield Found(about, self[document])


def _group_starts(file: ShardReader, placed: PlacedShard) -> _GroupStarts:
    group_sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    first_rows = np.cumsum([0, *group_sizes])
    bounds = bounds_of(file.read(["tokens"], use_threads=False)["tokens"])
    return _GroupStarts(placed.documents_before + first_rows, placed.tokens_before + bounds[first_rows])


def _arrow_dataset(urls: list[str]) -> Any:
    """Return files in one store as an Arrow dataset that goes by tokpipe's credentials."""
    from pyarrow.dataset import dataset

    return request(urls[0], lambda store: dataset([store.path(url) for url in urls], filesystem=store.files))
