"""The hashes by which equal texts are recognised."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from tokpipe.kernels.text.xxh3 import hash_ranges
from tokpipe.text.arrays import buffers


def text_hashes(texts: pa.Array) -> NDArray[np.uint64]:
    """Return the 64-bit XXH3 hash of each text's UTF-8."""
    data, offsets = buffers(texts)
    return hash_ranges(data, offsets[:-1], offsets[1:])


def load_kernels() -> None:
    """Load the kernel that `text_hashes` calls, so that forked workers need not."""
    text_hashes(pa.array(["a"], pa.large_string()))


def wide_hashes(data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Return the 128-bit XXH3 hash of each of some ranges of bytes, as a row of two numbers."""
    digests = b"".join(map(xxhash.xxh3_128_digest, _views(data, starts, ends)))
    return np.frombuffer(digests, np.uint64).reshape(-1, 2)


def _views(data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> Iterator[memoryview]:
    # Maps of built-in functions, so that no Python code runs for each range and no byte is copied.
    slices = map(slice, starts.tolist(), ends.tolist())
    return map(data.data.__getitem__, slices)
