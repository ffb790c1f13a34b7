"""What the encoding kernel is given: a tokenizer's tables, and one thread's buffers."""

from typing import Any, NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Bytes, Int32s, UInt16s
from tokpipe.kernels.bpe_encode.cache import SEEN_SLOTS, Lookups, make_lookups
from tokpipe.kernels.bpe_encode.characters import Characters
from tokpipe.kernels.bpe_encode.lanes import LONGEST_LANE, MOST_RUNS, Lanes, make_lanes
from tokpipe.kernels.bpe_encode.merges import Merges, Scratch, make_scratch
from tokpipe.kernels.bpe_encode.pair_table import PairTable
from tokpipe.kernels.bpe_encode.whole_entries import WholeEntries
from tokpipe.kernels.buffers import PADDING
from tokpipe.kernels.pretokenize.cuts import SPARE_CUTS
from tokpipe.kernels.pretokenize.split import Splitter
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, LEAD_OF_FOUR, LEAD_OF_THREE

SNIPPETS_PER_BATCH = 4096
FRAGMENTS_PER_BATCH = MOST_RUNS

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


class Misses(NamedTuple):
    """The snippets that missed. One that repeats an earlier one is not encoded, but gets a copy of its ids."""

    seen: UInt16s  # a small hash table of earlier misses, to find repeats
    originals: Int32s  # by miss: the first miss of the same text
    distinct: Int32s  # the misses that are no repeat. After the last comes the number of misses, as a sentinel
    is_plain: Bytes  # by distinct miss: whether it is a plain word


class Fragments(NamedTuple):
    """A batch of fragments, and what ties it to the snippets and to the lanes."""

    lookups: Lookups
    snippet_ends: Int32s  # by snippet that missed: the fragment after its last
    seen: UInt16s  # a small hash table of earlier misses, to find repeats
    originals: Int32s  # by miss: the first miss of the same text, which is merged for all
    run_bytes: Bytes  # of the misses that lanes merge, with a byte between each two
    run_ids: Int32s  # by place in those: the token that starts there, before any merge
    leads: Int32s  # the places in those of the characters of two or three bytes
    character_rows: Int32s  # by lead


class Workspace(NamedTuple):
    """The memory that one thread encodes in."""

    snippets: Lookups  # a GAP follows those of each segment
    misses: Misses
    fragments: Fragments
    lanes: Lanes
    scratch: Scratch


class Tables(NamedTuple):
    """A tokenizer, as the encoding kernel takes it. Threads can share this."""

    splitter: Splitter
    merges: Merges
    pair_table: PairTable
    characters: Characters
    longest_uncut: int  # a pre-token of up to so many bytes is one fragment
    whole_entries: WholeEntries


def longest_uncut(merges: Merges) -> int:
    """Return the size in bytes up to which a pre-token is not worth cutting into fragments.

    Looking for places to cut pays only if the vocabulary leaves many between characters.
    """
    by_first_and_second = merges.joinable.reshape(256, 256)
    between_characters = by_first_and_second[FIRST_CONTINUATION : LAST_CONTINUATION + 1, LEAD_OF_THREE:LEAD_OF_FOUR]
    return _LONGEST_UNCUT if between_characters.mean() > _MOSTLY_JOINABLE else 0


def make_workspace(dtype: Any) -> Workspace:
    """Return a workspace for ids of some type."""
    snippet_room = SNIPPETS_PER_BATCH + SPARE_CUTS + 2
    snippets = make_lookups(snippet_room, dtype)
    snippets = snippets._replace(ends=snippets.starts[1:])  # each ends where the next starts
    fragments = _make_fragments(dtype, snippet_room)
    originals, distinct = np.zeros((2, snippet_room), np.int32)
    misses = Misses(np.zeros(SEEN_SLOTS, np.uint16), originals, distinct, is_plain=np.zeros(snippet_room, np.uint8))
    return Workspace(snippets, misses, fragments, make_lanes(), make_scratch(_FIRST_SCRATCH_SIZE))


def _make_fragments(dtype: Any, snippet_room: int) -> Fragments:
    """Return room for a batch of fragments, and for the ids that merging them gives."""
    lookups = make_lookups(FRAGMENTS_PER_BATCH + 1, dtype, more_ids=FRAGMENTS_PER_BATCH * LONGEST_LANE)
    lookups.roles[:] = FRAGMENT
    run_room = FRAGMENTS_PER_BATCH * (LONGEST_LANE + 1) + PADDING
    return Fragments(
        lookups=lookups,
        snippet_ends=np.zeros(snippet_room, np.int32),
        seen=np.zeros(SEEN_SLOTS, np.uint16),
        originals=np.zeros(FRAGMENTS_PER_BATCH, np.int32),
        run_bytes=np.zeros(run_room, np.uint8),
        run_ids=np.zeros(run_room, np.int32),
        character_rows=np.zeros(run_room // 2, np.int32),
        leads=np.zeros(run_room // 2, np.int32),
    )
