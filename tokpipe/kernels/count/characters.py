"""Counting the characters of texts: their bytes, less those that continue a character."""

from tokpipe.kernels.arrays import Bytes, Int64s
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import VECTOR, at, between, count_bits, put
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, is_continuation


@kernel
def count_characters(text: Bytes, offsets: Int64s, out: Int64s) -> None:
    """Write the number of code points in each document to `out`. The text needs no padding."""
    for document in range(len(out)):
        i = at(offsets, document)
        end = at(offsets, document + 1)
        count = end - i
        while i + VECTOR <= end:
            count -= count_bits(between(text, i, FIRST_CONTINUATION, LAST_CONTINUATION))
            i += VECTOR
        for j in range(i, end):
            count -= is_continuation(at(text, j))
        put(out, document, count)
