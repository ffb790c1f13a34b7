"""The hash by which equal texts are recognised."""

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from tokpipe.text.arrays import buffers


def text_hash(utf8: bytes | pa.Buffer) -> int:
    """Return the hash that `text_hashes` gives for one text."""
    return xxhash.xxh3_64_intdigest(utf8)


def text_hashes(texts: pa.Array) -> NDArray[np.uint64]:
    """Return the 64-bit XXH3 hash of each text's UTF-8."""
    data, offsets = buffers(texts)
    # Maps of built-in functions, so that no Python code runs for each text and no text is copied.
    slices = map(slice, offsets[:-1].tolist(), offsets[1:].tolist())
    views = map(data.data.__getitem__, slices)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, views), np.uint64, len(texts))
