"""Threads that share each round's partitions. A round can take microseconds, so they look for it and never sleep.

They meet at a board, which is an array that they read and write atomically. A round is numbered by the last token
that it makes. A partition goes to whoever claims it first. The thread that leads claims all that are left, so it
waits only for partitions that another has begun.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.decorators import inline, intrinsic

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

NO_ROUND = -1

# A board has a first row, and then one for each partition. Each row has cache lines of its own.
ROW = 16
OPEN_ROUND, IS_CLOSED = 0, 1  # in the first row
CLAIMED, FINISHED = 0, 1  # in a partition's row: the last round in which it was claimed, and the last that it finished

_NUMBER = ir.IntType(64)
_ALIGNMENT = 8  # bytes


def make_board(partition_count: int, first_round: int) -> Array:
    """Return a board on which the round before the first is open, and finished."""
    board = np.full(ROW * (partition_count + 1), first_round - 1, np.int64)
    board[IS_CLOSED] = False
    return board


def close_board(board: Array) -> None:
    """Tell all threads to stop waiting."""
    board[IS_CLOSED] = True


@intrinsic(int)
def _read(call: Call, board: Argument, i: Argument) -> Any:
    """Return a number of the board. All that its writer did before is then visible."""
    return call.builder.load_atomic(call.pointer(board, i, _NUMBER), "acquire", _ALIGNMENT)


@intrinsic(None)
def _write(call: Call, board: Argument, i: Argument, value: Argument) -> None:
    """Set a number of the board, after all earlier writes of this thread."""
    call.builder.store_atomic(call.integer(value), call.pointer(board, i, _NUMBER), "release", _ALIGNMENT)


@intrinsic(int)
def _raise_to(call: Call, board: Argument, i: Argument, value: Argument) -> Any:
    """Set a number of the board to a value, unless it is larger. Return what it was."""
    return call.builder.atomic_rmw("max", call.pointer(board, i, _NUMBER), call.integer(value), "acq_rel")


@intrinsic(None)
def _give_way(call: Call) -> None:
    """Let another thread have this core, if one is waiting for it."""
    call.function("sched_yield", ir.IntType(32))


@inline
def open_round(board: Array, number: int) -> None:
    """Let the threads begin a round."""
    _write(board, OPEN_ROUND, number)


@inline
def next_round(board: Array, last: int) -> int:
    """Wait for a round after `last`, and return it. NO_ROUND means that the board is closed."""
    while not _read(board, IS_CLOSED):
        if _read(board, OPEN_ROUND) != last:
            return _read(board, OPEN_ROUND)
        _give_way()
    return NO_ROUND


@inline
def claim(board: Array, partition: int, number: int) -> int:
    """Try to take a partition for a round. Return the round before if that succeeds, or else `number` or more."""
    row = ROW * (partition + 1)
    return _raise_to(board, row + CLAIMED, number)


@inline
def finish(board: Array, partition: int, number: int) -> None:
    """Note that a partition has finished a round."""
    row = ROW * (partition + 1)
    _write(board, row + FINISHED, number)


@inline
def wait_for(board: Array, partition: int, number: int) -> bool:
    """Wait until a partition has finished a round. Return False if the board closes first, as when a thread fails."""
    row = ROW * (partition + 1)
    while _read(board, row + FINISHED) != number:
        if _read(board, IS_CLOSED):
            return False
        _give_way()
    return True
