"""From a module's kernels to LLVM's language."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import lower_builtin, overload, register_jitable, type_callable

from tokpipe.kernels.compiler.entry import make_entry
from tokpipe.kernels.compiler.intrinsic_call import Argument, Call
from tokpipe.kernels.compiler.signatures import numba_type
from tokpipe.kernels.decorators import HELPERS, INTRINSICS, KERNELS, STAGES, Intrinsic, Kernel

# Kernels never allocate, so they need no reference counts, which would cost more than most of them do.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}

# All that machine code may call: LLVM's own operations, CPython's stable ABI, and these of the C library.
_OUTSIDE_FUNCTIONS = ("llvm.", "Py", "sched_yield", "strstr")


def translate(module_name: str) -> bytes:
    """Return the bitcode of an imported module's kernels. It stands alone, and only the entry points are public."""
    for helper in HELPERS:
        _register_helper(helper)
    for stage in STAGES:
        _register_stage(stage)
    for intrinsic in (*INTRINSICS, _never_inline_caller):
        _register_intrinsic(intrinsic)

    program = llvm.parse_assembly("")
    for kernel in KERNELS:
        if kernel.module == module_name:
            for dtype in kernel.dtypes:
                program.link_in(_translate_kernel(kernel, dtype))
    return bytes(program.as_bitcode())


@functools.cache
def _register_helper(helper: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, **_OPTIONS)(helper)


@functools.cache
def _register_stage(stage: Callable[..., Any]) -> None:
    body = numba.njit(forceinline=True, **_OPTIONS)(stage)

    def call_body(*arguments: Any) -> Any:
        _never_inline_caller()
        return body(*arguments)

    call_body.__qualname__ = stage.__qualname__  # as a profiler shows it
    overload(stage, jit_options=_OPTIONS | {"forceinline": False}, strict=False)(lambda *arguments: call_body)


# Numba has no option for this.
_never_inline_caller = Intrinsic(lambda call: call.builder.function.attributes.add("noinline"), result=None)


@functools.cache
def _register_intrinsic(intrinsic: Intrinsic) -> None:
    result = numba_type(intrinsic.result)

    def typer(*argument_types: Any) -> Any:
        return result(*map(types.unliteral, argument_types))

    # Numba matches a call's arguments to the typer's parameters.
    _call, *parameters = inspect.signature(intrinsic.emit).parameters.values()
    typer.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [Argument(kind, value) for kind, value in zip(signature.args, values, strict=True)]
        return intrinsic.emit(Call(context, builder, result), *arguments)

    type_callable(intrinsic)(lambda _: typer)
    lower_builtin(intrinsic, types.VarArg(types.Any))(lower)


def _translate_kernel(kernel: Kernel, dtype: str | None) -> Any:
    """Return an LLVM module with one kernel and its entry point."""
    parameters = {name: numba_type(annotation, dtype) for name, annotation in kernel.parameters.items()}
    signature = numba_type(kernel.function.__annotations__["return"])(*parameters.values())
    compiled = numba.njit(signature, forceinline=True, **_OPTIONS)(kernel.function).overloads[signature.args]

    symbol = kernel.symbol(dtype)
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.link_in(llvm.parse_assembly(str(make_entry(symbol, compiled, parameters))))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    _drop_unused(module)
    _check_that_it_stands_alone(module, kernel)
    return module


def _drop_unused(module: Any) -> None:
    """Remove the private functions that nothing calls, such as the helpers that have been folded in."""
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


def _check_that_it_stands_alone(module: Any, kernel: Kernel) -> None:
    """Refuse code that needs Numba's run time, or that holds an address of this process."""
    called = [function.name for function in module.functions if function.is_declaration]
    needed = [name for name in called if not name.startswith(_OUTSIDE_FUNCTIONS)]
    needed += [value.name for value in module.global_variables if value.name.startswith("numba.dynamic")]
    if needed:
        raise TypeError(f"{kernel.function.__name__} needs {needed}, which a kernel cannot use.")
