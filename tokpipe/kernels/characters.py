"""Characters of two or three bytes that can be taken as their token at once, which saves most merges in most scripts.

A character's next merge is on offer until it is made, so only a merge of at most that rank can come first. Unless
such a merge joins an unfinished end of the character to the byte beside it, the character is sure to be made. If also
every merge that uses its token ranks after those that make it, making it early changes no other merge's turn.

A row of the table has the character's bytes, its id, and a bit for each kind of byte before it and after it that may
take it apart.
"""

import numpy as np

from tokpipe.kernels.bpe import MISSING, NO_RANK, Merges
from tokpipe.kernels.jit import Array, inline
from tokpipe.kernels.simd import aligned, at

SPELLING, ID, BEFORE, AFTER = range(4)
ROW, ROWS, KINDS = 4, 1 << 16, 64
_KIND_BEFORE = np.arange(256) % KINDS  # tells continuation bytes apart
_KIND_AFTER = np.arange(256) >> 2  # tells those from the starts of characters, and scripts from each other


def make_characters(tables: Merges, merges: Array, spellings: Array, offsets: Array) -> Array:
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
    kept = is_course & (counts[courses] == 1) & (first_use[token] > done)

    def threats(halves: Array, kinds: Array, byte: Array, end: Array) -> Array:
        """The end is that byte until the first merge, and then `end`, which may be the same."""
        states, rows = np.unique(np.append(tables.byte_ids[byte], end), return_inverse=True)
        lowest, ranks = np.full((len(states), KINDS), NO_RANK), np.flatnonzero(np.isin(halves, states))
        np.minimum.at(lowest, (np.searchsorted(states, halves[ranks]), kinds[ranks]), ranks)
        threatened = (lowest[rows] <= np.append(first_merge, last_merge)[:, None]).reshape(2, -1, KINDS).any(axis=0)
        return np.packbits(threatened, axis=1, bitorder="little").view("<i8").ravel()

    spelled = np.where(is_long, lead << 16 | second << 8 | last, lead << 8 | last)
    before, after = (
        threats(right, _KIND_BEFORE[lasts[left]], lead, head),
        threats(left, _KIND_AFTER[firsts[right]], last, tail),
    )
    table = aligned(8 * ROW * ROWS).view(np.int64)
    table.reshape(ROWS, ROW)[_row.py_func(spelled[kept])] = np.column_stack([spelled, token, before, after])[kept]  # type: ignore[attr-defined]
    return table


@inline
def _row(spelled: int) -> int:
    return (spelled >> 4 & 0xF000) | (spelled >> 2 & 0x0FC0) | (spelled & 0x3F)


@inline
def first_token(text: Array, i: int, end: int, characters: Array, merges: Merges) -> tuple[int, int]:
    """The token to start from at `i`, in a run of bytes that is merged alone, and where it ends."""
    lead = at(text, i)
    if lead >= 0xC0:
        past, spelled = i + 2, lead << 8 | at(text, i + 1)
        if lead >= 0xE0:
            past, spelled = i + 3, spelled << 8 | at(text, i + 2)
        # A neighbour outside the run is no threat. Taking it for one is safe, and quicker than telling.
        row, before, after = ROW * _row(spelled), at(text, max(i - 1, 0)) % KINDS, at(text, past) >> 2
        threat = at(characters, row + BEFORE) >> before | at(characters, row + AFTER) >> after
        if at(characters, row + SPELLING) == spelled and not threat & 1 and past <= end:
            return at(characters, row + ID), past
    return at(merges.byte_ids, lead), i + 1
