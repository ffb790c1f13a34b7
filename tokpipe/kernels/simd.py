"""Machine operations that Numba lacks, as portable LLVM: vectors become whatever SIMD the CPU has.

Each `@intrinsic` runs while a kernel is compiled. It is given Numba's typing context and the types of its arguments,
and returns its signature and a function that emits its instructions.

Every index is in elements of its array. With NUMBA_BOUNDSCHECK=1, each access is checked over its full width.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tokpipe.kernels.jit import Array, inline, intrinsic

VECTOR = 64  # bytes that one mask covers
KEY_BYTES = 32  # of a cache key, and so of what is copied, compared or hashed at once
LEAST_STEP = 32  # numbers that `least` takes at a time
BUCKET = 8  # 64-bit numbers in a cache line

_I1 = ir.IntType(1)
_I8 = ir.IntType(8)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_VECTOR_TYPE = ir.VectorType(_I8, VECTOR)
_KEY_TYPE = ir.VectorType(_I8, KEY_BYTES)
_KEY_AS_NUMBERS = ir.VectorType(_I64, KEY_BYTES // 8)

_MIXERS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F)  # large and odd


class _Call:
    """One use of an intrinsic, while its code is emitted. Its arguments go by the names of its parameters."""

    def __init__(self, context: Any, builder: Any, argument_types: dict[str, Any], values: dict[str, Any]) -> None:
        self.context = context
        self.builder = builder
        self._types = argument_types
        self._values = values

    def cast(self, name: str, to_type: Any) -> Any:
        """Return an argument as a value of a Numba type."""
        return self.context.cast(self.builder, self._values[name], self._types[name], to_type)

    def integer(self, name: str) -> Any:
        """Return an argument as a 64-bit number."""
        return self.cast(name, types.int64)

    def pointer(self, array: str, index: str, kind: Any, checked: bool = True, offset: Any = None) -> Any:
        """Return the address of `array[index + offset]`, as a pointer to the LLVM type `kind`."""
        context, builder = self.context, self.builder
        array_type = self._types[array]
        fields = context.make_array(array_type)(context, builder, self._values[array])
        place = builder.add(self.integer(index), offset or _I64(0))
        if checked and context.enable_boundscheck:
            width = context.get_abi_sizeof(kind) * 8 // array_type.dtype.bitwidth
            ends_late = builder.icmp_signed(">", builder.add(place, _I64(width)), fields.nitems)
            starts_early = builder.icmp_signed("<", place, _I64(0))
            with builder.if_then(builder.or_(ends_late, starts_early)):
                context.call_conv.return_user_exc(builder, IndexError, ("access is out of bounds",))
        return builder.bitcast(builder.gep(fields.data, [place]), kind.as_pointer())

    def load(self, array: str, index: str, kind: Any, offset: Any = None) -> Any:
        """Return a value of the LLVM type `kind` from `array[index + offset]`, which need not be aligned."""
        return self.builder.load(self.pointer(array, index, kind, offset=offset), align=1)

    def store(self, array: str, index: str, value: Any) -> None:
        """Write a value at `array[index]`, which need not be aligned."""
        self.builder.store(value, self.pointer(array, index, value.type), align=1)

    def repeat(self, value: Any, kind: Any) -> Any:
        """Return a vector of the type `kind` with a number in every element."""
        element = self.builder.trunc(value, kind.element)
        in_first = self.builder.insert_element(kind(None), element, _I32(0))
        all_from_first = ir.VectorType(_I32, kind.count)([0] * kind.count)
        return self.builder.shuffle_vector(in_first, in_first, all_from_first)

    def reduce(self, operation: str, vector: Any) -> Any:
        """Return the elements of a vector combined by one of LLVM's reductions, such as "add"."""
        kind = vector.type
        name = f"llvm.vector.reduce.{operation}.v{kind.count}{kind.element}"
        function = cgutils.get_or_insert_function(self.builder.module, ir.FunctionType(kind.element, [kind]), name)
        return self.builder.call(function, [vector])

    def constant(self, table: bytes, offset: Any) -> Any:
        """Return KEY_BYTES of a table that is part of the machine code."""
        builder = self.builder
        name = builder.module.get_unique_name("table")
        stored = cgutils.global_constant(builder.module, name, cgutils.make_bytearray(table))
        stored.align = VECTOR
        address = builder.gep(stored, [_I64(0), offset])
        return builder.load(builder.bitcast(address, _KEY_TYPE.as_pointer()), align=1)


