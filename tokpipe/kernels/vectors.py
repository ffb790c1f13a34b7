"""Vectors for kernels: WIDTH numbers of 32 bits that each operation takes side by side.

The operators work as NumPy's do on an array of int32, with a vector or a number on the right. But `>>` shifts zeros in,
and a comparison gives a *mask*: a vector that has -1 where it holds and 0 elsewhere. compiler/vector_type.py defines
them.

Every index is in elements of its array. With NUMBA_BOUNDSCHECK=1, each access is checked.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from llvmlite import ir

from tokpipe.kernels.arrays import WIDTH, Array, Vector
from tokpipe.kernels.decorators import inline, intrinsic

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

_KIND = ir.VectorType(ir.IntType(32), WIDTH)
_ZEROS = _KIND([0] * WIDTH)


def gives_vector(emit: Callable[..., Any]) -> Callable[..., Vector]:
    """Mark an intrinsic whose result is a vector."""
    return cast(Callable[..., Vector], intrinsic(Vector)(emit))


@gives_vector
def spread(call: Call, number: Argument) -> Any:
    """Return a vector that has a number in every place."""
    return call.vector(number)


@gives_vector
def counting(call: Call) -> Any:
    """Return 0, 1, 2 and so on."""
    return _KIND(list(range(WIDTH)))


@gives_vector
def vector_at(call: Call, array: Argument, i: Argument) -> Any:
    """Return WIDTH elements from `array[i]`, of an array of 32-bit numbers."""
    return call.load(array, i, _KIND)


@intrinsic(None)
def put_vector(call: Call, array: Argument, i: Argument, vector: Argument) -> None:
    """Set WIDTH elements from `array[i]`, to a vector or all to one number."""
    numbers = call.vector(vector)
    if array.element_bits < 32:
        numbers = call.builder.trunc(numbers, ir.VectorType(ir.IntType(array.element_bits), WIDTH))
    call.store(array, i, numbers)


@gives_vector
def gather(call: Call, array: Argument, indices: Argument) -> Any:
    """Return the 32 bits at each `array[index]`: a number, or four bytes of text with the first lowest.

    This is a load for each. The CPU's own gather is slower on AMD, and on Intel with the microcode against Downfall.
    """
    return call.gather(array, indices, _KIND.element)


@inline
def gather_in_place(array: Array, indices: Array, count: int) -> None:
    """Replace the first `count` of some indices, and the rest of their last vector, each by `array[index]`."""
    for k in range(0, count, WIDTH):
        put_vector(indices, k, gather(array, vector_at(indices, k)))


def _gather_halves(call: Call, array: Argument, indices: Argument) -> Any:
    """Return the low and the high half of the 64 bits at each `array[index]`."""
    builder = call.builder
    numbers = call.gather(array, indices, ir.IntType(64))
    high_halves = builder.lshr(numbers, numbers.type([32] * WIDTH))
    return call.several(builder.trunc(numbers, _KIND), builder.trunc(high_halves, _KIND))


gather_halves = cast(Callable[..., tuple[Vector, Vector]], intrinsic(tuple[Vector, Vector])(_gather_halves))


@intrinsic(None)
def scatter(call: Call, array: Argument, indices: Argument, vector: Argument) -> None:
    """Set each `array[index]`, of an array of 32-bit numbers, to its number of a vector."""
    for place, address in enumerate(call.addresses(array, indices, _KIND.element)):
        call.builder.store(call.builder.extract_element(vector.value, _KIND.element(place)), address)


@gives_vector
def where(call: Call, mask: Argument, if_set: Argument, if_clear: Argument) -> Any:
    """Return for each place one of two vectors or numbers, as a mask says."""
    is_set = call.builder.icmp_signed("<", mask.value, _ZEROS)
    return call.builder.select(is_set, call.vector(if_set), call.vector(if_clear))


@gives_vector
def smaller(call: Call, first: Argument, second: Argument) -> Any:
    """Return for each place the smaller of two numbers."""
    return call.function(f"llvm.smin.v{WIDTH}i32", _KIND, first.value, call.vector(second))


@intrinsic(int)
def largest(call: Call, vector: Argument) -> Any:
    """Return the largest number in a vector."""
    return call.builder.sext(call.reduce("smax", vector.value), ir.IntType(64))


@intrinsic(int)
def set_places(call: Call, mask: Argument) -> Any:
    """Return a bit for each place of a mask, set where the mask is."""
    builder = call.builder
    is_set = builder.icmp_signed("<", mask.value, _ZEROS)
    return builder.zext(builder.bitcast(is_set, ir.IntType(WIDTH)), ir.IntType(64))
