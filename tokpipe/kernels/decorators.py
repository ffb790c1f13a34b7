"""The marks that make a function a kernel or a part of one. They import no compiler: compiler/ reads them later."""

import functools
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from tokpipe.kernels.arrays import ArrayType
from tokpipe.kernels.machine_code.loading import Entry, load_entry

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Intrinsic:
    """A helper that writes its own LLVM."""

    emit: Callable[..., Any]
    result: Any  # int, float, bool, None, Vector, the type of an array, or a tuple of these

    def __call__(self, *arguments: Any) -> int:
        raise TypeError(f"{self.emit.__name__} is an intrinsic, which only a kernel can call.")


# All that the modules imported so far have marked.
KERNELS: list["Kernel"] = []
HELPERS: list[Callable[..., Any]] = []
STAGES: list[Callable[..., Any]] = []
INTRINSICS: list[Intrinsic] = []


def kernel(function: F) -> F:
    """Mark a function that Python calls, by position. Its parameters are ints, bools, arrays and named tuples."""
    marked = Kernel(function)
    KERNELS.append(marked)
    return cast(F, marked)


def inline(function: F) -> F:
    """Mark a helper that only kernels call. It is folded into each caller."""
    HELPERS.append(function)
    return function


def stage(function: F) -> F:
    """Mark a helper that takes a whole batch. It stays a function, with registers of its own and a name in profiles."""
    STAGES.append(function)
    return function


def intrinsic(result: Any) -> Callable[[Callable[..., Any]], Intrinsic]:
    """Mark a helper that writes its own LLVM, and state the type of its result.

    The function runs while a kernel is compiled. Its first parameter is a `Call`, which the kernel does not pass.
    """

    def mark(emit: Callable[..., Any]) -> Intrinsic:
        marked = Intrinsic(emit, result)
        INTRINSICS.append(marked)
        return marked

    return mark


def array_type_of(annotation: Any) -> ArrayType | None:
    """Return what an annotation from arrays.py says of its array, or None if it is of anything else."""
    notes = typing.get_args(annotation)
    return next((note for note in notes if isinstance(note, ArrayType)), None)


class Kernel:
    """A function that runs as machine code, which is loaded at the first call. It releases the GIL."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.module = function.__module__
        self._entries: dict[Any, Entry] = {}  # by the dtype that the call has chosen, or None if there is no choice
        self._choosing_parameter: int | None = None
        self.dtypes: tuple[str | None, ...] = (None,)  # one for each time that it is compiled
        for position, annotation in enumerate(self.parameters.values()):
            array = array_type_of(annotation)
            if array is not None and len(array.dtypes) > 1:
                self._choosing_parameter = position
                self.dtypes = array.dtypes

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """The annotation of each parameter, by its name."""
        return {name: annotation for name, annotation in self.function.__annotations__.items() if name != "return"}

    def symbol(self, dtype: str | None) -> str:
        """Return the name of its entry point in the machine code."""
        return f"tokpipe_{self.function.__name__}_{dtype or 'only'}"

    def __call__(self, *arguments: Any) -> Any:
        dtype = None if self._choosing_parameter is None else arguments[self._choosing_parameter].dtype
        if dtype not in self._entries:
            self._entries[dtype] = self._load(None if dtype is None else dtype.name)
        return self._entries[dtype](arguments)

    def _load(self, dtype: str | None) -> Entry:
        if dtype not in self.dtypes:
            raise TypeError(f"{self.function.__name__} is compiled for {self.dtypes}, and not for {dtype}.")
        return load_entry(self.module, self.symbol(dtype))
