"""The front end's entry: a live function in, untyped IR out."""

from __future__ import annotations

import ast
import re
from types import CodeType, FunctionType
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from s2s.errors import Span
from s2s.frontend.limits import check_size
from s2s.frontend.source import locate
from s2s.frontend.statements import Statements
from s2s.ir.nodes import Function

LABEL_WIDTH = 76
_HEADS = {cst.If: "test", cst.While: "test", cst.For: "iter", cst.Match: "subject"}
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*|\\\n""")
_lowered: dict[tuple[str, CodeType], Function] = {}


def _one_line(text: str) -> str:
    text = " ".join(_STRING_OR_COMMENT.sub(lambda m: m[1] or " ", text[:2000]).split())
    text = re.sub(r"(?<=[(\[]) | (?=[)\]])", "", text)
    return text if len(text) <= LABEL_WIDTH else text[: LABEL_WIDTH - 4] + " ..."


def lower(function: FunctionType) -> Function:
    """The function's IR, which callers must not change. Raises `NoSource`."""
    key = function.__code__.co_filename, function.__code__
    if key not in _lowered:
        _lowered[key] = _lower(function)
    return _lowered[key]


def _lower(function: FunctionType) -> Function:
    file, node = locate(function)
    check_size(node, file.span)
    # Only the definition is parsed, on a second line so that it can keep its columns.
    start = file.column(node.lineno, node.col_offset)
    if isinstance(node, ast.Lambda):
        text = f"(\n{' ' * start}{file.segment(node)})\n"
    else:
        indent = file.lines[node.lineno - 1][:start]
        text = f"{'if 1:' if indent else ''}\n{indent}{file.segment(node)}\n"
    wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
    positions, lines = wrapper.resolve(PositionProvider), text.split("\n")
    top: Any = wrapper.module.body[0]
    if isinstance(node, ast.Lambda):
        top = top.body[0].value
    elif isinstance(top, cst.If):
        top = top.body.body[0]

    def label(part: cst.CSTNode) -> str:
        first = positions[part].start
        last = positions[getattr(part, _HEADS[type(part)]) if type(part) in _HEADS else part].end
        rows = lines[first.line - 1 : min(last.line, first.line + 20)]
        if len(rows) == last.line - first.line + 1:
            rows[-1] = rows[-1][: last.column]
        rows[0] = rows[0][first.column :]
        return _one_line("\n".join(rows))

    def span(part: cst.CSTNode, within: Span | None = None) -> Span:
        where = positions[part].start
        line = where.line + node.lineno - 2
        statement = within.statement if within else label(part)
        return Span(file.name, line, where.column + 1, file.lines[line - 1], statement)

    owners = function.__code__.co_qualname.split(".")
    classes = [a for a, b in zip(owners, owners[1:]) if "<locals>" not in (a, b)]
    return Statements(span(top), span, classes[-1] if classes else None).function(top)
