"""Turning ids back into text."""

from tokpipe.kernels.count.measure import spell_ids as decode_ids

__all__ = ["decode_ids"]
