"""Finds a result that follows an argument through comparisons, which pass no derivative.

    if g(mid, a) > 0: hi = mid
    else:             lo = mid

The root moves with `a`, but the derivative of this code is zero. That deserves a warning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from s2s.errors import located
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import COMPARISONS
from s2s.passes.analysis.graphs import reached
from s2s.passes.differentiate.analysis import Analysis
from s2s.passes.differentiate.request import Request

_TESTS = (*COMPARISONS[:4], np.less, np.less_equal, np.greater, np.greater_equal, np.sign)
_ADVICE = (
    "If this code searches for a root, move the search into a function, and decorate that with "
    "@s2s.implicit(residual), where residual(root, *args) is zero at the root. If no derivative "
    "is meant to pass, compare s2s.stop_gradient of the value."
)


def _influences(primal: Function) -> dict[Value, list[Value]]:
    """What each value is computed from or chosen by."""
    found: dict[Value, list[Value]] = defaultdict(list)
    # A loop that stops at a tolerance is ordinary, so long as the result has some derivative.
    stops_count = not primal.body.yields[0].type.varied
    for op in walk(primal.body):
        if op.is_loop:
            (body,) = op.regions
            tests = [body.yields[0], *(x.args[0] for x in body.ops if x.code is Opcode.REQUIRE)]
            for start, param, end, result in op.carries():
                found[param] += [start, end]
                found[result] += [param, *tests * stops_count]
        else:
            for k, result in enumerate(op.results):
                found[result] += [*op.args, *(v for r in op.regions for v in r.yields[k : k + 1])]
    return found


def _choices(body: list[Op]) -> Iterator[tuple[Value, Value, Value]]:
    """Each condition, with the two values that it chooses between."""
    for op in body:
        if op.code is Opcode.IF:
            yield from ((op.args[0], a, b) for a, b in zip(*(r.yields for r in op.regions)))
        elif op.function is np.where and len(op.args) == 3:
            yield op.args[0], op.args[1], op.args[2]


def _halvings(primal: Function) -> Iterator[Value]:
    """The conditions that decide which of a loop's two bounds takes one new value."""
    for loop in filter(lambda op: op.is_loop, walk(primal.body)):
        bounds = {p for p in loop.regions[0].params[1:] if p.type.numbers & ty.REAL}
        moves: dict[tuple[Value, Value], dict[Value, bool]] = defaultdict(dict)
        for condition, first, second in _choices(list(walk(loop.regions[0]))):
            for new, old in ((first, second), (second, first)):
                if old in bounds and new not in bounds:
                    moves[condition, new][old] = new is first
        yield from (test for (test, _), sides in moves.items() if len({*sides.values()}) == 2)


def hidden_dependence(primal: Function, request: Request) -> list[tuple[str, int, str]]:
    """At most one warning, as a file, a line and a message."""
    tests = [
        op
        for op in walk(primal.body)
        if op.applies(*_TESTS) and op.span and not op.derived
        if any(arg.type.varied for arg in op.args)
    ]
    if not tests:
        return []
    analysis, influences = Analysis(primal), _influences(primal)
    deciding = reached(primal.body.yields, influences)
    halving = {op for value in _halvings(primal) for op in _tests_in(value, analysis)}
    params = dict(zip(request.signature.parameters, primal.body.params))
    for test in (op for op in tests if op.result in deciding):
        compared = reached(test.args, analysis.flows)
        for name in (name for name in request.wrt if params[name] in compared):
            if params[name] not in analysis.useful:
                cause = (
                    f"`{name}` reaches the result only through comparisons, so its derivative is 0"
                )
            elif test in halving:
                cause = f"the derivative leaves out how this bisection's result moves with `{name}`"
            else:
                continue
            assert test.span is not None
            own = test.span.calls()[0]
            return [(own.file, own.line, located(test.span, cause, _ADVICE))]
    return []


def _tests_in(condition: Value, analysis: Analysis) -> list[Op]:
    """The operation that gives a condition, and those that give its operands."""
    made = analysis.defs.get(condition)
    return [made, *filter(None, map(analysis.defs.get, made.args))] if made else []
