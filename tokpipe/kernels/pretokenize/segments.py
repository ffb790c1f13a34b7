"""Segments: the stretches of text between added tokens."""

from typing import NamedTuple

from tokpipe.kernels.jit import Array

NO_TOKEN = -1


class Segments(NamedTuple):
    """Stretches of text that are encoded apart, each followed by a token or by NO_TOKEN."""

    starts: Array
    ends: Array
    tokens: Array
