"""Characters of two or three bytes that can be taken as their token at once, which saves most merges in most scripts.

A character's next merge is on offer until it is made, so only a merge of at most that rank can come first. Unless
such a merge joins an unfinished end of the character to the byte beside it, the character is sure to be made. If also
every merge that uses its token ranks after those that make it, making it early changes no other merge's turn.

A merge that could take a character apart is a *threat*. Threats are known by the bytes beside the character, which are
sorted into 64 bins so that a set of them is one mask. A byte that only shares a bin with a threat costs time, and
never gives other ids.
"""

from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array, Int64s
from tokpipe.kernels.bpe_encode.merges import ID_BITS, ID_MASK, LEFT, MISSING, NO_RANK, RESULT, RIGHT, Merges
from tokpipe.kernels.buffers import aligned
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.simd import at, four_bytes_at
from tokpipe.kernels.text.utf8 import (
    FIRST_CONTINUATION,
    LAST_CONTINUATION,
    LEAD_OF_FOUR,
    LEAD_OF_THREE,
    LEAD_OF_TWO,
    SIX_BITS,
)

NO_CHARACTER = 0  # in place of an id

# The bin of an id, or of a byte, is its low six bits, which tell continuation bytes apart. But that of the byte just
# after a character is its high six, which tell continuation bytes from the starts of characters, and scripts apart.
BINS = 64
_AFTER_SHIFT = 2
_EVERY_BIN = BINS

# A character's masks.
_BEFORE, _AFTER, _THIRD, _PARTNERS = range(4)
_MASKS = 4

# A character's row is its code point, but those of two bytes follow all that three bytes can spell.
_FIRST_TWO_BYTE_ROW = 1 << 16
_ROWS = _FIRST_TWO_BYTE_ROW + (1 << 11)

# The bits that tell the form of a character, and what they are in each form, with the first byte lowest.
_THREE_BYTE_BITS, _THREE_BYTE_FORM = 0xC0C0F0, 0x8080E0
_TWO_BYTE_BITS, _TWO_BYTE_FORM = 0xC0E0, 0x80C0


class Characters(NamedTuple):
    """The characters that can be taken whole, each with four masks that have a bit for each of BINS.

    A merge may take a character apart if the byte before it is in the mask _BEFORE, or if the next byte is in _AFTER
    and the third after it is in _THIRD.

    The fourth mask has its partners: the ids that some merge joins to its right. That spares most lookups.
    """

    ids: Int64s  # by row: the index of its first mask, above its id; or 0
    masks: Int64s


class _Candidates(NamedTuple):
    """The merges that make a token of the size of a character. Each array is by such a merge."""

    token: Array
    left: Array
    right: Array
    rank: Array
    first_rank: Array  # of the first merge among the character's bytes. With two bytes there is only one
    lead_byte: Array
    second_byte: Array
    last_byte: Array
    has_three_bytes: Array
    front_goes_first: Array  # the first two bytes are merged before the last two


def make_characters(tables: Merges, merges: Array, entry_bytes: Array, offsets: Array) -> Characters:
    """Return the characters that can be taken whole under a list of merges, whose tables are given too."""
    first_bytes = entry_bytes.take(offsets[:-1], mode="clip").astype(np.int64)
    last_bytes = entry_bytes.take(offsets[1:] - 1, mode="clip").astype(np.int64)
    candidates = _find_candidates(tables, merges, entry_bytes, offsets, first_bytes, last_bytes)
    is_kept = _can_be_made_early(candidates, merges, len(tables.lengths))

    lefts = merges[:, LEFT]
    rights = merges[:, RIGHT]
    bins_before = last_bytes[lefts] % BINS
    bins_after = first_bytes[rights] >> _AFTER_SHIFT
    third_bytes = entry_bytes.take(offsets[rights] + 2, mode="clip")
    third_bins = np.where(tables.lengths[rights] > 2, third_bytes % BINS, _EVERY_BIN)
    lead_ids = tables.byte_ids[candidates.lead_byte]
    last_ids = tables.byte_ids[candidates.last_byte]
    past_all_ranks = np.full(len(candidates.token), len(merges))

    masks = np.empty((len(candidates.token), _MASKS), np.int64)
    masks[:, _BEFORE] = _threats(candidates, rights, bins_before, lead_ids, candidates.left)
    masks[:, _AFTER] = _threats(candidates, lefts, bins_after, last_ids, candidates.right)
    masks[:, _THIRD] = _threats(candidates, lefts, third_bins, last_ids, candidates.right)
    masks[:, _PARTNERS] = _bin_masks(lefts, rights % BINS, candidates.token, past_all_ranks)
    return _pack(_rows_of(candidates)[is_kept], candidates.token[is_kept], masks[is_kept])


