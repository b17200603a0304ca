"""The source and the generated code as rows of text, and which rows belong to a moment."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterable
from typing import NamedTuple

from s2s.emit.lines import Line
from s2s.emit.module import Module
from s2s.errors import Span
from s2s.frontend.source import READ, source_file
from s2s.teach.story import Moment

MAX_ROWS = 2_000


class Row(NamedTuple):
    file: str
    number: int  # 0 for the gap between two functions
    text: str


def source_rows(spans: Iterable[Span]) -> list[Row]:
    """The functions in which these spans lie, in the order of first mention."""
    shown: dict[tuple[str, int], list[Row]] = {}
    covered: set[tuple[str, int]] = set()
    for span in spans:
        if (span.file, span.line) not in covered:
            rows = shown[span.file, span.line] = _definition(span)
            covered.update(row[:2] for row in rows)
    gap = Row("", 0, "")
    return [row for rows in shown.values() for row in (gap, *rows)][1:MAX_ROWS]


def _definition(span: Span) -> list[Row]:
    file = source_file(span.file, READ.get(span.file) or "".join(linecache.getlines(span.file)))
    around = [
        node
        for nodes in file.definitions.values()
        for node in nodes
        if node.lineno <= span.line <= (node.end_lineno or 0)
    ]
    if not around:
        return [Row(span.file, span.line, span.text.strip())]
    node = min(around, key=lambda node: node.lineno)
    indent = 0 if isinstance(node, ast.Lambda) else node.col_offset
    numbers = range(node.lineno, (node.end_lineno or 0) + 1)
    return [
        Row(span.file, k, re.sub(rf"^\s{{0,{indent}}}", "", file.lines[k - 1])) for k in numbers
    ]


def generated_lines(module: Module) -> list[Line]:
    """The generated functions, without docstrings, imports and helpers."""
    lines = module.lines
    spanned = [k for k, line in enumerate(lines) if line.span] or [len(lines) - 1]
    starts = [k for k, line in enumerate(lines) if line.text.startswith(("def ", "class ", "@"))]
    first = max((k for k in starts if k <= spanned[0]), default=0)
    last = min((k for k in starts if k > spanned[-1]), default=len(lines) + 2)
    code = [line for line in lines[first : last - 2] if not line.text.lstrip().startswith('"""')]
    return code[:MAX_ROWS]


class Matcher:
    """Finds the generated lines that do what a moment shows."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.by_span: dict[int, list[int]] = {}
        for k, line in enumerate(lines):
            self.by_span.setdefault(id(line.span), []).append(k)
        titles = [line.text.strip() for line in lines]
        self.turn = titles.index("# Reverse sweep") if "# Reverse sweep" in titles else None

    def is_derived(self, k: int) -> bool:
        op = self.lines[k].op
        return bool(op and op.derived) or self.turn is not None and k > self.turn

    def assigns(self, k: int, name: str) -> bool:
        return bool(re.match(rf"\s*{re.escape(name)}(_\d+)?(\[.*\])? [-+]?= ", self.lines[k].text))

    def rows(self, moment: Moment) -> list[int]:
        own = self.by_span.get(id(moment.span), []) if moment.span else []
        found = [k for k in own if self.is_derived(k) == moment.derived]
        if not (moment.derived and moment.computes):
            return found
        named = [
            k for k in range(self.turn or 0, len(self.lines)) if self.assigns(k, moment.computes)
        ]
        matching = [k for k in named if k in found]
        return self.with_temporaries(matching, found) or found or named[-1:]

    def with_temporaries(self, rows: list[int], own: list[int]) -> list[int]:
        """The rows, and the lines just above each that work out its term."""
        found = set(rows)
        for k in reversed(own):
            op = self.lines[k].op
            if k + 1 in found and op and op.results and not op.result.keep:
                found.add(k)
        return sorted(found)
