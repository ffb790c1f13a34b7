"""A dataset as the input of an audit. Its text is decoded from its ids, and only as far as it is needed."""

import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.audit.measuring.documents import (
    DocumentIds,
    DocumentSizes,
    Identities,
    PerBlock,
    Result,
    Sampled,
    ids_of_batch,
    round_trips,
    whole_windows,
)
from tokpipe.corpus.alignment import LangMap
from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import Manifest, PlacedShard, Shard
from tokpipe.dataset.opening import pin_of
from tokpipe.dataset.shard_reader import ShardReader, TokenReader, open_shard
from tokpipe.dataset.versions import Pin
from tokpipe.errors import InputError
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import OVERRUN, PADDING
from tokpipe.kernels.text.decode import decode_ids
from tokpipe.kernels.text.passages import REACH, DocumentRanges, EntryTexts, Windows, decode_windows
from tokpipe.settings import Resources
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import buffers, take_ranges
from tokpipe.text.hashes import text_hashes
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.workers.executor import map_tasks


@dataclass(frozen=True)
class DatasetInput:
    """Reads the shards of a dataset, each of which is one block."""

    folder: Location
    manifest: Manifest
    tokenizer: Tokenizer  # the one that made the ids
    resources: Resources
    earlier_checks: dict[str, Any] = field(default_factory=dict)  # which its own report has from its source

    @property
    def lang_map(self) -> LangMap:
        return tuple((old, new) for old, new in self.manifest.recipe["lang_map"])

    def scan(
        self, title: str, per_block: PerBlock[Result], only: Collection[Block] | None = None
    ) -> Iterator[tuple[Block, Result]]:
        shards = list(self.manifest.placed_shards())
        if only is not None:
            by_block = {block_of(placed.shard): placed for placed in shards}
            shards = [by_block[block] for block in only if block in by_block]
        dataset = _StoredDataset(
            self.folder,
            self.manifest.layout,
            self.tokenizer,
            has_bos=self.manifest.recipe["bos_id"] is not None,
            has_eos=self.manifest.recipe["eos_id"] is not None,
        )
        dataset.load_kernels()
        work = functools.partial(_run_on_shard, per_block, dataset)
        tasks = [_ShardTask(placed, pin_of(self.manifest, placed.shard)) for placed in shards]
        for index, result in map_tasks(title, work, tasks, self.resources, noun="shards"):
            yield block_of(shards[index].shard), result


def block_of(shard: Shard) -> Block:
    """Return the block of the corpus that a shard was made from."""
    return Block(shard.unit, shard.block)


@dataclass(frozen=True)
class _StoredDataset:
    """What a worker needs to know of a dataset, which is far less than its manifest."""

    folder: Location
    layout: Layout
    tokenizer: Tokenizer
    has_bos: bool
    has_eos: bool

    def bytes_of(self, ids: Array, likely_size: int) -> bytes:
        """Return the bytes of some ids, end to end."""
        entries = engine_of(self.tokenizer).vocabulary.padded_entry_bytes
        text = np.empty(likely_size + OVERRUN, np.uint8)
        size = decode_ids(ids, entries.data, entries.offsets, text)
        if size > likely_size:
            return self.bytes_of(ids, size)
        return text[:size].tobytes()

    def entries_of(self, ids: Array) -> EntryTexts:
        """Return what some ids stand for, by their places among those."""
        entries = engine_of(self.tokenizer).vocabulary.padded_entry_bytes
        starts = entries.offsets.take(ids)
        return EntryTexts(entries.data, starts, (entries.offsets[1:].take(ids) - starts).astype(np.int32))

    def load_kernels(self) -> None:
        """Load the kernel that decodes, so that forked workers need not."""
        self.bytes_of(np.zeros(0, self.tokenizer.dtype), 0)


class _ShardTask(NamedTuple):
    placed: PlacedShard
    pin: Pin | None

    def __str__(self) -> str:
        return str(self.placed)


def _run_on_shard(per_block: PerBlock[Result], dataset: _StoredDataset, task: _ShardTask) -> Result:
    placed = task.placed
    with open_shard(dataset.folder, placed.shard, dataset.layout, task.pin) as file:
        groups = range(file.num_row_groups)
        documents = (_StoredDocuments(dataset, file, group, placed.lines_before) for group in groups)
        return per_block(block_of(placed.shard), documents)


