"""A kernel's entry point: from a tuple of Python objects to its result, with the GIL released in between.

It checks each argument against the kernel's types. Doing that in Python would double the time of encoding a sentence.
It uses only CPython's stable ABI, so one object file serves every version of Python.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tokpipe.kernels.compiler.intrinsic_call import call_function, make_array

_INT = ir.IntType(32)
_I64 = ir.IntType(64)
_POINTER = ir.IntType(8).as_pointer()  # to a Python object, or to anything else
_VOID = ir.VoidType()

# Py_buffer, by which an array says where its elements are.
_BUFFER_FIELDS = {
    "buf": _POINTER,
    "obj": _POINTER,
    "len": _I64,
    "itemsize": _I64,
    "readonly": _INT,
    "ndim": _INT,
    "format": _POINTER,
    "shape": _I64.as_pointer(),
    "strides": _POINTER,
    "suboffsets": _POINTER,
    "internal": _POINTER,
}
_CONTIGUOUS_WITH_FORMAT = 0x3C  # PyBUF_C_CONTIGUOUS | PyBUF_FORMAT

# An integer's format is a letter as in the struct module, perhaps after a sign that its bytes are in our order.
_SIGNED_FORMATS = "=b =h =i =l =q <b <h <i <l <q"
_UNSIGNED_FORMATS = _SIGNED_FORMATS.upper()


def make_entry(symbol: str, compiled: Any, parameters: dict[str, Any]) -> Any:
    """Return an LLVM module with the entry point of a function that Numba has compiled."""
    module = compiled.target_context.create_module(symbol)
    function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER]), symbol)
    entry = _EntryWriter(compiled, ir.IRBuilder(function.append_basic_block()))
    (arguments,) = function.args
    values = entry.read_members(arguments, parameters, prefix="")
    entry.return_result(entry.call_kernel(values))
    return module


class _EntryWriter:
    """Emits the steps of an entry point. One that fails sets a Python exception and returns null."""

    def __init__(self, compiled: Any, builder: Any) -> None:
        self._compiled = compiled
        self._context = compiled.target_context
        self._builder = builder
        self._buffer = builder.alloca(ir.LiteralStructType(_BUFFER_FIELDS.values()))

    def read_members(self, members: Any, member_types: dict[str, Any], prefix: str) -> list[Any]:
        """Return the values in a Python tuple. Their names, after the prefix, are for messages."""
        size = self._call("PyTuple_Size", _I64, members)
        is_wrong_size = self._builder.icmp_signed("!=", size, _I64(len(member_types)))
        self._fail_if(is_wrong_size, "TypeError", f"expected {', '.join(prefix + name for name in member_types)}")
        values = []
        for position, (name, member_type) in enumerate(member_types.items()):
            member = self._call("PyTuple_GetItem", _POINTER, members, _I64(position))
            values.append(self._read(member, member_type, prefix + name))
        return values

    def call_kernel(self, values: list[Any]) -> Any:
        """Call the kernel without the GIL, and return its result."""
        signature = self._compiled.signature
        callee = self._context.declare_function(self._builder.module, self._compiled.fndesc)
        thread = self._call("PyEval_SaveThread", _POINTER)
        status, result = self._context.call_conv.call_function(
            self._builder, callee, signature.return_type, signature.args, values
        )
        self._call("PyEval_RestoreThread", _VOID, thread)
        if self._context.enable_boundscheck:
            self._fail_if(status.is_error, "IndexError", "an access is out of bounds")
        else:
            self._fail_if(status.is_error, "RuntimeError", "an exception was raised")
        return result

    def return_result(self, result: Any) -> None:
        """Return a bool, None, an int or a tuple of ints, as a Python object."""
        builder = self._builder
        result_type = self._compiled.signature.return_type
        if result_type == types.boolean:
            builder.ret(self._call("PyBool_FromLong", _POINTER, builder.zext(result, _I64)))
            return
        if result_type == types.void:
            numbers = []
        elif result_type == types.int64:
            numbers = [result]
        else:
            numbers = cgutils.unpack_tuple(builder, result)
        kind = ir.FunctionType(_POINTER, [_POINTER], var_arg=True)
        build_value = cgutils.get_or_insert_function(builder.module, kind, "Py_BuildValue")
        builder.ret(builder.call(build_value, [self._text("L" * len(numbers)), *numbers]))

    def _read(self, value: Any, value_type: Any, name: str) -> Any:
        if isinstance(value_type, types.Array):
            return self._read_array(value, value_type, name)
        if isinstance(value_type, types.BaseNamedTuple):
            member_types = dict(zip(value_type.fields, value_type.types, strict=True))
            members = self.read_members(value, member_types, prefix=f"{name}.")
            return self._context.make_tuple(self._builder, value_type, members)
        if value_type == types.boolean:
            truth = self._call("PyObject_IsTrue", _INT, value)
            self._fail_if(self._builder.icmp_signed("<", truth, _INT(0)), "TypeError", f"{name} must be a bool")
            return self._builder.icmp_signed("!=", truth, _INT(0))
        number = self._call("PyLong_AsLongLong", _I64, value)
        has_failed = cgutils.is_not_null(self._builder, self._call("PyErr_Occurred", _POINTER))
        self._fail_if(has_failed, "TypeError", f"{name} must be an integer of 64 bits")
        return number

    def _read_array(self, value: Any, array_type: Any, name: str) -> Any:
        builder = self._builder
        dtype = array_type.dtype
        requirement = f"{name} must be a contiguous {array_type.ndim}-dimensional array of {dtype}"
        status = self._call("PyObject_GetBuffer", _INT, value, self._buffer, _INT(_CONTIGUOUS_WITH_FORMAT))
        self._fail_if(builder.icmp_signed("!=", status, _INT(0)), "TypeError", requirement)

        formats = self._text(_SIGNED_FORMATS if dtype.signed else _UNSIGNED_FORMATS)
        is_wrong = cgutils.is_null(builder, self._call("strstr", _POINTER, formats, self._buffer_field("format")))
        for field, wanted in (("itemsize", _I64(dtype.bitwidth // 8)), ("ndim", _INT(array_type.ndim))):
            is_wrong = builder.or_(is_wrong, builder.icmp_signed("!=", self._buffer_field(field), wanted))
        with builder.if_then(is_wrong, likely=False):
            self._call("PyBuffer_Release", _VOID, self._buffer)
            self._fail("TypeError", requirement)

        lengths = self._buffer_field("shape")
        shape = [builder.load(builder.gep(lengths, [_I64(axis)])) for axis in range(array_type.ndim)]
        array = make_array(self._context, builder, array_type, self._buffer_field("buf"), shape)
        self._call("PyBuffer_Release", _VOID, self._buffer)  # the arguments keep the array alive
        return array

    def _buffer_field(self, name: str) -> Any:
        position = list(_BUFFER_FIELDS).index(name)
        return self._builder.load(cgutils.gep_inbounds(self._builder, self._buffer, 0, position))

    def _fail_if(self, condition: Any, exception: str, problem: str) -> None:
        with self._builder.if_then(condition, likely=False):
            self._fail(exception, problem)

    def _fail(self, exception: str, problem: str) -> None:
        module = self._builder.module
        name = f"PyExc_{exception}"
        exception_type = module.globals.get(name) or ir.GlobalVariable(module, _POINTER, name)
        message = self._text(f"In the kernel {self._compiled.fndesc.qualname}, {problem}.")
        self._call("PyErr_SetString", _VOID, self._builder.load(exception_type), message)
        self._builder.ret(_POINTER(None))

    def _text(self, text: str) -> Any:
        return self._context.insert_const_string(self._builder.module, text)

    def _call(self, name: str, result: Any, *values: Any) -> Any:
        return call_function(self._builder, name, result, *values)
