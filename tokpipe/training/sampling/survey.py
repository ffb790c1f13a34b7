"""Summing up the first pass: how much text each language has, and in which buckets."""

import numpy as np
import pyarrow as pa

from tokpipe.corpus.scan import Block
from tokpipe.corpus.totals import Totals
from tokpipe.kernels.arrays import Array
from tokpipe.training.sampling.blocks import Surveyed
from tokpipe.training.sampling.buckets import BUCKETS


class Survey:
    """The sums over all blocks. They do not depend on the order in which the blocks come."""

    def __init__(self) -> None:
        self.seen = Totals()
        self.bucket_sizes: dict[str, Array] = {}  # by language: the bytes in each bucket
        self.passage_bytes = 0  # of all passages that the blocks have reported
        self.junk_bytes = 0
        self.repeated_bytes = 0
        self._tracked: dict[Block, pa.Table] = {}

    def add(self, block: Block, surveyed: Surveyed) -> None:
        self.seen.add(surveyed.seen)
        self.junk_bytes += surveyed.junk_bytes
        self.repeated_bytes += surveyed.repeated_bytes
        for lang, (buckets, sizes) in surveyed.bucket_sizes.items():
            if lang not in self.bucket_sizes:
                self.bucket_sizes[lang] = np.zeros(BUCKETS, np.int64)
            self.bucket_sizes[lang][buckets] += sizes
            self.passage_bytes += int(sizes.sum())
        if surveyed.tracked:
            self._tracked[block] = surveyed.tracked

    def remove_repeats(self) -> dict[Block, Array]:
        """Leave each tracked passage to the first block that has it, and return the hashes that the others lose.

        Call this once, when all blocks are in. It lets go of the tracked passages, which may be millions.
        """
        if not self._tracked:
            return {}
        blocks = sorted(self._tracked)
        is_repeat = _mark_repeats(np.concatenate([self._tracked[block]["hash"].to_numpy() for block in blocks]))
        lost_hashes = {}
        start = 0
        for block in blocks:
            passages = self._tracked.pop(block)
            stop = start + len(passages)
            repeats = passages.filter(is_repeat[start:stop])
            self._subtract(repeats)
            lost_hashes[block] = repeats["hash"].to_numpy()
            start = stop
        return lost_hashes

    def _subtract(self, repeats: pa.Table) -> None:
        langs = repeats["lang"].to_pylist()
        buckets = repeats["bucket"].to_pylist()
        sizes = repeats["size"].to_pylist()
        for lang, bucket, size in zip(langs, buckets, sizes, strict=True):
            self.bucket_sizes[lang][bucket] -= size
            self.repeated_bytes += size


def _mark_repeats(hashes: Array) -> Array:
    """Mark each hash that also stands earlier in the array."""
    _, firsts = np.unique(hashes, return_index=True)
    is_repeat = np.ones(len(hashes), np.bool_)
    is_repeat[firsts] = False
    return is_repeat
