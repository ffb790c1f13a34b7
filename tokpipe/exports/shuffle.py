"""Shuffling a split that need not fit in memory.

Each document has a random key, and the shuffle sorts by it. That is uniform, and does not depend on how the work is
cut. Ranges of keys are divided until each is small enough to be sorted in memory.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tokpipe.dataset.seeds import MAX_KEY
from tokpipe.exports.portions import Portion
from tokpipe.exports.spilling import KEY, Divider, KeyedRows, KeyRange, Spill, pieces_for, tables_of
from tokpipe.settings import Resources
from tokpipe.storage.output import Output

_DOCUMENTS_PER_TABLE = 4096


@dataclass(frozen=True)
class _Sorted:
    """The documents of one range of keys. They are sorted as they are read."""

    inputs: Sequence[Portion]

    @functools.cached_property
    def tokens(self) -> int:
        return sum(portion.tokens for portion in self.inputs)

    @functools.cached_property
    def size(self) -> int:
        return sum(portion.size for portion in self.inputs)

    def tables(self) -> Iterator[pa.Table]:
        table = pa.concat_tables(tables_of(self.inputs)).combine_chunks()
        order = np.argsort(table[KEY].to_numpy(), kind="stable")
        for start in range(0, len(order), _DOCUMENTS_PER_TABLE):
            yield table.take(order[start : start + _DOCUMENTS_PER_TABLE])


def shuffled(portions: list[Portion], output: Output, resources: Resources) -> list[Portion]:
    """Return the same documents in the order of their keys. The spill files go to the output's scratch folder."""
    if not portions:
        return []
    whole = KeyRange(0, MAX_KEY, portions)
    if _count_pieces(whole) == 1:
        return [_Sorted(portions)]
    ranges = Divider("Shuffling", _count_pieces, output, resources).divide(whole)
    return [_Sorted(key_range.inputs) for key_range in ranges]


def _count_pieces(key_range: KeyRange[KeyedRows]) -> int:
    first = key_range.inputs[0]
    is_one_document = len(key_range.inputs) == 1 and isinstance(first, Spill) and first.rows == 1
    return 1 if is_one_document else min(pieces_for(key_range.size), key_range.high - key_range.low)
