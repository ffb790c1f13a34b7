"""Counting how often each id occurs, for each label.

All labels take turns in one row of cells, which is all zeros between two. So the time goes by the ids that occur, and
not by the labels times the vocabulary.
"""

from typing import NamedTuple

from tokpipe.kernels.arrays import Array, Bytes, Ids, Int32s, Int64s, UInt32s
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.simd import VECTOR, at, equal_to, lowest_bit, put, without_lowest_bit


class LabelledRanges(NamedTuple):
    """Ranges of an array, sorted by label. Label `k` has those from `bounds[k]` to `bounds[k + 1]`."""

    starts: Int64s
    ends: Int64s
    bounds: Int64s


class Cells(NamedTuple):
    """The cells of some rows that are not zero, end to end."""

    places: Int32s
    counts: Int64s


@inline
def _move_cell(row: Array, place: int, out: Cells, written: int) -> int:
    """Clear a cell of the row, and keep it in `out` unless it was zero."""
    count = at(row, place)
    put(row, place, 0)
    put(out.places, written, place)
    put(out.counts, written, count)
    return written + (count != 0)


@kernel
def count_ids(
    ids: Ids, documents: LabelledRanges, extra_places: Int64s, row: UInt32s, out: Cells, out_ends: Int64s
) -> None:
    """Count the ids of each label's documents, and one extra place for each document.

    Write the labels' cells to `out`, which needs a spare one, and where each label's end to `out_ends`.
    """
    written = 0
    for label in range(len(out_ends)):
        first = at(documents.bounds, label)
        past = at(documents.bounds, label + 1)
        counted = 0
        for document in range(first, past):
            for i in range(at(documents.starts, document), at(documents.ends, document)):
                put(row, at(ids, i), at(row, at(ids, i)) + 1)
            put(row, at(extra_places, document), at(row, at(extra_places, document)) + 1)
            counted += at(documents.ends, document) - at(documents.starts, document)

        # The cells are found by the shorter way: along the row, or along the ids again.
        if counted > len(row):
            for place in range(len(row)):
                written = _move_cell(row, place, out, written)
        else:
            for document in range(first, past):
                for i in range(at(documents.starts, document), at(documents.ends, document)):
                    written = _move_cell(row, at(ids, i), out, written)
                written = _move_cell(row, at(extra_places, document), out, written)
        put(out_ends, label, written)


@kernel
def sum_cells(cells: Cells, ranges: LabelledRanges, row: Int64s, is_used: Bytes, out: Cells, out_ends: Int64s) -> None:
    """Sum each label's ranges. Write the sums to `out` by rising place, and where each label's end to `out_ends`.

    `is_used` is as long as the row, which is whole vectors, and is all zeros too.
    """
    written = 0
    for label in range(len(out_ends)):
        for i in range(at(ranges.bounds, label), at(ranges.bounds, label + 1)):
            for cell in range(at(ranges.starts, i), at(ranges.ends, i)):
                place = at(cells.places, cell)
                put(row, place, at(row, place) + at(cells.counts, cell))
                put(is_used, place, 1)
        for first in range(0, len(row), VECTOR):
            mask = equal_to(is_used, first, 1)
            while mask:
                place = first + lowest_bit(mask)
                put(is_used, place, 0)
                written = _move_cell(row, place, out, written)
                mask = without_lowest_bit(mask)
        put(out_ends, label, written)
