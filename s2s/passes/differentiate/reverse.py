"""Reverse mode.

    b = truediv a, y        ->     b = truediv a, y
                                   ...
                                   da = scale db, (1 / y)

The forward sweep records a reverse step for each operation, and the reverse sweep writes those
steps, last first. `Adjoints` holds the steps and the derivatives so far, `Pullbacks` has the step
of a single operation, and `ControlFlow` those of branches and loops.

Writes are never undone. Instead an operand that a later write would change is copied where it is
read, which costs no more than reading it did.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from s2s.calling import dynamic
from s2s.helpers import shadows
from s2s.helpers.outside import check_old_values
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import boundary_of
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate.adjoints import Adjoints
from s2s.passes.differentiate.analysis import COMPUTING, is_surely_view
from s2s.passes.differentiate.control_flow import ControlFlow
from s2s.passes.differentiate.guards import Term, sparse
from s2s.passes.differentiate.kept_calls import KeptCalls
from s2s.passes.differentiate.outside import place_of
from s2s.passes.differentiate.pullbacks import Pullbacks
from s2s.passes.differentiate.sweep import Sweep


def _has_plain_derivative(value: Value) -> bool:
    return value.type.varied and not value.type.shadowed


class Reverse(Sweep):
    style: type[Adjoints] = Adjoints

    def __init__(self, *args: Any, repeatable: bool = False) -> None:
        super().__init__(*args)
        self.adjoints = self.style(self, repeatable)
        self.pullbacks = Pullbacks(self.adjoints, pull_back)
        self.control_flow = ControlFlow(self.adjoints)
        self.kept_calls = KeptCalls(self.adjoints)

    def shadow_of(self, value: Value) -> Value:
        return self.adjoints.shadow_of(value)

    def branches(self, op: Op) -> None:
        self.control_flow.branches(op)

    def loop(self, op: Op) -> None:
        self.control_flow.loop(op)

    def sweep_with_outside(self, body: Block, outside: Value) -> None:
        self.adjoints.later(self.call, check_old_values, outside)
        if self.adjoints.repeatable:  # later calls may write to what these objects hold by then
            held = (v.type for op in walk(body) for v in op.results if place_of(op))
            self.analysis.changed_later = self.analysis.changed_later.union(
                *(t.reachable() for t in held)
            )
        self.follow(body.ops)

    def follow(self, ops: Sequence[Op]) -> None:
        for op in ops:
            for changes in self.control_flow.watchers.get(op, ()):
                self.call(list.append, changes, True)
            super().follow([op])
            if boundary_of(op):
                self.kept_calls.note(op)

    def clear_later(self, outside: Value) -> None:
        if self.adjoints.repeatable:
            self.adjoints.later(self.call, check_old_values, outside)

    def make_parameter_shadows(self) -> None:
        for param in filter(self.analysis.is_shadowed, self.function.body.params):
            self.shadows[param] = self.new_shadow(param)

    def compute(self, op: Op) -> None:
        shadowed = list(filter(self.analysis.is_shadowed, op.results))
        kind = op.prim.derivative if op.prim else kinds.DISCRETE
        live = kind != kinds.DISCRETE and any(result.type.varied for result in op.results)
        if live and kind in (*COMPUTING, kinds.MEMORY):
            args, held = self.saved_arguments(op), self.saved_structures(op)
            self.block.ops.append(op)
            results = [self.saved(result, op) for result in op.results]
            self.adjoints.later(self.pullbacks.of_operation, op, args, results, held)
        else:
            self.block.ops.append(op)
            if live and op.refusal:  # it says why the operation has no derivative
                self.adjoints.later(self.pullbacks.of_operation, op, op.args, [], {})
            elif self.adjoints.repeatable:
                for result in shadowed:  # taking its derivative leaves its shadow at zero
                    self.adjoints.later(self.adjoints.term_for, result)
        for result in shadowed:
            self.shadows[result] = self.new_shadow(result)

    def saved_arguments(self, op: Op) -> list[Value]:
        args = [self.saved(arg, op) for arg in op.args]
        return [op.args[0], args[1]] if op.function is syntax.read else args

    def saved_structures(self, op: Op) -> dict[Value, Value]:
        """A list may change before the reverse sweep, and its shadow with it."""
        containers = [arg for arg in op.args if arg.type.kinds & ty.CONTAINER]
        return {
            arg: self.call(shadows.structure, self.shadows[arg])
            for arg in containers
            if self.analysis.is_shadowed(arg) and self.analysis.may_change(arg, op)
        }

    def view(self, op: Op) -> None:
        source, result = op.args[0], op.result
        args = [source, *(self.saved(arg, op) for arg in op.args[1:])]
        self.block.ops.append(op)
        if is_surely_view(op):
            self.shadows[result] = self.named(self.same_view(op, self.shadows[source]), result)
            return
        # Only the run can tell a view from a copy.
        shared = self.let("is_view", self.call(np.may_share_memory, result, source), keep=False)
        same = partial(self.same_view, op, self.shadows[source])
        shadow = self.choose(shared, same, lambda: self.call(shadows.shadow, result))
        self.shadows[result] = self.named(shadow, result)

        def of_copy() -> list[Value]:
            self.pullbacks.of_operation(op, args, [result], {})
            return []

        def backward() -> None:
            self.nest(Opcode.IF, [shared], [Block(), self.region(of_copy)], 0)

        self.adjoints.later(backward)

    def write(self, op: Op) -> None:
        index = self.saved(op.args[1], op)
        self.block.ops.append(op)
        if self.analysis.is_shadowed(op.args[0]):
            self.adjoints.later(self.pullbacks.of_write, op, index)

    def structural(self, op: Op) -> None:
        self.block.ops.append(op)
        analysis = self.analysis
        if op.results and op.result in analysis.plain:
            return
        if not self.involves_shadows(op):
            if op.applies(syntax.narrow, syntax.alike):
                self.adjoints.later(self.adjoints.pass_back, op, op.args[0])
            elif op.function is dict.get:
                self.adjoints.later(self.adjoints.pass_back, op, op.args[2])  # the default
            return
        negated = op.function is syntax.narrow and op.args[0] in analysis.negated
        shadow = (
            self.adjoints.shadow_of(op.args[0], negated=True) if negated else self.on_shadows(op)
        )
        for k, result in enumerate(op.results):
            part = self.call(operator.getitem, shadow, k) if len(op.results) > 1 else shadow
            if result.type.only(ty.NUMERIC):
                part = self.call(syntax.alike, part, result)
            if analysis.is_shadowed(result):
                self.shadows[result] = self.named(part, result)
            elif result.type.varied:
                self.adjoints.later(self.adjoints.unload, self.let("box", part, keep=False), result)

    # Calls

    def receive(self, value: Value, g: Value, shadow: Value | None = None) -> None:
        """Add a derivative from another function, which does not tell what it discards."""
        term = sparse(self.call(syntax.alike, g, value), strict=bool(value.type.kinds & ty.ARRAY))
        self.adjoints.contribute(value, term, shadow)

    def invoke(self, op: Op) -> None:
        callee = op.callee
        params, (returned,) = callee.body.params, callee.body.yields
        passed = [
            self.adjoints.shadow_of(arg)
            for arg, param in zip(op.args, params)
            if param.type.shadowed
        ]
        passed += self.variables.values()
        found = self.add(Opcode.INVOKE, [*op.args, *passed], payload=self.vjp_of(callee))
        shadow, pullback = self.unpack_call(op, found, 3)
        pullback = self.let("pullback", pullback)
        if returned.type.shadowed:
            self.shadows[op.result] = self.named(shadow, op.result)
        plain = [arg for arg, param in zip(op.args, params) if _has_plain_derivative(param)]

        def backward() -> None:
            term = self.adjoints.terms.pop(op.result, None)
            seed = self.value_of(term, op.result) if not returned.type.shadowed else Const(None)
            gradients = self.call(pullback, seed)
            for k, arg in enumerate(plain):
                self.receive(arg, self.call(operator.getitem, gradients, k))

        self.adjoints.later(backward)

    def dynamic_call(self, op: Op) -> None:
        values = op.args[1:]
        found = self.call(dynamic.vjp, self.dynamic_site(op), *values)
        (pullback,) = self.unpack_call(op, found, 2)
        self.shadows[op.result] = self.new_shadow(op.result)
        *held, shadow = (
            self.call(shadows.structure, self.shadows[v]) if v in self.shadows else None
            for v in (*values, op.result)
        )

        def backward() -> None:
            gradients = self.call(pullback, shadow)
            for k, arg in enumerate(values):
                self.receive(arg, self.call(operator.getitem, gradients, k), held[k])

        self.adjoints.later(backward)

    def vjp_of(self, callee: Function) -> Function:
        """The callee as a function that returns its result, the result's shadow and a pullback."""
        if (Reverse, callee) not in self.context.kept:
            new = self.context.kept[Reverse, callee] = Function(
                f"{callee.name}_vjp", Block(), callee.span
            )
            new.doc = f"Return the result of {callee.name}, its shadow if any, and a pullback."
            values = (value for op in walk(callee.body) for value in (*op.args, *op.results))
            sites = {site for value in values for site in value.type.reachable()}
            changing = {site for site in sites if site.written or site.shared}
            changing |= self.analysis.changed_later
            inner = Reverse(callee, self.context, changing, repeatable=self.adjoints.repeatable)
            new.body = inner.as_vjp(inner.receive_variables(self))
        return self.context.kept[Reverse, callee]

    def as_vjp(self, variables: list[Var]) -> Block:
        old = self.function.body
        (returned,) = old.yields
        passed = self.shadow_variables([param for param in old.params if param.type.shadowed])
        self.block.params = [*old.params, *passed, *variables]
        self.sweep(old)
        seed = Var(f"d{getattr(returned, 'name', None) or 'result'}", keep=True)

        def backward() -> list[Value]:
            if not returned.type.shadowed:
                self.receive(returned, seed)
            self.adjoints.run(self.adjoints.steps)
            plain = list(filter(_has_plain_derivative, old.params))
            self.span = None
            return [
                self.call(syntax.make_tuple, *self.adjoints.values_of(self.adjoints.terms, plain))
            ]

        pullback = self.add(Opcode.PULLBACK, regions=[self.region(backward, Block([seed]))])
        shadow = self.adjoints.shadow_of(returned) if returned in self.shadows else Const(None)
        self.block.yields = [self.call(syntax.make_tuple, returned, shadow, pullback)]
        return self.block


def pull_back(
    code: Sweep,
    function: Function,
    args: Sequence[Value],
    seeds: Sequence[Value | None],
    count: int,
) -> list[Value]:
    """Write both sweeps of a function that returns a tuple. Gives the first `count` gradients."""
    sweeps = Reverse(function, code.context)
    sweeps.block = code.block
    sweeps.pullbacks.discards.screened = set()  # the caller has dealt with those
    for param, arg in zip(function.body.params, args):
        code.block.ops.append(
            Op(Opcode.LET, [sweeps.private(param, arg)], [param], span=function.span)
        )
    sweeps.make_parameter_shadows()
    sweeps.sweep(function.body)
    made = sweeps.analysis.defs.get(function.body.yields[0])
    for output, seed in zip(made.args if made else (), seeds):
        if seed is not None:
            sweeps.adjoints.contribute(output, Term(seed))
    sweeps.adjoints.run(sweeps.adjoints.steps)
    return [sweeps.adjoints.gradient(param) for param in function.body.params[:count]]
