"""The types of the arrays that kernels take.

A kernel is compiled before it is ever called, for the types in its annotations. So each of its arrays, also inside a
named tuple, has one of these. An array must be contiguous, and a call with any other raises an error.
Nothing checks that an output is writable.
"""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray


class ArrayType(NamedTuple):
    """What the compiler is told of an array.

    With several dtypes, a kernel is compiled once for each. All such arrays of one call have the same dtype, and one
    of them is a parameter of its own, and not in a named tuple.
    """

    dtypes: tuple[str, ...]
    dimensions: int = 1


Array: TypeAlias = NDArray[Any]  # for all but a kernel's own parameters

Bytes: TypeAlias = Annotated[NDArray[np.uint8], ArrayType(("uint8",))]
UInt16s: TypeAlias = Annotated[NDArray[np.uint16], ArrayType(("uint16",))]
UInt32s: TypeAlias = Annotated[NDArray[np.uint32], ArrayType(("uint32",))]
Int16s: TypeAlias = Annotated[NDArray[np.int16], ArrayType(("int16",))]
Int32s: TypeAlias = Annotated[NDArray[np.int32], ArrayType(("int32",))]
Int64s: TypeAlias = Annotated[NDArray[np.int64], ArrayType(("int64",))]

UInt32Rows: TypeAlias = Annotated[NDArray[np.uint32], ArrayType(("uint32",), dimensions=2)]
Int32Rows: TypeAlias = Annotated[NDArray[np.int32], ArrayType(("int32",), dimensions=2)]
Int64Rows: TypeAlias = Annotated[NDArray[np.int64], ArrayType(("int64",), dimensions=2)]

WIDTH = 16  # numbers in a vector
Vector: TypeAlias = Annotated[Array, "see vectors.py"]  # only inside a kernel

Ids: TypeAlias = Annotated[Array, ArrayType(("uint16", "uint32"))]
Unsigned: TypeAlias = Annotated[Array, ArrayType(("uint8", "uint16", "uint32", "uint64"))]
