"""The sweeps as a list of moments, which the terminal prints and the page steps through."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from s2s.emit.expressions import SUM
from s2s.errors import Span
from s2s.teach import notation
from s2s.teach.folding import Fold
from s2s.teach.lesson import Lesson
from s2s.teach.notation import factor, summary
from s2s.teach.steps import Node
from s2s.teach.sweeps import Seed, Sweep
from s2s.teach.view import Item, Link, View

MAX_DECISIONS = 3  # between one node and the next
MAX_TERMS = 6


@dataclass
class Moment:
    """One line of the explanation, and what the page highlights while it shows that line."""

    statement: str  # dx += da * cos(x)
    numbers: str = ""  # 0.5 * 0.54 = 0.27
    outcome: str = ""  # dx = 1 + 0.27 = 1.27
    remark: str = ""
    span: Span | None = None
    item: Item | None = None
    links: list[Link] = field(default_factory=list)
    computes: str = ""  # the variable that the generated code assigns here
    derived: bool = False  # it belongs to the derivative, and not to the function
    value: bool = False  # the item has its value from now on
    derivative: Any = None  # the item's derivative from now on
    sum: str = ""  # that derivative, as the sum of its terms so far


@dataclass
class Chapter:
    title: str
    moments: list[Moment]


def seed_name(view: View, seed: Seed) -> str:
    return view.name(seed.node) + f"[{', '.join(map(str, seed.element))}]" * bool(seed.element)


def chapters(lesson: Lesson, walk: str) -> list[Chapter]:
    view = lesson.view
    if walk == "forward":
        return [
            Chapter(f"Forward sweep for {seed_name(view, sweep.seed)}", list(_pairs(view, sweep)))
            for sweep in lesson.forward
        ]
    found = [Chapter("Forward sweep", list(_values(view)))]
    for sweep in lesson.reverse:
        several = len(view.outputs) > 1 or sweep.seed.element
        title = "Reverse sweep" + f" for {seed_name(view, sweep.seed)}" * bool(several)
        steps = _pushes(view, sweep) if walk == "push" else _pulls(view, sweep)
        moments = [replace(moment, derived=True) for moment in (_seeding(view, sweep), *steps)]
        found.append(Chapter(f"{title} ({walk})", moments))
    return found


def _decisions(view: View, index: int) -> Iterator[Moment]:
    """The last few branches that were taken just before the node with this index."""
    decisions = view.tape.decisions
    stop = bisect.bisect_right(decisions, index, key=lambda decision: decision.before)
    for decision in decisions[max(stop - MAX_DECISIONS, 0) : stop]:
        if decision.before == index:
            statement = notation.printable(decision.span.statement)
            remark = "The derivative is that of the path taken."
            yield Moment(statement, str(decision.taken), remark=remark, span=decision.span)


def _folded(view: View, fold: Fold) -> Moment:
    statement = f"… {fold.title}, {fold.steps} …"
    return Moment(statement, span=fold.span, item=fold, links=view.into(fold), value=True)


def _computed(view: View, node: Node) -> Moment:
    name, definition = view.name(node), view.definition(node)
    moment = Moment(f"{name} = {definition}", span=node.step.span, item=node, value=True)
    moment.links, moment.computes = view.into(node), node.step.name
    moment.outcome = f"{name} = {notation.described(node.value)}"
    if not definition:
        moment.statement, moment.remark = f"input {name}", "An input."
    elif not any(np.ndim(parent.value) for parent in (node, *node.parents)):
        moment.numbers = view.definition(node, numeric=True)
    return moment


def _values(view: View) -> Iterator[Moment]:
    for item in view.items:
        if isinstance(item, Fold):
            yield _folded(view, item)
        else:
            yield from _decisions(view, item.index)
            yield _computed(view, item)
    yield from _decisions(view, len(view.tape.nodes))


def _seeding(view: View, sweep: Sweep) -> Moment:
    node, name = sweep.seed.node, seed_name(view, sweep.seed)
    remark = f"The seed: d{name}/d{name} is 1."
    moment = Moment(f"{view.prefix}{name} = 1", remark=remark, span=node.step.span)
    moment.item, moment.derivative = view.owner[node.index], sweep.seed.derivative
    moment.computes = view.prefix + node.step.name
    return moment


def _arithmetic(view: View, link: Link, derivative: Any, term: Any) -> str:
    """The numbers of one product, or just its value where there are arrays."""
    assert link.node is not None
    weight = view.weight(link.node, link.edge)
    if weight is None or np.ndim(derivative) or np.ndim(weight) or np.ndim(term):
        return summary(term)
    return f"{summary(derivative)} * {factor(weight)}"


def _added(terms: list[Any]) -> str:
    """A sum, of which only the ends are written if it is long."""
    texts = [summary(terms[0]), *map(factor, terms[1:])]
    return " + ".join(texts if len(texts) <= MAX_TERMS else [*texts[:2], "…", *texts[-2:]])


def _equals(*texts: str) -> str:
    return " = ".join(dict.fromkeys(texts))


def _terms(view: View, sweep: Sweep, node: Node) -> dict[Link, Any]:
    """What each link out of a node adds to its adjoint, in order.

    The sweep keeps no numbers for the edges in a fold. Their sum is what the adjoint gained between
    the edges that are shown.
    """
    terms: dict[Link, Any] = {}
    total, folded = 0.0, None
    for link in view.out_of(node):
        flow = sweep.flows[link.node].get(link.edge) if link.node else None
        if link.node is None:
            folded = folded or link
            terms[folded] = None
        elif flow:
            if folded:
                terms[folded], folded = flow.total - flow.term - total, None
            terms[link], total = flow
    if folded:
        terms[folded] = sweep.of(node) - total
    return terms


def _bundle(link: Link) -> str:
    return f"(sum over {notation.count(link.size, 'folded edge')})"


def _pushes(view: View, sweep: Sweep) -> Iterator[Moment]:
    terms = {node: _terms(view, sweep, node) for node in view.nodes}
    for item in reversed(view.items):
        if isinstance(item, Fold):
            yield _folded(view, item)
        for link in view.into(item):
            source = link.source
            if isinstance(source, Node) and link in terms[source]:
                yield _pushed(view, sweep, link, source, terms[source])
            elif link.node and (flow := sweep.flows[link.node].get(link.edge)):
                parent = link.node.parents[link.edge]
                moment = _pushed(view, sweep, link, parent, {link: flow.term})
                moment.outcome = f"{view.d(parent)} = {notation.described(flow.total)}"
                yield moment


def _pushed(view: View, sweep: Sweep, link: Link, parent: Node, terms: dict[Link, Any]) -> Moment:
    so_far = list(terms.values())[: list(terms).index(link) + 1]
    name, child, total = view.d(parent), link.node, sum(so_far)
    moment = Moment(f"{name} += {_bundle(link)}", summary(terms[link]), links=[link])
    moment.span = child.step.span if child else getattr(link.target, "span", None)
    if child:
        moment.statement = view.increment(child, link.edge)
        product = _arithmetic(view, link, sweep.of(child), terms[link])
        moment.numbers = _equals(product, summary(terms[link]))
        moment.remark = _rule(view, child, link.edge)
    moment.sum = "" if np.ndim(total) or len(so_far) == 1 else _added(so_far)
    moment.outcome = _equals(name, *filter(None, [moment.sum]), notation.described(total))
    moment.item, moment.derivative = link.source, total
    moment.computes = view.prefix + parent.step.name
    return moment


def _rule(view: View, node: Node, edge: int) -> str:
    line = f"{view.name(node)} = {view.definition(node)}"
    partial = view.partial(node, edge)
    if partial:
        return f"From {line}: {view.ratio(node, edge)} = {partial.text}."
    return f"From {line}: the transpose of the linear map {view.label(node, edge).text}."


def _pulls(view: View, sweep: Sweep) -> Iterator[Moment]:
    for item in reversed(view.items):
        if isinstance(item, Fold):
            yield _folded(view, item)
        elif item is not sweep.seed.node and (terms := _terms(view, sweep, item)):
            yield _pulled(view, sweep, item, terms)


def _pulled(view: View, sweep: Sweep, node: Node, terms: dict[Link, Any]) -> Moment:
    formulas, products = [], []
    for link, term in terms.items():
        child = link.node
        formulas.append(view.pulled(child, link.edge).at(SUM) if child else _bundle(link))
        products.append(_arithmetic(view, link, sweep.of(child), term) if child else summary(term))
    name, total = view.d(node), sweep.of(node)
    moment = Moment(f"{name} = {' + '.join(formulas)}", " + ".join(products), span=node.step.span)
    moment.sum = "" if np.ndim(total) or len(terms) == 1 else _added(list(terms.values()))
    moment.outcome = _equals(name, *filter(None, [moment.sum]), notation.described(total))
    moment.remark = f"One term for each edge out of {view.name(node)}."
    moment.item, moment.links, moment.derivative = node, list(terms), total
    moment.computes = view.prefix + node.step.name
    return moment


def _pairs(view: View, sweep: Sweep) -> Iterator[Moment]:
    """Each value, followed by its tangent."""
    for moment in _values(view):
        yield moment
        if isinstance(node := moment.item, Node):
            formula, numbers = _tangent(view, sweep, node)
            pair = f"{notation.described(node.value)}, {summary(sweep.of(node))}"
            outcome = f"({view.name(node)}, {view.d(node)}) = ({pair})"
            tangent = Moment(f"{view.d(node)} = {formula}", numbers, outcome, span=moment.span)
            tangent.remark = "One term for each edge in." if node.parents else "Part of the seed."
            tangent.item, tangent.links, tangent.derivative = node, moment.links, sweep.of(node)
            tangent.computes, tangent.derived = view.prefix + node.step.name, True
            yield tangent


def _tangent(view: View, sweep: Sweep, node: Node) -> tuple[str, str]:
    """The formula of a node's tangent, and the same in numbers."""
    formulas, products = [], []
    for link in view.into(node):
        if link.node is None:
            formulas.append(_bundle(link))
            products.append("…")
            continue
        tangent = sweep.of(node.parents[link.edge])
        formulas.append(view.pushed(node, link.edge).at(SUM))
        products.append(_arithmetic(view, link, tangent, node.step.push(node, link.edge, tangent)))
    return " + ".join(formulas) or summary(sweep.of(node)), " + ".join(products)


