"""The derivative as a product of sparse Jacobians, one for each step.

The state between two steps is the values that are still needed. A step's Jacobian has one row of
partials, for the value that it makes, and a row of the identity for each value that it carries on.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from s2s.emit.expressions import SUM
from s2s.teach import notation
from s2s.teach.folding import Fold
from s2s.teach.lesson import Lesson
from s2s.teach.steps import Node
from s2s.teach.story import seed_name
from s2s.teach.view import Item, Link, View

FIRST, LAST = 8, 3  # the steps that are shown when there are more
MAX_COLUMNS = 7
ZERO = "·"


@dataclass
class Matrix:
    name: str
    caption: str
    columns: list[str]
    rows: list[tuple[str, list[str]]]  # each with its label; none if the steps are folded
    note: str = ""


def _label(view: View, item: Item) -> str:
    return view.name(item) if isinstance(item, Node) else "…"


def _entry(view: View, links: list[Link]) -> str:
    """The partial of a value in another, summed over the edges between them."""
    if not links or links[0].node is None:
        return "…" if links else ZERO
    node, edges = links[0].node, [link.edge for link in links]
    if len({node.parents[edge] for edge in edges}) > 1:  # several values in one fold
        return "…"
    formula = " + ".join(view.label(node, edge).at(SUM) for edge in edges)
    weights = [view.weight(node, edge) for edge in edges]
    if all(weight is not None for weight in weights) and not np.ndim(node.value):
        return " = ".join(dict.fromkeys([formula, notation.number(sum(weights))]))
    square = np.shape(node.value) == np.shape(node.parents[edges[0]].value)
    if square and weights[0] is not None:
        return "I" if formula == "1" else f"diag({formula})"
    return f"[{formula}]"


def _jacobian(view: View, name: str, node: Node, before: list[Item], after: list[Item]) -> Matrix:
    links, note = view.into(node), ""
    if len(before) > MAX_COLUMNS:
        note = f"It also carries {notation.count(len(after) - 1, 'value')} on unchanged."
        before, after = list(dict.fromkeys(link.source for link in links))[:MAX_COLUMNS], [node]
    rows = []
    for item in after:
        unit = "1" if isinstance(item, Node) and not np.ndim(item.value) else "I"
        if item is node:
            entries = [_entry(view, [k for k in links if k.source is old]) for old in before]
        else:
            entries = [unit if old is item else ZERO for old in before]
        rows.append((_label(view, item), entries))
    caption = f"{view.name(node)} = {view.definition(node)}"
    return Matrix(name, caption, [_label(view, item) for item in before], rows, note)


def matrices(lesson: Lesson) -> tuple[list[Matrix], Matrix]:
    """The Jacobian of each step in order, and their product."""
    view, found = lesson.view, list[tuple[int, int, Matrix]]()
    last_use = {link.source: view.items.index(link.target) for link in view.links}
    last_use |= {view.owner[node.index]: len(view.items) for node in view.outputs}
    inputs = len(lesson.tape.inputs)
    state = list(dict.fromkeys(view.owner[:inputs]))
    for position, item in list(enumerate(view.items))[len(state) :]:
        after = [old for old in (*state, item) if last_use.get(old, -1) > position]
        if isinstance(item, Fold):
            found.append((item.start - inputs + 1, item.stop - inputs, Matrix("", "", [], [])))
        else:
            k = item.index - inputs + 1
            found.append((k, k, _jacobian(view, _name(k), item, state, after)))
        state = after
    steps = len(lesson.tape.nodes) - inputs
    return _abridged(found), _product(lesson, steps)


def _name(k: int) -> str:
    return "J" + notation.subscript(k)


def _abridged(found: list[tuple[int, int, Matrix]]) -> list[Matrix]:
    """Each entry has the numbers of its first and last steps."""
    if len(found) > FIRST + LAST + 1:
        found[FIRST:-LAST] = [(found[FIRST][0], found[-LAST - 1][1], Matrix("", "", [], []))]
    for first, last, matrix in found:
        if not matrix.name:
            matrix.name = f"{_name(first)} … {_name(last)}"
            matrix.caption = f"{notation.count(last - first + 1, 'step')}, folded"
    return [matrix for _, _, matrix in found]


def _product(lesson: Lesson, steps: int) -> Matrix:
    view, inputs = lesson.view, lesson.tape.inputs[:MAX_COLUMNS]
    names = [_name(k) for k in (range(steps, 0, -1) if steps <= 6 else (steps, 2, 1))]
    names[1:1] = ["⋯"] * (steps > 6)
    rows = [
        (seed_name(view, sweep.seed), [notation.described(sweep.of(node)) for node in inputs])
        for sweep in lesson.reverse
    ]
    note = "Forward mode multiplies from the right, and reverse mode from the left."
    columns = [view.name(node) for node in inputs]
    return Matrix(" ".join(names) or "I", "the total derivative", columns, rows, note)
