"""Parses one definition with libcst, and finds where in the file each of its nodes lies.

libcst recurses as deeply as the code nests, and a sum is as deep as it has terms. On a long one it
would overflow the stack and end the process. So deep code is parsed in pieces, which are then
joined. In the text of each piece, an empty list of the same length stands for a piece below it:

    a + b + c + d + e      is parsed as      [       ] + d + e      and      a + b + c

Most functions are one piece.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from s2s.errors import Span, refusal
from s2s.frontend.scopes import children, fields, statements
from s2s.frontend.source import Definition, NoSource, SourceFile

PIECE_DEPTH = 32  # a statement counts twice, since it takes more stack
MAX_PIECE_DEPTH = 150  # reached only by syntax that cannot be cut, as inside an f-string
LONG_STRING = 400  # characters; libcst nests the parts of "a" "b" "c" too
LABEL_WIDTH = 76
LABEL_LINES = 20  # a label is made from no more of a statement than this

_BLOCKS = ast.If | ast.For | ast.While | ast.With | ast.Try | ast.Match
_OPERATIONS = ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.Compare | ast.IfExp | ast.Call | ast.Lambda
_WITH_CONTEXT = ast.Attribute | ast.Subscript | ast.List  # these may also be assigned to
_KEPT_WHOLE = ("JoinedStr", "TemplateStr", "MatchValue", "MatchMapping", "MatchClass")
_HEADS = {cst.If: "test", cst.While: "test", cst.For: "iter", cst.Match: "subject"}
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*|\\\n""")
_UP_TO_OPERATOR = re.compile(r"(?:(?:[\s\\]|#.*+)*+\))*")  # the parentheses that close an operand


class _Piece(NamedTuple):
    node: Any  # from `ast`
    start: int  # in the file's text
    end: int


def _piece(file: SourceFile, node: Any) -> _Piece:
    start = file.offset(node.lineno, node.col_offset)
    return _Piece(node, start, file.offset(node.end_lineno, node.end_col_offset))


def _can_be_cut(node: ast.AST) -> bool:
    is_read = isinstance(node, _WITH_CONTEXT) and isinstance(node.ctx, ast.Load)
    return is_read or isinstance(node, _BLOCKS | _OPERATIONS)


def _first_operands(file: SourceFile, chain: ast.BoolOp, count: int) -> _Piece:
    """The start of `a or b or c`, which is flat to `ast` and nested to libcst."""
    node = ast.copy_location(ast.BoolOp(chain.op, chain.values[:count]), chain)
    closing = _UP_TO_OPERATOR.match(file.text, _piece(file, node.values[-1]).end)
    assert closing
    return _Piece(node, file.offset(node.lineno, node.col_offset), closing.end())


def _pieces_below(file: SourceFile, top: ast.AST) -> Iterator[_Piece]:
    pending: list[tuple[Any, int, bool]] = [(top, 0, False)]
    decorators = getattr(top, "decorator_list", ())  # they come before the piece
    while pending:
        node, depth, whole = pending.pop()
        below = [child for child in ast.iter_child_nodes(node) if child not in decorators]
        if depth > MAX_PIECE_DEPTH and isinstance(node, ast.expr):
            advice = "Give its parts names of their own."
            raise refusal(file.span(node), "this expression is nested too deeply", advice)
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes) and not whole:
            if (piece := _piece(file, node)).end - piece.start > LONG_STRING:
                yield piece
        elif depth >= PIECE_DEPTH and not whole and _can_be_cut(node):
            yield _piece(file, node)
            continue
        elif isinstance(node, ast.BoolOp) and len(node.values) > PIECE_DEPTH + 1 and not whole:
            yield _first_operands(file, node, len(node.values) - PIECE_DEPTH)
            below = list(node.values[-PIECE_DEPTH:])
        depth += len(below) if isinstance(node, ast.BoolOp) else 1 + isinstance(node, ast.stmt)
        whole = whole or type(node).__name__ in _KEPT_WHOLE
        pending += [(child, depth, whole) for child in below]


def _stand_in(file: SourceFile, piece: _Piece) -> tuple[type, str]:
    """The class of the node that stands for a piece, and its text."""
    blank = re.sub(".+", lambda line: " " * len(line[0]), file.text[piece.start : piece.end - 1])
    if isinstance(piece.node, ast.If) and file.text.startswith("elif", piece.start):
        return cst.Else, re.sub("^ {0,6}", "else:[", blank, count=1) + "]"
    kind = cst.List if isinstance(piece.node, ast.expr) else cst.SimpleStatementLine
    return kind, f"[{blank[1:]}]"