def conclusion(lesson: Lesson, walk: str) -> list[str]:
    """The result, and the total derivatives that the sweeps found."""
    view, found = lesson.view, []
    for node in view.outputs[:MAX_TERMS]:
        found.append(f"{view.name(node)} = {notation.described(node.value, 6)}")
    for sweep in lesson.forward if walk == "forward" else lesson.reverse:
        seed = seed_name(view, sweep.seed)
        for node in (view.outputs if walk == "forward" else lesson.tape.inputs)[: 2 * MAX_TERMS]:
            top, bottom = (view.name(node), seed) if walk == "forward" else (seed, view.name(node))
            found.append(f"d{top}/d{bottom} = {notation.described(sweep.of(node), 6)}")
    ends = lesson.tape.inputs if walk == "forward" else view.outputs
    left = sum(np.size(node.value) for node in ends)
    left -= len(lesson.forward if walk == "forward" else lesson.reverse)
    if left:
        found.append(f"The whole derivative takes {notation.count(left, 'more sweep')}.")
    elif walk != "forward" and len(lesson.reverse) == 1 < len(lesson.tape.inputs) <= MAX_TERMS:
        parts = [summary(lesson.reverse[0].of(node), 6) for node in lesson.tape.inputs]
        if not any(np.ndim(node.value) for node in lesson.tape.inputs):
            found.append(f"gradient = ({', '.join(parts)})")
    return found
