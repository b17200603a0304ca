"""Reverse mode.

    b = truediv a, y        ->     b = truediv a, y
                                   ...
                                   da = scale db, (1 / y)

The forward sweep notes, for each operation, a step that undoes it; the reverse sweep runs the
steps backwards. Writes are never undone. Instead an operand that a later write would change is
copied where it is read, which costs no more than reading it did.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from s2s.calling import dynamic
from s2s.errors import located
from s2s.helpers import checks, shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    constant,
    free_variables,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import writes
from s2s.passes.differentiate.adjoints import Steps
from s2s.passes.differentiate.terms import Term, like, sparse
from s2s.passes.differentiate.undo import Undo


def _interrupted(op: Op) -> str:
    return located(
        op.span,
        "this statement changed a differentiated array or container, and then raised",
        "Make the change in a statement of its own, or on a copy.",
    )


def _has_plain_derivative(value: Value) -> bool:
    return value.type.varied and not value.type.shadowed


class Reverse(Undo):
    """Adds control flow and calls."""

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
        outer = self.viewed(value)
        if outer:
            yield from self.receivers(outer.args[0])

    def yielded(self, value: Value, result: Value) -> Value:
        return value if value is UNBOUND else self.boxed(value, result in self.analysis.negated)

    def branches(self, op: Op) -> None:
        shadowed = [k for k, result in enumerate(op.results) if self.analysis.is_shadowed(result)]
        args, tries = op.args, op.code is Opcode.TRY
        if op.code is Opcode.IF and self.analysis.may_change(args[0], op):
            args = [self.call(bool, args[0])]  # a list, say, may be empty by the reverse sweep
        unfinished = self.watch_writes(op) if tries else None

        def forward(old: Block) -> list[Value]:
            first = old is op.regions[0]
            if unfinished and not first:
                self.later(self.call, checks.refuse_if_used, unfinished, _interrupted(op))
            self.sweep(old)
            yields = [*old.yields, *(self.yielded(old.yields[k], op.results[k]) for k in shadowed)]
            return [*yields, Const(first)] if tries else yields

        regions, recorded = [], []
        for old in op.regions:
            with self.recording() as steps:
                regions.append(self.region(partial(forward, old), Block(old.params)))
            recorded.append(steps)
        results = [*op.results, *self.shadow_variables([op.results[k] for k in shadowed])]
        if tries:
            results.append(Var("succeeded", keep=True))
        self.copy_region(op, args=args, regions=regions, results=results)
        self.span = op.span
        condition = results[-1] if tries else args[0]
        self.later(self.undo_branches, op, condition, regions, recorded)

    def shadow_variables(self, values: list[Var]) -> list[Var]:
        """New variables, to be given the shadows of these."""
        twins = [self.twin_variable(value) for value in values]
        self.shadows.update(zip(values, twins))
        return twins

    def watch_writes(self, op: Op) -> Value | None:
        """A list that is not empty once a `try` has changed something that its handler can see.

        The reverse sweep skips a body that raised, and so would miss that change.
        """
        body = op.regions[0]
        seen = {site for value in free_variables(body) for site in value.type.reachable()}
        changing = {site for site in seen if site.active and site.written}
        finishes = body.ops and body.ops[-1].prim
        ops = list(walk(Block(ops=body.ops[:-1] if finishes else body.ops)))
        watched = [inner for inner in ops if writes(inner) & changing]
        if not watched:
            return None
        changes = self.let("changes", self.call(syntax.make_list))
        for inner in watched:
            self.watchers.setdefault(inner, []).append(changes)
        return changes

    def sweep(self, block: Block) -> None:
        for op in block.ops:
            for changes in self.watchers.get(op, ()):
                self.call(list.append, changes, True)
            super().sweep(Block(ops=[op]))

    def undo_branches(
        self, op: Op, condition: Value, twins: list[Block], recorded: list[Steps]
    ) -> None:
        terms = [self.adjoints.pop(result, None) for result in op.results]

        def backward(old: Block, steps: Steps) -> list[Value]:
            for value, term in zip(old.yields, terms):
                if term:
                    self.contribute(value, term)
            self.undo(steps)
            return []

        if op.code is Opcode.WITH:
            backward(op.regions[0], recorded[0])
            return
        touched, outer, ends, regions = self.touched(op), self.adjoints, [], []
        for old, twin, steps in zip(op.regions, twins, recorded):
            self.span = op.span
            self.adjoints = {value: outer[value] for value in touched if value in outer}
            regions.append(self.region(partial(backward, old, steps), Block(twin=twin)))
            ends.append(self.adjoints)
        self.adjoints, self.span = outer, op.span
        changed = [v for v in touched if any(end.get(v) is not outer.get(v) for end in ends)]
        for region, end in zip(regions, ends):
            self.region(partial(self.values_of, end, changed), region)
        results = [self.twin_variable(value) for value in changed]
        self.block.ops.append(Op(Opcode.IF, [condition], results, regions, op.span))
        screening = self.screens(condition)
        for value, result in zip(changed, results):
            term = like(result, *(end.get(value) for end in ends))
            self.note_discard(value, term, whole=any(value not in end for end in ends))
            outer[value] = term._replace(strict=term.strict or (screening and bool(term.used)))

    def values_of(self, adjoints: dict[Value, Term], values: Sequence[Value]) -> list[Value]:
        return [self.value_of(adjoints.get(value), value) for value in values]

    def screens(self, condition: Value, depth: int = 3) -> bool:
        """Whether a condition tests for NaN or inf, so that the branch discards on purpose."""
        op = self.analysis.defs.get(condition)
        if op is None or not depth:
            return False
        if op.prim and op.prim.name in ("isnan", "isinf", "isfinite"):
            return True
        if op.function in (operator.eq, operator.ne) and op.args[0] is op.args[1]:
            return True
        inner = [value for region in op.regions for value in region.yields]
        return any(self.screens(value, depth - 1) for value in (*op.args, *inner))

    def loop(self, op: Op) -> None:
        (old,) = op.regions
        shadowed = [carry for carry in op.carries() if self.analysis.is_shadowed(carry.param)]
        args = [*op.args, *(self.boxed_or_unbound(carry.start) for carry in shadowed)]
        params = [*old.params, *self.shadow_variables([carry.param for carry in shadowed])]
        results = [*op.results, *self.shadow_variables([carry.result for carry in shadowed])]
        # A trip counts once it has passed the test of a `while`.
        head = next((k + 1 for k, inner in enumerate(old.ops) if inner.code is Opcode.REQUIRE), 0)
        whole = op.args[0].type.only(ty.RANGE) and constant(old.yields[0]) is False and not head
        count, trips = Var("trips", keep=True), Var("trips", keep=True)
        if not whole:
            args.append(Const(0))
            params.append(count)
            results.append(trips)

        def forward() -> list[Value]:
            self.sweep(Block(ops=old.ops[:head]))
            counted = [] if whole else [self.let("trips", self.call(operator.add, count, 1))]
            self.sweep(Block(ops=old.ops[head:]))
            ends = [self.boxed_or_unbound(carry.end) for carry in shadowed]
            return [*old.yields, *ends, *counted]

        with self.recording() as steps:
            body = self.region(forward, Block(params))
        self.copy_region(op, args=args, regions=[body], results=results)
        self.span = op.span
        self.later(self.undo_loop, op, body, steps, None if whole else trips)

    def backwards(self, iterable: Value, trips: Value | None) -> Value:
        if not iterable.type.only(ty.RANGE):
            return self.call(range, trips)
        made = self.analysis.defs.get(iterable)
        if trips is not None and made and made.function is range and len(made.args) == 1:
            iterable = self.call(range, trips)
        elif trips is not None:
            iterable = self.call(operator.getitem, iterable, self.call(slice, None, trips, None))
        return self.call(reversed, iterable)

    def undo_loop(self, op: Op, twin: Block, steps: Steps, trips: Value | None) -> None:
        (old,), outer = op.regions, self.adjoints
        carried = [carry for carry in op.carries() if self.analysis.has_adjoint(carry.param)]
        touched = self.touched(op)
        ends = [outer.pop(carry.result, None) for carry in carried]
        for carry, end in zip(carried, ends):
            self.note_discard(carry.result, end)
        befores = [outer.get(value) for value in touched]
        subjects = [*(carry.result for carry in carried), *touched]
        sources = [*(carry.param for carry in carried), *touched]
        self.span = None
        starts = [self.named(self.value_of(t, v), v) for t, v in zip([*ends, *befores], subjects)]
        params = [self.twin_variable(value) for value in sources]
        # What may have been discarded on entering a trip, after the loop or by a later trip.
        marks = self.carried_marks.setdefault(op, [Term(param) for param in params[: len(carried)]])
        marks[:] = map(like, params, marks, ends)

        def backward() -> list[Value]:
            self.adjoints = dict(zip(touched, map(sparse, params[len(carried) :])))
            for carry, mark in zip(carried, marks):
                self.contribute(carry.end, mark)
            self.undo(steps)
            self.span = None
            return [Const(False), *self.values_of(self.adjoints, sources)]

        iterable = self.backwards(op.args[0], trips)
        while True:
            body = self.region(backward, Block([replace(old.params[0]), *params], twin=twin))
            inner = self.adjoints
            grown = list(map(like, params, marks, map(inner.get, sources)))
            if grown == marks:
                break
            marks[:] = grown
        self.adjoints, self.span = outer, op.span
        results = [self.twin_variable(value) for value in subjects]
        self.block.ops.append(Op(Opcode.FOR, [iterable, *starts], results, [body], op.span))
        for value, result, before in zip(touched, results[len(carried) :], befores):
            everywhere = before is not None and before.used is None
            term = like(result, None, before, inner.get(value))
            outer[value] = term._replace(used=None, strict=False) if everywhere else term
        self.span = None
        for carry, result, mark in zip(carried, results, marks):
            self.contribute(carry.start, like(result, mark))

    # Calls

    def receive(self, value: Value, g: Value, shadow: Value | None = None) -> None:
        """Add a derivative that comes from another function, which tells nothing of its marks."""
        typed = self.call(syntax.alike, g, value)
        self.contribute(value, sparse(typed, strict=bool(value.type.kinds & ty.ARRAY)), shadow)

    def invoke(self, op: Op) -> None:
        callee = op.callee
        params, (returned,) = callee.body.params, callee.body.yields
        twins = [self.boxed(arg) for arg, param in zip(op.args, params) if param.type.shadowed]
        found = self.add(Opcode.INVOKE, [*op.args, *twins], payload=self.halves(callee))
        shadow, pullback = self.unpack_call(op, found, 3)
        pullback = self.let("pullback", pullback)
        if returned.type.shadowed:
            self.shadows[op.result] = self.named(shadow, op.result)
        plain = [arg for arg, param in zip(op.args, params) if _has_plain_derivative(param)]

        def undo() -> None:
            term = self.adjoints.pop(op.result, None)
            seed = self.value_of(term, op.result) if not returned.type.shadowed else Const(None)
            gradients = self.call(pullback, seed)
            for k, arg in enumerate(plain):
                self.receive(arg, self.call(operator.getitem, gradients, k))

        self.later(undo)

    def late(self, op: Op) -> None:
        values = op.args[1:]
        found = self.call(dynamic.vjp, self.late_site(op), *values)
        (pullback,) = self.unpack_call(op, found, 2)
        self.shadows[op.result] = self.new_shadow(op.result)
        *held, shadow = (
            self.call(shadows.structure, self.shadows[v]) if v in self.shadows else None
            for v in (*values, op.result)
        )

        def undo() -> None:
            gradients = self.call(pullback, shadow)
            for k, arg in enumerate(values):
                self.receive(arg, self.call(operator.getitem, gradients, k), held[k])

        self.later(undo)

    def halves(self, callee: Function) -> Function:
        """The callee as a function that returns its result, the result's shadow and a pullback."""
        if (Reverse, callee) not in self.kept:
            new = self.kept[Reverse, callee] = Function(f"{callee.name}_vjp", Block(), callee.span)
            new.doc = f"Return the result of {callee.name}, its shadow if any, and a pullback."
            values = (value for op in walk(callee.body) for value in (*op.args, *op.results))
            sites = {site for value in values for site in value.type.reachable()}
            changing = {site for site in sites if site.written or site.shared}
            changing |= self.analysis.changed_later
            inner = Reverse(callee, self.world, self.kept, changing, repeatable=self.repeatable)
            new.body = inner.as_halves()
        return self.kept[Reverse, callee]

    def as_halves(self) -> Block:
        old = self.function.body
        (returned,) = old.yields
        twins = self.shadow_variables([param for param in old.params if param.type.shadowed])
        self.block.params = [*old.params, *twins]
        self.sweep(old)
        seed = Var(f"d{getattr(returned, 'name', None) or 'result'}", keep=True)

        def backward() -> list[Value]:
            if not returned.type.shadowed:
                self.receive(returned, seed)
            self.undo(self.steps)
            plain = list(filter(_has_plain_derivative, old.params))
            self.span = None
            return [self.call(syntax.make_tuple, *self.values_of(self.adjoints, plain))]

        pullback = self.add(Opcode.PULLBACK, regions=[self.region(backward, Block([seed]))])
        shadow = self.boxed(returned) if returned in self.shadows else Const(None)
        self.block.yields = [self.call(syntax.make_tuple, returned, shadow, pullback)]
        return self.block