def _define(result: Any, emit: Callable[[_Call, Any], Any], **argument_types: Any) -> Any:
    """Return what Numba expects of an intrinsic, from the type of its result and those of its arguments, in order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        named_values = dict(zip(argument_types, values, strict=True))
        return emit(_Call(context, builder, argument_types, named_values), builder)

    return result(*argument_types.values()), generate


# Reading and writing


@intrinsic
def at(_: Any, array: Any, i: Any) -> Any:
    """Return `array[i]` as a signed 64-bit number, without the test for a negative index."""

    def emit(call: _Call, builder: Any) -> Any:
        value = call.load("array", "i", call.context.get_data_type(array.dtype))
        return call.context.cast(builder, value, array.dtype, types.int64)

    return _define(types.int64, emit, array=array, i=i)


@intrinsic
def put(_: Any, array: Any, i: Any, value: Any) -> Any:
    """Set `array[i]` to a value, without the test for a negative index."""

    def emit(call: _Call, builder: Any) -> None:
        element = call.cast("value", array.dtype)
        builder.store(element, call.pointer("array", "i", element.type))

    return _define(types.void, emit, array=array, i=i, value=value)


@intrinsic
def four_bytes_at(_: Any, text: Any, i: Any) -> Any:
    """Return four bytes as a number, the first lowest."""

    def emit(call: _Call, builder: Any) -> Any:
        return builder.zext(call.load("text", "i", _I32), _I64)

    return _define(types.int64, emit, text=text, i=i)


@intrinsic
def put_four_bytes(_: Any, text: Any, i: Any, value: Any) -> Any:
    """Write a number as four bytes, the lowest first."""

    def emit(call: _Call, builder: Any) -> None:
        call.store("text", "i", builder.trunc(call.integer("value"), _I32))

    return _define(types.void, emit, text=text, i=i, value=value)


@intrinsic
def narrow_if_ascii(_: Any, text: Any, i: Any, points: Any, j: Any) -> Any:
    """Write the low bytes of KEY_BYTES code points at `text[i]`. Return whether all of those are ASCII."""

    def emit(call: _Call, builder: Any) -> Any:
        kind = ir.VectorType(ir.IntType(points.dtype.bitwidth), KEY_BYTES)
        wide = call.load("points", "j", kind)
        call.store("text", "i", builder.trunc(wide, _KEY_TYPE))
        past_ascii = builder.icmp_unsigned(">", wide, kind([0x7F] * KEY_BYTES))
        return builder.icmp_unsigned("==", builder.bitcast(past_ascii, _I32), _I32(0))

    return _define(types.boolean, emit, text=text, i=i, points=points, j=j)


@intrinsic
def prefetch(_: Any, array: Any, i: Any) -> Any:
    """Start to bring `array[i]` from memory, without waiting for it. The index may be out of bounds."""

    def emit(call: _Call, builder: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_nearest_cache, as_data = _I32(0), _I32(3), _I32(1)
        address = call.pointer("array", "i", _I8, checked=False)
        builder.call(hint, [address, for_reading, into_nearest_cache, as_data])

    return _define(types.void, emit, array=array, i=i)


@intrinsic
def per_key(_: Any, array: Any) -> Any:
    """Return how many elements of an array make KEY_BYTES, as a constant."""

    def emit(call: _Call, builder: Any) -> Any:
        return _I64(KEY_BYTES * 8 // array.dtype.bitwidth)

    return _define(types.int64, emit, array=array)


@intrinsic
def copy_key(_: Any, target: Any, i: Any, origin: Any, j: Any) -> Any:
    """Copy KEY_BYTES from `origin[j]` to `target[i]`."""

    def emit(call: _Call, builder: Any) -> None:
        call.store("target", "i", call.load("origin", "j", _KEY_TYPE))

    return _define(types.void, emit, target=target, i=i, origin=origin, j=j)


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


@intrinsic
def between(_: Any, text: Any, i: Any, low: Any, high: Any) -> Any:
    """Return a bit for each of the VECTOR bytes from `text[i]`, set where low <= byte <= high."""

    def emit(call: _Call, builder: Any) -> Any:
        # A byte below `low` wraps around, so one comparison tests both ends.
        above_low = builder.sub(call.load("text", "i", _VECTOR_TYPE), call.repeat(call.integer("low"), _VECTOR_TYPE))
        width = call.repeat(builder.sub(call.integer("high"), call.integer("low")), _VECTOR_TYPE)
        return builder.bitcast(builder.icmp_unsigned("<=", above_low, width), _I64)

    return _define(types.int64, emit, text=text, i=i, low=low, high=high)


@intrinsic
def equal_to(_: Any, text: Any, i: Any, byte: Any) -> Any:
    """Return a bit for each of the VECTOR bytes from `text[i]`, set where it is the given byte."""

    def emit(call: _Call, builder: Any) -> Any:
        found = call.load("text", "i", _VECTOR_TYPE)
        wanted = call.repeat(call.integer("byte"), _VECTOR_TYPE)
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), _I64)

    return _define(types.int64, emit, text=text, i=i, byte=byte)


@intrinsic
def differences(_: Any, first: Any, i: Any, second: Any, j: Any) -> Any:
    """Return a bit for each of the KEY_BYTES from `first[i]` and `second[j]`, set where the two differ."""

    def emit(call: _Call, builder: Any) -> Any:
        unequal = builder.icmp_unsigned("!=", call.load("first", "i", _KEY_TYPE), call.load("second", "j", _KEY_TYPE))
        return builder.zext(builder.bitcast(unequal, _I32), _I64)

    return _define(types.int64, emit, first=first, i=i, second=second, j=j)


@intrinsic
def matches(_: Any, array: Any, i: Any, shift: Any, value: Any) -> Any:
    """Return a bit for each of the BUCKET 64-bit numbers from `array[i]`, set where `number >> shift` is the value."""

    def emit(call: _Call, builder: Any) -> Any:
        kind = ir.VectorType(_I64, BUCKET)
        shifts = call.repeat(call.integer("shift"), kind)
        values = call.repeat(call.integer("value"), kind)
        shifted = builder.lshr(call.load("array", "i", kind), shifts)
        equal = builder.icmp_unsigned("==", shifted, values)
        return builder.zext(builder.bitcast(equal, _I8), _I64)

    return _define(types.int64, emit, array=array, i=i, shift=shift, value=value)


@intrinsic
def least(_: Any, array: Any, i: Any, count: Any) -> Any:
    """Return the least of `count` unsigned 32-bit numbers from `array[i]`, each plus its place among them.

    The count is a multiple of LEAST_STEP.
    """

    def emit(call: _Call, builder: Any) -> Any:
        kind = ir.VectorType(_I32, LEAST_STEP)
        places = kind(list(range(LEAST_STEP)))
        step = _I64(LEAST_STEP)
        lowest = cgutils.alloca_once_value(builder, builder.add(call.load("array", "i", kind), places))
        with cgutils.for_range_slice(builder, step, call.integer("count"), step) as (offset, _):
            old = builder.load(lowest)
            numbers = call.load("array", "i", kind, offset)
            new = builder.add(numbers, builder.add(places, call.repeat(offset, kind)))
            builder.store(builder.select(builder.icmp_unsigned("<", new, old), new, old), lowest)
        return builder.zext(call.reduce("umin", builder.load(lowest)), _I64)

    return _define(types.int64, emit, array=array, i=i, count=count)


# Masks


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if none is set."""

    def emit(call: _Call, builder: Any) -> Any:
        return builder.cttz(call.integer("mask"), _I1(0))

    return _define(types.int64, emit, mask=mask)