class _StoredDocuments:
    """The `Documents` of a row group. A column is read when it is first asked for."""

    def __init__(self, dataset: _StoredDataset, file: ShardReader, group: int, lines_before: int) -> None:
        self._dataset = dataset
        self._engine = engine_of(dataset.tokenizer)
        self._file = file
        self._group = group
        self._lines_before = lines_before
        self._decoded: dict[int, bytes] = {}  # by row

    def batch(self) -> Batch:
        sources, guessed = self._file.columns(self._group, ["source", "lang_guessed"])
        return Batch(
            text=self._texts,
            id=self._identities.ids.cast(pa.large_string()),
            lang=self._sizes.langs.cast(pa.large_string()),
            source=sources.cast(pa.large_string()),
            position=self._identities.positions,
            guessed=guessed.to_numpy(zero_copy_only=False),
        )

    def sizes(self) -> DocumentSizes:
        return self._sizes

    def ids(self, tokenizer: Tokenizer, is_chosen: Array) -> DocumentIds:
        if self._made_the_ids(tokenizer):
            ids, starts, ends = self._stored_ids
            return DocumentIds(ids, starts[is_chosen], ends[is_chosen])
        return ids_of_batch(self.batch().rows(is_chosen), tokenizer)

    def windows(self, sampled: Sampled) -> tuple[Windows, Array]:
        if self._engine.is_lossless and (windows := self._decode_windows(sampled)):
            return windows, sampled.sizes
        return whole_windows(self._texts_of(sampled.rows), sampled)

    def _decode_windows(self, sampled: Sampled) -> Windows | None:
        """Decode only the text around the passages. Return None if the documents have to be decoded whole."""
        documents = DocumentRanges(self._starts[sampled.rows], self._ends[sampled.rows], sampled.bounds)
        indexed = self._token_reader.indexed(documents.starts, documents.ends)
        if indexed is None:
            return None
        entries = self._dataset.entries_of(self._checked(indexed.dictionary))
        drawn = sampled.drawn
        margin = REACH + 2 * int(entries.sizes.max()) + 1
        text = np.empty((drawn.ends - drawn.starts + margin).sum() + PADDING, np.uint8)
        windows = Windows(text, origins=np.empty_like(drawn.starts))
        return windows if decode_windows(indexed.indices, entries, documents, drawn, sampled.sizes, windows) else None

    def _texts_of(self, rows: Array) -> pa.Array:
        for row in rows.tolist():
            if row not in self._decoded:
                self._decoded[row] = self._decode(row)
        return pa.array([self._decoded[row] for row in rows.tolist()], pa.large_binary()).view(pa.large_string())

    def _decode(self, row: int) -> bytes:
        ids = self._read_ids(self._starts[row], self._ends[row])
        if self._engine.is_lossless:
            return self._dataset.bytes_of(ids, likely_size=self._sizes.sizes.item(row))
        return self._engine.decode(ids.astype(np.int64)).encode(errors="replace")

    def text_hashes(self) -> Array:
        (hashes,) = self._file.columns(self._group, ["text_hash"])
        return np.asarray(hashes)

    def identities(self, rows: Array) -> Identities:
        ids, positions, hashes = self._identities
        return Identities(ids.take(rows), positions[rows], hashes[rows])

    def round_trips(self, rows: Array, tokenizer: Tokenizer) -> Array:
        texts = self._texts_of(rows)
        if not self._made_the_ids(tokenizer):
            return round_trips(texts, tokenizer)
        # The source's text is not at hand, but its hash is.
        are_same: Array = text_hashes(texts) == self._identities.text_hashes[rows]
        return are_same

    def _made_the_ids(self, tokenizer: Tokenizer) -> bool:
        return tokenizer.fingerprint == self._dataset.tokenizer.fingerprint

    @functools.cached_property
    def _sizes(self) -> DocumentSizes:
        langs, sizes = self._file.columns(self._group, ["lang", "bytes"])
        return DocumentSizes(langs, sizes.to_numpy())

    @functools.cached_property
    def _identities(self) -> Identities:
        ids, positions, hashes = self._file.columns(self._group, ["id", "position", "text_hash"])
        return Identities(ids, positions.to_numpy() + self._lines_before, hashes.to_numpy())

    @functools.cached_property
    def _token_reader(self) -> TokenReader:
        return self._file.token_reader(self._group)

    @functools.cached_property
    def _starts(self) -> Array:
        """Where each document's ids start, after any BOS."""
        return self._token_reader.bounds[:-1] + int(self._dataset.has_bos)

    @functools.cached_property
    def _ends(self) -> Array:
        """Where each document's ids end, before any EOS."""
        return self._token_reader.bounds[1:] - int(self._dataset.has_eos)

    @functools.cached_property
    def _stored_ids(self) -> DocumentIds:
        return DocumentIds(self._read_ids(0, self._ends[-1]), self._starts, self._ends)

    def _read_ids(self, start: int, stop: int) -> Array:
        return self._checked(self._token_reader.between(start, stop))

    def _checked(self, ids: Array) -> Array:
        if len(ids) and ids.max() >= self._dataset.tokenizer.vocab_size:
            raise InputError(f"{self._dataset.folder} holds ids past its vocabulary. Run tokpipe verify.")
        return ids

    @functools.cached_property
    def _texts(self) -> pa.Array:
        stored = self._stored_ids
        if not self._engine.is_lossless:
            return self._texts_of(np.arange(len(stored.starts)))
        data, offsets = buffers(self._engine.vocabulary.entries.take(stored.ids))
        return take_ranges(data, offsets[stored.starts], offsets[stored.ends])  # without any EOS and BOS
