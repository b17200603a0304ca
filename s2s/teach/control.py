"""Records the path of a run: its trips, calls and decisions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.errors import Span
from s2s.teach.choices import DECISION, PASSED_OVER, TAKEN, Choice
from s2s.teach.recorder import MAX_NODES, Recorder, too_large
from s2s.teach.scopes import Call, CallSite, Comparison, Decision, Loop, Scope, Test, Trip


class Control:
    """Most methods make the function that one place in the program calls."""

    def __init__(self, recorder: Recorder, whole_as_float: bool) -> None:
        """A node is known by its value's identity, and Python shares the small integers. So the
        0 of `max(x, 0)` gets a node only if `whole_as_float` lets it become 0.0."""
        self.recorder, self.tape = recorder, recorder.tape
        self.whole_as_float, self.converted = whole_as_float, False

    def current(self) -> Scope:
        return self.recorder.scope

    def latest_decision(self) -> Decision:
        return self.tape.decisions[-1]

    def unwind(self, outer: Scope) -> None:
        """Leave every trip and call inside this scope. An exception may leave several at once."""
        scope = self.recorder.scope
        while scope is not outer and scope is not None:
            if isinstance(scope, Trip) and not scope.loop.ended:
                scope.loop.marks.append(self.tape.end)
            scope = scope.outer
        self.recorder.scope = outer

    def enter_loop(self, span: Span | None, variable: str) -> Loop:
        self.tape.loops.append(Loop(span, variable, self.recorder.scope))
        return self.tape.loops[-1]

    def trips(self) -> Callable[..., None]:
        recorder, nodes = self.recorder, self.tape.nodes
        decisions, loops = self.tape.decisions, self.tape.loops

        def begin(loop: Loop, item: Any = None) -> None:
            loop.marks.append((len(nodes), len(decisions), len(loops)))
            recorder.scope = trip = Trip(loop.outer, loop, len(loop.marks), item)
            if trip.number > MAX_NODES:
                raise too_large(loop.span)

        return begin

    def leave(self, scope: Loop | Call) -> None:
        self.unwind(scope.outer)

    def calls(self, site: CallSite) -> Callable[..., Call]:
        recorder = self.recorder

        def enter(*args: Any) -> Call:
            recorder.scope = call = Call(recorder.scope, site, args)
            return call

        def enter_with_arrays(*args: Any) -> Call:
            return enter(*map(_kept, args))

        return enter_with_arrays if site.arrays else enter

    def comparisons(self, test: Test, comparison: Comparison) -> Callable[..., None]:
        pending = test.compared
        return lambda left, right: pending.append((comparison, left, right))

    def decisions(self, test: Test) -> Callable[..., None]:
        recorder, nodes, decisions = self.recorder, self.tape.nodes, self.tape.decisions
        pending, ends_loop = test.compared, test.kind == "while"

        def decide(condition: Any) -> None:
            scope = recorder.scope
            decision = Decision(len(nodes), test, bool(condition), tuple(pending), scope)
            decisions.append(decision)
            pending.clear()
            if ends_loop and not decision.taken and isinstance(scope, Trip):
                scope.loop.ended = True  # so the failed test counts as no trip

        return decide

    def chosen(self, step: Choice, given: Any, decision: Decision, *offered: Any) -> Any:
        """Record what a branch picked. `offered` has the values that exist beforehand."""
        arm = 0 if decision.taken else 1
        whole = isinstance(given, int) and not isinstance(given, bool) and self.whole_as_float
        if not step.arms[arm] or not (whole or isinstance(given, float | np.floating)):
            return given
        other = offered[-1 if decision.taken else 0] if step.offered[1 - arm] else None
        args = [given, other, decision]
        parents = {k: self.recorder.node_of(args[k]) for k in (TAKEN, PASSED_OVER)}
        if not any(parents.values()):
            args += [side for _, *sides in decision.compared for side in sides]
            parents = {k: self.recorder.node_of(args[k]) for k in range(DECISION + 1, len(args))}
        edges = {(k, 0): parent for k, parent in parents.items() if parent}
        if not edges:
            return given
        self.converted |= whole
        result = given * 1.0
        self.recorder.register(result, step, result, tuple(args), [*edges.values()], [*edges])
        return result


def _kept(value: Any) -> Any:
    """What is enough to describe an argument: a large array leaves only its shape."""
    if not isinstance(value, np.ndarray):
        return value
    return value.copy() if value.size <= 4 else np.broadcast_to(0.0, value.shape)
