"""Sizes of texts."""

from tokpipe.kernels.jit import Array, kernel
from tokpipe.kernels.simd import BLOCK, at, between, count_bits, put


@kernel
def count_characters(text: Array, offsets: Array, out: Array) -> None:
    """Code points per text: its bytes, less those that continue a character."""
    for d in range(len(out)):
        i, end = at(offsets, d), at(offsets, d + 1)
        count = end - i
        while i + BLOCK <= end:
            count -= count_bits(between(text, i, 0x80, 0xBF))
            i += BLOCK
        for j in range(i, end):
            count -= at(text, j) & 0xC0 == 0x80
        put(out, d, count)
