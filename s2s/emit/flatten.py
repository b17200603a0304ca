"""Replaces nesting with flags, where a function would pass Python's 100 levels of indentation.

if a:                       taken1 = False
    x = 1                   if a:
else:              ->           x = 1
    b = test()              else:
    if b: ...                   taken1 = True
                            if taken1:
                                b = test()
                                if b: ...
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from s2s.emit.lines import Line, Lines, indented
from s2s.ir.recursion import deep

MAX_LEVELS = 90
KEPT_LEVELS = 30  # the innermost, which stay nested


@dataclass
class _Clause:
    head: Line
    body: list[list[_Clause]] = field(default_factory=list)  # statements, each a list of clauses
    height: int = 1  # the levels of indentation that it spans


def _level(line: Line) -> int:
    return (len(line.text) - len(line.text.lstrip())) // 4


def _parse(lines: Lines) -> list[list[_Clause]]:
    open_clauses = [_Clause(Line(""))]
    for line in lines:
        if line.text:
            del open_clauses[_level(line) + 1 :]
            clause, body = _Clause(line._replace(text=line.text.lstrip())), open_clauses[-1].body
            if not clause.head.text.startswith(("elif ", "else:", "except ")):
                body.append([])
            body[-1].append(clause)
            open_clauses.append(clause)
            for height, around in enumerate(reversed(open_clauses), 1):
                around.height = max(around.height, height)
    return open_clauses[0].body


@deep
def _write(body: list[list[_Clause]], guard: str | None, new_flag: Callable[[], str]) -> Lines:
    """The statements, to be run only if `guard` holds."""
    lines: Lines = []
    guarded: Lines = []

    def flush() -> None:
        lines.extend(indented(f"if {guard}:", guarded) if guard and guarded else guarded)
        guarded.clear()

    for statement in body:
        lifted = []
        for clause in statement:
            if statement[0].head.text.startswith("if ") and clause.height > KEPT_LEVELS:
                flag = new_flag()
                lines.append(Line(f"{flag} = False"))
                lifted.append((clause.body, flag))
                inner = [Line(f"{flag} = True")]
            else:
                inner = _write(clause.body, None, new_flag)
            guarded += [clause.head, *indented("", inner)[1:]] if inner else [clause.head]
        for inner_body, flag in lifted:
            flush()
            lines += _write(inner_body, flag, new_flag)
    flush()
    return lines


def flatten(lines: Lines, new_flag: Callable[[], str]) -> Lines:
    """`new_flag` gives a name that nothing else uses."""
    if all(_level(line) < MAX_LEVELS for line in lines):
        return lines
    return _write(_parse(lines), None, new_flag)
