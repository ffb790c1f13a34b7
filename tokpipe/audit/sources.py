"""The text that an audit reads, from a corpus or decoded from a dataset, in blocks that workers measure."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from tokpipe.corpus.batches import Batch, naming_documents
from tokpipe.corpus.books import Books
from tokpipe.corpus.plan import Unit
from tokpipe.corpus.rejected import ScanLog
from tokpipe.corpus.scan import Block, Scan
from tokpipe.dataset.layout import Layout
from tokpipe.dataset.manifest import Manifest, PlacedShard
from tokpipe.dataset.shard_reader import ShardReader, open_shard
from tokpipe.errors import InputError
from tokpipe.kernels.jit import Array
from tokpipe.kernels.simd import KEY, padded
from tokpipe.kernels.text.decode import decode_ids
from tokpipe.settings import Corpus, Resources
from tokpipe.storage.locations import Location
from tokpipe.text.arrays import buffers, from_buffers, slices
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.workers.executor import map_tasks

R = TypeVar("R")


class Documents(Protocol):
    """A few megabytes of documents."""

    def batch(self) -> Batch: ...

    def measures(self) -> tuple[pa.Array, Array]:
        """Their languages, and the sizes that they have in the source."""

    def ids(self, tokenizer: Tokenizer) -> tuple[Array, Array, Array]:
        """Ids, and where each text's start and end among them."""

    def text(self, row: int) -> bytes: ...

    def name(self, row: int) -> tuple[str, int, int]:
        """Its id, its position and the hash of its text."""

    def survives(self, row: int, tokenizer: Tokenizer) -> bool: ...


Job = Callable[[Block, Iterator[Documents]], R]


class Source(Protocol):
    def scan(self, title: str, job: Job[R], only: Collection[Block] | None = None) -> Iterator[tuple[Block, R]]: ...


def _encoded(batch: Batch, tokenizer: Tokenizer) -> tuple[Array, Array, Array]:
    with naming_documents(batch):
        ids, bounds = engine_of(tokenizer).encode(batch.text)
    return ids, bounds[:-1], bounds[1:]


def _survives(text: bytes, tokenizer: Tokenizer) -> bool:
    return engine_of(tokenizer).is_lossless or tokenizer.decode(tokenizer.encode(text.decode())) == text.decode()


@dataclass(frozen=True)
class _Read:
    rows: Batch

    def batch(self) -> Batch:
        return self.rows

    def measures(self) -> tuple[pa.Array, Array]:
        return self.rows.lang, pc.binary_length(self.rows.text).to_numpy()

    def ids(self, tokenizer: Tokenizer) -> tuple[Array, Array, Array]:
        return _encoded(self.rows, tokenizer)

    def text(self, row: int) -> bytes:
        return bytes(self.rows.text[row].as_buffer())

    def name(self, row: int) -> tuple[str, int, int]:
        digest = xxhash.xxh3_64_intdigest(self.rows.text[row].as_buffer())
        return self.rows.id[row].as_py(), int(self.rows.position[row]), digest

    def survives(self, row: int, tokenizer: Tokenizer) -> bool:
        return _survives(self.text(row), tokenizer)


@dataclass
class CorpusSource:
    corpus: Corpus
    units: list[Unit]
    block_size: int
    scratch: Location | None
    workers: Resources
    blocks: list[Block] = field(default_factory=list)  # known after a whole pass
    books: Books = field(default_factory=Books)
    skipped: ScanLog = field(default_factory=ScanLog)

    def scan(self, title: str, job: Job[R], only: Collection[Block] | None = None) -> Iterator[tuple[Block, R]]:
        scan = Scan(functools.partial(_on_batches, job), self.corpus, self.block_size, self.scratch)
        if only is None:
            for block, result in scan.values(title, self.units, self.workers, self.books, self.skipped):
                self.blocks.append(block)
                yield block, result
            self.books.close(self.corpus)
            return
        idle: dict[int, list[int]] = {}
        for block in (block for block in self.blocks if block not in only):
            idle.setdefault(block.unit, []).append(block.number)
        numbers = {block.unit for block in only}
        yield from scan.values(title, [unit for unit in self.units if unit.number in numbers], self.workers, done=idle)


def _on_batches(job: Job[R], block: Block, batches: Iterator[Batch]) -> R:
    return job(block, (_Read(batch.rows(rows)) for batch in batches for rows in slices(batch.text)))


