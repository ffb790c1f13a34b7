"""What tokens become under a shorter list of merges."""

from tokpipe.kernels.count.measure import undo_merges

__all__ = ["undo_merges"]
