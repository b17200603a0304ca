"""Lowers string literals. An f-string becomes a call of `str.format`."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import libcst as cst

from s2s.frontend import escapes
from s2s.frontend.expressions import Expressions
from s2s.ir import syntax
from s2s.ir.nodes import Const, Value


def _literals(node: Any) -> list[Any]:
    """Those that stand side by side, as in "a" f"{b}"."""
    found = []
    while isinstance(node, cst.ConcatenatedString):
        found.append(node.left)
        node = node.right
    return [*found, node]


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _text(string: Any, part: Any) -> str:
    """Text between fields, with its backslash escapes worked out. Braces stay doubled."""
    prefix = "r" if "r" in string.prefix else ""
    # The space keeps a final quote or backslash from running into the closing quote.
    return escapes.literal(f"{prefix}{string.end}{part.value} {string.end}").removesuffix(" ")


def _label_and_conversion(field: Any) -> tuple[str, str | None]:
    """What `{x=}` shows before the value, and the letter after `!`."""
    if not field.equal:
        return "", field.conversion
    written = cst.Module([]).code_for_node(field.with_changes(format_spec=None))[1:-1]
    conversion = field.conversion or (None if field.format_spec else "r")
    return written.removesuffix(f"!{field.conversion}"), conversion


class Strings:
    def __init__(self, code: Expressions) -> None:
        self.flow, self.value = code.flow, code.value

    def SimpleString(self, node: Any) -> Value:
        strings = _literals(node)
        if all(isinstance(string, cst.SimpleString) for string in strings):
            texts = [escapes.literal(string.value) for string in strings]
            return Const(texts[0][:0].join(texts))
        if "t" in strings[0].prefix:
            return self._template(strings)
        pattern, values = "", list[Value]()
        for string in strings:
            if isinstance(string, cst.SimpleString):
                pattern += _escaped(escapes.literal(string.value))
            else:
                pattern += self._pattern(string, string.parts, values)
        return self.flow.call(syntax.text, pattern, *values)

    ConcatenatedString = FormattedString = TemplatedString = SimpleString

    def _pattern(self, string: Any, parts: Sequence[Any], values: list[Value]) -> str:
        """The pattern for `str.format`. The value of each field is added to `values`."""
        pattern = ""
        for part in parts:
            if not hasattr(part, "expression"):
                pattern += _text(string, part)
                continue
            label, conversion = _label_and_conversion(part)
            values.append(self.value(part.expression))
            field = f"!{conversion}" if conversion else ""
            if spec := self._pattern(string, part.format_spec or (), values):
                field += f":{spec}"
            pattern += _escaped(label) + "{" + field + "}"
        return pattern

    def _template(self, strings: list[Any]) -> Value:
        """A t-string, which Python has had since 3.14."""
        library, items = importlib.import_module("string.templatelib"), list[Any]()
        for string, part in [(each, part) for each in strings for part in each.parts]:
            if not hasattr(part, "expression"):
                items.append(_text(string, part).format())
                continue
            label, conversion = _label_and_conversion(part)
            value, values = self.value(part.expression), list[Value]()
            pattern = self._pattern(string, part.format_spec or (), values)
            spec = self.flow.call(syntax.text, pattern, *values) if values else pattern
            written = cst.Module([]).code_for_node(part.expression)
            items += [
                label,
                self.flow.call(library.Interpolation, value, written, conversion, spec),
            ]
        return self.flow.call(library.Template, *items)
