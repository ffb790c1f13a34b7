"""Characters of two or three bytes that can be taken as their token at once, which saves most merges in most scripts.

A character's next merge is on offer until it is made, so only a merge of at most that rank can come first. Unless
such a merge joins an unfinished end of the character to the byte beside it, the character is sure to be made. If also
every merge that uses its token ranks after those that make it, making it early changes no other merge's turn.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.bpe_encode.merges import ID_BITS, MISSING, NO_RANK, Merges
from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import aligned, at, word_at

TWO_BYTES = 1 << 16  # the rows of these characters follow those of three bytes
ROWS = TWO_BYTES + (1 << 11)
KINDS = 64
BEFORE, AFTER, THIRD, PARTNERS = range(4)
MASKS = 4
_KIND_BEFORE = np.arange(256) % KINDS  # tells continuation bytes apart
_KIND_AFTER = np.arange(256) >> 2  # tells those from the starts of characters, and scripts from each other


class Characters(NamedTuple):
    """Each character has masks, with a bit for each of KINDS.

    Three say what may take it apart: the byte BEFORE it; or the byte AFTER it, and then only with the THIRD byte after.
    The fourth has the PARTNERS that some merge joins to its right, by their ids, which spares most lookups.
    """

    ids: Array  # by row: where its masks are, and its id; or 0
    masks: Array


def make_characters(tables: Merges, merges: Array, spellings: Array, offsets: Array) -> Characters:
    lengths, (left, right, made) = tables.lengths, merges.T
    firsts, lasts = (spellings.take(places, mode="clip").astype(np.int64) for places in (offsets[:-1], offsets[1:] - 1))
    is_character = (lengths == 2 + (firsts >= 0xE0)) & (firsts >= 0xC0) & (firsts < 0xF0)
    last_merge = np.flatnonzero(is_character[made])
    token, head, tail = made[last_merge], left[last_merge], right[last_merge]
    lead, second, last = firsts[token], spellings[offsets[token] + 1].astype(np.int64), lasts[token]
    # Keep the merge that ends each character's own course, whose first is the lower of its byte pairs' ranks.
    front, back = tables.byte_ranks[lead << 8 | second], tables.byte_ranks[second << 8 | last]
    is_long = lengths[token] == 3
    first_merge = np.where(is_long, np.minimum(front, back), front)
    halfway = np.append(made, MISSING)[np.minimum(first_merge, len(made))]
    is_course = np.where(is_long, halfway == np.where(front < back, head, tail), first_merge == last_merge)
    done = np.maximum(first_merge, last_merge)
    first_use = np.full(len(lengths), NO_RANK)
    np.minimum.at(first_use, merges[:, :2].ravel(), np.repeat(np.arange(len(merges)), 2))
    _, courses, counts = np.unique(np.where(is_course, token, MISSING), return_inverse=True, return_counts=True)
    kept = is_course & (counts[courses] == 1) & (first_use[token] > done) & (second >> 6 == 2) & (last >> 6 == 2)

    def masks(halves: Array, kinds: Array, states: Array, latest: Array) -> Array:
        """For each state, the kinds of the merges up to the latest rank that have it as a half. KINDS means all."""
        distinct, rows = np.unique(states, return_inverse=True)
        lowest, ranks = np.full((len(distinct), KINDS + 1), NO_RANK), np.flatnonzero(np.isin(halves, distinct))
        np.minimum.at(lowest, (np.searchsorted(distinct, halves[ranks]), kinds[ranks]), ranks)
        is_set = np.minimum(lowest[:, :KINDS], lowest[:, KINDS:])[rows] <= latest[:, None]
        return np.packbits(is_set, axis=1, bitorder="little").view("<i8").ravel()

    def threats(halves: Array, kinds: Array, byte: Array, end: Array) -> Array:
        """The end is that byte until the first merge, and then `end`, which may be the same."""
        both = masks(halves, kinds, np.append(tables.byte_ids[byte], end), np.append(first_merge, last_merge))
        return both[: len(byte)] | both[len(byte) :]

    thirds = np.where(lengths[right] > 2, spellings.take(offsets[right] + 2, mode="clip") % KINDS, KINDS)
    columns = (
        threats(right, _KIND_BEFORE[lasts[left]], lead, head),
        threats(left, _KIND_AFTER[firsts[right]], last, tail),
        threats(left, thirds, last, tail),
        masks(left, right % KINDS, token, np.full(len(token), len(merges))),
    )
    short_rows = TWO_BYTES | (lead & 0x1F) << 6 | last & 0x3F
    rows = np.where(is_long, (lead & 0x0F) << 12 | (second & 0x3F) << 6 | last & 0x3F, short_rows)[kept]
    ids, table = np.zeros(ROWS, np.int64), aligned(8 * MASKS * (len(rows) + 1)).view(np.int64)
    ids[rows] = MASKS * np.arange(len(rows)) << ID_BITS | token[kept]
    table[:-MASKS] = np.column_stack(columns)[kept].ravel()
    return Characters(ids, table)


@inline
def whole_character(text: Array, i: int, end: int, characters: Characters) -> tuple[int, int, int]:
    """In a run of bytes that is merged alone: the token to start from at `i` or else 0, its end, and its PARTNERS."""
    word = word_at(text, i)
    if word & 0xC0C0F0 == 0x8080E0:
        past, row = i + 3, (word & 0x0F) << 12 | (word >> 2 & 0x0FC0) | (word >> 16 & 0x3F)
    elif word & 0xC0E0 == 0x80C0:
        past, row = i + 2, TWO_BYTES | (word & 0x1F) << 6 | (word >> 8 & 0x3F)
    else:
        return 0, i, 0
    token, own, masks = at(characters.ids, row) & NO_RANK, at(characters.ids, row) >> ID_BITS, characters.masks
    # A neighbour outside the run is no threat. Taking it for one is safe, and quicker than telling.
    before, after, third = at(text, max(i - 1, 0)) % KINDS, at(text, past) >> 2, at(text, past + 2) % KINDS
    threat = at(masks, own + BEFORE) >> before | at(masks, own + AFTER) >> after & at(masks, own + THIRD) >> third
    return 0 if (threat & 1) | (past > end) else token, past, at(masks, own + PARTNERS)
