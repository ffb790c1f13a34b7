"""Machine operations that Numba lacks, as portable LLVM: vectors become whatever SIMD the CPU has.

Every index is in elements of its array. With NUMBA_BOUNDSCHECK=1, each access is checked over its full width.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tokpipe.kernels.jit import Array, intrinsic

BLOCK = 64  # bytes that one mask covers
KEY = 32  # bytes of a cache key
WINDOW = 32  # numbers that `least` takes at a time
BUCKET = 8  # 64-bit words in a cache line
PADDING = 2 * BLOCK  # spare bytes that a text buffer needs after its text
PAGE, HUGE_PAGE = 1 << 12, 1 << 21

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
MIXERS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F)  # large and odd


def padded(data: Any, reuse: Array | None = None) -> Array:
    """A copy of some bytes, followed by the room that wide loads need."""
    size = len(data)
    if reuse is None or len(reuse) < size + PADDING:
        reuse = np.zeros(size + PADDING, np.uint8)
    reuse[:size] = np.frombuffer(data, np.uint8)
    return reuse


def aligned(size: int) -> Array:
    """Zero bytes from the start of a cache line, and of a huge page if they fill one."""
    step = HUGE_PAGE if size >= HUGE_PAGE // 2 else BLOCK
    memory = np.zeros(size + step + (2 * step if step > BLOCK else 0), np.uint8)  # NumPy asks for huge pages from 4 MB
    return memory[-memory.ctypes.data % step :][:size]


def staggered(count: int, size: int, dtype: Any = np.int64) -> Array:
    """Rows that start evenly spread over a page: a load waits for a store to the same place in another page."""
    per_page, per_line = PAGE // np.dtype(dtype).itemsize, BLOCK // np.dtype(dtype).itemsize
    stride = -(-size // per_page) * per_page + per_page // count // per_line * per_line
    rows: Array = aligned(count * stride * np.dtype(dtype).itemsize).view(dtype).reshape(count, stride)
    return rows[:, :size]


class _Call:
    """One use of an intrinsic, while its code is emitted."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.types, self.values = context, builder, signature.args, values

    def integer(self, argument: int) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.types[argument], types.int64)

    def pointer(self, argument: int, kind: Any, checked: bool = True, offset: Any = None) -> Any:
        """The address of `array[index]`, which are this argument and the next, as a pointer to `kind`."""
        context, builder = self.context, self.builder
        array = context.make_array(self.types[argument])(context, builder, self.values[argument])
        index = builder.add(self.integer(argument + 1), offset or I64(0))
        if checked and context.enable_boundscheck:
            width = context.get_abi_sizeof(kind) * 8 // self.types[argument].dtype.bitwidth
            past = builder.icmp_signed(">", builder.add(index, I64(width)), array.nitems)
            with builder.if_then(builder.or_(past, builder.icmp_signed("<", index, I64(0)))):
                context.call_conv.return_user_exc(builder, IndexError, ("access is out of bounds",))
        return builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())

    def load(self, argument: int, kind: Any) -> Any:
        return self.builder.load(self.pointer(argument, kind), align=1)

    def splat(self, value: Any, lanes: int, kind: Any = I8) -> Any:
        one = self.builder.insert_element(ir.VectorType(kind, lanes)(None), self.builder.trunc(value, kind), I32(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(I32, lanes)([0] * lanes))


def _bytes(lanes: int) -> Any:
    return ir.VectorType(I8, lanes)


def _emit(signature: Any, body: Callable[[_Call, Any], Any]) -> Any:
    return signature, lambda context, builder, sig, values: body(_Call(context, builder, sig, values), builder)


@intrinsic
def at(_: Any, array: Any, i: Any) -> Any:
    """`array[i]` as a signed 64-bit number, without the test for a negative index."""

    def body(call: _Call, b: Any) -> Any:
        value = call.load(0, call.context.get_data_type(array.dtype))
        return call.context.cast(b, value, array.dtype, types.int64)

    return _emit(types.int64(array, i), body)


@intrinsic
def word_at(_: Any, text: Any, i: Any) -> Any:
    """Four bytes as a number, the first lowest."""
    return _emit(types.int64(text, i), lambda call, b: b.zext(call.load(0, I32), I64))


@intrinsic
def put(_: Any, array: Any, i: Any, value: Any) -> Any:
    """`array[i] = value`, without the test for a negative index."""

    def body(call: _Call, b: Any) -> None:
        narrow = call.context.cast(b, call.values[2], value, array.dtype)
        b.store(narrow, call.pointer(0, narrow.type))

    return _emit(types.void(array, i, value), body)


@intrinsic
def put_word(_: Any, text: Any, i: Any, value: Any) -> Any:
    """Write four bytes, the lowest first."""

    def body(call: _Call, b: Any) -> None:
        b.store(b.trunc(call.integer(2), I32), call.pointer(0, I32), align=1)

    return _emit(types.void(text, i, value), body)


@intrinsic
def narrow_if_ascii(_: Any, text: Any, i: Any, points: Any, j: Any) -> Any:
    """Write the low bytes of KEY code points. Returns whether all of those are ASCII."""

    def body(call: _Call, b: Any) -> Any:
        kind = ir.VectorType(ir.IntType(points.dtype.bitwidth), KEY)
        wide = call.load(2, kind)
        b.store(b.trunc(wide, _bytes(KEY)), call.pointer(0, _bytes(KEY)), align=1)
        return b.icmp_unsigned("==", b.bitcast(b.icmp_unsigned(">", wide, kind([0x7F] * KEY)), I32), I32(0))

    return _emit(types.boolean(text, i, points, j), body)


@intrinsic
def prefetch(_: Any, array: Any, i: Any) -> Any:
    def body(call: _Call, b: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [I8.as_pointer(), I32, I32, I32])
        hint = cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
        b.call(hint, [call.pointer(0, I8, checked=False), I32(0), I32(3), I32(1)])

    return _emit(types.void(array, i), body)


@intrinsic
def between(_: Any, text: Any, i: Any, low: Any, high: Any) -> Any:
    """A bit for each of the BLOCK bytes from `text[i]`, set where low <= byte <= high."""

    def body(call: _Call, b: Any) -> Any:
        shifted = b.sub(call.load(0, _bytes(BLOCK)), call.splat(call.integer(2), BLOCK))
        span = call.splat(b.sub(call.integer(3), call.integer(2)), BLOCK)
        return b.bitcast(b.icmp_unsigned("<=", shifted, span), I64)

    return _emit(types.int64(text, i, low, high), body)


@intrinsic
def least(_: Any, array: Any, i: Any, count: Any) -> Any:
    """The least of some unsigned 32-bit numbers, each plus its place. Their count is a multiple of WINDOW."""

    def body(call: _Call, b: Any) -> Any:
        kind = ir.VectorType(I32, WINDOW)
        places = kind(list(range(WINDOW)))
        lowest = cgutils.alloca_once_value(b, b.add(call.load(0, kind), places))
        with cgutils.for_range_slice(b, I64(WINDOW), call.integer(2), I64(WINDOW)) as (offset, _):
            old, new = b.load(lowest), b.load(call.pointer(0, kind, offset=offset), align=1)
            new = b.add(new, b.add(places, call.splat(offset, WINDOW, I32)))
            b.store(b.select(b.icmp_unsigned("<", new, old), new, old), lowest)
        name = f"llvm.vector.reduce.umin.v{WINDOW}i32"
        reduce = cgutils.get_or_insert_function(b.module, ir.FunctionType(I32, [kind]), name)
        return b.zext(b.call(reduce, [b.load(lowest)]), I64)

    return _emit(types.int64(array, i, count), body)


@intrinsic
def matches(_: Any, array: Any, i: Any, shift: Any, value: Any) -> Any:
    """A bit for each of BUCKET 64-bit words, set where `word >> shift` is the value."""

    def body(call: _Call, b: Any) -> Any:
        shifts, values = (call.splat(call.integer(k), BUCKET, I64) for k in (2, 3))
        equal = b.icmp_unsigned("==", b.lshr(call.load(0, ir.VectorType(I64, BUCKET)), shifts), values)
        return b.zext(b.bitcast(equal, I8), I64)

    return _emit(types.int64(array, i, shift, value), body)


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit, or 64."""
    return _emit(types.int64(mask), lambda call, b: b.cttz(call.integer(0), I1(0)))


@intrinsic
def without_lowest_bit(_: Any, mask: Any) -> Any:
    return _emit(types.int64(mask), lambda call, b: b.and_(call.integer(0), b.sub(call.integer(0), I64(1))))


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return _emit(types.int64(mask), lambda call, b: b.ctpop(call.integer(0)))


@intrinsic
def scatter(_: Any, value: Any) -> Any:
    """A 32-bit multiplicative hash."""
    return _emit(types.int64(value), lambda call, b: b.lshr(b.mul(call.integer(0), I64(MIXERS[0])), I64(32)))


@intrinsic
def per_key(_: Any, array: Any) -> Any:
    """How many elements of the array make KEY bytes, as a constant."""
    return _emit(types.int64(array), lambda call, b: I64(KEY * 8 // array.dtype.bitwidth))


@intrinsic
def copy_key(_: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
    """Copy KEY bytes."""

    def body(call: _Call, b: Any) -> None:
        b.store(call.load(2, _bytes(KEY)), call.pointer(0, _bytes(KEY)), align=1)

    return _emit(types.void(target, i, source, j), body)


@intrinsic
def differences(_: Any, first: Any, i: Any, second: Any, j: Any) -> Any:
    """A bit for each of KEY bytes, set where the two arrays differ."""

    def body(call: _Call, b: Any) -> Any:
        unequal = b.icmp_unsigned("!=", call.load(0, _bytes(KEY)), call.load(2, _bytes(KEY)))
        return b.zext(b.bitcast(unequal, I32), I64)

    return _emit(types.int64(first, i, second, j), body)


def _constant(b: Any, content: bytes, offset: Any) -> Any:
    """KEY bytes of a table that is part of the machine code."""
    table = cgutils.global_constant(b.module, b.module.get_unique_name("table"), cgutils.make_bytearray(content))
    table.align = BLOCK
    return b.load(b.bitcast(b.gep(table, [I64(0), offset]), _bytes(KEY).as_pointer()), align=1)


@intrinsic
def hash_bytes(_: Any, text: Any, i: Any, size: Any, seed: Any) -> Any:
    """A 63-bit hash of a seed and up to KEY bytes.

    Each 64-bit word's halves are multiplied, which SIMD can do, and the word is added so that none is lost.
    """

    def body(call: _Call, b: Any) -> Any:
        kind = ir.VectorType(I64, len(MIXERS))
        mask = _constant(b, b"\xff" * KEY + bytes(KEY), b.sub(I64(KEY), call.integer(2)))
        words = b.xor(b.bitcast(b.and_(call.load(0, _bytes(KEY)), mask), kind), kind(list(MIXERS)))
        products = b.mul(b.and_(words, kind([0xFFFFFFFF] * kind.count)), b.lshr(words, kind([32] * kind.count)))
        name = f"llvm.vector.reduce.add.v{kind.count}i64"
        add = cgutils.get_or_insert_function(b.module, ir.FunctionType(I64, [kind]), name)
        total = b.add(b.call(add, [b.add(products, words)]), call.integer(3))
        return b.lshr(b.mul(b.xor(total, b.lshr(total, I64(32))), I64(MIXERS[0])), I64(1))

    return _emit(types.int64(text, i, size, seed), body)


@intrinsic
def make_key(_: Any, keys: Any, k: Any, text: Any, i: Any, size: Any, role: Any) -> Any:
    """Store a text's key: the text, then zeros, and last its size plus its role. Returns a hash, best at the top.

    A text that leaves no room for that counts as empty, with a size of KEY: all such keys go to the same few places.
    The hash is weaker and quicker than `hash_bytes`, since in a cache a collision costs only a miss.
    """
    masks_and_tags = b"".join((b"\xff" * (tag % KEY)).ljust(2 * KEY - 1, b"\0") + bytes([tag]) for tag in range(256))

    def body(call: _Call, b: Any) -> Any:
        size = b.select(b.icmp_unsigned("<", call.integer(4), I64(KEY)), call.integer(4), I64(KEY))
        row = b.mul(b.add(size, call.integer(5)), I64(2 * KEY))
        mask, tag = (_constant(b, masks_and_tags, b.add(row, I64(offset))) for offset in (0, KEY))
        key = b.or_(b.and_(call.load(2, _bytes(KEY)), mask), tag)
        b.store(key, call.pointer(0, _bytes(KEY)), align=1)
        words = b.bitcast(key, ir.VectorType(I64, 4))
        front, back = (b.shuffle_vector(words, words, ir.VectorType(I32, 2)(half)) for half in ([0, 1], [2, 3]))
        folded = b.add(front, back)
        first, second = (b.mul(b.extract_element(folded, I32(half)), I64(MIXERS[half])) for half in (0, 1))
        return b.add(first, second)

    return _emit(types.int64(keys, k, text, i, size, role), body)
