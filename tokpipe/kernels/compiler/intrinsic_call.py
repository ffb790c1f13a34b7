"""What an `@intrinsic` is given while its code is emitted. It holds all that they need of Numba."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tokpipe.kernels.arrays import WIDTH

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_CACHE_LINE = 64


class Argument(NamedTuple):
    """A value that a kernel passes to an intrinsic."""

    type: Any  # Numba's
    value: Any  # LLVM's

    @property
    def element_bits(self) -> int:
        """The width of an array's elements."""
        return int(self.type.dtype.bitwidth)


class _VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    """A load that LLVM must keep, though it knows the value. llvmlite has none."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("load", "load volatile", 1)


class Call:
    """One use of an intrinsic. A `kind` is a type of LLVM's."""

    def __init__(self, context: Any, builder: Any, result_type: Any) -> None:
        self.builder = builder
        self._context = context
        self._result_type = result_type

    def integer(self, number: Argument) -> Any:
        """Return an argument as a 64-bit number."""
        return self._context.cast(self.builder, number.value, number.type, types.int64)

    def widen(self, array: Argument, element: Any) -> Any:
        """Return an element of an array as a 64-bit number."""
        return self.integer(Argument(array.type.dtype, element))

    def narrow(self, array: Argument, number: Argument) -> Any:
        """Return a number as an element of an array."""
        return self._context.cast(self.builder, number.value, number.type, array.type.dtype)

    def pointer(self, array: Argument, index: Argument, kind: Any, checked: bool = True) -> Any:
        """Return the address of a `kind` at `array[index]`."""
        context, builder = self._context, self.builder
        fields = context.make_array(array.type)(context, builder, array.value)
        place = self.integer(index)
        if checked and context.enable_boundscheck:
            width = context.get_abi_sizeof(kind) * 8 // array.element_bits
            ends_late = builder.icmp_signed(">", builder.add(place, _I64(width)), fields.nitems)
            starts_early = builder.icmp_signed("<", place, _I64(0))
            with builder.if_then(builder.or_(ends_late, starts_early)):
                context.call_conv.return_user_exc(builder, IndexError, ("access is out of bounds",))
        return builder.bitcast(builder.gep(fields.data, [place]), kind.as_pointer())

    def load(self, array: Argument, index: Argument, kind: Any) -> Any:
        """Return a `kind` from `array[index]`, which need not be aligned."""
        return self.builder.load(self.pointer(array, index, kind), align=1)

    def store(self, array: Argument, index: Argument, value: Any) -> None:
        """Write a value at `array[index]`, which need not be aligned."""
        self.builder.store(value, self.pointer(array, index, value.type), align=1)

    def array_at(self, address: Argument, count: Argument) -> Any:
        """Return so many elements from an address, as an array of the type that the intrinsic returns."""
        element = ir.IntType(self._result_type.dtype.bitwidth)
        start = self.builder.inttoptr(self.integer(address), element.as_pointer())
        return make_array(self._context, self.builder, self._result_type, start, [self.integer(count)])

    def repeat(self, value: Any, kind: Any) -> Any:
        """Return a vector with a number in every element."""
        element = self.builder.trunc(value, kind.element)
        in_first = self.builder.insert_element(kind(None), element, _I32(0))
        all_from_first = ir.VectorType(_I32, kind.count)([0] * kind.count)
        return self.builder.shuffle_vector(in_first, in_first, all_from_first)

    def vector(self, argument: Argument) -> Any:
        """Return a vector as it is, or one of WIDTH 32-bit numbers that has a number in every element."""
        if isinstance(argument.value.type, ir.VectorType):
            return argument.value
        return self.repeat(self.integer(argument), ir.VectorType(_I32, WIDTH))

    def addresses(self, array: Argument, indices: Argument, kind: Any) -> Iterator[Any]:
        """Yield the address of a `kind` at `array[index]`, for each of a vector of indices."""
        builder = self.builder
        # The way through memory takes half the instructions of taking the vector apart.
        stored = cgutils.alloca_once(builder, indices.value.type)
        builder.store(indices.value, stored)
        numbers = builder.bitcast(stored, _I32.as_pointer())
        for place in range(WIDTH):
            index = _VolatileLoad(builder.block, builder.gep(numbers, [_I32(place)]))
            builder._insert(index)  # noqa: SLF001 - as each of the builder's own methods does
            yield self.pointer(array, Argument(types.uint32, index), kind)

    def gather(self, array: Argument, indices: Argument, element: Any) -> Any:
        """Return a vector of the `element` at `array[index]`, for each of a vector of indices."""
        elements = ir.VectorType(element, WIDTH)(ir.Undefined)
        for place, address in enumerate(self.addresses(array, indices, element)):
            elements = self.builder.insert_element(elements, self.builder.load(address, align=1), _I32(place))
        return elements

    def several(self, *values: Any) -> Any:
        """Return some values as the tuple that the intrinsic returns."""
        return self._context.make_tuple(self.builder, self._result_type, values)

    def reduce(self, operation: str, vector: Any) -> Any:
        """Return the elements of a vector combined by one of LLVM's reductions, such as "add"."""
        kind = vector.type
        return self.function(f"llvm.vector.reduce.{operation}.v{kind.count}{kind.element}", kind.element, vector)

    def function(self, name: str, result: Any, *values: Any) -> Any:
        """Call a function of LLVM or of the C library."""
        return call_function(self.builder, name, result, *values)

    def constant(self, table: bytes, offset: Any, kind: Any) -> Any:
        """Return a `kind` from a table that is part of the machine code."""
        builder = self.builder
        name = builder.module.get_unique_name("table")
        stored = cgutils.global_constant(builder.module, name, cgutils.make_bytearray(table))
        stored.align = _CACHE_LINE
        address = builder.gep(stored, [_I64(0), offset])
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def call_function(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emit a call of an outside function, whose parameters have the types of these values."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def make_array(context: Any, builder: Any, array_type: Any, start: Any, shape: list[Any]) -> Any:
    """Return a contiguous array over memory that something else owns."""
    array = context.make_array(array_type)(context, builder)
    item_size = _I64(array_type.dtype.bitwidth // 8)
    strides = [item_size]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(start, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
    return array._getvalue()  # noqa: SLF001 - Numba's guide to extensions does the same
