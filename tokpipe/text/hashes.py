"""The hash by which equal texts are recognised."""

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from tokpipe.text.arrays import buffers


def text_hashes(texts: pa.Array) -> NDArray[np.uint64]:
    data, offsets = buffers(texts)
    views = map(data.data.__getitem__, map(slice, offsets[:-1].tolist(), offsets[1:].tolist()))
    return np.fromiter(map(xxhash.xxh3_64_intdigest, views), np.uint64, len(texts))
