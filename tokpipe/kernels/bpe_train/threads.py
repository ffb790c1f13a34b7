"""Threads that share each round's shards. A round can take microseconds, so they look for it and never sleep.

A shard goes to whoever claims it first. The thread that leads claims all that are left, so it waits only for shards
that another has begun.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tokpipe.kernels.jit import Array, inline, intrinsic

ROW = 16  # each row of a board has cache lines of its own: first the round that is open, then one for each shard
CLAIMED, DONE = 0, 1  # in a shard's row: the last round in which it was claimed, and the last that it finished
OPEN, IS_CLOSED = 0, 1  # in the first row
NO_ROUND = -1


def make_board(shards: int, first_round: int) -> Array:
    board = np.full(ROW * (shards + 1), first_round - 1, np.int64)
    board[IS_CLOSED] = False
    return board


def close(board: Array) -> None:
    board[IS_CLOSED] = True


def _atomic(operation: Any) -> Callable[..., int]:
    def typer(_: Any, board: Any, i: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            array = context.make_array(board)(context, builder, values[0])
            return operation(builder, builder.gep(array.data, [values[1]]), values[2])

        return types.int64(board, types.int64, types.int64), emit

    return intrinsic(typer)


_load = _atomic(lambda b, place, _: b.load_atomic(place, "acquire", 8))
_write = _atomic(lambda b, place, value: (b.store_atomic(value, place, "release", 8), value)[1])
_count_up_from = _atomic(
    lambda b, place, old: b.extract_value(b.cmpxchg(place, old, b.add(old, old.type(1)), "acq_rel", "acquire"), 0)
)


@intrinsic
def _give_way(_: Any) -> Any:
    def emit(_: Any, builder: Any, *__: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])

    return types.int32(), emit


@inline
def _read(board: Array, i: int) -> int:
    return _load(board, i, 0)


@inline
def open_round(board: Array, number: int) -> None:
    _write(board, OPEN, number)


@inline
def next_round(board: Array, last: int) -> int:
    """Wait for a round after `last`. NO_ROUND means that the board is closed."""
    while not _read(board, IS_CLOSED):
        if _read(board, OPEN) != last:
            return _read(board, OPEN)
        _give_way()
    return NO_ROUND


@inline
def claim(board: Array, shard: int, number: int) -> bool:
    return _count_up_from(board, ROW * (shard + 1) + CLAIMED, number - 1) == number - 1


@inline
def finish(board: Array, shard: int, number: int) -> None:
    _write(board, ROW * (shard + 1) + DONE, number)


@inline
def wait_for(board: Array, shard: int, number: int) -> bool:
    """False if the board is closed first, as when the thread with that shard has failed."""
    while _read(board, ROW * (shard + 1) + DONE) != number:
        if _read(board, IS_CLOSED):
            return False
        _give_way()
    return True


close_board = close
