"""Arrow's lists of integers, seen from NumPy."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def flat_values(lists: pa.Array) -> NDArray[Any]:
    """Return the values of all the lists, end to end, without a copy."""
    values: NDArray[Any] = lists.flatten().to_numpy()
    return values


def value_dtype(list_type: pa.DataType) -> np.dtype[Any]:
    """Return the NumPy type of the integers in a type of list."""
    value_type = list_type.value_type
    kind = "u" if pa.types.is_unsigned_integer(value_type) else "i"
    return np.dtype(f"{kind}{value_type.byte_width}")


def bounds_of(lengths: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
    """Return where lists of these lengths start among their values, and then where the last one ends."""
    return np.append(0, np.cumsum(lengths.to_numpy(), dtype=np.int64))
