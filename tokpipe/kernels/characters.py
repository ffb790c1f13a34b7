"""Characters of two or three bytes that can be taken as their token at once, which saves most merges in most scripts.

A character's next merge is on offer until it is made, so only a merge of at most that rank can come first. Unless
such a merge joins an unfinished end of the character to the byte beside it, the character is sure to be made. If also
every merge that uses its token ranks after those that make it, making it early changes no other merge's turn.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.bpe import ID_BITS, MISSING, NO_RANK, Merges
from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import at, word_at

TWO_BYTES = 1 << 16  # the rows of these characters follow those of three bytes
ROWS = TWO_BYTES + (1 << 11)
KINDS = 64
MOST_THREATS = 1 << 32 - ID_BITS
_KIND_BEFORE = np.arange(256) % KINDS  # tells continuation bytes apart
_KIND_AFTER = np.arange(256) >> 2  # tells those from the starts of characters, and scripts from each other


class Characters(NamedTuple):
    ids: Array  # by row: which threats it has, and its id. Few characters differ in their threats
    threats: Array  # a bit for each kind of byte before a character that may take it apart; then the same after it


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

    def threats(halves: Array, kinds: Array, byte: Array, end: Array) -> Array:
        """The end is that byte until the first merge, and then `end`, which may be the same."""
        states, rows = np.unique(np.append(tables.byte_ids[byte], end), return_inverse=True)
        lowest, ranks = np.full((len(states), KINDS), NO_RANK), np.flatnonzero(np.isin(halves, states))
        np.minimum.at(lowest, (np.searchsorted(states, halves[ranks]), kinds[ranks]), ranks)
        threatened = (lowest[rows] <= np.append(first_merge, last_merge)[:, None]).reshape(2, -1, KINDS).any(axis=0)
        return np.packbits(threatened, axis=1, bitorder="little").view("<i8").ravel()

    before, after = (
        threats(right, _KIND_BEFORE[lasts[left]], lead, head),
        threats(left, _KIND_AFTER[firsts[right]], last, tail),
    )
    distinct, numbers = np.unique(np.column_stack([before, after])[kept], axis=0, return_inverse=True)
    short_rows = TWO_BYTES | (lead & 0x1F) << 6 | last & 0x3F
    rows = np.where(is_long, (lead & 0x0F) << 12 | (second & 0x3F) << 6 | last & 0x3F, short_rows)[kept]
    ids = np.zeros(ROWS, np.uint32)
    ids[rows] = np.where(numbers.ravel() < MOST_THREATS, numbers.ravel() << ID_BITS | token[kept], 0)
    return Characters(ids, np.append(distinct, [0, 0]))


@inline
def whole_character(text: Array, i: int, end: int, characters: Characters) -> tuple[int, int]:
    """The token to start from at `i`, in a run of bytes that is merged alone, and where it ends. 0 if there is none."""
    word = word_at(text, i)
    if word & 0xC0C0F0 == 0x8080E0:
        past, row = i + 3, (word & 0x0F) << 12 | (word >> 2 & 0x0FC0) | (word >> 16 & 0x3F)
    elif word & 0xC0E0 == 0x80C0:
        past, row = i + 2, TWO_BYTES | (word & 0x1F) << 6 | (word >> 8 & 0x3F)
    else:
        return 0, i
    # A neighbour outside the run is no threat. Taking it for one is safe, and quicker than telling.
    before, after, found = at(text, max(i - 1, 0)) % KINDS, at(text, past) >> 2, at(characters.ids, row)
    threats = 2 * (found >> ID_BITS)
    threat = at(characters.threats, threats) >> before | at(characters.threats, threats + 1) >> after
    return 0 if (threat & 1) | (past > end) else found & NO_RANK, past
