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

from tokpipe.kernels.arrays import Array, UInt32s, Vector
from tokpipe.kernels.bpe_encode.lanes import SKIP_SHIFT
from tokpipe.kernels.bpe_encode.merges import ID_BITS, ID_MASK, LEFT, MISSING, NO_RANK, RESULT, RIGHT, Merges
from tokpipe.kernels.decorators import inline
from tokpipe.kernels.text.utf8 import (
    FIRST_CONTINUATION,
    LAST_CONTINUATION,
    LEAD_OF_FOUR,
    LEAD_OF_THREE,
    LEAD_OF_TWO,
    SIX_BITS,
)
from tokpipe.kernels.vectors import gather, gather_halves, scatter, where

# The bin of an id, or of a byte, is its low six bits, which tell continuation bytes apart. But that of the byte just
# after a character is its high six, which tell continuation bytes from the starts of characters, and scripts apart.
BINS = 64
_AFTER_SHIFT = 2
_EVERY_BIN = BINS

# A merge may take a character apart if the byte before it is in the mask _BEFORE, or if the next byte is in _AFTER and
# the third after it is in _THIRD. These are places in a set of threats, where a mask takes two 32-bit numbers.
_BEFORE, _AFTER, _THIRD = range(0, 6, 2)
_THREATS_SIZE = 8  # numbers, of which two are spare
_MOST_THREAT_SETS = 1 << (32 - ID_BITS)

# A character's row is its code point, but those of two bytes follow all that three bytes can spell.
_FIRST_TWO_BYTE_ROW = 1 << 16
_ROWS = _FIRST_TWO_BYTE_ROW + (1 << 11)


class Characters(NamedTuple):
    """The characters that can be taken whole. Many have the same threats, so both tables stay in the CPU's cache."""

    rows: UInt32s  # by character: its id, below the number of its set of threats
    threats: UInt32s  # by set. Set 0 has every threat, and is that of all other characters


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
    """Return the characters that can be taken whole under a list of merges."""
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

    before = _threats(candidates, rights, bins_before, lead_ids, candidates.left)
    after = _threats(candidates, lefts, bins_after, last_ids, candidates.right)
    third = _threats(candidates, lefts, third_bins, last_ids, candidates.right)
    masks = np.column_stack([before, after, third, np.zeros_like(third)])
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
    set_type = np.dtype((np.void, 4 * _THREATS_SIZE))
    threat_sets, set_numbers = np.unique(masks.view(set_type).ravel(), return_inverse=True)
    set_numbers += 1
    is_kept = set_numbers < _MOST_THREAT_SETS  # the others are merged from their bytes
    table = np.zeros(_ROWS, np.uint32)
    table[rows[is_kept]] = (tokens | (set_numbers << ID_BITS))[is_kept]
    every_threat = np.full(_THREATS_SIZE, 0xFFFFFFFF, np.uint32)
    return Characters(table, np.append(every_threat, threat_sets.view(np.uint32)))


@inline
def _is_in_mask(threats: Array, masks: Vector, bins: Vector) -> Vector:
    """Return 1 for each bin that is set in the mask at a place in `threats`, and else 0."""
    halves = gather(threats, masks + ((bins >> 5) & 1))
    is_set: Vector = (halves >> (bins & 31)) & 1
    return is_set


@inline
def row_numbers(text: Array, leads: Vector) -> Vector:
    """Return the number of the row of each of some characters of two or three bytes."""
    content = gather(text, leads)
    of_two_bytes = ((content & 0x1F) << 6) | ((content >> 8) & SIX_BITS)
    of_three_bytes = (of_two_bytes << 6) | ((content >> 16) & SIX_BITS)
    return where((content & 0xFF) >= LEAD_OF_THREE, of_three_bytes, of_two_bytes + _FIRST_TWO_BYTE_ROW)


@inline
def take_whole(text: Array, leads: Vector, rows: Vector, characters: Characters, run_ids: Array) -> None:
    """Put the tokens of some characters in place of those of their first bytes, if they can be taken whole.

    `leads` are their places, and `rows` what `characters.rows` has for them. To save a branch, the tokens of the others
    go to `run_ids[0]`, which is in no run.
    """
    front, back = gather_halves(text, leads - 1)
    byte_before = front & 0xFF
    has_three = ((front >> 8) & 0xFF) >= LEAD_OF_THREE
    following = where(has_three, back, (back << 8) | (front >> 24))  # the four bytes after the character

    masks = (rows >> ID_BITS) * _THREATS_SIZE
    may_join_last = _is_in_mask(characters.threats, masks + _BEFORE, byte_before)
    may_join_next = _is_in_mask(characters.threats, masks + _AFTER, following >> _AFTER_SHIFT)
    may_join_next &= _is_in_mask(characters.threats, masks + _THIRD, following >> 16)
    tokens = (rows & ID_MASK) | where(has_three, 2 << SKIP_SHIFT, 1 << SKIP_SHIFT)
    scatter(run_ids, where((may_join_last | may_join_next) == 0, leads, 0), tokens)
