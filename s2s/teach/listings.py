"""The user's source as rows of text, and the part of them that a span covers."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterable
from typing import NamedTuple

from s2s.errors import Span
from s2s.frontend.source import READ, SourceFile, source_file

MAX_ROWS = 2_000


class Row(NamedTuple):
    file: str
    number: int  # 0 for the gap between two functions
    text: str
    indent: int = 0  # the characters that were taken from its start


def _file(span: Span) -> SourceFile:
    return source_file(span.file, READ.get(span.file) or "".join(linecache.getlines(span.file)))


def quoted(span: Span) -> str:
    """The source of an expression, on one line."""
    if span.end is None:
        return span.statement
    last, column = span.end
    rows = [span.text] if last == span.line else _file(span).lines[span.line - 1 : last]
    rows[-1] = rows[-1][: column - 1]
    rows[0] = rows[0][span.column - 1 :]
    return " ".join(row.strip() for row in rows)


class Listing:
    """The functions in which some spans lie, in the order of first mention."""

    def __init__(self, spans: Iterable[Span]) -> None:
        shown: list[list[Row]] = []
        covered: set[tuple[str, int]] = set()
        for span in spans:
            if (span.file, span.line) not in covered:
                shown.append(_definition(span))
                covered.update((row.file, row.number) for row in shown[-1])
        gap = Row("", 0, "")
        self.rows = [row for rows in shown for row in (gap, *rows)][1:MAX_ROWS]
        self.positions = {(row.file, row.number): k for k, row in enumerate(self.rows)}

    def marked(self, span: Span | None) -> list[tuple[int, int, int]]:
        """Each row that a span touches, with its characters. A compound statement has its head."""
        if span is None:
            return []
        compound = re.match(r"(if|elif|for|while|def)\b", span.text[span.column - 1 :])
        last, end = (span.line, None) if compound or not span.end else span.end
        found = []
        for number in range(span.line, last + 1):
            if (k := self.positions.get((span.file, number))) is not None:
                text, indent = self.rows[k].text, self.rows[k].indent
                start = span.column - 1 - indent if number == span.line else _indent(text)
                found.append((k, start, end - 1 - indent if end and number == last else len(text)))
        return found


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _definition(span: Span) -> list[Row]:
    file = _file(span)
    near = file.definitions_near(span.line)
    around = [node for node in near if node.lineno <= span.line <= (node.end_lineno or 0)]
    if not around:
        return [Row(span.file, span.line, span.text.lstrip(), _indent(span.text))]
    node = min(around, key=lambda node: node.lineno)
    margin = 0 if isinstance(node, ast.Lambda) else node.col_offset
    rows = []
    for number in range(node.lineno, (node.end_lineno or 0) + 1):
        indent = min(margin, _indent(file.lines[number - 1]))
        rows.append(Row(span.file, number, file.lines[number - 1][indent:], indent))
    return rows
