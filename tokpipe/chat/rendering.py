"""Rendering a conversation, and noting on the way where in the text the template was.

A template is compiled with notes added: at each pass through a loop, and around each generation block. They write
nothing, so the text is that of the template as it stands.
"""

import datetime
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

from tokpipe.chat import limits
from tokpipe.chat.messages import Conversation
from tokpipe.chat.sandbox import GENERATION, Sandbox, filtered
from tokpipe.corpus.chunks import BadRecordError

_LONGEST_REASON = 400  # characters
# The statements whose output goes straight into the text. That of a macro or a block is a value first.
_STREAMING = (nodes.Template, nodes.If, nodes.For, nodes.With, nodes.Scope)
_MAY_GROW = (nodes.Add, nodes.Concat, nodes.Filter, nodes.Call)


class RefusedError(BadRecordError):
    """The template has failed on a conversation."""


class PastLimitError(BadRecordError):
    """The template has passed a limit on a conversation."""


class Rendering(NamedTuple):
    text: str
    passes: list[tuple[int, Any]]  # where each pass through an outermost loop starts, with its item; None at the end
    tag_places: list[int]  # where each generation block starts, and then where it ends


class _Notes:
    """What is noted of the rendering that is under way."""

    def __init__(self) -> None:
        self.size = 0  # of the text so far
        self.passes: list[tuple[int, Any]] = []
        self.tag_places: list[int] = []


_NOTES: ContextVar[_Notes] = ContextVar("notes")


def _note_pass(item: Any) -> None:
    notes = _NOTES.get()
    notes.passes.append((notes.size, item))


def _note_tag(_: None) -> None:
    notes = _NOTES.get()
    notes.tag_places.append(notes.size)


# The filters that are added to a template. With a blank in their names, it cannot call them itself.
_NOTE_PASS, _NOTE_TAG, _BOUNDED, _COUNTED = "note pass", "note tag", "check size", "count steps"
_ADDED_FILTERS = {_NOTE_PASS: _note_pass, _NOTE_TAG: _note_tag, _BOUNDED: limits.bounded, _COUNTED: limits.counted}


def _note(name: str, value: nodes.Expr | None = None) -> nodes.ExprStmt:
    return nodes.ExprStmt(filtered(value or nodes.Const(None), name), lineno=1)


def _add_notes(node: nodes.Node, is_in_loop: bool) -> None:
    """Add notes to the statements below a node, as far as those write straight into the text."""
    for field, children in node.iter_fields(only=("body", "elif_", "else_")):
        noted = [statement for child in children for statement in _with_notes(child, is_in_loop)]
        setattr(node, field, noted)


def _with_notes(node: nodes.Node, is_in_loop: bool) -> Iterator[nodes.Node]:
    if not isinstance(node, _STREAMING) or getattr(node, "recursive", False):
        yield node
        return
    _add_notes(node, is_in_loop or isinstance(node, nodes.For))
    if GENERATION in vars(node):
        yield from (_note(_NOTE_TAG), node, _note(_NOTE_TAG))
    elif isinstance(node, nodes.For) and not is_in_loop and isinstance(node.target, nodes.Name) and _writes(node):
        node.body.insert(0, _note(_NOTE_PASS, nodes.Name(node.target.name, "load")))
        yield from (node, _note(_NOTE_PASS))
    else:
        yield node


def _writes(node: nodes.Node) -> bool:
    return node.find(nodes.Output) is not None


class _Limiter(NodeTransformer):
    """Counts the steps of each loop, and checks the size of each value that is assigned or passed on."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = filtered(node.iter, _COUNTED)
        return node

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        node.node = _bounded(node.node)
        return node

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        node.args = [_bounded(argument) for argument in node.args]
        return node

    def visit_Keyword(self, node: nodes.Keyword) -> nodes.Node:
        self.generic_visit(node)
        node.value = _bounded(node.value)
        return node


def _bounded(value: Any) -> Any:
    may_grow = isinstance(value, _MAY_GROW) or value.find(_MAY_GROW) is not None
    return filtered(value, _BOUNDED) if may_grow else value


def _compiled(source: str, sandbox: Sandbox) -> jinja2.Template:
    sandbox.filters |= _ADDED_FILTERS
    tree = _Limiter().visit(sandbox.prepared(sandbox.parse(source)))
    _add_notes(tree, is_in_loop=False)
    return sandbox.from_string(tree.set_environment(sandbox))


class Renderer:
    """One template with its variables. Making it raises `jinja2.TemplateSyntaxError` for one that is no Jinja."""

    def __init__(self, source: str, variables: Mapping[str, str], date: str, sandbox: Sandbox | None = None) -> None:
        self._given = (source, variables, date)
        self._template = _compiled(source, sandbox or Sandbox())
        now = datetime.datetime.fromisoformat(date)
        self._variables = {**self._template.globals, **variables, "documents": None, "strftime_now": now.strftime}

    def in_sandbox(self, sandbox: Sandbox) -> "Renderer":
        """Return the same template, compiled for another sandbox."""
        return Renderer(*self._given, sandbox)

    def render(self, conversation: Conversation, *, add_generation_prompt: bool = False) -> Rendering:
        """Raise RefusedError or PastLimitError if the template fails."""
        variables = self._variables.copy()
        variables["messages"], variables["tools"] = conversation
        variables["add_generation_prompt"] = add_generation_prompt
        budget = limits.Budget(conversation)
        notes = _Notes()
        template = self._template
        budget_token = limits.BUDGET.set(budget)
        notes_token = _NOTES.set(notes)
        try:
            parts = []
            for part in template.root_render_func(Context(template.environment, variables, None, template.blocks)):
                parts.append(part)
                notes.size += len(part)
                if notes.size > budget.characters:
                    budget.check_size(notes.size)
            return Rendering("".join(parts), notes.passes, notes.tag_places)
        except limits.LimitError as error:
            raise PastLimitError(f"the chat template was stopped, as {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001, as a template is a program, and may fail in any way
            raise RefusedError(f"the chat template refuses it ({str(error)[:_LONGEST_REASON].rstrip('.')})") from None
        finally:
            limits.BUDGET.reset(budget_token)
            _NOTES.reset(notes_token)
