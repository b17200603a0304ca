"""A total derivative as a sum over paths, each the product of the partials along it."""

from __future__ import annotations

import decimal
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from s2s.emit.expressions import SUM, Code
from s2s.teach import notation
from s2s.teach.formulas import grouped, times
from s2s.teach.lesson import Lesson
from s2s.teach.moments import added, equals, seed_name
from s2s.teach.steps import Node
from s2s.teach.sweeps import Sweep
from s2s.teach.tape import Tape
from s2s.teach.view import View

MAX_PATHS, FIRST_PATHS = 6, 4  # from one input: if there are more, only the first are listed
MAX_INPUTS = 8
MAX_EDGES = 20_000  # a longer path is counted, but not listed
MAX_WRITTEN = 7  # edges of one path

Path = list[tuple[Node, int]]  # each node after the input, with the edge that leads to it


@dataclass
class Listed:
    route: str  # x → a → b → z
    factors: str  # cos(x) * (1 / y) * 1
    number: Any
    edges: Path
    product: Code | None  # cos(x) / y, if it is short and made of partials

    @property
    def value(self) -> str:
        return notation.described(self.number)


@dataclass
class Paths:
    """From one input to one output."""

    title: str
    listed: list[Listed]
    omitted: str
    total: str


def count_paths(tape: Tape, output: Node) -> list[Any]:
    """For each node, the paths from it to the output. A count is exact up to 40 digits."""
    counts: list[Any] = [0] * len(tape.nodes)
    counts[output.index] = decimal.Decimal(1)
    with decimal.localcontext(prec=40, Emax=decimal.MAX_EMAX):
        for parent, child in zip(*map(reversed, tape.edge_lists)):
            known = counts[parent]
            counts[parent] = known + counts[child] if known else counts[child]
    return counts


def paths(lesson: Lesson) -> list[Paths]:
    view, found = lesson.view, []
    for sweep in lesson.reverse:
        counts = count_paths(lesson.tape, sweep.seed.node)
        children, seed = _children(view, counts), sweep.seed.derivative
        known: dict[tuple[Node, int, int], Any] = {}
        for source in lesson.tape.inputs[:MAX_INPUTS]:
            limit = MAX_PATHS if counts[source.index] <= MAX_PATHS else FIRST_PATHS
            first = itertools.islice(_walk(source, sweep.seed.node, children), limit)
            listed = [_listed(view, source, path, _product(path, seed, known)) for path in first]
            found.append(_summed(view, sweep, source, listed[::-1], counts[source.index]))
    return found


def first_path(lesson: Lesson, source: Node, output: Node) -> Path:
    """Any one path, or none if they are all too long to list."""
    children = _children(lesson.view, count_paths(lesson.tape, output))
    return next(_walk(source, output, children), [])


def _children(view: View, counts: list[Any]) -> dict[Node, Path]:
    """The edges out of each node that lead to the output, latest first, near the tape's end."""
    found: dict[Node, Path] = {}
    for node in reversed(view.tape.nodes[-MAX_EDGES:]):
        for edge, parent in enumerate(node.parents if counts[node.index] else ()):
            found.setdefault(parent, []).append((node, edge))
    return found


def _walk(source: Node, output: Node, children: dict[Node, Path]) -> Iterator[Path]:
    if source is output:
        yield []
    path: Path = []
    stack = [iter(children.get(source, ()))]
    while stack:
        step = next(stack[-1], None)
        if step is None:
            stack.pop()
            del path[-1:]
        elif step[0] is output:
            yield [*path, step]
        else:
            path.append(step)
            stack.append(iter(children[step[0]]))


def _product(path: Path, seed: Any, known: dict[tuple[Node, int, int], Any]) -> Any:
    """The seed, pulled back along a path. Paths that end alike share the work through `known`."""
    value = seed
    for node, edge in reversed(path):
        key = node, edge, id(value)
        if key not in known:
            known[key] = node.step.pull(node, edge, value)
        value = known[key]
    return value


def _listed(view: View, source: Node, path: Path, value: Any) -> Listed:
    long = len(path) > MAX_WRITTEN
    written = [*path[:2], *path[-4:]] if long else path
    names = [view.name(node) for node, _ in written]
    partials = [view.partial(*step) for step in written]
    factors = [grouped(p) if p else f"[{view.label(*s).text}]" for p, s in zip(partials, written)]
    if long:
        names.insert(2, f"… {len(path) - len(written):,} more …")
        factors.insert(2, "…")
    whole = not long and None not in partials
    product = reduce(times, filter(None, partials), Code("1")) if whole else None
    route = " → ".join([view.name(source), *names])
    return Listed(route, " * ".join(factors) or "1", value, path, product)


def _summed(view: View, sweep: Sweep, source: Node, listed: list[Listed], number: Any) -> Paths:
    name, output = view.name(source), seed_name(view, sweep.seed)
    parts = [f"d{output}/d{name}"]
    products = [path.product.at(SUM) for path in listed if path.product]
    if products and len(products) == number:
        parts.append(" + ".join(products))
    if 1 < len(listed) == number and not np.ndim(source.value):
        parts.append(added([path.number for path in listed]))
    parts.append(notation.described(sweep.of(source), 6))
    rest = number - len(listed) if number < 10**24 else number
    omitted = f"{notation.count(rest, 'more path' if listed else 'long path')}, not listed"
    title = f"{notation.count(number, 'path')} from {name} to {output}"
    return Paths(title, listed, omitted if rest else "", equals(*parts))
