"""A lesson as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.helpers.shadows import is_numeric, parts_of
from s2s.teach import notation
from s2s.teach.cost import advice, costs
from s2s.teach.lesson import Lesson
from s2s.teach.matrices import Matrix, matrices
from s2s.teach.paths import paths
from s2s.teach.story import chapters, conclusion, seed_name

MAX_COLUMN = 64  # a longer cell pushes its own row along, and not the whole column


def heading(lesson: Lesson) -> str:
    """The function and the point, as a call."""
    arguments = [f"{name}={_argument(value)}" for name, value in lesson.model.point.items()]
    return notation.printable(f"{lesson.model.request.name}({', '.join(arguments)})")


def _argument(value: Any) -> str:
    if is_numeric(value) and not isinstance(value, int) and np.isrealobj(value):
        short = np.size(value) <= notation.LISTED
        return notation.summary(value) if short else f"⟨shape {notation.shape(value)}⟩"
    if isinstance(value, int | complex | str | None):
        return notation.shortened(repr(value), 40)
    return "…" if parts_of(value) is not None else getattr(value, "__name__", type(value).__name__)


def legend(lesson: Lesson, walk: str) -> str:
    view = lesson.view
    source, result = lesson.tape.inputs[0], lesson.reverse[0].seed
    if walk == "forward":
        seed = seed_name(view, lesson.forward[0].seed)
        example = f"{view.d(result.node)} is short for d{view.name(result.node)}/d{seed}"
    else:
        example = f"{view.d(source)} is short for d{seed_name(view, result)}/d{view.name(source)}"
    return f"∂ is a one-step partial and d a total derivative: {example}."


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
        rows = [(m.statement, m.numbers, m.outcome) for m in chapter.moments]
        lines += ["", chapter.title, *_table(rows)]
    return [*lines, "", "Result", *(f"  {line}" for line in conclusion(lesson, walk))]


def _paths(lesson: Lesson) -> list[str]:
    lines = ["", "Paths"]
    for group in paths(lesson):
        rows = [(path.route, path.factors, f"= {path.value}") for path in group.listed]
        closing = [f"    {text}" for text in (group.omitted, group.total) if text]
        lines += [f"  {group.title}", *_table(rows, 4), *closing]
    return lines


def _cost(lesson: Lesson) -> list[str]:
    both = costs(lesson.view)
    rows = [
        (f"{cost.mode} mode", notation.count(cost.multiplications, "multiplication"), cost.detail)
        for cost in both
    ]
    return ["", "Cost", *_table(rows), f"  {advice(lesson.view, *both)}"]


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
    lines = [heading(lesson), legend(lesson, walk)]
    others = {"paths": _paths, "cost": _cost, "matrices": _matrices}
    for name in views:
        lines += _sweeps(lesson, walk) if name == "sweeps" else others[name](lesson)
    return "".join(f"{notation.printable(line)}\n" for line in lines)
