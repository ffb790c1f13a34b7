"""Strings as flat arrays of UTF-8. This needs no Arrow, which is slow to import: arrays.py has all that does."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.errors import UsageError

SLICE = 1 << 21  # bytes of text per call of a kernel


class StringBuffers(NamedTuple):
    """Strings, end to end. String `i` is `data[offsets[i]:offsets[i + 1]]`."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    def as_list(self) -> list[bytes]:
        return [self.data[start:end].tobytes() for start, end in itertools.pairwise(self.offsets.tolist())]


def one_text(text: Any) -> StringBuffers:
    """Return a user's string as its bytes. A lone surrogate becomes three, as it does in a batch."""
    if not is_string(text):
        raise not_a_string(text)
    data = str.encode(text, "utf-8", "surrogatepass")
    return StringBuffers(np.frombuffer(data, np.uint8), np.array([0, len(data)], np.int64))


def is_string(value: Any) -> bool:
    return issubclass(type(value), str)  # isinstance would also accept a proxy that only claims the class


def not_a_string(value: Any) -> UsageError:
    return UsageError(f"A text must be a string, not {type(value).__name__}.")