@intrinsic
def without_lowest_bit(_: Any, mask: Any) -> Any:
    """Return a mask with its lowest set bit cleared."""

    def emit(call: _Call, builder: Any) -> Any:
        bits = call.integer("mask")
        return builder.and_(bits, builder.sub(bits, _I64(1)))

    return _define(types.int64, emit, mask=mask)


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    """Return how many bits of a mask are set."""

    def emit(call: _Call, builder: Any) -> Any:
        return builder.ctpop(call.integer("mask"))

    return _define(types.int64, emit, mask=mask)


# Hashing


@intrinsic
def hash_number(_: Any, value: Any) -> Any:
    """Return a 32-bit multiplicative hash of a number."""

    def emit(call: _Call, builder: Any) -> Any:
        return builder.lshr(builder.mul(call.integer("value"), _I64(_MIXERS[0])), _I64(32))

    return _define(types.int64, emit, value=value)


@intrinsic
def hash_bytes(_: Any, text: Any, i: Any, size: Any, seed: Any) -> Any:
    """Return a 63-bit hash of a seed and of `size` bytes from `text[i]`, which are at most KEY_BYTES.

    The halves of each 64-bit number are multiplied, which SIMD can do, and the number is added so that none is lost.
    """

    def emit(call: _Call, builder: Any) -> Any:
        kind = _KEY_AS_NUMBERS
        ones_then_zeros = b"\xff" * KEY_BYTES + bytes(KEY_BYTES)
        mask = call.constant(ones_then_zeros, builder.sub(_I64(KEY_BYTES), call.integer("size")))
        content = builder.and_(call.load("text", "i", _KEY_TYPE), mask)
        numbers = builder.xor(builder.bitcast(content, kind), kind(list(_MIXERS)))
        low_halves = builder.and_(numbers, kind([0xFFFFFFFF] * kind.count))
        high_halves = builder.lshr(numbers, kind([32] * kind.count))
        terms = builder.add(builder.mul(low_halves, high_halves), numbers)
        total = builder.add(call.reduce("add", terms), call.integer("seed"))
        folded = builder.xor(total, builder.lshr(total, _I64(32)))
        return builder.lshr(builder.mul(folded, _I64(_MIXERS[0])), _I64(1))

    return _define(types.int64, emit, text=text, i=i, size=size, seed=seed)


