"""The moments of a reverse sweep over one scene, in push style and in pull style."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.emit.expressions import SUM
from s2s.teach import notation, remarks
from s2s.teach.folding import Fold
from s2s.teach.lesson import Lesson
from s2s.teach.moments import Moment, Role, added, bundle, equals, folded, product, seed_name
from s2s.teach.notation import summary
from s2s.teach.scenes import Link, Scene, edge_key
from s2s.teach.steps import Node
from s2s.teach.sweeps import Flow, Sweep


class ReverseStory:
    def __init__(self, lesson: Lesson, scene: Scene, sweep: Sweep) -> None:
        self.lesson, self.view, self.scene, self.sweep = lesson, lesson.view, scene, sweep

    def moments(self, style: str) -> list[Moment]:
        found = [] if self.scene.part else [self.seeding()]
        for item in reversed(self.scene.items):
            if isinstance(item, Fold):
                found.append(folded(self.scene, item))
            if style == "push":
                found += self.pushes(self.scene.into(item))
            elif isinstance(item, Node) and item is not self.sweep.seed.node:
                found += self.pulls(item)
        return found

    def seeding(self) -> Moment:
        seed, name = self.sweep.seed, seed_name(self.view, self.sweep.seed)
        moment = Moment(Role.SEED, f"{self.view.prefix}{name} = 1", span=seed.node.step.span)
        moment.remark = f"The seed: d{name}/d{name} is 1."
        moment.item, moment.derivative = self.scene.owner(seed.node.index), seed.derivative
        return moment

    def flow(self, link: Link) -> Flow | None:
        """What passed along a link, if the sweep reached it.

        For the edges into a fold, that is what the adjoint gained while the fold was undone.
        """
        if link.node:
            return self.sweep.flows[link.node].get(link.edge)
        if not (isinstance(link.source, Node) and isinstance(link.target, Fold)):
            return None
        before = self.sweep.totals.get((link.target.stop.nodes, link.source))
        after = self.sweep.totals.get((link.target.start.nodes, link.source))
        return None if after is None else Flow(before, after - _or_zero(before), after)

    def terms(self, node: Node) -> dict[Link, Any]:
        """What each of the scene's links out of a node adds to its adjoint, in order."""
        flows = {link: self.flow(link) for link in self.scene.out_of(node)}
        return {link: flow.term for link, flow in flows.items() if flow}

    def on_entry(self, node: Node) -> Any:
        """A node's adjoint when the sweep enters the scene, or None if it has none yet."""
        return self.sweep.totals.get((self.scene.stop.nodes, node))

    # Push style

    def pushes(self, links: list[Link]) -> Iterator[Moment]:
        for link in links:
            if flow := self.flow(link):
                yield self.pushed(link, flow)

    def pushed(self, link: Link, flow: Flow) -> Moment:
        view, child = self.view, link.node
        parent = child.parents[link.edge] if child else link.source
        assert isinstance(parent, Node)
        moment = Moment(Role.PUSH, f"{view.d(parent)} += {bundle(link)}", summary(flow.term))
        moment.item, moment.links, moment.node = link.source, [link], child
        if child:
            moment.statement, moment.span = view.increment(child, link.edge), child.step.span
            arithmetic = product(view, link, self.sweep.of(child), flow.term)
            moment.numbers = equals(arithmetic, summary(flow.term))
            moment.remark = remarks.rule(view, child, link.edge)
        elif isinstance(link.target, Fold):
            moment.fold, moment.span = link.target, link.target.span
            moment.remark = f"All that {view.d(parent)} gains in {link.target.title}."
        if flow.before is not None and not np.ndim(flow.total):
            moment.sum = added([flow.before, flow.term])
        moment.outcome = equals(view.d(parent), moment.sum, notation.described(flow.total))
        moment.derivative = flow.total
        return moment

    # Pull style

    def exits(self, node: Node) -> dict[Link, Any]:
        """The terms from beyond the scene's end. The edges that no scene shows share one."""
        scene, total = self.scene, self.on_entry(node)
        if total is None or not scene.part:
            return {}
        later = [pair for pair in self.lesson.readers[node] if pair[0].index >= scene.stop.nodes]
        links = [Link(edge_key(child, edge), node, child, child, edge) for child, edge in later]
        terms = {link: flow.term for link in links if (flow := self.flow(link))}
        inside = sum(link.size for link in scene.out_of(node))
        if rest := int(self.lesson.tape.fan_out[node.index]) - inside - len(later):
            return {Link("", node, node, size=rest): total - sum(terms.values())} | terms
        return terms

    def pulls(self, node: Node) -> Iterator[Moment]:
        view, terms = self.view, self.exits(node) | self.terms(node)
        if not terms:
            return
        formulas, products = [], []
        for link, term in terms.items():
            child = link.node
            formulas.append(view.pulled(child, link.edge).at(SUM) if child else bundle(link))
            products.append(
                product(view, link, self.sweep.of(child), term) if child else summary(term)
            )
        name, total = view.d(node), self.sweep.of(node)
        moment = Moment(Role.PULL, f"{name} = {_joined(formulas)}", _joined(products))
        moment.sum = "" if np.ndim(total) or len(terms) == 1 else added(list(terms.values()))
        moment.outcome = equals(name, moment.sum, notation.described(total))
        moment.span, moment.item, moment.node = node.step.span, node, node
        moment.links, moment.derivative = list(terms), total
        moment.remark = f"One term for each edge out of {view.name(node)}."
        if len(terms) == 1 and moment.edges:
            moment.remark = remarks.rule(view, *moment.edges[0])
        yield moment


def _or_zero(derivative: Any) -> Any:
    return 0.0 if derivative is None else derivative


def _joined(terms: list[str]) -> str:
    return " + ".join(terms if len(terms) <= 8 else [*terms[:4], "…", *terms[-3:]])
