"""What the encoding kernel is given: a tokenizer's tables, and one thread's cache and buffers."""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.bpe_encode.cache import SEEN, Batch, Cache, make_batch, make_cache
from tokpipe.kernels.bpe_encode.characters import Characters
from tokpipe.kernels.bpe_encode.lanes import LONGEST, Lanes, make_lanes
from tokpipe.kernels.bpe_encode.merges import Merges, Scratch, make_scratch
from tokpipe.kernels.count.words import WordIndex
from tokpipe.kernels.jit import Array
from tokpipe.kernels.pretokenize.cuts import SPARE
from tokpipe.kernels.pretokenize.split import Splitter
from tokpipe.kernels.simd import KEY, aligned, staggered

CACHE_LINES = 1 << 20
CHUNKS = 4096  # in a batch
FRAGMENTS = 512
UNCUT = 256  # bytes
DENSE = 0.5  # of the seams between characters of three bytes, the share that some merge joins
# Roles in the cache. A chunk's is CHUNK, TAIL or APART, and a fragment's is FRAGMENT, WHOLE, or its chunk's.
CHUNK, FRAGMENT, TAIL, APART = 0, 64, 128, 192
WHOLE = APART  # neither is ever stored


class Fragments(NamedTuple):
    """One that is WHOLE is a piece that spells a token which no merges lead to. It is never cached."""

    batch: Batch
    chunk_ends: Array  # by chunk that missed: the fragment after its last
    keys: Array  # by miss
    seen: Array  # by a few bits of its line: a miss
    twins: Array  # by miss: the first miss of the same text, which is merged for all
    lanes: Array  # by lane: the miss in it


class Workspace(NamedTuple):
    cache: Cache
    chunks: Batch  # after each segment's comes one that is APART: the gap to the next, which is never cached
    fragments: Fragments
    lanes: Lanes
    scratch: Scratch


class Tables(NamedTuple):
    splitter: Splitter
    merges: Merges
    characters: Characters
    uncut: int  # a piece of up to so many bytes is one fragment
    wholes: WordIndex  # tokens that no merges lead to, and that a piece becomes if it spells one


def longest_uncut(merges: Merges) -> int:
    """Looking for seams pays only if the vocabulary leaves many between characters."""
    return UNCUT if merges.joinable.reshape(256, 256)[0x80:0xC0, 0xE0:0xF0].mean() > DENSE else 0


def make_workspace(dtype: Any, cache_lines: int = CACHE_LINES) -> Workspace:
    size = CHUNKS + SPARE + 2
    chunks, fragments = make_batch(size, dtype), make_batch(FRAGMENTS + 1, dtype, FRAGMENTS * LONGEST)
    fragments.roles[:] = FRAGMENT
    batches = (
        chunks._replace(ends=chunks.starts[1:]),
        Fragments(
            fragments,
            np.zeros(size, np.int32),
            aligned(FRAGMENTS * KEY),
            np.zeros(SEEN, np.uint16),
            *staggered(2, FRAGMENTS, np.int32),
        ),
    )
    return Workspace(make_cache(dtype, cache_lines), *batches, make_lanes(), make_scratch(1 << 12))
