"""Seeded random numbers that are the same in every version of NumPy, as only a bit generator's raw output is."""

import numpy as np
from numpy.typing import NDArray

KEYS = (1 << 63) - 1


def random_keys(first: int, count: int, *seeds: int) -> NDArray[np.int64]:
    """Part of an endless row of numbers from 0 to KEYS, so that an item's key does not depend on its batch."""
    bits = np.random.PCG64([len(seeds), *(part for seed in seeds for part in divmod(int(seed), 1 << 32))])
    return (bits.advance(first).random_raw(count) >> np.uint64(1)).astype(np.int64)
