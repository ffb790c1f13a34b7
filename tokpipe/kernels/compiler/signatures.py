"""Numba's types for the annotations of a kernel."""

import typing
from typing import Any

import numba
import numpy as np
from numba import types

from tokpipe.kernels.arrays import Vector
from tokpipe.kernels.compiler.vector_type import VECTOR_TYPE
from tokpipe.kernels.decorators import array_type_of

_SIMPLE_TYPES = {int: types.int64, float: types.float64, bool: types.boolean, None: types.void, Vector: VECTOR_TYPE}


def numba_type(annotation: Any, chosen_dtype: str | None = None) -> Any:
    """Return the type that an annotation stands for. An array that may have several dtypes has the chosen one."""
    array = array_type_of(annotation)
    if array is not None:
        dtype = array.dtypes[0] if len(array.dtypes) == 1 else chosen_dtype
        if dtype not in array.dtypes:
            raise TypeError(f"A kernel that takes arrays of {array.dtypes} needs one as a parameter of its own.")
        return types.Array(numba.from_dtype(np.dtype(dtype)), array.dimensions, "C")
    if typing.get_origin(annotation) is tuple:
        return types.Tuple([numba_type(member) for member in typing.get_args(annotation)])
    if hasattr(annotation, "_fields"):
        fields = typing.get_type_hints(annotation, include_extras=True)
        return types.BaseTuple.from_types([numba_type(field, chosen_dtype) for field in fields.values()], annotation)
    if annotation in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[annotation]
    raise TypeError(f"A kernel cannot take {annotation}. Use int, bool, a type from arrays.py or a named tuple.")
