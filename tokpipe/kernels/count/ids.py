"""Counting how often each id occurs."""

from tokpipe.kernels.count.measure import tally as count_ids

__all__ = ["count_ids"]
