"""The sweeps as a list of moments, which the terminal prints and the page steps through."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from s2s.emit.expressions import SUM
from s2s.teach import notation, remarks
from s2s.teach.choices import Choice
from s2s.teach.folding import Fold
from s2s.teach.lesson import Lesson
from s2s.teach.moments import Moment, Role, bundle, folded, product, seed_name
from s2s.teach.notation import summary
from s2s.teach.reverse_story import ReverseStory
from s2s.teach.scenes import Scene
from s2s.teach.scopes import Decision
from s2s.teach.steps import Node
from s2s.teach.sweeps import Sweep
from s2s.teach.view import View

MAX_DECISIONS = 6  # in a row, with no node between them


@dataclass
class Chapter:
    title: str
    moments: list[Moment]
    sweep: Sweep  # whose derivatives it finds, or which the values are for
    backwards: bool = False


def chapters(lesson: Lesson, walk: str, scene: Scene | None = None) -> list[Chapter]:
    """Every scene has the same chapters, each with its own share of the moments."""
    view, scene = lesson.view, scene or lesson.whole
    values = list(_values(view, scene))
    if walk == "forward":
        return [
            Chapter(
                f"Forward sweep for {seed_name(view, sweep.seed)}",
                list(_with_tangents(view, sweep, values)),
                sweep,
            )
            for sweep in lesson.forward
        ]
    found = [Chapter("Forward sweep", values, lesson.reverse[0])]
    for sweep in lesson.reverse:
        several = len(view.outputs) > 1 or sweep.seed.element
        title = "Reverse sweep" + f" for {seed_name(view, sweep.seed)}" * bool(several)
        moments = ReverseStory(lesson, scene, sweep).moments(walk)
        found.append(Chapter(f"{title} ({walk})", moments, sweep, backwards=True))
    return found


def legend(lesson: Lesson, walk: str, sweep: Sweep) -> str:
    """What `dx` means in a sweep."""
    view, seed = lesson.view, seed_name(lesson.view, sweep.seed)
    if walk == "forward":
        output = view.outputs[0]
        return f"{view.d(output)} is short for d{view.name(output)}/d{seed}"
    source = lesson.tape.inputs[0]
    return f"{view.d(source)} is short for d{seed}/d{view.name(source)}"


def _values(view: View, scene: Scene) -> Iterator[Moment]:
    decisions: list[Decision] = []
    for event in scene.events():
        if isinstance(event, Decision):
            decisions += [event] * (event.test.kind not in ("max", "min"))  # those make a node
            continue
        yield from _decided(decisions)
        decisions.clear()
        yield folded(scene, event) if isinstance(event, Fold) else _computed(view, scene, event)
    yield from _decided(decisions)


def _decided(decisions: list[Decision]) -> Iterator[Moment]:
    for k, decision in enumerate(decisions[-MAX_DECISIONS:]):
        texts = remarks.condition(decision), remarks.compared(decision), str(decision.taken)
        moment = Moment(Role.DECISION, *texts, span=decision.test.span, decision=decision)
        moment.remark = "The derivative is that of the path taken."
        if k == 0 and len(decisions) > MAX_DECISIONS:
            skipped = notation.count(len(decisions) - MAX_DECISIONS, "earlier test")
            moment.remark += f" Not shown: {skipped}, with nothing differentiated between them."
        yield moment


def _computed(view: View, scene: Scene, node: Node) -> Moment:
    name, definition = view.name(node), view.definition(node)
    statement = f"{name} = {definition}" if definition else f"input {name}"
    moment = Moment(Role.VALUE, statement, span=node.step.span, item=node, node=node)
    moment.links, moment.remark = scene.into(node), remarks.value(view, node)
    moment.outcome = f"{name} = {notation.described(node.value)}"
    scalar = not any(np.ndim(other.prototype) for other in (node, *node.parents))
    if definition and scalar and not (isinstance(node.step, Choice) and "(" not in definition):
        moment.numbers = view.definition(node, numeric=True)
    return moment


def _with_tangents(view: View, sweep: Sweep, values: list[Moment]) -> Iterator[Moment]:
    """Each value, followed by its tangent."""
    for moment in values:
        yield moment
        if node := moment.node:
            formula, numbers = _tangent(view, sweep, node, moment)
            pair = f"{notation.described(node.value)}, {summary(sweep.of(node))}"
            outcome = f"({view.name(node)}, {view.d(node)}) = ({pair})"
            tangent = Moment(Role.TANGENT, f"{view.d(node)} = {formula}", numbers, outcome)
            tangent.remark = "One term for each edge in." if node.parents else "Part of the seed."
            tangent.span, tangent.item, tangent.node = moment.span, node, node
            tangent.links, tangent.derivative = moment.links, sweep.of(node)
            yield tangent


def _tangent(view: View, sweep: Sweep, node: Node, value: Moment) -> tuple[str, str]:
    """The formula of a node's tangent, and the same in numbers."""
    formulas, products = [], []
    for link in value.links:
        if link.node is None:
            formulas.append(bundle(link))
            products.append("…")
            continue
        tangent = sweep.of(node.parents[link.edge])
        formulas.append(view.pushed(node, link.edge).at(SUM))
        products.append(product(view, link, tangent, node.step.push(node, link.edge, tangent)))
    return " + ".join(formulas) or summary(sweep.of(node)), " + ".join(products)
