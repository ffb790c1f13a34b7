"""Fixed-length windows of a dataset's tokens, for a data loader.

Reading one window costs as much as reading its neighbours too, so they are read together, as a stretch. A seed
shuffles the stretches, and then the windows within each pool of a few stretches, which stay in memory.
"""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.dataset.seeds import random_keys
from tokpipe.errors import UsageError

STRETCH_TOKENS = 1 << 20
POOL_STRETCHES = 32


class _Pool(NamedTuple):
    number: int
    windows: NDArray[np.int64]  # their numbers in the dataset, in the order in which they are used
    read_stretch: Callable[[int], NDArray[Any]]  # keeps what it has read


class Windows:
    """One rank's windows, in order. As a sequence it suits any DataLoader, whose workers then never overlap."""

    def __init__(
        self,
        read_tokens: Callable[[int, int], NDArray[Any]],
        trace_offset: Callable[[int], int],
        tokens: int,
        length: int,
        *,
        seed: int | None,
        epoch: int,
        rank: int | None,
        world_size: int | None,
        start: int,
    ) -> None:
        rank, world_size = _rank_and_world_size(rank, world_size)
        _check_whole_number("length", length, minimum=1)
        _check_whole_number("seed", seed or 0)
        _check_whole_number("epoch", epoch)
        _check_whole_number("rank", rank)
        _check_whole_number("world_size", world_size, minimum=1)
        _check_whole_number("start", start)
        self._read_tokens = read_tokens
        self._trace_offset = trace_offset
        self._length = length
        self._seeds = None if seed is None else (seed, epoch)
        self._window_count = tokens // length
        self._stretch_windows = max(1, STRETCH_TOKENS // length)
        self._turns = self._turns_of(rank, world_size, start)

        stretch_count = (self._window_count + self._stretch_windows - 1) // self._stretch_windows
        self._stretches = self._permutation(stretch_count)
        # The dataset's last stretch may be short, so the turn at which each pool starts is summed.
        sizes = np.minimum(self._stretch_windows, self._window_count - self._stretches * self._stretch_windows)
        self._pool_starts = (np.cumsum(sizes) - sizes)[::POOL_STRETCHES]
        self._pool: _Pool | None = None

    def __len__(self) -> int:
        return len(self._turns)

    def __getitem__(self, index: int) -> NDArray[np.int64]:
        window, pool = self._find(index)
        stretch, within = divmod(window, self._stretch_windows)
        start = within * self._length
        return pool.read_stretch(stretch)[start : start + self._length].astype(np.int64)

    def offset(self, index: int) -> int:
        """Return the offset of a window's first token in the dataset, as `trace` takes it."""
        window, _ = self._find(index)
        return self._trace_offset(window * self._length)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def _turns_of(self, rank: int, world_size: int, start: int) -> range:
        """Return a rank's remaining turns. A turn is a place in the shuffled order of all the windows."""
        per_rank = self._window_count // world_size  # the same for all, or a collective step would wait for ever
        if rank >= world_size or per_rank == 0 or start > per_rank:
            raise UsageError(
                f"There are {self._window_count:,} windows of {self._length:,} tokens, or {per_rank:,} for each of "
                f"ranks 0 to {world_size - 1}. Check length, rank, world_size and start."
            )
        return range(rank * per_rank + start, (rank + 1) * per_rank)

    def _permutation(self, count: int, *salt: int) -> NDArray[np.int64]:
        if self._seeds is None:
            return np.arange(count)
        return np.argsort(random_keys(0, count, *self._seeds, *salt), kind="stable")

    def _find(self, index: int) -> tuple[int, _Pool]:
        """Return the number in the dataset of this rank's window at an index, and the pool that holds it."""
        turn = self._turns[operator.index(index)]
        number = int(np.searchsorted(self._pool_starts, turn, "right")) - 1
        pool = self._pool  # read once, as another thread may replace it
        if pool is None or pool.number != number:
            pool = self._make_pool(number)
            self._pool = pool
        return int(pool.windows[turn - self._pool_starts[number]]), pool

    def _make_pool(self, number: int) -> _Pool:
        stretches = self._stretches[number * POOL_STRETCHES : (number + 1) * POOL_STRETCHES]
        windows = (stretches[:, None] * self._stretch_windows + np.arange(self._stretch_windows)).ravel()
        windows = windows[windows < self._window_count]
        order = self._permutation(len(windows), number + 1)
        return _Pool(number, windows[order], functools.cache(self._read_stretch))

    def _read_stretch(self, stretch: int) -> NDArray[Any]:
        first = stretch * self._stretch_windows
        end = min(first + self._stretch_windows, self._window_count)
        return self._read_tokens(first * self._length, end * self._length)


def _check_whole_number(name: str, value: object, minimum: int = 0) -> None:
    if not isinstance(value, int | np.integer) or value < minimum:
        raise UsageError(f"{name} cannot be {value!r}. Give a whole number of at least {minimum}.")


def _rank_and_world_size(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Return the rank and the world size: as given, or else torch.distributed's, or else 0 and 1."""
    if rank is not None and world_size is not None:
        return rank, world_size
    if rank is not None or world_size is not None:
        raise UsageError("Give both rank and world_size, or neither.")
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
