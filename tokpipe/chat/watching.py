"""Watching what a template does with the text of messages, to learn whether other text would fare the same.

The template is given a stand-in for each text. Passing one on, joining it to other text and trimming it are the same
for any text that is not blank. A search for a fixed string is the same for any text that lacks the string, so that
becomes a condition. Anything else stops the rendering.
"""

import datetime
import functools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, Macro
from jinja2.visitor import NodeTransformer

from tokpipe.chat.sandbox import Sandbox, filtered

# A stand-in is a private character, between two rare blanks that stand for any white space around the text.
_FIRST_CODE = 0x100000
LEADING, TRAILING = "\u2000", "\u2001"
STAND_IN = re.compile(f"({LEADING}?[{chr(_FIRST_CODE)}-\U0010fffd]{TRAILING}?)")

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda item, container: item in container,
    "notin": lambda item, container: item not in container,
}
_TESTS_OF_TYPE = {"defined", "undefined", "none", "string", "mapping", "iterable", "sequence", "number", "boolean"}
_FILTERS_OF_LISTS = {"length", "count", "first", "last", "list", "reverse"}
_STRIPPING = {"strip", "lstrip", "rstrip"}
_SEARCHING = {"startswith", "endswith", "split", "replace"}
# The filters that are added.
_COMPARE, _NO_STAND_IN, _NO_TEXT, _ONLY_TEXT = "watch comparison", "watch value", "watch container", "watch text"


def stand_in(number: int) -> str:
    return LEADING + chr(_FIRST_CODE + number) + TRAILING


def number_of(found: str) -> int:
    return ord(found.strip()) - _FIRST_CODE


class DependsOnTextError(Exception):
    """The template does something with a message's text that cannot be foreseen."""


@dataclass
class Conditions:
    """What must hold of texts for them to fare as the stand-ins did."""

    absent: set[str] = field(default_factory=set)
    bare_starts: bool = False  # none starts with white space
    bare_ends: bool = False


def _has_stand_in(value: Any) -> bool:
    """Return whether a value has one, or may have."""
    if isinstance(value, str):
        return bool(STAND_IN.search(value))
    if isinstance(value, dict):
        return _has_stand_in([*value, *value.values()])
    if isinstance(value, list | tuple):
        return any(map(_has_stand_in, value))
    return not isinstance(value, int | float | range | None | jinja2.Undefined)


def _no_stand_in(value: Any) -> Any:
    if _has_stand_in(value):
        raise DependsOnTextError
    return value


def _no_text(value: Any) -> Any:
    return _no_stand_in(value) if isinstance(value, str) else value


def _only_text(value: Any) -> Any:
    return value if isinstance(value, str) else _no_stand_in(value)


class WatchingSandbox(Sandbox):
    """Gathers the `conditions` of a rendering."""

    def __init__(self) -> None:
        super().__init__()
        self.conditions = Conditions()
        for name in self.filters:
            self.filters[name] = _watched(self.filters[name], functools.partial(self._check_filter, name))
        for name in self.tests.keys() - _TESTS_OF_TYPE:
            self.tests[name] = _watched(self.tests[name], _no_stand_in)
        self.filters |= {
            _COMPARE: self._compare,
            _NO_STAND_IN: _no_stand_in,
            _NO_TEXT: _no_text,
            _ONLY_TEXT: _only_text,
        }

    def prepared(self, tree: nodes.Template) -> nodes.Template:
        watched: nodes.Template = _Watcher().visit(tree)
        return watched

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        safe_format = super().wrap_str_format(value)
        if safe_format:
            _no_stand_in(value.__self__)
        return safe_format

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return super().call_binop(context, operator, _no_stand_in(left), _no_stand_in(right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if not isinstance(function, Macro) and function is not self.namespace_class:
            _no_stand_in([arguments, [value for name, value in named.items() if not name.startswith("_")]])
            subject = getattr(function, "__self__", None)
            if isinstance(subject, str) and _has_stand_in(subject):
                self._check_method(function.__name__, subject, arguments)
            elif not isinstance(subject, dict | datetime.datetime):
                _no_stand_in(subject)
        return super().call(context, function, *arguments, **named)

    def _check_method(self, name: str, text: str, arguments: tuple[Any, ...]) -> None:
        if name in _SEARCHING and arguments:
            self._require_absent(arguments[0], text)
        elif name not in _STRIPPING or (arguments and not str(arguments[0]).isspace()):
            raise DependsOnTextError
        elif arguments:  # it strips only some kinds of white space
            self.conditions.bare_starts |= name != "rstrip"
            self.conditions.bare_ends |= name != "lstrip"

    def _check_filter(self, name: str, arguments: list[Any]) -> None:
        subject, *more = arguments
        if name in ("default", "d"):
            return
        _no_stand_in(more)
        if isinstance(subject, str):
            is_foreseen = name in ("trim", "string") and not more
        else:
            is_foreseen = name in _FILTERS_OF_LISTS or (name in ("selectattr", "rejectattr") and more[:1] == ["role"])
        if not is_foreseen:
            _no_stand_in(subject)

    def _compare(self, left: Any, name: str, right: Any) -> Any:
        is_search = name in ("in", "notin")
        text, other = (right, left) if is_search or not _has_stand_in(left) else (left, right)
        _no_stand_in(other)
        if not isinstance(text, str):
            _no_stand_in(list(text) if is_search and isinstance(text, dict) else text)
        elif _has_stand_in(text) and isinstance(other, str) and (is_search or other.strip()):
            self._require_absent(other, text)
        return _COMPARISONS[name](left, right)

    def _require_absent(self, sought: Any, text: str) -> None:
        # In a text that has been joined to another, what is sought might lie across the seam.
        if not STAND_IN.fullmatch(text) or not isinstance(sought, str) or not sought:
            raise DependsOnTextError
        self.conditions.absent.add(sought)


def _watched(function: Any, check: Callable[[list[Any]], Any]) -> Callable[..., Any]:
    first = int(hasattr(function, "jinja_pass_arg"))  # some are given the context first

    @functools.wraps(function)
    def watched(*arguments: Any, **named: Any) -> Any:
        check([*arguments[first:], *named.values()])
        return function(*arguments, **named)

    return watched


class _Watcher(NodeTransformer):
    """Adds a check to each operation that Jinja does without its environment."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        first, *more = node.ops
        if first.op in _COMPARISONS and not more:
            return filtered(node.expr, _COMPARE, nodes.Const(first.op), first.expr)
        node.expr = filtered(node.expr, _NO_STAND_IN)
        for operand in node.ops:
            operand.expr = filtered(operand.expr, _NO_STAND_IN)
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        node.node = filtered(node.node, _NO_TEXT)
        if not isinstance(node.arg, nodes.Slice):
            node.arg = filtered(node.arg, _NO_STAND_IN)
        return node

    def visit_Concat(self, node: nodes.Concat | nodes.Output) -> nodes.Node:
        """Written as text, a whole message would hide its stand-in in an escape."""
        self.generic_visit(node)
        node.nodes = [filtered(one, _ONLY_TEXT) for one in node.nodes]
        return node

    visit_Output = visit_Concat

    def visit_Pair(self, node: nodes.Pair) -> nodes.Node:
        self.generic_visit(node)
        node.key = filtered(node.key, _NO_STAND_IN)
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = filtered(node.iter, _NO_TEXT)
        return node
