"""The refusal for a function that has no derivative, with a rule for the user to fill in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from s2s.errors import Span, located
from s2s.ir import syntax
from s2s.ir.nodes import UNKNOWN, Value, constant


def _parameters(args: Sequence[Value]) -> list[str]:
    names = [getattr(arg, "name", None) for arg in args]
    usable = [name and name.isidentifier() and names.count(name) == 1 for name in names]
    return [str(name) if ok else f"arg{k}" for k, (name, ok) in enumerate(zip(names, usable))]


def _skeleton(span: Span | None, args: Sequence[Value], has_name: bool) -> str:
    """A rule for the call at `span`. A callee that is not a plain function gets a wrapper."""
    spelled = re.match(r"[\w.]+(?=\()", span.text[span.column - 1 :]) if span else None
    callee, names = spelled[0] if spelled else "function", _parameters(args) or ["x"]
    listed = ", ".join(names)
    lines = []
    if not (has_name and spelled):
        lines = [f"def wrapper({listed}):", f"    return {callee}({listed})", ""]
        callee = "wrapper"
    gradients = ["cotangent * ..." if arg.type.varied else "None" for arg in args] or ["..."]
    lines += [
        f"@s2s.vjp_rule({callee})",
        f"def _(cotangent, result, {listed}):",
        f"    return ({', '.join(gradients)}{',' * (len(gradients) == 1)})",
    ]
    return "\n".join(f"    {line}".rstrip() for line in lines)


def no_rule(span: Span | None, function: Any, args: Sequence[Value] = (), detail: str = "") -> str:
    function = "set" if function is syntax.make_set else function
    if function is syntax.call_method:
        function, args = f".{constant(args[1])}()", args[2:]
    elif function is syntax.call:
        known = constant(args[0])
        function, args = "this call" if known is UNKNOWN else known, args[1:]
    name = function if isinstance(function, str) else getattr(function, "__name__", function)
    return located(
        span,
        f"s2s has no derivative for `{name}`{detail}",
        "Write it with supported functions, pass its arguments through s2s.stop_gradient, "
        f"or give it a rule:\n\n{_skeleton(span, args, not isinstance(function, str))}",
    )
