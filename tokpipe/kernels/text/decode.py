"""Turning ids back into text."""

from tokpipe.kernels.arrays import Bytes, Ids, Int64s
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.simd import at, copy_run


@kernel
def decode_ids(ids: Ids, entry_bytes: Bytes, offsets: Int64s, out: Bytes) -> int:
    """Write the text of some ids, as far as it leaves OVERRUN bytes of `out` spare. Return its whole size.

    Id `t` stands for `entry_bytes[offsets[t]:offsets[t + 1]]`, and those bytes are padded.
    """
    size = 0
    for i in range(len(ids)):
        token = at(ids, i)
        first = at(offsets, token)
        past = at(offsets, token + 1)
        if size + past - first + OVERRUN <= len(out):
            copy_run(out, size, entry_bytes, first, past)
        size += past - first
    return size
