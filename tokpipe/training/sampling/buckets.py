"""Putting passages in a seeded random order, as coarse as a few thousand buckets.

Each passage has a 64-bit key, and each bucket is a range of keys. The first few buckets of a language are held out,
and as many of the next as fit are its sample. So the sizes of the buckets are all that is needed to choose one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.scan import Block
from tokpipe.kernels.arrays import Array
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.settings import Training
from tokpipe.text.hashes import text_hashes
from tokpipe.training import defaults
from tokpipe.training.sampling.passages import Passages, cut_into_passages, passage_size, shorten_junk

# Buckets widen geometrically, so that each holds about 0.5% of all before it, and a sample of any size is that exact.
DOUBLINGS = 32
BUCKETS_PER_DOUBLING = 128
BUCKETS = DOUBLINGS * BUCKETS_PER_DOUBLING

_KEY_BITS = 64
_INEXACT_BITS = 24  # cleared in an edge, as the last bits of a float's power may differ between machines
_MIX_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # SplitMix64's
_MIX_SHIFT = np.uint64(31)


def _first_key(bucket: int) -> int:
    key = int(2 ** (_KEY_BITS - DOUBLINGS + bucket / BUCKETS_PER_DOUBLING))
    return key >> _INEXACT_BITS << _INEXACT_BITS


EDGES = np.array([_first_key(bucket) for bucket in range(1, BUCKETS)], np.uint64)


class Bucketed(NamedTuple):
    """The passages of some documents. Each of the last three fields has an element for each passage."""

    documents: pa.Array
    passages: Passages
    langs: pa.Array
    buckets: Array
    hashes: Array | None  # of the texts before junk was cut short; only with the filter

    def by_language(self, value_of: Callable[[str], int]) -> Array:
        """Return for each passage the value of its language."""
        coded = self.langs.dictionary_encode()
        values = np.array([value_of(lang) for lang in coded.dictionary.to_pylist()], np.int64)
        by_passage: Array = values[coded.indices.to_numpy()]
        return by_passage

    def copy_of(self, is_chosen: Array) -> "Bucketed":
        """Return some of the passages with their documents, and without the memory of the rest."""
        chosen = np.flatnonzero(is_chosen)
        rows, new_rows = np.unique(self.passages.rows[chosen], return_inverse=True)
        return Bucketed(
            documents=self.documents.take(rows),
            passages=Passages(self.passages.text.take(chosen), new_rows),
            langs=self.langs.take(chosen),
            buckets=self.buckets[chosen],
            hashes=None if self.hashes is None else self.hashes[chosen],
        )


class Bucketer:
    """Turns the batches of one block into passages with their buckets, alike in every pass.

    With the filter, it leaves out repeats within the block, cuts junk short, and makes a passage's key from its text.
    Without, the keys are random numbers that the seed and the block decide.
    """

    def __init__(self, settings: Training, block: Block) -> None:
        self._seed = settings.seed
        self._uses_filter = defaults.uses_filter(settings)
        self._passage_size = passage_size(settings)
        self._rng = np.random.PCG64([settings.seed, block.unit, block.number])
        self._known_hashes = WordCounter()
        self.repeated_bytes = 0
        self.junk_bytes = 0

    def assign(self, batch: Batch) -> Bucketed:
        """Return the passages of the block's next batch."""
        passages = cut_into_passages(batch.text, self._passage_size)
        if self._uses_filter:
            hashes = text_hashes(passages.text)
            is_new = self._mark_new(hashes)
            passages = self._without_repeats(passages, is_new)
            passages = self._without_junk(passages)
            hashes = hashes[is_new]
            keys = _mix(hashes ^ np.uint64(self._seed))
        else:
            hashes = None
            keys = self._rng.random_raw(len(passages.text))
        return Bucketed(batch.text, passages, batch.lang.take(passages.rows), buckets_of(keys), hashes)

    def _mark_new(self, hashes: Array) -> Array:
        """Mark the hashes that are met for the first time, and remember them."""
        known_before = len(self._known_hashes.words().counts)
        bounds = hashes.itemsize * np.arange(len(hashes) + 1)
        numbers = np.empty(len(hashes), np.int64)
        self._known_hashes.add(Words(padded(hashes.view(np.uint8)), bounds, np.ones_like(numbers)), numbers)
        # Hashes are numbered as they come, so a new one has a higher number than any before it.
        highest_before = np.maximum.accumulate(np.append(known_before - 1, numbers))[:-1]
        is_new: Array = numbers > highest_before
        return is_new

    def _without_repeats(self, passages: Passages, is_new: Array) -> Passages:
        self.repeated_bytes += int(passages.sizes()[~is_new].sum())
        return passages.filter(is_new)

    def _without_junk(self, passages: Passages) -> Passages:
        shortened = shorten_junk(passages)
        self.junk_bytes += int(passages.sizes().sum() - shortened.sizes().sum())
        return shortened


def buckets_of(keys: Array) -> Array:
    """Return each key's bucket. The logarithm tells nearly all, several times as fast as a search of the edges."""
    doublings = np.log2(keys + 1.0) - (_KEY_BITS - DOUBLINGS)
    buckets: Array = np.clip(doublings * BUCKETS_PER_DOUBLING, 1, BUCKETS - 2).astype(np.int64)
    missed = np.flatnonzero((keys <= EDGES[buckets - 1]) | (keys > EDGES[buckets]))
    buckets[missed] = np.searchsorted(EDGES, keys[missed])
    return buckets


def _mix(keys: Array) -> Array:
    """Scramble 64-bit numbers, so that a change in a low bit reaches the high bits that choose the bucket."""
    for multiplier in _MIX_MULTIPLIERS:
        keys = (keys ^ (keys >> _MIX_SHIFT)) * np.uint64(multiplier)
    return keys
