"""Jinja's immutable sandbox, set up as transformers sets it up for chat templates, and with limits."""

import json
from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from tokpipe.chat import limits
from tokpipe.chat.shortcuts import PLAIN_METHODS, CodeWithShortcuts

GENERATION = "generation"  # the tag around what the model writes

_JINJA_ARGUMENTS = frozenset(["_loop_vars", "_block_vars"])  # which Jinja adds to a call


class GenerationTag(Extension):
    """Parses `{% generation %}` as a scope of its own, which is marked with the tag's name."""

    tags = {GENERATION}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        scope = nodes.Scope(parser.parse_statements((f"name:end{GENERATION}",), drop_needle=True), lineno=line)
        vars(scope)[GENERATION] = True
        return scope


class _Namespace(Namespace):
    """Jinja's `namespace`, with plain attributes, which are read several times as fast."""

    __getattribute__ = object.__getattribute__

    def __init__(self, /, *arguments: Any, **named: Any) -> None:
        for name, value in dict(*arguments, **named).items():
            _Namespace.__setitem__(self, name, value)

    def __setitem__(self, name: str, value: Any) -> None:
        if name[:1] == "_":
            raise jinja2.exceptions.SecurityError(f"a namespace cannot hold {name!r}")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        return f"<Namespace {self.__dict__!r}>"


def _raise_exception(message: Any) -> NoReturn:
    raise jinja2.TemplateError(str(message))


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Unlike Jinja's own filter, this escapes no HTML and keeps the order of the keys."""
    if indent:
        limits.check_call("indent", "", (indent,))
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def filtered(value: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    """Return the node that passes a value through a filter."""
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno or 1)


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = CodeWithShortcuts
    namespace_class = _Namespace
    intercepted_binops = frozenset(["*", "**", "%"])
    concat = staticmethod(limits.joined)

    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols])
        for name in limits.GROWING.keys() & self.filters.keys():
            self.filters[name] = limits.checked_filter(name, self.filters[name])
        self.filters["tojson"] = _to_json
        self.globals |= {"raise_exception": _raise_exception, "namespace": _Namespace}
        # These would give other text on each run.
        del self.filters["random"]
        del self.globals["lipsum"]

    def prepared(self, tree: nodes.Template) -> nodes.Template:
        """Return a parsed template as this sandbox is to run it."""
        return tree

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        safe_format = super().wrap_str_format(value)
        if safe_format is None:
            return None
        check = limits.checked_filter("format", lambda _, *arguments, **named: safe_format(*arguments, **named))
        return lambda *arguments, **named: check(value.__self__, *arguments, **named)

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if type(function) is BuiltinMethodType:
            name = function.__name__
            if name in PLAIN_METHODS and named.keys() <= _JINJA_ARGUMENTS:
                return function(*arguments)
            if name in limits.GROWING:
                arguments = limits.measurable(arguments)
                limits.check_call(name, function.__self__, arguments)
        if function is _Namespace:
            return function(*arguments, **{name: named[name] for name in named if name not in _JINJA_ARGUMENTS})
        limits.BUDGET.get().take_steps(1)
        return super().call(context, function, *arguments, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and type(left) is int:
            return left % right
        limits.check_operation(operator, left, right)
        return limits.bounded(super().call_binop(context, operator, left, right))
