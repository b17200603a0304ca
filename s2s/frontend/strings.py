"""Turns an f-string into a template for `str.format`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from s2s.frontend import escapes

Visit = Callable[[cst.BaseExpression], None]


def plain_text(node: cst.BaseString) -> Any:
    """The value of adjacent literals, such as "a" "b", or None if one of them is an f-string."""
    parts = []
    while isinstance(node, cst.ConcatenatedString):
        parts, node = [*parts, node.left], node.right
    values = [escapes.literal(p.value) for p in [*parts, node] if isinstance(p, cst.SimpleString)]
    return values[0][:0].join(values) if len(values) > len(parts) else None


def format_template(node: cst.BaseString, visit: Visit) -> str:
    """The template. `visit` is given the expression of each field, in order."""
    if isinstance(node, cst.ConcatenatedString):
        return format_template(node.left, visit) + format_template(node.right, visit)
    if isinstance(node, cst.SimpleString):
        return _escaped(escapes.literal(node.value))
    assert isinstance(node, cst.FormattedString)
    return _joined(node, node.parts, visit)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _joined(
    string: cst.FormattedString, parts: Sequence[cst.BaseFormattedStringContent], visit: Visit
) -> str:
    template = ""
    for part in parts:
        if isinstance(part, cst.FormattedStringText):
            template += _text(string, part)
        elif isinstance(part, cst.FormattedStringExpression):
            template += _field(string, part, visit)
    return template


def _text(string: cst.FormattedString, part: cst.FormattedStringText) -> str:
    """Text between fields, with its backslash escapes worked out."""
    prefix = "r" if "r" in string.prefix else ""
    # The space keeps a final quote or backslash from running into the closing quote.
    return escapes.literal(f"{prefix}{string.end}{part.value} {string.end}").removesuffix(" ")


def _field(string: cst.FormattedString, part: cst.FormattedStringExpression, visit: Visit) -> str:
    label, conversion = "", part.conversion
    if part.equal:  # as in f"{x=}"
        written = cst.Module([]).code_for_node(part.with_changes(format_spec=None))[1:-1]
        label = _escaped(written.removesuffix(f"!{conversion}"))
        conversion = conversion or (None if part.format_spec else "r")
    visit(part.expression)
    field = f"!{conversion}" if conversion else ""
    if spec := _joined(string, part.format_spec or (), visit):
        field += f":{spec}"
    return label + "{" + field + "}"
