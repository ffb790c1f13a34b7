"""Counting the characters of texts."""

from tokpipe.kernels.count.measure import count_characters

__all__ = ["count_characters"]
