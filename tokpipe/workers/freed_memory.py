"""Keeping freed memory for the next batch, whose pages the system would otherwise have to map and clear again."""

import functools

_BLOCK_SIZE = 1 << 24


@functools.cache
def keep_freed_memory() -> None:
    """Free one large block. From then on, glibc keeps any that is smaller."""
    bytes(_BLOCK_SIZE)
