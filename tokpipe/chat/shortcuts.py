"""Compiling a template so that it asks the sandbox only where the answer is in doubt.

The sandbox takes longer over `message.role` than the template over all else. A few kinds of access are nearly all that
chat templates do, and the sandbox always allows them. So the compiled code tests for the type, and does those itself.
"""

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

PLAIN_METHODS = frozenset(["startswith", "endswith", "strip", "lstrip", "rstrip", "split", "get", "items"])
_LOOP_ATTRIBUTES = frozenset(["first", "last", "index", "index0", "length", "previtem", "nextitem"])
_OBJECT = "t_object"  # a variable of the compiled code, in which a template's own all start with l_


class CodeWithShortcuts(CodeGenerator):
    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        name = node.attr
        asked = f"environment.getattr({_OBJECT}, {name!r})"
        if name in PLAIN_METHODS:
            kind = "str" if hasattr(str, name) else "dict"
            self._write_shortcut(node.node, frame, f"{_OBJECT}.{name}", f"is {kind}", asked)
        elif name in _LOOP_ATTRIBUTES and isinstance(node.node, nodes.Name) and node.node.name == "loop":
            self._write_shortcut(node.node, frame, f"{_OBJECT}.{name}", "is LoopContext", asked)
        elif hasattr(dict, name) or name.startswith("_"):
            super().visit_Getattr(node, frame)
        else:
            is_in_namespace = f"type({_OBJECT}) is environment.namespace_class and {name!r} in {_OBJECT}.__dict__"
            otherwise = f"{_OBJECT}.__dict__[{name!r}] if {is_in_namespace} else {asked}"
            self._write_shortcut(node.node, frame, _member(name), "is dict", otherwise)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        name = node.arg.value if isinstance(node.arg, nodes.Const) else None
        if type(name) is str and not hasattr(dict, name):
            self._write_shortcut(
                node.node, frame, _member(name), "is dict", f"environment.getitem({_OBJECT}, {name!r})"
            )
        else:
            super().visit_Getitem(node, frame)

    def _write_shortcut(self, subject: nodes.Expr, frame: Frame, shortcut: str, type_test: str, otherwise: str) -> None:
        self.write(f"({shortcut} if type({_OBJECT} := ")
        self.visit(subject, frame)
        self.write(f") {type_test} else {otherwise})")


def _member(name: str) -> str:
    """Return the code for a dict's member."""
    return f"({_OBJECT}[{name!r}] if {name!r} in {_OBJECT} else undefined(obj={_OBJECT}, name={name!r}))"