@dataclass
class _Decoded:
    """A row group, read only as far as it is asked for."""

    file: ShardReader
    group: int
    source: "ShardSource"
    lines_before: int

    @functools.cached_property
    def _measures(self) -> tuple[pa.Array, Array]:
        lang, sizes = self.file.columns(self.group, ["lang", "bytes"])
        return lang, sizes.to_numpy()

    @functools.cached_property
    def _names(self) -> tuple[pa.Array, Array, Array]:
        identifier, position, digest = self.file.columns(self.group, ["id", "position", "text_hash"])
        return identifier, position.to_numpy() + self.lines_before, digest.to_numpy()

    @functools.cached_property
    def _stored(self) -> tuple[Callable[[int, int], Array], Array, Array]:
        (between, bounds), recipe = self.file.token_reader(self.group), self.source.recipe
        return between, bounds[:-1] + (recipe["bos_id"] is not None), bounds[1:] - (recipe["eos_id"] is not None)

    def _between(self, start: int, stop: int) -> Array:
        ids = self._stored[0](start, stop)
        if len(ids) and ids.max() >= self.source.tokenizer.vocab_size:
            raise InputError(f"{self.source.folder} holds ids past its vocabulary. Run tokpipe verify.")
        return ids if ids.flags.writeable else ids.copy()  # or Numba would compile its kernels again

    @functools.cached_property
    def _ids(self) -> tuple[Array, Array, Array]:
        _, starts, ends = self._stored
        return self._between(0, ends[-1]), starts, ends

    @functools.cached_property
    def _texts(self) -> pa.Array:
        (ids, starts, ends), tokenizer = self._ids, self.source.tokenizer
        if not engine_of(tokenizer).is_lossless:
            return pa.array(map(self.text, range(len(starts))), pa.large_binary()).view(pa.large_string())
        data, offsets = buffers(engine_of(tokenizer).vocabulary.entries.take(ids))
        both = from_buffers(data, offsets[np.stack([starts, ends], axis=1).ravel()])  # texts and the gaps between
        return both.take(np.arange(0, len(both), 2))

    def batch(self) -> Batch:
        (identifier, position, _), lang = self._names, self._measures[0]
        source, guessed = self.file.columns(self.group, ["source", "lang_guessed"])
        identifier, lang, source = (column.cast(pa.large_string()) for column in (identifier, lang, source))
        return Batch(self._texts, identifier, lang, source, position, guessed.to_numpy(zero_copy_only=False))

    def measures(self) -> tuple[pa.Array, Array]:
        return self._measures

    def ids(self, tokenizer: Tokenizer) -> tuple[Array, Array, Array]:
        if not self._made_by(tokenizer):
            return _encoded(self.batch(), tokenizer)
        return self._ids

    def text(self, row: int) -> bytes:
        (_, starts, ends), tokenizer = self._stored, self.source.tokenizer
        own = self._between(starts[row], ends[row])
        if engine_of(tokenizer).is_lossless:
            return self.source.spell(own, self._measures[1].item(row))
        return tokenizer.decode(own).encode(errors="replace")

    def name(self, row: int) -> tuple[str, int, int]:
        identifier, position, digest = self._names
        return identifier[row].as_py(), position.item(row), digest.item(row)

    def survives(self, row: int, tokenizer: Tokenizer) -> bool:
        if self._made_by(tokenizer) and not engine_of(tokenizer).is_lossless:
            return bool(xxhash.xxh3_64_intdigest(self.text(row)) == self.name(row)[2])
        return engine_of(tokenizer).is_lossless or _survives(self.text(row), tokenizer)

    def _made_by(self, tokenizer: Tokenizer) -> bool:
        return tokenizer.fingerprint == self.source.tokenizer.fingerprint


@dataclass(frozen=True)
class ShardSource:
    folder: Location
    recipe: dict[str, Any]
    layout: Layout
    tokenizer: Tokenizer

    @functools.cached_property
    def _spellings(self) -> tuple[Array, Array]:
        data, offsets = engine_of(self.tokenizer).vocabulary.entry_bytes
        return padded(data), offsets

    def spell(self, ids: Array, size: int) -> bytes:
        """`size` is what their text is likely to have."""
        text = np.empty(size + KEY, np.uint8)
        found = decode_ids(ids, *self._spellings, text)
        return text[:found].tobytes() if found <= size else self.spell(ids, found)

    def __call__(self, job: Job[R], placed: PlacedShard) -> R:
        with open_shard(self.folder, placed.shard, self.layout) as file:
            groups = (_Decoded(file, group, self, placed.lines_before) for group in range(file.num_row_groups))
            return job(Block(placed.shard.unit, placed.shard.block), groups)


@dataclass(frozen=True)
class DatasetSource:
    folder: Location
    manifest: Manifest
    tokenizer: Tokenizer
    workers: Resources

    def scan(self, title: str, job: Job[R], only: Collection[Block] | None = None) -> Iterator[tuple[Block, R]]:
        shards = {Block(placed.shard.unit, placed.shard.block): placed for placed in self.manifest.placed_shards()}
        blocks = [block for block in shards if only is None or block in only]
        source = ShardSource(self.folder, self.manifest.recipe, self.manifest.layout, self.tokenizer)
        source.spell(np.zeros(0, self.tokenizer.dtype), 0)  # so that forked workers have its kernels
        work = functools.partial(source, job)
        for k, result in map_tasks(title, work, [shards[block] for block in blocks], self.workers, unit="shards"):
            yield blocks[k], result
