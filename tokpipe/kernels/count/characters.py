"""Counting the characters of texts: their bytes, less those that continue a character."""

from tokpipe.kernels.arrays import Bytes, Int64s
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import VECTOR, at, between, bits_before, count_bits, put
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_CONTINUATION, is_continuation


@kernel
def count_characters(text: Bytes, offsets: Int64s, out: Int64s) -> None:
    """Write the number of code points in each document to `out`. The text needs no padding."""
    for document in range(len(out)):
        i = at(offsets, document)
        end = at(offsets, document + 1)
        count = end - i
        while i < end and i + VECTOR <= len(text):
            count -= count_bits(bits_before(between(text, i, FIRST_CONTINUATION, LAST_CONTINUATION), end - i))
            i += VECTOR
        for j in range(i, end):
            count -= is_continuation(at(text, j))
        put(out, document, count)
