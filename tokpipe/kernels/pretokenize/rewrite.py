"""Finding the few spans of a text that a normalizer may change, and putting a text together from spans."""

from tokpipe.kernels.jit import Array, kernel
from tokpipe.kernels.pretokenize.unicode import read_character
from tokpipe.kernels.simd import at, between, lowest_bit, put

# What a character is to a normalizer. Only those that are not INERT are ever shown to it.
INERT = 1
BASE = 2  # stays as it is, unless something that follows joins it
COMBINING = 4  # stays as it is, unless it stands beside another such
UNSTABLE = 8


@kernel
def find_unstable(text: Array, starts: Array, ends: Array, classes: Array, plain_ascii: bool, spans: Array) -> int:
    """Write the start and end of each span, as far as there is room. Returns the room needed."""
    used = 0
    for s in range(len(starts)):
        start = i = at(starts, s)
        end, marks, unstable = at(ends, s), 0, False
        while True:
            kind, following = read_character(text, i, end, classes)
            if kind >= COMBINING:
                marks, unstable = marks + 1, unstable or kind == UNSTABLE
            else:
                if unstable or marks > 1:
                    if used < len(spans):
                        put(spans, used, start)
                        put(spans, used + 1, i)
                    used += 2
                if not kind:
                    break
                start, marks, unstable = i if kind == BASE else following, 0, False
                if plain_ascii and following == i + 1:  # go on at the last character of this run of ASCII
                    run = min(lowest_bit(between(text, i, 0x80, 0xFF)), end - i)
                    following = max(following, i + run - 1)
            i = following
    return used


@kernel
def gather(text: Array, starts: Array, ends: Array, out: Array) -> None:
    o = 0
    for s in range(len(starts)):
        start = at(starts, s)
        for i in range(at(ends, s) - start):
            put(out, o + i, at(text, start + i))
        o += at(ends, s) - start
