"""Threads that share each round's partitions. A round can take microseconds, so they look for it and never sleep.

They meet at a board, which is an array that they read and write atomically. A round is numbered by the token that it
makes. A partition goes to whoever claims it first. The thread that leads claims all that are left, so it waits only for
partitions that another has begun.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tokpipe.kernels.jit import Array, inline, intrinsic

NO_ROUND = -1

# A board has a first row, and then one for each partition. Each row has cache lines of its own.
ROW = 16
OPEN_ROUND, IS_CLOSED = 0, 1  # in the first row
CLAIMED, FINISHED = 0, 1  # in a partition's row: the last round in which it was claimed, and the last that it finished

_ALIGNMENT = 8  # bytes


def make_board(partition_count: int, first_round: int) -> Array:
    """Return a board on which the round before the first is open, and finished."""
    board = np.full(ROW * (partition_count + 1), first_round - 1, np.int64)
    board[IS_CLOSED] = False
    return board


def close_board(board: Array) -> None:
    """Tell all threads to stop waiting."""
    board[IS_CLOSED] = True


def _atomic(operation: Callable[[Any, Any, Any], Any]) -> Callable[..., int]:
    """Return an intrinsic of a board, an index and a value, from a function of LLVM's builder, address and value."""

    def define(_: Any, board: Any, i: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            board_value, index, number = values
            array = context.make_array(board)(context, builder, board_value)
            return operation(builder, builder.gep(array.data, [index]), number)

        return types.int64(board, types.int64, types.int64), emit

    return intrinsic(define)


@_atomic
def _load(builder: Any, address: Any, _: Any) -> Any:
    """Return a number of the board. All that its writer did before is then visible."""
    return builder.load_atomic(address, "acquire", _ALIGNMENT)


@_atomic
def _write(builder: Any, address: Any, value: Any) -> Any:
    """Set a number of the board, after all earlier writes of this thread."""
    builder.store_atomic(value, address, "release", _ALIGNMENT)
    return value


@_atomic
def _count_up_from(builder: Any, address: Any, expected: Any) -> Any:
    """Add 1 to a number of the board if it is the expected one. Return what it was."""
    following = builder.add(expected, expected.type(1))
    old_and_success = builder.cmpxchg(address, expected, following, "acq_rel", "acquire")
    return builder.extract_value(old_and_success, 0)


@intrinsic
def _give_way(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def emit(_: Any, builder: Any, *__: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])

    return types.int32(), emit


@inline
def _read(board: Array, i: int) -> int:
    """Return a number of the board."""
    return _load(board, i, 0)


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
def claim(board: Array, partition: int, number: int) -> bool:
    """Try to take a partition for a round, and return whether this thread was the first."""
    row = ROW * (partition + 1)
    return _count_up_from(board, row + CLAIMED, number - 1) == number - 1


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