def _as_module(file: SourceFile, piece: _Piece, text: str) -> str:
    """A module of just the piece, which starts on line 2 and keeps its columns."""
    before = file.text[file.offset(piece.node.lineno, 0) : piece.start]
    if isinstance(piece.node, ast.expr):
        return f"(\n{' ' * len(before)}{text})\n"
    opening = "if 1:" if before else ""
    return f"{opening}\n{before}{re.sub('^elif', 'if  ', text)}\n"


def _one_line(text: str) -> str:
    """A statement without its comments and line breaks, cut to fit in a comment."""
    text = " ".join(_STRING_OR_COMMENT.sub(lambda m: m[1] or " ", text[:2000]).split())
    text = re.sub(r"(?<=[(\[]) | (?=[)\]])", "", text)
    return text if len(text) <= LABEL_WIDTH else text[: LABEL_WIDTH - 4] + " ..."


class Parsed:
    """One definition as libcst sees it, in `top`."""

    def __init__(self, file: SourceFile, node: Definition) -> None:
        self.file = file
        # Where each node is in its piece, and what to add to those line numbers.
        self.positions: dict[cst.CSTNode, tuple[CodeRange, int]] = {}
        self._pending: list[tuple[cst.CSTNode, _Piece]] = []  # stand-ins, and their pieces
        self.top, parsed = self._parse(_piece(file, node)), {}
        while self._pending:
            stand_in, piece = self._pending.pop()
            if isinstance(piece.node, ast.Constant):
                parsed[stand_in] = cst.SimpleString(repr(piece.node.value))
                self.positions[parsed[stand_in]] = self.positions[stand_in]
            else:
                parsed[stand_in] = self._parse(piece)
        if parsed:
            _replace_nodes(self.top, parsed)

    def _parse(self, piece: _Piece) -> Any:
        file, lines_above = self.file, piece.node.lineno - 2
        text, done, wanted = "", piece.start, {}
        for below in sorted(_pieces_below(file, piece.node), key=lambda below: below.start):
            kind, stand_in = _stand_in(file, below)
            text, done = text + file.text[done : below.start] + stand_in, below.end
            line = below.node.lineno
            wanted[kind, line - lines_above, below.start - file.offset(line, 0)] = below
        try:
            module = cst.parse_module(_as_module(file, piece, text + file.text[done : piece.end]))
        except cst.ParserSyntaxError as error:
            cause = f"libcst cannot parse line {error.raw_line + lines_above} of {file.name}"
            raise NoSource(cause, "Upgrade libcst, which may be older than this syntax.") from None
        found = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        for node, at in found.items():
            self.positions[node] = at, lines_above
            if wanted and (key := (type(node), at.start.line, at.start.column)) in wanted:
                self._pending.append((node, wanted[key]))
        first: Any = module.body[0]
        if isinstance(piece.node, ast.expr):
            return first.body[0].value
        return statements(first.body)[0] if piece.node.col_offset else first

    def span(self, part: cst.CSTNode, within: Span | None = None) -> Span:
        """The place of a statement, or of an expression `within` one."""
        at, lines_above = self.positions[part]
        line, file = at.start.line + lines_above, self.file
        statement = within.statement if within else self._label(part)
        end = at.end.line + lines_above, at.end.column + 1
        return Span(file.name, line, at.start.column + 1, file.lines[line - 1], statement, end)

    def _label(self, part: cst.CSTNode) -> str:
        """The text of a statement, or only of its header if it branches or loops."""
        shown = getattr(part, _HEADS[type(part)]) if type(part) in _HEADS else part
        (whole, above), (head, above_head) = self.positions[part], self.positions[shown]
        first, last = whole.start.line + above, head.end.line + above_head
        rows = self.file.lines[first - 1 : min(last, first + LABEL_LINES)]
        if last <= first + LABEL_LINES:
            rows[-1] = rows[-1][: head.end.column]
        rows[0] = rows[0][whole.start.column :]
        return _one_line("\n".join(rows))


def _replace_nodes(top: cst.CSTNode, new: dict[Any, Any]) -> None:
    """Change a tree in place, since libcst's own way would recurse."""
    pending = [top]
    while pending:
        node = pending.pop()
        for name in fields(type(node)):
            child = getattr(node, name)
            if type(child) in (list, tuple):
                object.__setattr__(node, name, [new.get(item, item) for item in child])
            elif isinstance(child, cst.CSTNode):
                object.__setattr__(node, name, new.get(child, child))
        pending += children(node)
