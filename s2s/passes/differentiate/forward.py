"""Forward mode.

    a = sin x        ->     a = sin x
                            da = scale dx, (cos x)

A container's tangent is its shadow, which holds the tangents of what the container holds.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.calling import dynamic
from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import spread
from s2s.helpers.outside import check_old_tangents
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Function, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate import transpose
from s2s.passes.differentiate.analysis import is_surely_view, operands
from s2s.passes.differentiate.guards import Term, sparse
from s2s.passes.differentiate.reverse import pull_back
from s2s.passes.differentiate.sweep import Sweep

_REAL_VALUED = (abs, np.abs, np.imag, np.real)


class Forward(Sweep):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.tangents: dict[Value, Term] = {}
        self.extras: list[Value] = []  # what is handed on to every function that stays a call
        self.settled = set(self.analysis.plain)  # views that are read before any write
        self.analysis.plain.clear()  # a tangent follows a view at no extra cost

    def tangent(self, value: Value) -> Value:
        """The tangent of a value, for reading."""
        if value in self.tangents:
            return self.guards.clean(self.tangents[value]).value
        if value is UNBOUND:
            return value
        return self.zeros(value) if value.type.only(ty.NUMERIC) else self.shadow_of(value)

    def operand(self, value: Value, op: Op) -> Term:
        """The tangent as an operation sees it. The result's may be the very same array."""
        term = self.tangents.get(value) or Term(self.tangent(value))
        if value.type.shadowed and self.analysis.may_change(value, op):
            return sparse(self.call(shadows.snapshot, term.value))
        return term

    def sweep_with_outside(self, body: Block, outside: Value) -> None:
        self.follow(body.ops)
        self.call(check_old_tangents, outside, self.tangent(body.yields[0]))

    def shadow_of(self, value: Value) -> Value:
        if value in self.tangents:
            return self.tangent(value)
        if value.type.is_scalar:
            return self.zeros(value)
        return self.call(shadows.tangent_of, None, value)

    def define(self, value: Value, term: Term) -> None:
        self.tangents[value] = self.named_term(term, value)

    def adopt(self, value: Value, shadow: Value) -> None:
        self.tangents[value] = sparse(shadow)

    def form_of_shadows(self) -> dict[str, Any]:
        return {"directions": self.call(syntax.make_tuple, *self.extras)}

    def define_new(self, value: Value, term: Term | None) -> None:
        """Give a computed value its tangent, in memory of its own if it will be written to."""
        if value.type.shadowed:
            given = self.guards.clean(term).value if term else None
            term = sparse(self.call(shadows.tangent_of, given, value))
        if term:
            self.define(value, term)

    def compute(self, op: Op) -> None:
        self.block.ops.append(op)
        prim, active = op.prim, operands(op)
        terms: list[Term | None] = [None] * len(op.results)
        if prim and prim.derivative == kinds.OPAQUE and op.refusal:
            terms = [Term(self.call(checks.no_tangent, op.result, op.refusal))]
        elif prim and active and any(result.type.varied for result in op.results):
            if prim.derivative == kinds.ELEMENTWISE:
                terms = [self.elementwise(op, active)]
            elif prim.derivative != kinds.OPAQUE:
                terms = [sparse(value) for value in self.general(op, active)]
        for result, term in zip(op.results, terms):
            self.define_new(result, term if result.type.varied else None)

    def elementwise(self, op: Op, active: list[int]) -> Term:
        partials, total, result = self.partials(op, op.args, op.result), None, op.result
        for k in active:
            arg = op.args[k]
            term = self.guards.forward_step(self.operand(arg, op), partials[k], op, k)
            if not ty.fills(arg.type.shape, result.type.shape):
                term = term._replace(value=self.call(spread, term.value, result))
            total = self.guards.sum(total, term)
        assert total is not None
        if self.drops_imaginary_part(op):
            total = total._replace(value=self.call(np.real, total.value))
        return total

    def drops_imaginary_part(self, op: Op) -> bool:
        is_real = self.analysis.is_real
        if is_real(op.result):
            return not all(map(is_real, op.args))
        return bool(op.result.type.numbers & ty.COMPLEX) and op.applies(*_REAL_VALUED)

    def general(self, op: Op, active: list[int]) -> list[Value]:
        prim, names = op.prim, op.keywords()
        assert prim is not None
        if op.function is syntax.read:  # it copies, or else `view` has handled it
            given = {k: self.tangent(op.args[k]) for k in active}
        else:
            given = {k: self.guards.clean(self.operand(op.args[k], op)).value for k in active}

        def applied(changes: dict[int, Value]) -> Value:
            return self.rule(op.function, [changes.get(k, a) for k, a in enumerate(op.args)], names)

        if prim.tangent is not None:
            found = transpose.call_tangent(self, op, given, op.args, op.results)
        elif prim.derivative == kinds.GENERAL:
            return transpose.pushforward(self, pull_back, op, given)
        elif prim.derivative == kinds.MULTILINEAR:
            found = self.fold(syntax.accumulate, [applied({k: t}) for k, t in given.items()])
        elif op.function is syntax.read:
            # The tangent of a value with no axes may be a Python number, which takes no index.
            whole = op.args[1].type.items == ()
            found = applied({0: self.call(np.asarray, given[0])} if whole else given)
        else:
            found = applied(
                {k: given.get(k) or self.tangent(op.args[k]) for k in prim.operands(names)}
            )
        if len(op.results) == 1:
            found = self.call(syntax.or_zeros, found, op.result)
            # The tangent of a list is untyped, and that would spread to all that follows.
            listed = any(op.args[k].type.kinds & ty.CONTAINER for k in active)
            return [self.call(syntax.alike, found, op.result) if listed else found]
        parts = self.items_of(found, len(op.results))
        return [self.call(syntax.or_zeros, *pair) for pair in zip(parts, op.results)]

    def view(self, op: Op) -> None:
        self.block.ops.append(op)
        found = self.same_view(op, self.tangent(op.args[0]))
        if not is_surely_view(op):
            # Where the value was copied, its tangent must be too.
            same, shared = found, self.call(np.may_share_memory, op.result, op.args[0])
            copied = partial(self.call, shadows.tangent_of, same, op.result)
            found = self.choose(shared, lambda: same, copied)
        self.define(op.result, sparse(found))

    def write(self, op: Op) -> None:
        array, index, value = op.args
        if array.type.shadowed and (value.type.varied or op.function is syntax.write):
            tangent = self.tangent(value) if value.type.varied else 0.0
            self.block.ops.append(op)
            self.call(op.function, self.tangents[array].value, index, tangent)
        else:
            self.block.ops.append(op)

    def structural(self, op: Op) -> None:
        self.block.ops.append(op)
        if self.involves_shadows(op) or any(result.type.varied for result in op.results):
            moved = self.on_shadows(op)
            for k, result in enumerate(op.results):
                part = self.call(operator.getitem, moved, k) if len(op.results) > 1 else moved
                if result.type.varied:
                    self.define(result, sparse(self.call(syntax.alike, part, result)))

    def passed(self, value: Value, to: Value) -> Value:
        """The tangent to hand over where a value flows into another variable."""
        if to.type.shadowed and not value.type.shadowed and value is not UNBOUND:
            given = self.tangent(value) if value in self.tangents else None
            return self.call(shadows.tangent_of, given, value)
        return self.tangent(value)

    def receive(self, values: list[Var]) -> list[Var]:
        tangents = [self.derivative_variable(value) for value in values]
        self.tangents.update(zip(values, map(sparse, tangents)))
        return tangents

    def extended(
        self, old: Block, positions: list[int], targets: list[Var], params: list[Var]
    ) -> Block:
        def build() -> list[Value]:
            self.sweep(old)
            return [
                *old.yields,
                *(self.passed(old.yields[k], to) for k, to in zip(positions, targets)),
            ]

        return self.region(build, Block([*old.params, *params]))

    def branches(self, op: Op) -> None:
        varied = [k for k, result in enumerate(op.results) if result.type.varied]
        targets = [op.results[k] for k in varied]
        for region in op.regions:
            for error in (param for param in region.params if param.type.varied):
                self.tangents[error] = Term(UNBOUND)
        regions = [self.extended(old, varied, targets, []) for old in op.regions]
        self.copy_region(op, regions=regions, results=[*op.results, *self.receive(targets)])

    def loop(self, op: Op) -> None:
        (old,) = op.regions
        varied = [k for k, param in enumerate(old.params) if k and param.type.varied]
        targets = [old.params[k] for k in varied]
        starts = [self.passed(op.args[k], old.params[k]) for k in varied]
        body = self.extended(old, varied, targets, self.receive(targets))
        results = [*op.results, *self.receive([op.results[k - 1] for k in varied])]
        self.copy_region(op, args=[*op.args, *starts], regions=[body], results=results)

    def invoke(self, op: Op) -> None:
        pairs = zip(op.args, op.callee.body.params)
        tangents = [self.passed(arg, param) for arg, param in pairs if param.type.varied]
        tangents += self.variables.values()
        found = self.add(
            Opcode.INVOKE, [*op.args, *tangents, *self.extras], payload=self.jvp_of(op.callee)
        )
        (tangent,) = self.unpack_call(op, found, 2)
        if op.result.type.varied:
            self.define(op.result, sparse(tangent))

    def jvp_of(self, callee: Function) -> Function:
        if (Forward, callee) not in self.context.kept:
            new = self.context.kept[Forward, callee] = Function(
                f"{callee.name}_jvp", Block(), callee.span
            )
            new.doc = f"Return the result of {callee.name} and its tangent."
            extras = [Var(getattr(value, "name", None), keep=True) for value in self.extras]
            inner = type(self)(callee, self.context)
            new.body = inner.as_jvp(inner.receive_variables(self), extras)
        return self.context.kept[Forward, callee]

    def as_jvp(self, variables: list[Var], extras: list[Var]) -> Block:
        old = self.function.body
        (returned,) = old.yields
        self.extras += extras
        tangents = self.receive([param for param in old.params if param.type.varied])
        self.block.params = [*old.params, *tangents, *variables, *extras]
        self.sweep(old)
        self.block.yields = [self.call(syntax.make_tuple, returned, self.tangent(returned))]
        return self.block

    def dynamic_call(self, op: Op) -> None:
        values = op.args[1:]
        given = [self.tangent(value) if value.type.varied else None for value in values]
        tangents = self.call(syntax.make_tuple, *given)
        found = self.call(dynamic.jvp, self.dynamic_site(op), tangents, *values)
        (tangent,) = self.unpack_call(op, found, 2)
        self.define(op.result, sparse(tangent))
