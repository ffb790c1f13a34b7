"""Finding the few stretches of a text that a normalizer may change, and putting a text together from stretches.

A normalizer changes only a run of COMBINING and UNSTABLE characters, with the BASE before it, and only if the run has
an UNSTABLE one or several. All other text can be copied as it is.
"""

from tokpipe.kernels.arrays import Array, Bytes, Int64s, UInt16s
from tokpipe.kernels.buffers import OVERRUN
from tokpipe.kernels.decorators import inline, kernel
from tokpipe.kernels.pretokenize.unicode import read_character, run_end
from tokpipe.kernels.simd import VECTOR, at, between, bits_before, choose, copy_run, lowest_bit, put, without_lowest_bit
from tokpipe.kernels.text.utf8 import LAST_BYTE, LEAD_OF_TWO, character_before

# What a character is to a normalizer. Only those that are not INERT are ever shown to it.
INERT = 1
BASE = 2  # stays as it is, unless something that follows joins it
COMBINING = 4  # stays as it is, unless it stands beside another such
UNSTABLE = 8


@inline
def _next_changing_run(text: Array, i: int, end: int, classes: Array) -> int:
    """Return the start of the first run from `i` on that has an UNSTABLE character or several others, or else `end`."""
    last_mark = past_mark = -1  # of the latest COMBINING character
    for window in range(i, end, VECTOR):
        leads = bits_before(between(text, window, LEAD_OF_TWO, LAST_BYTE), end - window)
        while leads:
            place = window + lowest_bit(leads)
            leads = without_lowest_bit(leads)
            kind, following = read_character(text, place, end, classes)
            follows_mark = place == past_mark
            if kind >= choose(follows_mark, COMBINING, UNSTABLE):  # in one branch, which is seldom taken
                return last_mark if follows_mark else place
            last_mark = place
            past_mark = choose(kind == COMBINING, following, -1)
    return end


@kernel
def find_unstable(text: Bytes, starts: Int64s, ends: Int64s, classes: UInt16s, out: Int64s) -> int:
    """Write the start and end of each stretch that may change, as far as `out` has room. Return the room needed.

    Only the text from each of `starts` to its end is searched. All ASCII must be INERT or BASE.
    """
    written = 0
    for segment in range(len(starts)):
        i = at(starts, segment)
        end = at(ends, segment)
        while True:
            start = _next_changing_run(text, i, end, classes)
            if start == end:
                break
            before = character_before(text, start, i) if start > i else start
            i = run_end(text, start, end, classes, COMBINING | UNSTABLE)
            kind_before, _ = read_character(text, before, start, classes)
            if written < len(out):
                put(out, written, before if kind_before == BASE else start)
                put(out, written + 1, i)
            written += 2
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
