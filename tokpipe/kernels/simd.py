"""Machine operations that Numba lacks, as portable LLVM: vectors become whatever SIMD the CPU has.

Each `@intrinsic` runs while a kernel is compiled, and emits its instructions through a `Call`. Kernels call it with
the arguments after that one.

Every index is in elements of its array. With NUMBA_BOUNDSCHECK=1, each access is checked over its full width.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from llvmlite import ir

from tokpipe.kernels.arrays import Array
from tokpipe.kernels.decorators import inline, intrinsic

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

VECTOR = 64  # bytes that one mask covers
KEY_BYTES = 32  # of a cache key, and so of what is copied, compared or hashed at once
BUCKET = 8  # 64-bit numbers in a cache line

_I1 = ir.IntType(1)
_I8 = ir.IntType(8)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_VECTOR_TYPE = ir.VectorType(_I8, VECTOR)
_KEY_TYPE = ir.VectorType(_I8, KEY_BYTES)
_KEY_AS_NUMBERS = ir.VectorType(_I64, KEY_BYTES // 8)

_MIXERS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F)  # large and odd


# Reading and writing


@intrinsic(int)
def at(call: Call, array: Argument, i: Argument) -> Any:
    """Return `array[i]` as a signed 64-bit number, without the test for a negative index."""
    element = call.load(array, i, ir.IntType(array.element_bits))
    return call.widen(array, element)


@intrinsic(None)
def put(call: Call, array: Argument, i: Argument, value: Argument) -> None:
    """Set `array[i]` to a value, without the test for a negative index."""
    element = call.narrow(array, value)
    call.builder.store(element, call.pointer(array, i, element.type))


@intrinsic(float)
def real_at(call: Call, array: Argument, i: Argument) -> Any:
    """Return the bits of a 64-bit element as a floating-point number."""
    return call.load(array, i, ir.DoubleType())


@intrinsic(None)
def put_real(call: Call, array: Argument, i: Argument, value: Argument) -> None:
    """Set a 64-bit element to the bits of a floating-point number."""
    call.store(array, i, value.value)


@intrinsic(int)
def two_bytes_at(call: Call, text: Argument, i: Argument) -> Any:
    """Return two bytes as a number, the first lowest."""
    return call.builder.zext(call.load(text, i, ir.IntType(16)), _I64)


@intrinsic(int)
def four_bytes_at(call: Call, text: Argument, i: Argument) -> Any:
    """Return four bytes as a number, the first lowest."""
    return call.builder.zext(call.load(text, i, _I32), _I64)


@intrinsic(None)
def put_four_bytes(call: Call, text: Argument, i: Argument, value: Argument) -> None:
    """Write a number as four bytes, the lowest first."""
    call.store(text, i, call.builder.trunc(call.integer(value), _I32))


@intrinsic(bool)
def narrow_if_ascii(call: Call, text: Argument, i: Argument, points: Argument, j: Argument) -> Any:
    """Write the low bytes of KEY_BYTES code points at `text[i]`. Return whether all of those are ASCII."""
    builder = call.builder
    kind = ir.VectorType(ir.IntType(points.element_bits), KEY_BYTES)
    wide = call.load(points, j, kind)
    call.store(text, i, builder.trunc(wide, _KEY_TYPE))
    past_ascii = builder.icmp_unsigned(">", wide, kind([0x7F] * KEY_BYTES))
    return builder.icmp_unsigned("==", builder.bitcast(past_ascii, _I32), _I32(0))


@intrinsic(None)
def prefetch(call: Call, array: Argument, i: Argument) -> None:
    """Start to bring `array[i]` from memory, without waiting for it. The index may be out of bounds."""
    for_reading, into_nearest_cache, as_data = _I32(0), _I32(3), _I32(1)
    address = call.pointer(array, i, _I8, checked=False)
    call.function("llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_nearest_cache, as_data)


@intrinsic(int)
def per_key(call: Call, array: Argument) -> Any:
    """Return how many elements of an array make KEY_BYTES, as a constant."""
    return _I64(KEY_BYTES * 8 // array.element_bits)


@intrinsic(None)
def copy_key(call: Call, target: Argument, i: Argument, origin: Argument, j: Argument) -> None:
    """Copy KEY_BYTES from `origin[j]` to `target[i]`."""
    call.store(target, i, call.load(origin, j, _KEY_TYPE))


@inline
def copy_run(out: Array, written: int, values: Array, first: int, past: int) -> int:
    """Copy `values[first:past]` to `out[written]`, and return where they end. It may write KEY_BYTES more."""
    end = written + past - first
    while True:
        copy_key(out, written, values, first)
        written += per_key(values)
        first += per_key(values)
        if written >= end:
            return end


# Searching


@intrinsic(int)
def between(call: Call, text: Argument, i: Argument, low: Argument, high: Argument) -> Any:
    """Return a bit for each of the VECTOR bytes from `text[i]`, set where low <= byte <= high."""
    builder = call.builder
    # A byte below `low` wraps around, so one comparison tests both ends.
    above_low = builder.sub(call.load(text, i, _VECTOR_TYPE), call.repeat(call.integer(low), _VECTOR_TYPE))
    width = call.repeat(builder.sub(call.integer(high), call.integer(low)), _VECTOR_TYPE)
    return builder.bitcast(builder.icmp_unsigned("<=", above_low, width), _I64)


@intrinsic(int)
def equal_to(call: Call, text: Argument, i: Argument, byte: Argument) -> Any:
    """Return a bit for each of the VECTOR bytes from `text[i]`, set where it is the given byte."""
    builder = call.builder
    found = call.load(text, i, _VECTOR_TYPE)
    wanted = call.repeat(call.integer(byte), _VECTOR_TYPE)
    return builder.bitcast(builder.icmp_unsigned("==", found, wanted), _I64)


@intrinsic(int)
def differences(call: Call, first: Argument, i: Argument, second: Argument, j: Argument) -> Any:
    """Return a bit for each of the KEY_BYTES from `first[i]` and `second[j]`, set where the two differ."""
    builder = call.builder
    unequal = builder.icmp_unsigned("!=", call.load(first, i, _KEY_TYPE), call.load(second, j, _KEY_TYPE))
    return builder.zext(builder.bitcast(unequal, _I32), _I64)


@intrinsic(int)
def matches(call: Call, array: Argument, i: Argument, shift: Argument, value: Argument) -> Any:
    """Return a bit for each of the BUCKET 64-bit numbers from `array[i]`, set where `number >> shift` is the value."""
    builder = call.builder
    kind = ir.VectorType(_I64, BUCKET)
    shifts = call.repeat(call.integer(shift), kind)
    values = call.repeat(call.integer(value), kind)
    shifted = builder.lshr(call.load(array, i, kind), shifts)
    equal = builder.icmp_unsigned("==", shifted, values)
    return builder.zext(builder.bitcast(equal, _I8), _I64)


@intrinsic(int)
def choose(call: Call, condition: Argument, if_true: Argument, if_false: Argument) -> Any:
    """Return one of two numbers, without the branch that LLVM might make of an `if`."""
    choice = call.builder.select(condition.value, call.integer(if_true), call.integer(if_false))
    choice.set_metadata("unpredictable", call.builder.module.add_metadata([]))
    return choice


# Masks


@intrinsic(int)
def lowest_bit(call: Call, mask: Argument) -> Any:
    """Return the position of the lowest set bit, or 64 if none is set."""
    return call.builder.cttz(call.integer(mask), _I1(0))


@intrinsic(int)
def without_lowest_bit(call: Call, mask: Argument) -> Any:
    """Return a mask with its lowest set bit cleared."""
    builder = call.builder
    bits = call.integer(mask)
    return builder.and_(bits, builder.sub(bits, _I64(1)))


@inline
def bits_before(mask: int, count: int) -> int:
    """Return the lowest `count` bits of a mask, or all if it has no more."""
    return mask if count >= VECTOR else mask & ~(-1 << count)


@intrinsic(int)
def count_bits(call: Call, mask: Argument) -> Any:
    """Return how many bits of a mask are set."""
    return call.builder.ctpop(call.integer(mask))


# Hashing


@intrinsic(int)
def hash_number(call: Call, value: Argument) -> Any:
    """Return a 32-bit multiplicative hash of a number."""
    builder = call.builder
    return builder.lshr(builder.mul(call.integer(value), _I64(_MIXERS[0])), _I64(32))


@intrinsic(int)
def hash_bytes(call: Call, text: Argument, i: Argument, size: Argument, seed: Argument) -> Any:
    """Return a 63-bit hash of a seed and of `size` bytes from `text[i]`, which are at most KEY_BYTES.

    The halves of each 64-bit number are multiplied, which SIMD can do, and the number is added so that none is lost.
    """
    builder = call.builder
    kind = _KEY_AS_NUMBERS
    ones_then_zeros = b"\xff" * KEY_BYTES + bytes(KEY_BYTES)
    mask = call.constant(ones_then_zeros, builder.sub(_I64(KEY_BYTES), call.integer(size)), _KEY_TYPE)
    content = builder.and_(call.load(text, i, _KEY_TYPE), mask)
    numbers = builder.xor(builder.bitcast(content, kind), kind(list(_MIXERS)))
    low_halves = builder.and_(numbers, kind([0xFFFFFFFF] * kind.count))
    high_halves = builder.lshr(numbers, kind([32] * kind.count))
    terms = builder.add(builder.mul(low_halves, high_halves), numbers)
    total = builder.add(call.reduce("add", terms), call.integer(seed))
    folded = builder.xor(total, builder.lshr(total, _I64(32)))
    return builder.lshr(builder.mul(folded, _I64(_MIXERS[0])), _I64(1))
