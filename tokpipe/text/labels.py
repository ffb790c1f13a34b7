"""Sorting documents by their labels, in a time that does not grow with the number of labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokpipe.kernels.arrays import Array


class LabelNumbers:
    """Numbers labels from 0, in the order in which they are met."""

    def __init__(self) -> None:
        self.by_label: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.by_label)

    def of(self, labels: Iterable[str]) -> Array:
        return np.array([self.by_label.setdefault(label, len(self.by_label)) for label in labels], np.int64)

    def of_column(self, labels: pa.Array) -> Array:
        """Return the number of each row's label."""
        coded = labels.dictionary_encode()
        numbers: Array = self.of(coded.dictionary.to_pylist())[coded.indices.to_numpy()]
        return numbers


class Groups(NamedTuple):
    """Rows by their label's number. `numbers[k]` is that of `rows[bounds[k]:bounds[k + 1]]`, which keep their order."""

    numbers: Array
    rows: Array
    bounds: Array


def group_rows(numbers: Array) -> Groups:
    """Group rows, given the number of each one's label."""
    sizes = np.bincount(numbers)
    present = np.flatnonzero(sizes)
    narrow = numbers.astype(np.min_scalar_type(len(sizes)))  # up to 16 bits, NumPy sorts in linear time
    return Groups(present, np.argsort(narrow, kind="stable"), np.append(0, np.cumsum(sizes[present])))


def rows_by_label(labels: pa.Array) -> dict[str, Array]:
    """Return the rows of each distinct label, in the order in which the labels are met."""
    numbers = LabelNumbers()
    _, rows, bounds = group_rows(numbers.of_column(labels))
    return dict(zip(numbers.by_label, np.split(rows, bounds[1:])[:-1], strict=True))
