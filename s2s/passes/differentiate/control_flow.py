"""Reverse mode through branches and loops.

    for i in range(n):                 for i in range(n):
      y = sin y                 ->       y = sin y
                                       for i in reversed(range(n)):
                                         dy = scale dy, (cos y)

Each reverse block reads the values of its forward block, until the `save` pass stores them.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from s2s.errors import located
from s2s.helpers import checks
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Op, Value, Var, constant, free_variables, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import writes
from s2s.passes.differentiate.adjoints import Adjoints, Steps
from s2s.passes.differentiate.guards import Term, inheriting, sparse
from s2s.rules.iteration import PROVISIONAL_WRITE


def _interrupted(op: Op) -> str:
    return located(
        op.span,
        "this statement changed a differentiated array or container, and then raised",
        "Make the change in a statement of its own, or on a copy.",
    )


class ControlFlow:
    def __init__(self, adjoints: Adjoints) -> None:
        self.adjoints = adjoints
        self.code, self.analysis, self.guards = adjoints.code, adjoints.analysis, adjoints.guards
        self.carried_terms: dict[Op, list[Term]] = {}
        self.watchers: dict[Op, list[Value]] = {}  # lists that note that a write has run

    def touched(self, op: Op) -> list[Value]:
        """The outer values to whose derivatives the operation's regions may add."""
        found: dict[Value, None] = {}
        for region in op.regions:
            for value in free_variables(region, self.analysis.free):
                found.update(dict.fromkeys(self.receivers(value)))
        return [value for value in found if self.analysis.has_adjoint(value)]

    def receivers(self, value: Value) -> Iterator[Value]:
        if value in self.analysis.plain and not value.type.kinds & ty.ARRAY:
            for item in self.analysis.defs[value].args:
                yield from self.receivers(item)
            return
        yield value
        outer = self.adjoints.viewed(value)
        if outer:
            yield from self.receivers(outer.args[0])

    def passed(self, value: Value, to: Value | None = None) -> Value:
        """The shadow that goes with a value when a branch or a loop assigns it to `to`."""
        negated = to in self.analysis.negated
        return value if value is UNBOUND else self.adjoints.shadow_of(value, negated)

    def pass_to_source(self, source: Value, joined: Value, term: Term) -> None:
        """Where a real value flows into a variable that may be complex, it gets the real part."""
        mixed = joined.type.numbers & ty.COMPLEX and joined.type.numbers != ty.EVERY_NUMBER
        if mixed and source.type.varied and self.analysis.is_real(source):
            term = self.guards.clean(term)
            term = term._replace(value=self.code.call(np.real, term.value))
        self.adjoints.contribute(source, term)

    def branches(self, op: Op) -> None:
        code, adjoints = self.code, self.adjoints
        shadowed = [k for k, result in enumerate(op.results) if self.analysis.is_shadowed(result)]
        args, tries = op.args, op.code is Opcode.TRY
        if op.code is Opcode.IF and self.analysis.may_change(args[0], op):
            args = [code.call(bool, args[0])]  # a list, say, may be empty by the reverse sweep
        unfinished = self.watch_writes(op) if tries else None

        def forward(old: Block) -> list[Value]:
            first = old is op.regions[0]
            if unfinished and not first:
                adjoints.later(code.call, checks.refuse_if_used, unfinished, _interrupted(op))
            code.sweep(old)
            yields = [*old.yields, *(self.passed(old.yields[k], op.results[k]) for k in shadowed)]
            return [*yields, Const(first)] if tries else yields

        regions, recorded = [], []
        for old in op.regions:
            with adjoints.recording() as steps:
                regions.append(code.region(partial(forward, old), Block(old.params)))
            recorded.append(steps)
        results = [*op.results, *code.shadow_variables([op.results[k] for k in shadowed])]
        if tries:
            results.append(Var("succeeded", keep=True))
        code.copy_region(op, args=args, regions=regions, results=results)
        code.span = op.span
        condition = results[-1] if tries else args[0]
        adjoints.later(self.reverse_region, op, condition, regions, recorded)

    def watch_writes(self, op: Op) -> Value | None:
        """A list that is not empty once a `try` has changed something that its handler can see.

        The reverse sweep skips a body that raised, and so would miss that change.
        """
        body = op.regions[0]
        seen = {site for value in free_variables(body) for site in value.type.reachable()}
        changing = {site for site in seen if site.active and site.written}
        finishes = body.ops and body.ops[-1].prim
        ops = list(walk(Block(ops=body.ops[:-1] if finishes else body.ops)))
        lasting = [inner for inner in ops if inner.prim is not PROVISIONAL_WRITE]
        watched = [inner for inner in lasting if writes(inner) & changing]
        if not watched:
            return None
        changes = self.code.let("changes", self.code.call(syntax.make_list))
        for inner in watched:
            self.watchers.setdefault(inner, []).append(changes)
        return changes

    def reverse_region(self, op: Op, *recorded: Any) -> None:
        with self.adjoints.branching(op):
            self.reverse_branches(op, *recorded)

    def reverse_branches(
        self, op: Op, condition: Value, forwards: list[Block], recorded: list[Steps]
    ) -> None:
        code, adjoints = self.code, self.adjoints
        terms = [adjoints.terms.pop(result, None) for result in op.results]

        def backward(old: Block, steps: Steps) -> list[Value]:
            for value, result, term in zip(old.yields, op.results, terms):
                if term:
                    self.pass_to_source(value, result, term)
            adjoints.run(steps)
            return []

        if op.code is Opcode.WITH:
            backward(op.regions[0], recorded[0])
            return
        touched, outer, ends, regions = self.touched(op), adjoints.terms, [], []
        for old, forward, steps in zip(op.regions, forwards, recorded):
            code.span = op.span
            adjoints.terms = {value: outer[value] for value in touched if value in outer}
            regions.append(code.region(partial(backward, old, steps), Block(forward=forward)))
            ends.append(adjoints.terms)
        adjoints.terms, code.span = outer, op.span
        changed = [v for v in touched if any(end.get(v) is not outer.get(v) for end in ends)]
        for region, end in zip(regions, ends):
            code.region(partial(adjoints.values_of, end, changed), region)
        results = [code.derivative_variable(value) for value in changed]
        code.block.ops.append(Op(Opcode.IF, [condition], results, regions, op.span))
        screening = self.guards.screens(condition)
        for value, result in zip(changed, results):
            term = inheriting(result, *(end.get(value) for end in ends))
            self.guards.note_discard(value, term, whole=any(value not in end for end in ends))
            outer[value] = term._replace(strict=term.strict or (screening and bool(term.used)))

    def loop(self, op: Op) -> None:
        code = self.code
        (old,) = op.regions
        shadowed = [carry for carry in op.carries() if self.analysis.is_shadowed(carry.param)]
        args = [*op.args, *(self.passed(carry.start) for carry in shadowed)]
        params = [*old.params, *code.shadow_variables([carry.param for carry in shadowed])]
        results = [*op.results, *code.shadow_variables([carry.result for carry in shadowed])]
        # A trip counts once it has passed the test of a `while`.
        head = next((k + 1 for k, inner in enumerate(old.ops) if inner.code is Opcode.REQUIRE), 0)
        whole = op.args[0].type.only(ty.RANGE) and constant(old.yields[0]) is False and not head
        count, trips = Var("trips", keep=True), Var("trips", keep=True)
        if not whole:
            args.append(Const(0))
            params.append(count)
            results.append(trips)

        def forward() -> list[Value]:
            code.sweep(Block(ops=old.ops[:head]))
            counted = [] if whole else [code.let("trips", code.call(operator.add, count, 1))]
            code.sweep(Block(ops=old.ops[head:]))
            ends = [self.passed(carry.end) for carry in shadowed]
            return [*old.yields, *ends, *counted]

        with self.adjoints.recording() as steps:
            body = code.region(forward, Block(params))
        code.copy_region(op, args=args, regions=[body], results=results)
        code.span = op.span
        self.adjoints.later(self.reverse_loop, op, body, steps, None if whole else trips)

    def backwards(self, iterable: Value, trips: Value | None) -> Value:
        code = self.code
        if not iterable.type.only(ty.RANGE):
            return code.call(range, trips)
        made = self.analysis.defs.get(iterable)
        if trips is not None and made and made.function is range and len(made.args) == 1:
            iterable = code.call(range, trips)
        elif trips is not None:
            iterable = code.call(operator.getitem, iterable, code.call(slice, None, trips, None))
        return code.call(reversed, iterable)

    def reverse_loop(self, op: Op, forward: Block, steps: Steps, trips: Value | None) -> None:
        code, adjoints = self.code, self.adjoints
        (old,), outer = op.regions, adjoints.terms
        carried = [carry for carry in op.carries() if self.analysis.has_adjoint(carry.param)]
        touched = self.touched(op)
        ends = [outer.pop(carry.result, None) for carry in carried]
        for carry, end in zip(carried, ends):
            self.guards.note_discard(carry.result, end)
        befores = [outer.get(value) for value in touched]
        subjects = [*(carry.result for carry in carried), *touched]
        sources = [*(carry.param for carry in carried), *touched]
        code.span = None
        starts = [code.named(code.value_of(t, v), v) for t, v in zip([*ends, *befores], subjects)]
        params = [code.derivative_variable(value) for value in sources]
        # What may have been discarded on entering a trip, after the loop or by a later trip.
        entering = self.carried_terms.setdefault(
            op, [Term(param) for param in params[: len(carried)]]
        )
        entering[:] = map(inheriting, params, entering, ends)

        def backward() -> list[Value]:
            adjoints.terms = dict(zip(touched, map(sparse, params[len(carried) :])))
            for carry, term in zip(carried, entering):
                self.pass_to_source(carry.end, carry.param, term)
            adjoints.run(steps)
            code.span = None
            return [Const(False), *adjoints.values_of(adjoints.terms, sources)]

        iterable = self.backwards(op.args[0], trips)
        while True:
            body = code.region(backward, Block([replace(old.params[0]), *params], forward=forward))
            inner = adjoints.terms
            grown = list(map(inheriting, params, entering, map(inner.get, sources)))
            if grown == entering:
                break
            entering[:] = grown
        adjoints.terms, code.span = outer, op.span
        results = [code.derivative_variable(value) for value in subjects]
        code.block.ops.append(Op(Opcode.FOR, [iterable, *starts], results, [body], op.span))
        for value, result, before in zip(touched, results[len(carried) :], befores):
            everywhere = before is not None and before.used is None
            term = inheriting(result, None, before, inner.get(value))
            outer[value] = term._replace(used=None, strict=False) if everywhere else term
        code.span = None
        for carry, result, term in zip(carried, results, entering):
            self.pass_to_source(carry.start, carry.param, inheriting(result, term))