def _key_templates() -> bytes:
    """Return two keys for each last byte that a key can have: a mask that keeps its text, and that byte in place."""
    table = b""
    for last_byte in range(256):
        size = last_byte % KEY_BYTES
        table += (b"\xff" * size).ljust(KEY_BYTES, b"\0")
        table += bytes([last_byte]).rjust(KEY_BYTES, b"\0")
    return table


@intrinsic
def make_key(_: Any, keys: Any, k: Any, text: Any, i: Any, size: Any, role: Any) -> Any:
    """Store a text's key at `keys[k]`, and return a hash of it whose top bits are the best.

    A key is the text, then zeros, and last a byte with its size plus its role. A text that leaves no room for that
    counts as empty, with a size of KEY_BYTES: all such keys go to the same few places.
    The hash is weaker and quicker than `hash_bytes`, since in a cache a collision costs only a miss.
    """

    def emit(call: _Call, builder: Any) -> Any:
        fits = builder.icmp_unsigned("<", call.integer("size"), _I64(KEY_BYTES))
        noted_size = builder.select(fits, call.integer("size"), _I64(KEY_BYTES))
        last_byte = builder.add(noted_size, call.integer("role"))
        row = builder.mul(last_byte, _I64(2 * KEY_BYTES))
        templates = _key_templates()
        mask = call.constant(templates, row)
        ending = call.constant(templates, builder.add(row, _I64(KEY_BYTES)))
        key = builder.or_(builder.and_(call.load("text", "i", _KEY_TYPE), mask), ending)
        call.store("keys", "k", key)

        numbers = builder.bitcast(key, _KEY_AS_NUMBERS)
        two_of = ir.VectorType(_I32, 2)
        front = builder.shuffle_vector(numbers, numbers, two_of([0, 1]))
        back = builder.shuffle_vector(numbers, numbers, two_of([2, 3]))
        folded = builder.add(front, back)
        first = builder.mul(builder.extract_element(folded, _I32(0)), _I64(_MIXERS[0]))
        second = builder.mul(builder.extract_element(folded, _I32(1)), _I64(_MIXERS[1]))
        return builder.add(first, second)

    return _define(types.int64, emit, keys=keys, k=k, text=text, i=i, size=size, role=role)
