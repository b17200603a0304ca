"""The front end's entry: a live function in, untyped IR out."""

from __future__ import annotations

import ast
import itertools
import re
from types import CodeType, FunctionType
from typing import Any

import libcst as cst

from s2s.errors import Span
from s2s.frontend.functions import Lowering
from s2s.frontend.limits import check_size
from s2s.frontend.positions import positions_in
from s2s.frontend.scopes import statements
from s2s.frontend.source import Definition, SourceFile, locate
from s2s.ir.nodes import Function

LABEL_WIDTH = 76
LABEL_LINES = 20  # a label is made from no more of a statement than this
_HEADS = {cst.If: "test", cst.While: "test", cst.For: "iter", cst.Match: "subject"}
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*|\\\n""")
_lowered: dict[tuple[str, CodeType], Function] = {}


def _one_line(text: str) -> str:
    """A statement without its comments and line breaks, cut to fit in a comment."""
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
    parsed = _Parsed(file, node)
    lowering = Lowering(parsed.span(parsed.top), parsed.span, _enclosing_class(function.__code__))
    return lowering.function(parsed.top, captured={})


def _enclosing_class(code: CodeType) -> str | None:
    pairs = itertools.pairwise(code.co_qualname.split("."))
    classes = [outer for outer, inner in pairs if "<locals>" not in (outer, inner)]
    return classes[-1] if classes else None


def _on_its_own(file: SourceFile, node: Definition) -> str:
    """A module of just the definition, which starts on line 2 and keeps its columns."""
    start = file.column(node.lineno, node.col_offset)
    if isinstance(node, ast.Lambda):
        return f"(\n{' ' * start}{file.segment(node)})\n"
    indent = file.lines[node.lineno - 1][:start]
    opening = "if 1:" if indent else ""
    return f"{opening}\n{indent}{file.segment(node)}\n"


def _definition_in(statement: Any) -> Any:
    """Take off what `_on_its_own` has put around a definition."""
    if isinstance(statement, cst.FunctionDef):
        return statement
    (inner,) = statements(statement.body) if isinstance(statement, cst.If) else statement.body
    return inner.value if isinstance(inner, cst.Expr) else inner


class _Parsed:
    """One definition as libcst sees it, and where in the file each of its parts is."""

    def __init__(self, file: SourceFile, node: Definition) -> None:
        text = _on_its_own(file, node)
        module = cst.parse_module(text)
        self.file, self.lines = file, text.split("\n")
        self.lines_above = node.lineno - 2
        self.positions = positions_in(module)
        self.top = _definition_in(module.body[0])

    def span(self, part: cst.CSTNode, within: Span | None = None) -> Span:
        """The place of a statement, or of an expression `within` one."""
        start = self.positions[part].start
        line = start.line + self.lines_above
        statement = within.statement if within else self._label(part)
        return Span(self.file.name, line, start.column + 1, self.file.lines[line - 1], statement)

    def _label(self, part: cst.CSTNode) -> str:
        """The text of a statement, or only of its header if it branches or loops."""
        shown = getattr(part, _HEADS[type(part)]) if type(part) in _HEADS else part
        start, end = self.positions[part].start, self.positions[shown].end
        rows = self.lines[start.line - 1 : min(end.line, start.line + LABEL_LINES)]
        if end.line <= start.line + LABEL_LINES:
            rows[-1] = rows[-1][: end.column]
        rows[0] = rows[0][start.column :]
        return _one_line("\n".join(rows))
