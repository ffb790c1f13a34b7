"""What the encoding kernel is given: a tokenizer's tables, and one thread's cache and buffers."""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Bytes, Int32s, UInt16s
from tokpipe.kernels.bpe_encode.cache import SEEN_SLOTS, Cache, Lookups, make_cache, make_lookups
from tokpipe.kernels.bpe_encode.characters import Characters
from tokpipe.kernels.bpe_encode.lanes import LONGEST_LANE, Lanes, make_lanes
from tokpipe.kernels.bpe_encode.merges import Merges, Scratch, make_scratch
from tokpipe.kernels.buffers import aligned, staggered
from tokpipe.kernels.count.words import WordIndex
from tokpipe.kernels.pretokenize.cuts import SPARE_CUTS
from tokpipe.kernels.pretokenize.split import Splitter
from tokpipe.kernels.simd import KEY_BYTES
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, LEAD_OF_FOUR, LEAD_OF_THREE

CACHE_LINES = 1 << 20
# A thread has a small cache until it has seen enough text to pay for touching the memory of the large one.
SMALL_CACHE_LINES = 1 << 12
BYTES_FOR_LARGE_CACHE = 1 << 18
SNIPPETS_PER_BATCH = 4096
FRAGMENTS_PER_BATCH = 512

# The roles of a batch's items. The same bytes may have other ids in another role, so the role is in the cache's key.
SNIPPET = 0  # a snippet, or a fragment that is all of one
FRAGMENT = 64
TAIL = 128  # as SNIPPET, but at the end of its segment, if the pattern splits white space otherwise there
GAP = 192  # among snippets: what lies between one segment and the next. It has no ids of its own
# Two bits hold only four roles. These two can share a value, as neither is ever stored in the cache.
WHOLE_ENTRY = GAP  # among fragments: a pre-token in `Tables.whole_entries`

_FIRST_SCRATCH_SIZE = 1 << 12
_LONGEST_UNCUT = 256  # bytes
_MOSTLY_JOINABLE = 0.5  # of the seams between characters of three bytes, the share that some merge joins


class Fragments(NamedTuple):
    """A batch of fragments, and what ties it to the snippets and to the lanes."""

    lookups: Lookups
    snippet_ends: Int32s  # by snippet that missed: the fragment after its last
    keys: Bytes  # by miss: its cache key, for `first_alike`
    seen: UInt16s  # a small hash table of earlier misses, to find repeats
    originals: Int32s  # by miss: the first miss of the same text, which is merged for all
    lane_misses: Int32s  # by lane: the miss in it


class Workspace(NamedTuple):
    """The memory that one thread encodes in."""

    cache: Cache
    snippets: Lookups  # a GAP follows those of each segment
    fragments: Fragments
    lanes: Lanes
    scratch: Scratch


class Tables(NamedTuple):
    """A tokenizer, as the encoding kernel takes it. Threads can share this."""

    splitter: Splitter
    merges: Merges
    characters: Characters
    longest_uncut: int  # a pre-token of up to so many bytes is one fragment
    whole_entries: WordIndex  # entries that no merges lead to, and that a pre-token becomes if it spells one


def longest_uncut(merges: Merges) -> int:
    """Return the size in bytes up to which a pre-token is not worth cutting into fragments.

    Looking for places to cut pays only if the vocabulary leaves many between characters.
    """
    by_first_and_second = merges.joinable.reshape(256, 256)
    between_characters = by_first_and_second[FIRST_CONTINUATION : LAST_CONTINUATION + 1, LEAD_OF_THREE:LEAD_OF_FOUR]
    return _LONGEST_UNCUT if between_characters.mean() > _MOSTLY_JOINABLE else 0


def make_workspace(dtype: Any, cache_lines: int = CACHE_LINES) -> Workspace:
    """Return a workspace for ids of some type, with an empty cache."""
    snippet_room = SNIPPETS_PER_BATCH + SPARE_CUTS + 2
    snippets = make_lookups(snippet_room, dtype)
    snippets = snippets._replace(ends=snippets.starts[1:])  # each ends where the next starts
    fragments = _make_fragments(dtype, snippet_room)
    cache = make_cache(dtype, cache_lines)
    return Workspace(cache, snippets, fragments, make_lanes(), make_scratch(_FIRST_SCRATCH_SIZE))


def _make_fragments(dtype: Any, snippet_room: int) -> Fragments:
    """Return room for a batch of fragments, and for the ids that merging them gives."""
    lookups = make_lookups(FRAGMENTS_PER_BATCH + 1, dtype, more_ids=FRAGMENTS_PER_BATCH * LONGEST_LANE)
    lookups.roles[:] = FRAGMENT
    originals, lane_misses = staggered(2, FRAGMENTS_PER_BATCH, np.int32)
    return Fragments(
        lookups=lookups,
        snippet_ends=np.zeros(snippet_room, np.int32),
        keys=aligned(FRAGMENTS_PER_BATCH * KEY_BYTES),
        seen=np.zeros(SEEN_SLOTS, np.uint16),
        originals=originals,
        lane_misses=lane_misses,
    )
