"""A total derivative as a sum over paths, each the product of the partials along it."""

from __future__ import annotations

import decimal
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from s2s.emit.expressions import SUM, Code
from s2s.teach import notation
from s2s.teach.formulas import grouped, times
from s2s.teach.lesson import Lesson
from s2s.teach.steps import Node
from s2s.teach.story import seed_name
from s2s.teach.sweeps import Sweep
from s2s.teach.view import View

MAX_PATHS = 5  # for each input
MAX_INPUTS = 8
MAX_EDGES = 20_000  # a longer path is counted, but not listed
MAX_WRITTEN = 7  # edges of one path

Path = list[tuple[Node, int]]  # each node after the input, with the edge that leads to it


@dataclass
class Listed:
    route: str  # x → a → b → z
    factors: str  # cos(x) * (1 / y) * 1
    value: str
    edges: Path
    product: Code | None  # cos(x) / y, if it is short and made of partials


@dataclass
class Paths:
    """From one input to one output."""

    title: str
    listed: list[Listed]
    omitted: str
    total: str


def count_paths(nodes: list[Node], output: Node) -> list[Any]:
    """For each node, the paths from it to the output. A count is exact up to 40 digits."""
    counts: list[Any] = [0] * len(nodes)
    counts[output.index] = decimal.Decimal(1)
    with decimal.localcontext(prec=40, Emax=decimal.MAX_EMAX):
        for node in reversed(nodes):
            if own := counts[node.index]:
                for parent in node.parents:
                    counts[parent.index] += own
    return counts


def paths(lesson: Lesson) -> list[Paths]:
    view, found = lesson.view, []
    for sweep in lesson.reverse:
        counts = count_paths(lesson.tape.nodes, sweep.seed.node)
        children = _children(view, counts)
        for source in lesson.tape.inputs[:MAX_INPUTS]:
            first = itertools.islice(_walk(source, sweep.seed.node, children), MAX_PATHS)
            listed = [_listed(view, sweep, source, path) for path in first][::-1]
            found.append(_summed(view, sweep, source, listed, counts[source.index]))
    return found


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


def _listed(view: View, sweep: Sweep, source: Node, path: Path) -> Listed:
    value = sweep.seed.derivative
    for node, edge in reversed(path):
        value = node.step.pull(node, edge, value)
    long = len(path) > MAX_WRITTEN
    written = [*path[:3], *path[-3:]] if long else path
    names = [view.name(node) for node, _ in written]
    partials = [view.partial(*step) for step in written]
    factors = [grouped(p) if p else f"[{view.label(*s).text}]" for p, s in zip(partials, written)]
    if long:
        names.insert(3, f"… {len(path) - len(written):,} more …")
        factors.insert(3, "…")
    whole = not long and None not in partials
    product = reduce(times, filter(None, partials), Code("1")) if whole else None
    route = " → ".join([view.name(source), *names])
    return Listed(route, " * ".join(factors) or "1", notation.described(value), path, product)


def _summed(view: View, sweep: Sweep, source: Node, listed: list[Listed], number: Any) -> Paths:
    name, output = view.name(source), seed_name(view, sweep.seed)
    parts = [f"d{output}/d{name}"]
    products = [path.product.at(SUM) for path in listed if path.product]
    if products and len(products) == number:
        parts.append(" + ".join(products))
    parts.append(notation.described(sweep.of(source), 6))
    rest = number - len(listed) if number < 10**24 else number
    omitted = f"{notation.count(rest, 'more path' if listed else 'long path')}, not listed"
    title = f"{notation.count(number, 'path')} from {name} to {output}"
    return Paths(title, listed, omitted if rest else "", " = ".join(dict.fromkeys(parts)))
