"""What is said beside a step: where in the program it is, and why its partial is what it is."""

from __future__ import annotations

import bisect
import itertools
from operator import attrgetter
from typing import Any

import numpy as np

from s2s.teach import notation
from s2s.teach.choices import DECISION, TAKEN, Choice
from s2s.teach.general_steps import Mean
from s2s.teach.listings import quoted
from s2s.teach.scopes import Call, Decision, Scope, Trip, enclosing
from s2s.teach.steps import Node
from s2s.teach.view import View

MAX_SCOPES = 4  # that are named; a recursion may have hundreds
MAX_LOOK_BACK = 2_000  # decisions, in search of the one that led to a node
MAX_QUOTED = 60


def place(scope: Scope) -> str:
    """For example `trip 3 of 20, i = 2 › in damp(s=1.3, k=0.4)`."""
    inner = list(itertools.islice(enclosing(scope), MAX_SCOPES + 1))
    parts = [_trip(s) if isinstance(s, Trip) else _call(s) for s in inner[:MAX_SCOPES]]
    return notation.printable(" › ".join(["…"] * (len(inner) > MAX_SCOPES) + parts[::-1]))


def _trip(trip: Trip) -> str:
    loop = trip.loop
    if trip.number > loop.trips:
        return f"after {notation.count(loop.trips, 'trip')}"
    item = f", {loop.variable} = {notation.argument(trip.item)}" if loop.variable else ""
    return f"trip {trip.number:,} of {loop.trips:,}{item}"


def _call(call: Call) -> str:
    site, given = call.site, dict(zip(call.site.passed, call.args))
    texts = [
        f"{name}={notation.argument(given[k]) if k in given else '…'}"
        for k, name in enumerate(site.parameters)
        if k >= site.captured
    ]
    return f"in {site.name.strip('<>')}({', '.join(texts)})"


def compared(decision: Decision) -> str:
    """The comparisons of a condition in numbers, such as `1.3 > 1`."""
    return ", ".join(
        _comparison(left, comparison.symbol, right) for comparison, left, right in decision.compared
    )


def _comparison(left: Any, symbol: str, right: Any) -> str:
    """It has enough digits to tell the two sides apart."""
    for digits in (notation.DIGITS, 8, 17):
        texts = notation.number(left, digits), notation.number(right, digits)
        if texts[0] != texts[1] or left == right:
            break
    return f" {symbol} ".join(texts)


def condition(decision: Decision) -> str:
    """The condition as the source has it."""
    test = decision.test
    text = test.span.statement if test.kind in ("if", "while") else quoted(test.span)
    if test.kind == "expression" and (only := decision.only_comparison):
        text = f"if {quoted(only)}"
    return notation.shortened(notation.printable(text), MAX_QUOTED)


def reason(decision: Decision) -> str:
    """For example `s > 1.0 is True (1.3 > 1)`."""
    if decision.test.kind in ("max", "min"):
        return f"{compared(decision)} is {decision.taken}"
    only = decision.only_comparison
    text = notation.printable(quoted(only)) if only else "the condition"
    return f"{text} is {decision.taken}" + f" ({compared(decision)})" * bool(decision.compared)


def branch(view: View, node: Node) -> str:
    """Why the run came to this node, if it lies under a condition."""
    decisions, scopes = view.tape.decisions, {None, *enclosing(node.scope)}
    stop = bisect.bisect_right(decisions, node.index, key=attrgetter("before"))
    earlier = decisions[max(stop - MAX_LOOK_BACK, 0) : stop] if node.step.within else []
    for decision in reversed(earlier):
        if decision.test is node.step.within and decision.scope in scopes:
            return reason(decision)
    return ""


def choice(view: View, node: Node) -> str:
    """What a branch picked, and what that does to the gradient."""
    taken = view.slots(node)[TAKEN]
    stopped = [view.name(p) for (k, _), p in zip(node.positions, node.parents) if k != TAKEN]
    text = f"It takes {taken}, since {reason(node.args[DECISION])}."
    if stopped:
        names = " or ".join(dict.fromkeys(stopped))
        text += f" A small change in {names} does not change it, so no gradient goes that way."
    return text


def value(view: View, node: Node) -> str:
    if isinstance(node.step, Choice):
        return choice(view, node)
    return "" if node.step.definition(node).text else "An input."


def rule(view: View, node: Node, edge: int) -> str:
    """Where the term along an edge comes from."""
    line, partial = f"From {view.name(node)} = {view.definition(node)}", view.partial(node, edge)
    if isinstance(node.step, Mean) and node.step.is_plain(node):
        return f"{line}: each entry has the partial 1/N, and N = {node.step.count(node)}."
    if partial is None:
        return f"{line}: the transpose of the linear map {view.label(node, edge).text}."
    text, weight = f"{line}: {view.ratio(node, edge)} = {partial.text}.", view.weight(node, edge)
    if isinstance(node.step, Choice):
        return f"{text} {choice(view, node)}"
    zeros = 0 if weight is None else np.size(weight) - np.count_nonzero(weight)
    if zeros and np.ndim(weight):
        return f"{text} It is 0 in {zeros} of {np.size(weight)} entries, which pass no gradient."
    return text + " It is 0 here, so no gradient passes." * bool(zeros)
