"""Counting how often each id occurs."""

from tokpipe.kernels.jit import Array, kernel
from tokpipe.kernels.simd import at, put


@kernel
def count_ids(ids: Array, starts: Array, ends: Array, counts: Array) -> None:
    """Add the ids of some documents to `counts`, which is by id. Each document is a range of `ids`."""
    for document in range(len(starts)):
        for i in range(at(starts, document), at(ends, document)):
            token = at(ids, i)
            put(counts, token, at(counts, token) + 1)
