"""Fixed-length windows of a dataset's tokens, for a data loader.

Reading one window costs as much as reading its neighbours too. So a seed shuffles blocks of neighbouring windows,
and then the windows within each pool of a few blocks, which stay in memory.
"""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.dataset.seeds import random_keys
from tokpipe.errors import UsageError

BLOCK_TOKENS = 1 << 20
POOL = 32  # blocks


class Windows:
    """One rank's windows, in order. As a sequence it suits any DataLoader, whose workers then never overlap."""

    def __init__(
        self,
        read: Callable[[int, int], NDArray[Any]],
        tokens: int,
        length: int,
        seed: int | None,
        epoch: int,
        place: tuple[int | None, int | None],
        start: int,
    ) -> None:
        rank, ranks = _place(*place)
        numbers = {
            "length": length,
            "seed": seed or 0,
            "epoch": epoch,
            "rank": rank,
            "world_size": ranks,
            "start": start,
        }
        for name, value in numbers.items():
            if not isinstance(value, int | np.integer) or value < (name in ("length", "world_size")):
                raise UsageError(f"{name} cannot be {value!r}. Give a whole number.")
        self._read, self._length, self._seeds = read, length, None if seed is None else (seed, epoch)
        self._count, self._per_block = tokens // length, max(1, BLOCK_TOKENS // length)
        each = self._count // ranks  # the same for all, or a collective step would wait for ever
        if rank >= ranks or not each or start > each:
            raise UsageError(
                f"There are {self._count:,} windows of {length:,} tokens, or {each:,} for each of ranks 0 to "
                f"{ranks - 1}. Check length, rank, world_size and start."
            )
        self._places = range(rank * each + start, (rank + 1) * each)
        self._blocks = self._permutation(-(-self._count // self._per_block))
        # The last block may be short, so where each pool starts is summed.
        sizes = np.minimum(self._per_block, self._count - self._blocks * self._per_block)
        self._pool_starts = (np.cumsum(sizes) - sizes)[::POOL]
        self._pool: tuple[int, NDArray[np.int64], Callable[[int], NDArray[Any]]] | None = None

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> NDArray[np.int64]:
        window, read_block = self._find(index)
        block, k = divmod(window, self._per_block)
        return read_block(block)[k * self._length : (k + 1) * self._length].astype(np.int64)

    def offset(self, index: int) -> int:
        """The offset of a window's first token in the dataset, as `trace` takes it."""
        return self._find(index)[0] * self._length

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def _permutation(self, count: int, *salt: int) -> NDArray[np.int64]:
        if self._seeds is None:
            return np.arange(count)
        return np.argsort(random_keys(0, count, *self._seeds, *salt), kind="stable")

    def _find(self, index: int) -> tuple[int, Callable[[int], NDArray[Any]]]:
        place, pool = self._places[operator.index(index)], self._pool
        number = int(np.searchsorted(self._pool_starts, place, "right")) - 1
        if pool is None or pool[0] != number:
            blocks = self._blocks[number * POOL : (number + 1) * POOL]
            windows = (blocks[:, None] * self._per_block + np.arange(self._per_block)).ravel()
            windows = windows[windows < self._count]
            order = windows[self._permutation(len(windows), number + 1)]
            pool = self._pool = number, order, functools.cache(self._read_block)
        return int(pool[1][place - self._pool_starts[number]]), pool[2]

    def _read_block(self, block: int) -> NDArray[Any]:
        first = block * self._per_block
        return self._read(first * self._length, min(first + self._per_block, self._count) * self._length)


def _place(rank: int | None, ranks: int | None) -> tuple[int, int]:
    if rank is not None and ranks is not None:
        return rank, ranks
    if rank is not None or ranks is not None:
        raise UsageError("Give both rank and world_size, or neither.")
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
