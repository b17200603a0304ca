"""Turns an f-string into a template for `str.format`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

Visit = Callable[[cst.BaseExpression], None]


def format_template(node: cst.BaseString, visit: Visit) -> str:
    """The template. `visit` is given the expression of each field, in order."""
    if isinstance(node, cst.ConcatenatedString):
        return format_template(node.left, visit) + format_template(node.right, visit)
    if isinstance(node, cst.SimpleString):
        return _escaped(str(node.evaluated_value))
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
    literal = cst.SimpleString(f"{prefix}{string.end}{part.value} {string.end}")
    return str(literal.evaluated_value).removesuffix(" ")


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
