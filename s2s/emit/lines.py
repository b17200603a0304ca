"""Lines of output, each of which remembers where it came from."""

from __future__ import annotations

from typing import NamedTuple

from s2s.errors import Span
from s2s.ir.nodes import Op


class Line(NamedTuple):
    text: str
    span: Span | None = None
    op: Op | None = None


Lines = list[Line]


def indented(head: str, body: Lines, op: Op | None = None) -> Lines:
    if not any(line.text and not line.text.startswith("#") for line in body):
        body = [*body, Line("pass")]
    inner = [line._replace(text=f"    {line.text}") if line.text else line for line in body]
    return [Line(head, op.span if op else None, op), *inner]


def comment(text: str) -> Line:
    return Line("# " + "".join(c if c.isprintable() else " " for c in text))
