"""Counting how often each id occurs."""

from tokpipe.kernels.arrays import Ids, Int64s
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import at, put


@kernel
def count_ids(ids: Ids, starts: Int64s, ends: Int64s, counts: Int64s) -> None:
    """Add the ids of some documents to `counts`, which is by id. Each document is a range of `ids`."""
    for document in range(len(starts)):
        for i in range(at(starts, document), at(ends, document)):
            token = at(ids, i)
            put(counts, token, at(counts, token) + 1)
