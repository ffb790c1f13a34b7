"""Teaching Numba the type of vectors.py, and its operators."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from tokpipe.kernels.arrays import WIDTH
from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

_KIND = ir.VectorType(ir.IntType(32), WIDTH)

# By operator and its form with `=`: the name of LLVM's instruction.
_ARITHMETIC = {
    (operator.add, operator.iadd): "add",
    (operator.sub, operator.isub): "sub",
    (operator.mul, operator.imul): "mul",
    (operator.and_, operator.iand): "and_",
    (operator.or_, operator.ior): "or_",
    (operator.xor, operator.ixor): "xor",
    (operator.lshift, operator.ilshift): "shl",
    (operator.rshift, operator.irshift): "lshr",
}
_COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ne: "!=",
    operator.ge: ">=",
    operator.gt: ">",
}


class _VectorType(types.Type):  # type: ignore[misc]
    pass


VECTOR_TYPE = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _KIND))


def _define(operation: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Define an operator. `emit` is given LLVM's builder and both operands as vectors."""

    def typer(left: Any, right: Any) -> Any:
        applies = left == VECTOR_TYPE and isinstance(right, _VectorType | types.Integer)
        return VECTOR_TYPE(left, types.unliteral(right)) if applies else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        call = Call(context, builder, VECTOR_TYPE)
        return emit(builder, *map(call.vector, map(Argument, signature.args, values)))

    type_callable(operation)(lambda _: typer)
    for right in (_VectorType, types.Integer):
        lower_builtin(operation, _VectorType, right)(lower)


def _calculating(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right)


def _comparing(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.sext(builder.icmp_signed(sign, left, right), _KIND)


for _operations, _instruction in _ARITHMETIC.items():
    for _operation in _operations:
        _define(_operation, _calculating(_instruction))
for _operation, _sign in _COMPARISONS.items():
    _define(_operation, _comparing(_sign))
