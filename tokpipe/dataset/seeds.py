"""Seeded random numbers that are the same in every version of NumPy, as only a bit generator's raw output is."""

import numpy as np
from numpy.typing import NDArray

MAX_KEY = (1 << 63) - 1


def random_keys(first: int, count: int, *seeds: int) -> NDArray[np.int64]:
    """Return `count` numbers from 0 to MAX_KEY, from place `first` of the endless sequence that the seeds decide.

    So an item's key does not depend on the batch that it is in.
    """
    entropy = [len(seeds)]
    for seed in seeds:
        high, low = divmod(int(seed), 1 << 32)
        entropy += [high, low]
    generator = np.random.PCG64(entropy).advance(first)
    return (generator.random_raw(count) >> np.uint64(1)).astype(np.int64)