def _find_candidates(
    tables: Merges, merges: Array, entry_bytes: Array, offsets: Array, first_bytes: Array, last_bytes: Array
) -> _Candidates:
    """Return the merges whose token starts as a character of two or three bytes does, and is as long as that."""
    character_sizes = np.where(first_bytes >= LEAD_OF_THREE, 3, 2)
    is_character = (first_bytes >= LEAD_OF_TWO) & (first_bytes < LEAD_OF_FOUR) & (tables.lengths == character_sizes)
    rank = np.flatnonzero(is_character[merges[:, RESULT]])
    token = merges[rank, RESULT]
    lead_byte = first_bytes[token]
    second_byte = entry_bytes[offsets[token] + 1].astype(np.int64)
    last_byte = last_bytes[token]
    has_three_bytes = tables.lengths[token] == 3
    front_rank = tables.byte_ranks[(lead_byte << 8) | second_byte]
    back_rank = tables.byte_ranks[(second_byte << 8) | last_byte]
    return _Candidates(
        token=token,
        left=merges[rank, LEFT],
        right=merges[rank, RIGHT],
        rank=rank,
        first_rank=np.where(has_three_bytes, np.minimum(front_rank, back_rank), front_rank),
        lead_byte=lead_byte,
        second_byte=second_byte,
        last_byte=last_byte,
        has_three_bytes=has_three_bytes,
        front_goes_first=front_rank < back_rank,
    )


def _can_be_made_early(candidates: _Candidates, merges: Array, token_count: int) -> Array:
    """Return for each candidate whether it alone ends the merging of a character, before any merge uses its token."""
    results_or_missing = np.append(merges[:, RESULT], MISSING)
    first_result = results_or_missing[np.minimum(candidates.first_rank, len(merges))]
    longer_half = np.where(candidates.front_goes_first, candidates.left, candidates.right)
    ends_merging = np.where(
        candidates.has_three_bytes, first_result == longer_half, candidates.first_rank == candidates.rank
    )

    tokens_made = np.where(ends_merging, candidates.token, MISSING)
    _, distinct_index, counts = np.unique(tokens_made, return_inverse=True, return_counts=True)
    is_only_way = counts[distinct_index] == 1

    first_use = np.full(token_count, NO_RANK)
    ranks = np.arange(len(merges))
    np.minimum.at(first_use, merges[:, LEFT], ranks)
    np.minimum.at(first_use, merges[:, RIGHT], ranks)
    is_used_later = first_use[candidates.token] > np.maximum(candidates.first_rank, candidates.rank)

    is_utf8 = _are_continuations(candidates.second_byte) & _are_continuations(candidates.last_byte)
    can_be: Array = ends_merging & is_only_way & is_used_later & is_utf8
    return can_be


def _are_continuations(byte_values: Array) -> Array:
    """Return for each byte whether it continues a character."""
    return (byte_values >= FIRST_CONTINUATION) & (byte_values <= LAST_CONTINUATION)


def _threats(candidates: _Candidates, halves: Array, bins: Array, byte_ids: Array, half_ids: Array) -> Array:
    """Return for each candidate a mask of the bins of the merges that could take one of its ends away.

    That end is one of `byte_ids` until the first merge, and then one of `half_ids`, which may be the same.
    """
    tokens = np.append(byte_ids, half_ids)
    latest_ranks = np.append(candidates.first_rank, candidates.rank)
    as_byte, as_half = np.split(_bin_masks(halves, bins, tokens, latest_ranks), 2)
    threats: Array = as_byte | as_half
    return threats


