"""Segments: the stretches of text between added tokens."""

from typing import NamedTuple

from tokpipe.kernels.arrays import Int64s

NO_TOKEN = -1


class Segments(NamedTuple):
    """Stretches of text that are encoded apart, each followed by a token or by NO_TOKEN."""

    starts: Int64s
    ends: Int64s
    tokens: Int64s
