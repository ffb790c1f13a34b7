"""Tokens on their way into a file."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

FlatColumns = dict[str, NDArray[Any]]  # by the name of a token column, its values with the documents end to end


class Rows(NamedTuple):
    """How some tokens are cut into rows. A sequence is as much of one document as lies in one row."""

    bounds: NDArray[np.int64]  # where each row starts, and then where the last one ends
    sequence_starts: NDArray[np.int64]


class TokenBatch(NamedTuple):
    """Consecutive tokens of a file."""

    columns: FlatColumns  # every token column of the dataset, all of one length
    document_starts: NDArray[np.int64]  # the places among these tokens where a document begins
    rows: Rows | None = None  # if the format has arranged them so


class Excerpt(NamedTuple):
    """A batch, and its place in its split."""

    offset: int
    tokens: int
    batch: TokenBatch
    index_rows: pa.Table  # of the documents that start in it
    padding: int = 0  # the places that its rows have beyond its tokens
