"""Which two entries each entry of a BPE model is merged from. Pruning and extending both need that.

Wherever an entry comes about, no merge has crossed its ends, so its text was merged just as it would be alone. An entry
thus always has the same two halves, however many merges a file lists for it. And a vocabulary that has the halves of
all its entries still makes each of them, by the same steps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.bpe_encode.merges import ID_BITS, LEFT, RESULT, RIGHT
from tokpipe.kernels.text.utf8 import POINTS
from tokpipe.tokenizer.models.base import Model
from tokpipe.tokenizer.models.bpe.model import NO_ID, Bpe
from tokpipe.tokenizer.models.character_bpe import CharacterBpe


class Level(NamedTuple):
    """Merged entries of one length, with their halves, which are all shorter."""

    ids: Array
    lefts: Array
    rights: Array
    ranks: Array  # the place of each one's merge in the model's list

    def where(self, mask: Array) -> "Level":
        return Level(self.ids[mask], self.lefts[mask], self.rights[mask], self.ranks[mask])


class _Symbols(NamedTuple):
    """The ids that the entries start from: entry `e` from `lengths[e]` of them, at `starts[e]`."""

    ids: Array
    starts: Array
    lengths: Array


def find_halves(model: Model) -> list[Level]:
    """Return the entries that their own text is merged into, the shortest first. Only BPE has any."""
    if not isinstance(model, Bpe | CharacterBpe) or not len(model.merge_list()):
        return []
    symbols = _symbols_of(model)
    table = _MergeTable(model.merge_list())
    ids, pairs = _merge_down_to_pairs(symbols, table)
    ranks = table.ranks(pairs)[:, 0]
    is_made = table.results[ranks] == ids
    made = Level(ids, pairs[:, LEFT], pairs[:, RIGHT], ranks).where(is_made)
    return list(_by_length(made, symbols.lengths))


def _symbols_of(model: Bpe | CharacterBpe) -> _Symbols:
    if isinstance(model, Bpe):
        data, offsets = model.entry_bytes
        return _Symbols(model.byte_ids[data[: offsets[-1]]], offsets[:-1], np.diff(offsets))
    characters = {ord(name): entry_id for name, entry_id in model.vocab.items() if len(name) == 1}
    id_by_point = np.full(POINTS, NO_ID)
    id_by_point[list(characters)] = list(characters.values())
    names = [""] * model.entry_bytes.vocab_size
    for name, entry_id in model.vocab.items():
        names[entry_id] = name
    points = np.frombuffer("".join(names).encode("utf-32-le"), np.uint32)
    lengths = np.fromiter(map(len, names), np.int64, len(names))
    return _Symbols(id_by_point[points], np.cumsum(lengths) - lengths, lengths)


class _MergeTable:
    """Looks up the merges of many pairs at once."""

    def __init__(self, merges: Array) -> None:
        self.no_rank = len(merges)
        self.results = np.append(merges[:, RESULT], NO_ID)  # by rank
        keys = _pair_keys(merges[:, LEFT], merges[:, RIGHT])
        self._ranks = np.argsort(keys, kind="stable")
        self._keys = keys[self._ranks]

    def ranks(self, rows: Array) -> Array:
        """Return the rank of each two neighbours in some rows of ids. A pair that is listed twice has its last."""
        keys = _pair_keys(rows[:, :-1], rows[:, 1:])
        places = np.searchsorted(self._keys, keys, "right") - 1
        return np.where(self._keys[places] == keys, self._ranks[places], self.no_rank)


def _pair_keys(lefts: Array, rights: Array) -> Array:
    """Return one number for each pair. It is negative if either is NO_ID."""
    keys: Array = (lefts.astype(np.int64) << ID_BITS) | rights
    return keys


def _merge_down_to_pairs(symbols: _Symbols, table: _MergeTable) -> tuple[Array, Array]:
    """Merge each entry's symbols until two are left. Return the entries that get so far, and a row of two for each.

    All rows of one width take a step together, and then join the entries that start one shorter.
    """
    longest = int(symbols.lengths.max())
    ids = np.zeros(0, np.int64)
    rows = np.zeros((0, longest), np.int64)
    for width in range(longest, 1, -1):
        joining = np.flatnonzero(symbols.lengths == width)
        ids = np.append(ids, joining)
        rows = np.vstack([rows, symbols.ids[symbols.starts[joining, None] + np.arange(width)]])
        if width > 2:
            has_merged, rows = _merge_once(rows, table)
            ids = ids[has_merged]
    return ids, rows


def _merge_once(rows: Array, table: _MergeTable) -> tuple[Array, Array]:
    """Apply each row's first merge. Return which rows have one, and those rows."""
    ranks = table.ranks(rows)
    places = ranks.argmin(axis=1, keepdims=True)  # the leftmost of equals
    best_ranks = np.take_along_axis(ranks, places, axis=1)
    is_before = np.arange(ranks.shape[1]) < places
    merged = np.where(is_before, rows[:, :-1], rows[:, 1:])
    np.put_along_axis(merged, places, table.results[best_ranks], axis=1)
    has_merged = best_ranks[:, 0] != table.no_rank
    return has_merged, merged[has_merged]


def _by_length(made: Level, lengths: Array) -> Iterator[Level]:
    made_lengths = lengths[made.ids]
    for length in np.unique(made_lengths):
        yield made.where(made_lengths == length)


def with_uses_as_half(uses: Array, levels: list[Level]) -> Array:
    """Return how often each entry comes about, given how often it is a final token."""
    total = uses.copy()
    for level in reversed(levels):
        np.add.at(total, level.lefts, total[level.ids])
        np.add.at(total, level.rights, total[level.ids])
    return total
