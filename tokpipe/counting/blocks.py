"""What a worker does with a block: count its documents and bytes, and encode all of them or a random share."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import refuse_too_many_labels
from tokpipe.counting.shard_sizes import ShardSample, ShardSampler
from tokpipe.counting.sums import Sums
from tokpipe.dataset.column_values import encode_documents
from tokpipe.dataset.stored_tokenizer import added_marks
from tokpipe.kernels.arrays import Array
from tokpipe.settings.recipe import Recipe
from tokpipe.text.arrays import buffers, slices
from tokpipe.text.labels import rows_by_label
from tokpipe.text.strings import SLICE
from tokpipe.tokenizer import Tokenizer


class Subject(NamedTuple):
    """A tokenizer, with what `encode` would have in its recipe: bos_id, eos_id and allow_special."""

    tokenizer: Tokenizer
    recipe: Recipe

    @property
    def marks(self) -> int:
        """The tokens that each document gets beside those of its text."""
        return added_marks(self.recipe).tokens


@dataclass
class BlockCount:
    """What one subject makes of a block."""

    languages: dict[str, Sums] = field(default_factory=lambda: defaultdict(Sums))
    shard: ShardSample | None = None


@dataclass(frozen=True)
class CountBlock:
    """The function that each worker is sent. It returns a count for each subject."""

    subjects: list[Subject]
    share: float | None  # of the documents that are encoded, in a sample
    seed: int

    def __call__(self, block: Block, batches: Iterator[Batch]) -> list[BlockCount]:
        counts = [BlockCount() for _ in self.subjects]
        writers = [None if self.share is None else ShardSampler(subject.tokenizer) for subject in self.subjects]
        rooms = [np.empty(2 * SLICE, subject.tokenizer.dtype) for subject in self.subjects]
        picker = _Picker(1 if self.share is None else self.share, [self.seed, *block])
        for batch in batches:
            sizes = np.diff(buffers(batch.text).offsets)
            languages = rows_by_label(batch.lang)
            weights = picker.weights(languages, len(sizes))
            is_picked = weights > 0
            picked = batch if is_picked.all() else batch.rows(is_picked)
            for subject, count, writer, room in zip(self.subjects, counts, writers, rooms, strict=True):
                tokens = np.zeros(len(sizes), np.int64)
                tokens[is_picked] = _count_tokens(picked, subject, room, writer)
                for lang, rows in languages.items():
                    count.languages[lang].add_documents(sizes[rows], tokens[rows], weights[rows])
                refuse_too_many_labels(count.languages)
        for count, writer in zip(counts, writers, strict=True):
            count.languages = dict(count.languages)
            count.shard = writer.finish() if writer else None
        return counts


def as_one_block(counted: Iterable[tuple[Block, list[BlockCount]]]) -> dict[Block, list[BlockCount]]:
    """Sum exact counts as they come, so that memory does not grow with the corpus."""
    totals: dict[int, BlockCount] = defaultdict(BlockCount)  # by subject
    for _, counts in counted:
        for number, count in enumerate(counts):
            for lang, sums in count.languages.items():
                totals[number].languages[lang].add(sums)
            refuse_too_many_labels(totals[number].languages)
    return {Block(unit=0, number=0): list(totals.values())}


def _count_tokens(batch: Batch, subject: Subject, room: Array, writer: ShardSampler | None) -> Array:
    """Return the number of tokens in the text of each document."""
    counts = [np.zeros(0, np.int64)]
    for rows in slices(batch.text):
        encoded = encode_documents(batch.rows(rows), subject.tokenizer, subject.recipe, out=room)
        counts.append(encoded.text_ends - encoded.text_starts)
        if writer:
            writer.add(encoded)
    return np.concatenate(counts)


class _Picker:
    """Picks each document of a block by chance, and the first of each language for certain, so that none is missed."""

    def __init__(self, share: float, seed: list[int]) -> None:
        self._share = share
        self._seed = seed
        self._seen: set[str] = set()

    @functools.cached_property
    def _rng(self) -> "np.random.Generator":  # slow to load, and an exact count needs none
        return np.random.Generator(np.random.PCG64(self._seed))

    def weights(self, languages: dict[str, Array], count: int) -> Array:
        """Return how many documents each of a batch stands for: 0 if it is not picked."""
        if self._share >= 1:
            return np.ones(count)
        weights = (self._rng.random(count) < self._share) / self._share
        for lang, rows in languages.items():
            if lang not in self._seen:
                self._seen.add(lang)
                weights[rows[0]] = 1
        return weights
