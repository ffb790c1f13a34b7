"""The limits that stop a runaway template: on the text that it makes, and on the steps that it takes."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import Any, TypeVar

from tokpipe.chat.messages import Conversation

T = TypeVar("T")

BASE_LIMIT = 1_000_000  # characters, and steps
LIMIT_PER_CHARACTER = 16  # of the conversation
LARGEST_TEXT = 500_000_000  # characters, which are sure to fit in the 2 GB of a document
_CHARACTERS_PER_STEP = 64
_LARGEST_BITS = 1 << 12  # of a number
_SEQUENCES = (str, list, tuple)
_NUMBER = re.compile(r"\d{1,18}")
_PLACEHOLDER = re.compile(r"%[^a-zA-Z%]*|\{[^{}]*")


class LimitError(Exception):
    """A template has passed a limit."""


class Budget:
    """What one rendering may take. A conversation is measured only once the limits of an empty one are passed."""

    def __init__(self, conversation: Conversation) -> None:
        self.characters = BASE_LIMIT
        self._steps = BASE_LIMIT
        self._steps_taken = 0
        self._unmeasured: Conversation | None = conversation

    def check_size(self, characters: int) -> None:
        if characters > self.characters:
            self._measure()
        if characters > self.characters:
            raise LimitError(f"its output is past the limit of {self.characters:,} characters")

    def make_room(self, characters: int) -> None:
        """Allow a value of this size to be made. It counts as steps too, so that not very many such can be."""
        self.check_size(characters)
        self.take_steps(characters // _CHARACTERS_PER_STEP)

    def take_steps(self, count: int) -> None:
        self._steps_taken += count
        if self._steps_taken > self._steps:
            self._measure()
        if self._steps_taken > self._steps:
            raise LimitError(f"its loops and calls are past the limit of {self._steps:,} steps")

    def _measure(self) -> None:
        if self._unmeasured is not None:
            self.characters = min(LARGEST_TEXT, BASE_LIMIT + LIMIT_PER_CHARACTER * len(str(self._unmeasured)))
            # Some templates look through all messages for each one.
            self._steps = self.characters + len(self._unmeasured.messages) ** 2
            self._unmeasured = None


BUDGET: ContextVar[Budget] = ContextVar("budget")


def bounded(value: T) -> T:
    """Return a value that a template has made, unless it is too large. So none can double again and again."""
    if isinstance(value, _SEQUENCES):
        if len(value) > BASE_LIMIT:
            BUDGET.get().check_size(len(value))
    elif isinstance(value, int) and value.bit_length() > _LARGEST_BITS:
        raise LimitError(f"it makes a number of more than {_LARGEST_BITS:,} bits")
    return value


def counted(items: Iterable[T]) -> Iterable[T]:
    """Return what a template loops over, having taken a step for each item."""
    sized = items if hasattr(items, "__len__") else list(items)
    BUDGET.get().take_steps(len(sized))  # type: ignore[arg-type]
    return sized


def joined(parts: Iterable[str]) -> str:
    """Join the output of a macro or a block."""
    parts = list(parts)
    BUDGET.get().check_size(sum(map(len, parts)))
    return "".join(parts)


def check_operation(operator: str, left: Any, right: Any) -> None:
    """Refuse a repetition, a power or a formatting whose result would be too large, before it is made."""
    if operator == "%":
        check_call("format", left, right if isinstance(right, tuple) else (right,))
    elif operator == "**" and isinstance(left, int) and isinstance(right, int):
        bounded(1 << min(_LARGEST_BITS, max(0, (left.bit_length() - 1) * right)))
    elif operator == "*":
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, Sized) and isinstance(times, int):
                BUDGET.get().make_room(len(str(repeated)) * max(0, times))


def _widest(arguments: Iterable[Any]) -> int:
    return max((abs(one) if isinstance(one, int) else len(str(one)) for one in arguments), default=0)


def _size_of_padded(subject: Any, arguments: tuple[Any, ...]) -> int:
    return _widest(arguments)


def _size_of_indented(subject: Any, arguments: tuple[Any, ...]) -> int:
    text = str(subject)
    return (1 + text.count("\n") + text.count("\t")) * _widest(arguments)


def _size_of_replaced(subject: Any, arguments: tuple[Any, ...]) -> int:
    old, new, *_ = map(str, arguments)
    return str(subject).count(old) * len(new)


def _size_of_joined(subject: Any, arguments: tuple[Any, ...]) -> int:
    """The filter takes the items first, and the method the separator."""
    separator, items = sorted([subject, *arguments, ""][:2], key=lambda one: not isinstance(one, str))
    return sum(len(str(separator)) + len(str(item)) for item in items)


def _size_of_formatted(subject: Any, arguments: tuple[Any, ...]) -> int:
    placeholders = "".join(_PLACEHOLDER.findall(str(subject)))
    widths = [int(digits) for digits in _NUMBER.findall(placeholders)]
    if "*" in placeholders or ":{" in placeholders:  # an argument gives the width
        widths.append(_widest(arguments))
    return sum(widths)


# The filters and the methods of a string that can make a huge result of small arguments, with about its size.
GROWING: dict[str, Callable[[Any, tuple[Any, ...]], int]] = {
    **dict.fromkeys(["center", "ljust", "rjust", "zfill", "batch", "slice"], _size_of_padded),
    **dict.fromkeys(["indent", "expandtabs"], _size_of_indented),
    "replace": _size_of_replaced,
    "join": _size_of_joined,
    "format": _size_of_formatted,
}


def measurable(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return some arguments with a list for each iterator, which measuring would use up."""
    return tuple(list(one) if isinstance(one, Iterator) else one for one in arguments)


def check_call(name: str, subject: Any, arguments: tuple[Any, ...]) -> None:
    BUDGET.get().make_room(GROWING[name](subject, arguments))


def checked_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return one of Jinja's growing filters with a check before it."""
    subject_place = int(hasattr(function, "jinja_pass_arg"))  # some are given the context first

    @functools.wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        arguments = measurable(arguments)
        check_call(name, arguments[subject_place], (*arguments[subject_place + 1 :], *named.values()))
        return function(*arguments, **named)

    return checked