def _bin_masks(halves: Array, bins: Array, tokens: Array, latest_ranks: Array) -> Array:
    """Return for each token a mask of the bins of the merges that have it as a half, up to its latest rank.

    `halves` and `bins` are by rank: a merge's half on one side, and the bin of what it joins that to.
    """
    distinct, token_rows = np.unique(tokens, return_inverse=True)
    ranks = np.flatnonzero(np.isin(halves, distinct, kind="table"))
    lowest_ranks = np.full((len(distinct), _EVERY_BIN + 1), NO_RANK)
    np.minimum.at(lowest_ranks, (np.searchsorted(distinct, halves[ranks]), bins[ranks]), ranks)
    lowest_by_bin = np.minimum(lowest_ranks[:, :BINS], lowest_ranks[:, [_EVERY_BIN]])
    is_set = lowest_by_bin[token_rows] <= latest_ranks[:, None]
    return np.packbits(is_set, axis=1, bitorder="little").view("<i8").ravel()


def _rows_of(candidates: _Candidates) -> Array:
    """Return the row of each candidate's character."""
    second = candidates.second_byte & SIX_BITS
    last = candidates.last_byte & SIX_BITS
    if_three_bytes = ((candidates.lead_byte & 0x0F) << 12) | (second << 6) | last
    if_two_bytes = _FIRST_TWO_BYTE_ROW | ((candidates.lead_byte & 0x1F) << 6) | last
    return np.where(candidates.has_three_bytes, if_three_bytes, if_two_bytes)


def _pack(rows: Array, tokens: Array, masks: Array) -> Characters:
    """Return the tables for characters with these rows, ids and masks."""
    ids = np.zeros(_ROWS, np.int64)
    first_masks = _MASKS * np.arange(len(rows))
    ids[rows] = (first_masks << ID_BITS) | tokens
    # A row without a character points to the first masks, so there must be some even if no character is kept.
    table = aligned((masks.size + _MASKS) * masks.itemsize).view(np.int64)
    table[: masks.size] = masks.ravel()
    return Characters(ids, table)


@inline
def whole_character(text: Array, i: int, end: int, characters: Characters) -> tuple[int, int, int]:
    """Return the token to start from at `i` or else NO_CHARACTER, its end, and the mask of its partners.

    `i` is in a run of bytes that ends at `end` and is merged alone.
    """
    content = four_bytes_at(text, i)
    if (content & _THREE_BYTE_BITS) == _THREE_BYTE_FORM:
        past = i + 3
        row = ((content & 0x0F) << 12) | ((content >> 2) & (SIX_BITS << 6)) | ((content >> 16) & SIX_BITS)
    elif (content & _TWO_BYTE_BITS) == _TWO_BYTE_FORM:
        past = i + 2
        row = _FIRST_TWO_BYTE_ROW | ((content & 0x1F) << 6) | ((content >> 8) & SIX_BITS)
    else:
        return NO_CHARACTER, i, 0
    token = at(characters.ids, row) & ID_MASK
    first_mask = at(characters.ids, row) >> ID_BITS

    # A neighbour outside the run is no threat. Taking it for one is safe, and quicker than telling.
    bin_before = at(text, max(i - 1, 0)) % BINS
    bin_after = at(text, past) >> _AFTER_SHIFT
    third_bin = at(text, past + 2) % BINS
    threat_before = at(characters.masks, first_mask + _BEFORE) >> bin_before
    threat_after = at(characters.masks, first_mask + _AFTER) >> bin_after
    threat_of_third = at(characters.masks, first_mask + _THIRD) >> third_bin
    is_threatened = (threat_before | (threat_after & threat_of_third)) & 1
    if is_threatened | (past > end):
        token = NO_CHARACTER
    return token, past, at(characters.masks, first_mask + _PARTNERS)
