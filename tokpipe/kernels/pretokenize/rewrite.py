"""Finding the few stretches of a text that a normalizer may change, and putting a text together from stretches.

A normalizer changes only a run of COMBINING and UNSTABLE characters, with the BASE before it, and only if the run has
an UNSTABLE one or several. All other text can be copied as it is.
"""

from tokpipe.kernels.arrays import Bytes, Int64s, UInt16s
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.decorators import kernel
from tokpipe.kernels.pretokenize.unicode import END_OF_TEXT, read_character
from tokpipe.kernels.simd import at, between, copy_run, lowest_bit, put
from tokpipe.kernels.text.utf8 import FIRST_CONTINUATION, LAST_BYTE

# What a character is to a normalizer. Only those that are not INERT are ever shown to it.
INERT = 1
BASE = 2  # stays as it is, unless something that follows joins it
COMBINING = 4  # stays as it is, unless it stands beside another such
UNSTABLE = 8


@kernel
def find_unstable(text: Bytes, starts: Int64s, ends: Int64s, classes: UInt16s, out: Int64s) -> int:
    """Write the start and end of each stretch that may change, as far as `out` has room. Return the room needed.

    Only the text from each of `starts` to its end is searched. All ASCII must be INERT or BASE.
    """
    written = 0
    for segment in range(len(starts)):
        start = i = at(starts, segment)
        end = at(ends, segment)
        run_length = 0
        has_unstable = False
        while True:
            kind, following = read_character(text, i, end, classes)
            if kind >= COMBINING:
                run_length += 1
                has_unstable = has_unstable or kind == UNSTABLE
            else:
                if has_unstable or run_length > 1:
                    if written < len(out):
                        put(out, written, start)
                        put(out, written + 1, i)
                    written += 2
                if kind == END_OF_TEXT:
                    break
                start = i if kind == BASE else following
                run_length = 0
                has_unstable = False
                if following == i + 1:  # go on at the last character of this run of ASCII
                    not_ascii = between(text, i, FIRST_CONTINUATION, LAST_BYTE)
                    ascii_bytes = min(lowest_bit(not_ascii), end - i)
                    following = max(following, i + ascii_bytes - 1)
            i = following
    return written


@kernel
def gather(text: Bytes, starts: Int64s, ends: Int64s, out: Bytes) -> None:
    """Write some stretches of a text end to end, and zeros after them. `out` must have padding."""
    written = 0
    for stretch in range(len(starts)):
        start = at(starts, stretch)
        size = at(ends, stretch) - start
        if start + size + OVERRUN <= len(text):
            copy_run(out, written, text, start, start + size)
        else:
            for i in range(size):
                put(out, written + i, at(text, start + i))
        written += size
    for i in range(written, len(out)):
        put(out, i, 0)
