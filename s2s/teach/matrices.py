"""The derivative as a product of sparse Jacobians, one for each step.

The state between two steps is the values that are still needed. A step's Jacobian has one row of
partials, for the value that it makes, and a row of the identity for each value that it carries on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.expressions import SUM
from s2s.teach import notation
from s2s.teach.folding import Fold
from s2s.teach.lesson import Lesson
from s2s.teach.moments import seed_name
from s2s.teach.reverse_story import ReverseStory
from s2s.teach.scenes import Item, Link
from s2s.teach.steps import Node
from s2s.teach.view import View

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


class Factor(NamedTuple):
    """The Jacobian of one step, or of several that are folded."""

    first: int  # the numbers of its first and last steps
    last: int
    before: list[Item]  # the values that it takes, and those that it gives
    after: list[Item]
    node: Node | None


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


def _jacobian(lesson: Lesson, node: Node, factor: Factor) -> Matrix:
    view, links, note = lesson.view, lesson.whole.into(node), ""
    before, after = factor.before, factor.after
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
    return Matrix(_name(factor.first), caption, [_label(view, item) for item in before], rows, note)


def _factors(lesson: Lesson) -> list[Factor]:
    scene, inputs, found = lesson.whole, len(lesson.tape.inputs), []
    last_use = {link.source: scene.items.index(link.target) for link in scene.links}
    last_use |= {scene.owner(node.index): len(scene.items) for node in lesson.view.outputs}
    state = list(dict.fromkeys(map(scene.owner, range(inputs))))
    for position, item in list(enumerate(scene.items))[len(state) :]:
        after = [old for old in (*state, item) if last_use.get(old, -1) > position]
        if isinstance(item, Fold):
            numbers = item.start.nodes - inputs + 1, item.stop.nodes - inputs
            found.append(Factor(*numbers, state, after, None))
        else:
            found.append(Factor(k := item.index - inputs + 1, k, state, after, item))
        state = after
    if len(found) > FIRST + LAST + 1:
        first, last = found[FIRST], found[-LAST - 1]
        found[FIRST:-LAST] = [Factor(first.first, last.last, first.before, last.after, None)]
    return found


def matrices(lesson: Lesson) -> tuple[list[Matrix], Matrix]:
    """The Jacobian of each step in order, and their product."""
    found = [
        _jacobian(lesson, factor.node, factor) if factor.node else _folded(factor)
        for factor in _factors(lesson)
    ]
    return found, _product(lesson, len(lesson.tape.nodes) - len(lesson.tape.inputs))


def _name(k: int) -> str:
    return "J" + notation.subscript(k)


def _names(first: int, last: int) -> str:
    """The name of a product of Jacobians, of which the latest stands on the left."""
    if last - first < 6:
        return " ".join(map(_name, range(last, first - 1, -1)))
    return f"{_name(last)} ⋯ {_name(first + 1)} {_name(first)}"


def _folded(factor: Factor) -> Matrix:
    steps = notation.count(factor.last - factor.first + 1, "step")
    return Matrix(f"{_name(factor.last)} ⋯ {_name(factor.first)}", f"{steps}, folded", [], [])


def partial_products(lesson: Lesson, mode: str) -> list[Matrix]:
    """The product of one Jacobian, of two, and so on, from the end at which a mode starts.

    The sweeps have the entries already. From the right they are tangents, and from the left they
    are the adjoints as they stand at that point of the reverse sweep.
    """
    view, factors, found = lesson.view, _factors(lesson), []
    if mode == "forward":
        seeds = [seed_name(view, sweep.seed) for sweep in lesson.forward]
        for factor in factors:
            rows = [
                (_label(view, item), [_shown(item, sweep.of) for sweep in lesson.forward])
                for item in factor.after[-MAX_COLUMNS:]
            ]
            found.append(Matrix(_names(1, factor.last), "tangents", seeds, rows))
        return found
    for factor in reversed(factors):
        items, cut = factor.before[-MAX_COLUMNS:], factor.first - 1 + len(lesson.tape.inputs)
        rows = []
        for sweep in lesson.reverse:
            so_far = partial(_adjoint_at, ReverseStory(lesson, lesson.whole, sweep), cut)
            rows.append((seed_name(view, sweep.seed), [_shown(item, so_far) for item in items]))
        columns = [_label(view, item) for item in items]
        found.append(Matrix(_names(factor.first, factors[-1].last), "adjoints", columns, rows))
    return found


def _shown(item: Item, derivative: Callable[[Node], Any]) -> str:
    return notation.described(derivative(item)) if isinstance(item, Node) else "…"


def _adjoint_at(story: ReverseStory, cut: int, node: Node) -> Any:
    """A node's adjoint, once the sweep has undone every node from the index `cut` on."""
    total = story.on_entry(node)
    for link in story.scene.out_of(node):
        index = link.target.index if isinstance(link.target, Node) else link.target.start.nodes
        if index >= cut and (flow := story.flow(link)):
            total = flow.total
    return np.zeros(np.shape(node.prototype))[()] if total is None else total


def _product(lesson: Lesson, steps: int) -> Matrix:
    view, inputs = lesson.view, lesson.tape.inputs[:MAX_COLUMNS]
    rows = [
        (seed_name(view, sweep.seed), [notation.described(sweep.of(node)) for node in inputs])
        for sweep in lesson.reverse
    ]
    note = "Forward mode multiplies from the right, and reverse mode from the left."
    columns = [view.name(node) for node in inputs]
    return Matrix(_names(1, steps) or "I", "the total derivative", columns, rows, note)
