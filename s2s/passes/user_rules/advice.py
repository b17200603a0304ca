"""The rule that a refusal invites the user to fill in."""

from __future__ import annotations

import re
from collections.abc import Sequence

from s2s.errors import Span
from s2s.ir.nodes import Value


def _parameters(args: Sequence[Value]) -> list[str]:
    names = [getattr(arg, "name", None) for arg in args]
    usable = [name and name.isidentifier() and names.count(name) == 1 for name in names]
    return [str(name) if ok else f"arg{k}" for k, (name, ok) in enumerate(zip(names, usable))]


def skeleton(span: Span | None, args: Sequence[Value], has_name: bool) -> str:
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
