"""Places in the user's source, and the error that points at one."""

from __future__ import annotations

from typing import NamedTuple


class Span(NamedTuple):
    """Where an operation came from. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    text: str  # the whole source line
    statement: str = ""  # the enclosing statement on one line, or its header if it has a body


class CompileError(Exception):
    """s2s cannot give the right derivative, and says where and why."""


class UsageError(ValueError):
    """An option names something that does not exist, or makes no sense."""


def located(span: Span | None, cause: str, advice: str = "") -> str:
    """The text of a refusal: position, cause, the source line with a caret, and a way out."""
    lines = [cause]
    if span is not None:
        code = span.text.strip()
        offset = max(span.column - 1 - (len(span.text) - len(span.text.lstrip())), 0)
        start = max(offset - 60, 0) if len(code) > 160 else 0
        lines = [
            f"{span.file}:{span.line}:{span.column}: {cause}",
            f"    {code[start : start + 160]}",
            f"    {' ' * (offset - start)}^",
        ]
    return "\n".join([*lines, advice] if advice else lines)


def refusal(span: Span | None, cause: str, advice: str = "") -> CompileError:
    return CompileError(located(span, cause, advice))
