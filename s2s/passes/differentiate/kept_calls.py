"""Keeps the reverse steps of a marked call apart from those of its caller.

    enter <layer>, dh
    dx = ...                    the call's own term, whatever else has been added to dx
    leave <layer>, dx
    dx.2 = accumulate dx.1, dx

Every call of one function then has the same reverse steps, so one function can hold them.
"""

from __future__ import annotations

from collections import defaultdict

from s2s.ir import syntax
from s2s.ir.boundaries import Boundary, KeptCall, enter, leave
from s2s.ir.nodes import Op, Value, Var, constant, walk_op
from s2s.passes.differentiate.adjoints import Adjoints
from s2s.passes.differentiate.guards import Term, inheriting


class KeptCalls:
    def __init__(self, adjoints: Adjoints) -> None:
        self.adjoints, self.code, self.analysis = adjoints, adjoints.code, adjoints.analysis
        self.entries: dict[KeptCall, Op] = {}
        self.aside: dict[KeptCall, dict[Value, Term]] = {}  # the caller's terms, for the time being

    def note(self, mark: Op) -> None:
        """Record the reverse step of a mark, which is the opposite mark."""
        if mark.function is enter:
            self.entries[constant(mark.args[0]).call] = mark
        self.adjoints.later(self.leave if mark.function is enter else self.enter, mark)

    def mark(self, function: object, forward: Op) -> None:
        own, terms = constant(forward.args[0]), self.adjoints.terms
        names: dict[Value, str] = {}
        outer: list[str | None] = []
        for value, name in zip(forward.args[1:], own.names):
            if value in terms and value not in names:
                term = self.code.guards.clean(terms[value])
                outer.append(self.code.derivative_variable(value).name)
                terms[value] = inheriting(self.code.let(outer[-1], term.value), term)
                names[value] = self.code.prefix + (name or "result")
        boundary = Boundary(own.call, list(names.values()), reverse=True, outer=outer)
        self.code.call(function, boundary, *(terms[value].value for value in names))

    def enter(self, last: Op) -> None:
        call = constant(last.args[0]).call
        first, terms = self.entries[call], self.adjoints.terms
        self.mark(enter, last)
        ops = self.analysis.home[last].ops
        inside = [each for op in ops[ops.index(first) : ops.index(last)] for each in walk_op(op)]
        made = {result for op in inside for result in op.results}
        read = dict.fromkeys(arg for op in inside for arg in op.args if isinstance(arg, Var))
        indices = defaultdict(set)
        for op in inside:
            if op.function is syntax.read and op.args[1].type.is_integer:
                indices[op.args[0]].add(constant(op.args[1]))
        # Reads of a long array add to its derivative in place. One that is unpacked is short.
        indexed = {op.args[0] for op in inside if op.function is syntax.read}
        indexed -= {array for array, found in indices.items() if {0, 1} <= found}
        outer = [v for v in read if v in terms and v not in made | indexed and v not in last.args]
        self.aside[call] = {value: terms.pop(value) for value in outer}

    def leave(self, first: Op) -> None:
        self.mark(leave, first)
        terms = self.adjoints.terms
        for value, earlier in self.aside.pop(constant(first.args[0]).call, {}).items():
            own = terms.get(value)
            terms[value] = earlier
            if own:
                self.adjoints.contribute(value, own)
