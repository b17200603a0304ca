"""A lesson as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.teach import notation, remarks
from s2s.teach.cost import advice, costs
from s2s.teach.glossary import explained
from s2s.teach.lesson import Lesson
from s2s.teach.matrices import Matrix, matrices
from s2s.teach.moments import Moment, seed_name
from s2s.teach.paths import paths
from s2s.teach.results import conclusion
from s2s.teach.story import chapters, legend

MAX_COLUMN = 64  # a longer cell pushes its own row along, and not the whole column
MAX_SIDE = 10  # of a matrix that is written out


def heading(lesson: Lesson) -> str:
    """The function and the point, as a call."""
    arguments = [f"{name}={notation.argument(value)}" for name, value in lesson.model.point.items()]
    return notation.printable(f"{lesson.model.request.name}({', '.join(arguments)})")


def _legend(lesson: Lesson, walk: str) -> str:
    sweep = lesson.forward[0] if walk == "forward" else lesson.reverse[0]
    several = len(lesson.forward if walk == "forward" else lesson.reverse) > 1
    when = f"in the sweep for {seed_name(lesson.view, sweep.seed)}, " * several
    return f"∂ is a one-step partial and d a total derivative: {when}{legend(lesson, walk, sweep)}."


def _table(rows: Sequence[Sequence[str]], indent: int = 2) -> list[str]:
    full = [row for row in rows if any(row[1:])] or rows
    widths = [
        max((len(cell) for cell in column if len(cell) <= MAX_COLUMN), default=0)
        for column in zip(*full)
    ]
    lines = ["   ".join(map(str.ljust, row, widths)) for row in rows]
    return [(" " * indent + line).rstrip() for line in lines]


def _sweeps(lesson: Lesson, walk: str) -> list[str]:
    lines = []
    for chapter in chapters(lesson, walk):
        lines += ["", chapter.title, *_moments(chapter.moments, lesson.model.request.name)]
    results, notes = conclusion(lesson, walk)
    lines += ["", "Result"]
    for result, line in zip(results, _table([(result.text, result.check) for result in results])):
        lines += [line, *_entries(result.value)]
    return [*lines, *(f"  {note}" for note in notes)]


def _moments(moments: list[Moment], name: str) -> list[str]:
    """A row for each, under a note wherever the trip or the call changes."""
    lines, place = [], ""
    for moment, row in zip(moments, _table([(m.statement, m.numbers, m.outcome) for m in moments])):
        if (moment.node or moment.decision) and (new := remarks.place(moment.scope)) != place:
            place = new
            lines.append(f"  # {place or f'in {name}'}")
        lines.append(row)
    return lines


def _entries(value: Any) -> list[str]:
    """A small matrix or vector in full, if its summary is only a range."""
    if np.size(value) <= notation.LISTED or np.ndim(value) > 2 or max(np.shape(value)) > MAX_SIDE:
        return []
    rows = [[notation.number(x) for x in row] for row in np.atleast_2d(value)]
    width = max(len(cell) for row in rows for cell in row)
    return [f"      {'  '.join(cell.rjust(width) for cell in row)}" for row in rows]


def _paths(lesson: Lesson) -> list[str]:
    lines = ["", "Paths"]
    for group in paths(lesson):
        rows = [(path.route, path.factors, f"= {path.value}") for path in group.listed]
        closing = [f"    {text}" for text in (group.omitted, group.total) if text]
        lines += [f"  {group.title}", *_table(rows, 4), *closing]
    return lines


def _cost(lesson: Lesson) -> list[str]:
    both = costs(lesson)
    rows = [
        (f"{cost.mode} mode", notation.count(cost.multiplications, "multiplication"), cost.detail)
        for cost in both
    ]
    return ["", "Cost", *_table(rows), f"  {advice(lesson, *both)}"]


def _matrix(matrix: Matrix) -> list[str]:
    rows = [(label, "│", *entries, "│") for label, entries in matrix.rows]
    table = _table([("", "", *matrix.columns, ""), *rows], 4) if rows else []
    return [
        f"  {matrix.name}:  {matrix.caption}",
        *table,
        *[f"  {matrix.note}"] * bool(matrix.note),
    ]


def _matrices(lesson: Lesson) -> list[str]:
    factors, product = matrices(lesson)
    return ["", "Matrices", *(line for matrix in (*factors, product) for line in _matrix(matrix))]


def text(lesson: Lesson, walk: str, views: Sequence[str]) -> str:
    """`views` are some of `options.VIEWS`."""
    lines = [heading(lesson), _legend(lesson, walk)]
    others = {"paths": _paths, "cost": _cost, "matrices": _matrices}
    for name in views:
        lines += _sweeps(lesson, walk) if name == "sweeps" else others[name](lesson)
    if meanings := explained("\n".join(lines)):
        lines += ["", "Notation", *(f"  {meaning}" for meaning in meanings)]
    return "".join(f"{notation.printable(line)}\n" for line in lines)
