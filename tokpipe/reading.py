"""The Dataset that users hold."""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.dataset.documents import IN_DOCUMENTS, IN_TOKENS, Group, Source
from tokpipe.dataset.lists import flat_values
from tokpipe.dataset.reader import Shards
from tokpipe.dataset.windows import Windows
from tokpipe.errors import UsageError
from tokpipe.exports.metadata import is_export
from tokpipe.exports.split_names import SPLITS, TRAIN, hub_name
from tokpipe.settings import StrPath
from tokpipe.settings.exporting import Tracing
from tokpipe.storage.locations import Location, Url, location

if TYPE_CHECKING:
    import polars as pl

    from tokpipe.tokenizer import Tokenizer

_NO_GROUP = Group(0, 0, pa.array([], pa.list_(pa.uint16())))


class Dataset:
    """An encoded corpus, or a split of an export: a sequence of documents, each a NumPy array of ids."""

    def __init__(self, path: StrPath | Url, *, split: str = "train") -> None:
        self.path = location(path).absolute()
        self._source = _open(self.path, split)
        self._last_read = _NO_GROUP

    @property
    def tokens(self) -> int:
        """The number of ids, with BOS and EOS."""
        return self._source.tokens

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        """The tokenizer that made the ids."""
        return self._source.load_tokenizer()

    def __len__(self) -> int:
        return self._source.documents

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = operator.index(index)
        if index < 0:
            index += len(self)
        if not 0 <= index < len(self):
            raise IndexError(f"The dataset has {len(self):,} documents.")
        group = self._last_read  # read once, as another thread may replace it
        if not group.holds_document(index):
            group = self._last_read = self._source.group_at(index, IN_DOCUMENTS)
        return flat_values(group.ids.slice(index - group.documents_before, 1)).copy()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for lists in self._source.groups():
            ids = flat_values(lists)
            for start, end in itertools.pairwise(lists.offsets.to_pylist()):
                yield ids[start:end].copy()

    def scan(self) -> "pl.LazyFrame":
        """Return all columns of all documents, in order."""
        return self._source.scan()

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
        if self._source.has_mask:
            raise UsageError(
                f"{self.path} has a loss mask, which windows cannot carry. Read its column loss_mask with scan(), or "
                "export it with format='packed'."
            )
        return Windows(
            self._read_tokens,
            self._source.trace_offset,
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
        return self._source.trace(Tracing(id=id, offset=offset), self.tokenizer)

    def __repr__(self) -> str:
        return f"<Dataset {str(self.path)!r}: {len(self):,} documents, {self.tokens:,} tokens>"

    def __fspath__(self) -> str:
        return str(self.path)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is large and can be read again."""
        state = vars(self) | {"_last_read": _NO_GROUP}
        state.pop("tokenizer", None)
        return state

    def _read_tokens(self, start: int, stop: int) -> NDArray[Any]:
        """Return the ids between two offsets, across documents and groups."""
        stretches = []
        while start < stop:
            group = self._last_read
            if not group.holds_token(start):
                group = self._last_read = self._source.group_at(start, IN_TOKENS)
            stretch = flat_values(group.ids)[start - group.tokens_before : stop - group.tokens_before]
            stretches.append(stretch)
            start += len(stretch)
        return np.concatenate(stretches)


def _open(folder: Location, split: str) -> Source:
    if is_export(folder):
        from tokpipe.exports.reader import Export  # loads kernels, which reading a dataset's ids does not need

        export = Export.open(folder)
        return export.split(_find_split(split, list(export.metadata["splits"])))
    shards = Shards(folder)
    if _find_split(split, SPLITS) != TRAIN:
        raise UsageError(f"{folder} is a dataset, which has no splits. Export it with --validation.")
    return shards


def _find_split(name: str, splits: Sequence[str]) -> str:
    """Return the split that has a name here, or in Hugging Face's `datasets`."""
    for split in splits:
        if name in (split, hub_name(split)):
            return split
    raise UsageError(f"split cannot be {name!r}. Give {' or '.join(map(repr, splits))}.")
