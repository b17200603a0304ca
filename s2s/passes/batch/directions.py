"""Forward mode in many directions at once.

    a = mul x, y        ->     a = mul x, y
                               da = scale dx, y[..., None]

A tangent has one more axis than its value, the last, with an entry for each direction. Indexing and
broadcasting then work as they do on the value, and each partial is computed only once. An
operation whose rule has no `axes`, `batch` or `reduces` is differentiated for each in turn.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from s2s.errors import located
from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import drop_discarded, spread, zeros, zeros_if_set
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Batching, Primitive
from s2s.passes.differentiate.analysis import is_surely_view
from s2s.passes.differentiate.forward import Forward
from s2s.passes.differentiate.guards import Term, sparse
from s2s.passes.specialise.engine.arguments import accepts
from s2s.prelude import tangents, trees
from s2s.rules.tangents import blank, count, has_axes, spread_over, tangent_axes, tangent_index

SEEDS = ty.Type(ty.ARRAY, ty.REAL, np.dtype(float), (None, None))
# The helpers that make a tangent, and their forms that take the number of directions too.
_WITH_DIRECTIONS = {
    zeros: blank,
    zeros_if_set: tangents.blank_if_set,
    spread: spread_over,
    shadows.tangent_of: tangents.tangent_of,
    syntax.alike: tangents.alike,
}


def _covers(rule: Batching, op: Op, given: Iterable[int]) -> bool:
    forms = [rule.forms[k] for k in given] if len(rule.forms) > 1 else rule.forms
    positional = len(rule.forms) == 1 or not any(op.keywords())
    return positional and all(form and accepts(form, op.keywords(), 1) for form in forms)


def _is_plain_reduction(op: Op, given: Iterable[int]) -> bool:
    """Whether it reduces one real array, which nothing is broadcast with."""
    assert op.prim is not None
    array = op.args[0].type
    others = set(list(op.prim.parameters(op.keywords()))[1:])
    plain = others <= {"axis", "keepdims", "ord", "ddof"} and list(given) == [0]
    return plain and not op.keywords()[0] and array.only(ty.ARRAY) and array.is_real


class Batch(Forward):
    """`extras` holds the number of directions."""

    @cached_property
    def single(self) -> Forward:
        return Forward(self.function, self.context)

    def push(self, variables: list[Var], seeds: Value) -> Value:
        """Write the sweep. The rows of `seeds` are the tangents of the numbers in the variables."""
        self.extras = [self.let("directions", self.call(count, seeds))]
        whole = variables[0] if len(variables) == 1 else self.call(syntax.make_tuple, *variables)
        written = any(v.type.holds_written for v in variables)
        found = self.call(tangents.tangents_from, seeds, whole, written)
        for k, variable in enumerate(variables):
            part = found if whole is variable else self.call(operator.getitem, found, k)
            self.define(variable, sparse(part))
        for param in self.function.body.params:
            if param.type.varied and param not in self.tangents:
                self.define_new(param, None)
        self.sweep(self.function.body)
        (value,), self.span = self.function.body.yields, None
        product = self.call(trees.as_matrix, self.tangent(value), value, *self.extras)
        return self.call(syntax.make_tuple, value, product)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Var:
        if function in _WITH_DIRECTIONS:
            return super().call(_WITH_DIRECTIONS[function], *args, *self.extras)
        if function is syntax.write or function is syntax.write_add or function is np.add.at:
            args = (args[0], self.call(tangent_index, args[1]), *args[2:])
        return super().call(function, *args, **keywords)

    def partials(self, op: Op, args: Sequence[Value], result: Value) -> list[Value]:
        return [self.call(tangents.column, found) for found in super().partials(op, args, result)]

    def general(self, op: Op, active: list[int]) -> list[Value]:
        if op.function is syntax.read:
            found = self.same_view(op, self.tangent(op.args[0]))
            # One element of a tangent is a view, which a later write must not change.
            return [self.call(np.copy, found) if op.args[0].type.shadowed else found]
        return self.pushed(
            op, {k: self.guards.clean(self.operand(op.args[k], op)).value for k in active}
        )

    def same_view(self, op: Op, shadow: Value) -> Value:
        if op.prim and op.prim.derivative == kinds.ELEMENTWISE:
            return super().same_view(op, shadow)
        return self.pushed(op, {0: shadow})[0]

    def view(self, op: Op) -> None:
        super().view(op)
        if not (is_surely_view(op) or op.function is syntax.read or op.result in self.settled):
            why = located(
                op.span,
                "this view of an array that is written to cannot be followed in many directions",
                "Take a copy, or take the view of an array in C order.",
            )
            pairs = (op.result, op.args[0])
            self.call(tangents.check_view, *pairs, *map(self.tangent, pairs), why)

    def dynamic_call(self, op: Op) -> None:
        self.call(checks.refuse, constant(op.args[0])[-1])

    def pushed(self, op: Op, given: dict[int, Value]) -> list[Value]:
        """The tangents of the results, from those of the arguments at some positions."""
        prim = op.prim
        assert prim is not None
        applies: Value | None
        if prim.axes:
            applies, together = self.along_axes(op, prim, given)
        elif prim.batch and _covers(prim.batch, op, given):
            test, together = prim.batch.applies, partial(self.together, op, prim.batch, given)
            applies = test and self.rule(test, op.args, op.keywords())
        elif prim.reduces and _is_plain_reduction(op, given):
            applies, together = self.reduced(op, prim, given[0])
        else:
            return self.one_by_one(op, given)
        if applies is None:
            return [together()]
        return [self.choose(applies, together, lambda: self.one_by_one(op, given)[0])]

    def along_axes(
        self, op: Op, prim: Primitive, given: dict[int, Value]
    ) -> tuple[Value, Callable[[], Value]]:
        """Whether the function itself can be called on the tangent, and what writes that call."""
        assert prim.signature is not None
        args, names = list(op.args), list(op.keywords())
        parameters = list(prim.parameters(op.keywords()))
        for name in prim.axes:
            if name not in parameters:
                args.append(Const(prim.signature.parameters[name].default))
                names.append(name)
                parameters.append(name)
        (operand,), places = prim.operands(op.keywords()), list(map(parameters.index, prim.axes))

        def call() -> Value:
            t = given[operand]
            axes = {k: self.call(tangent_axes, t, args[k], prim.flattens) for k in places}
            changed = [(axes | {operand: t}).get(k, arg) for k, arg in enumerate(args)]
            return self.rule(prim.function, changed, tuple(names))

        return self.call(has_axes, args[operand], args[places[0]], prim.flattens), call

    def reduced(self, op: Op, prim: Primitive, t: Value) -> tuple[Value, Callable[[], Value]]:
        """As `along_axes`. The pullback of ones holds the partials, and they weight a sum."""
        options = dict(zip(prim.parameters(op.keywords()), op.args))
        axis, keepdims = options.get("axis"), options.get("keepdims", False)

        def call() -> Value:
            args = [self.call(tangents.ones_for, op.result), op.result, *op.args]
            partials = self.pick(self.rule(prim.rule, args, (None, None, *op.keywords())), op, 0)
            return self.call(tangents.weighted_sum, t, partials, axis, keepdims, prim.selects)

        return self.call(has_axes, op.args[0], axis, False), call

    def together(self, op: Op, rule: Batching, given: dict[int, Value]) -> Value:
        prim, names = op.prim, op.keywords()
        assert prim is not None

        def applied(form: Any, changes: dict[int, Value]) -> Value:
            args = [changes.get(k, arg) for k, arg in enumerate(op.args)]
            return self.rule(form, [op.result, *args], (None, *names))

        if len(rule.forms) == 1:
            every = [0] if op.function is syntax.read else prim.operands(names)
            return applied(
                rule.forms[0], {k: given.get(k) or self.tangent(op.args[k]) for k in every}
            )
        terms = [applied(rule.forms[k], {k: tangent}) for k, tangent in given.items()]
        return self.fold(syntax.accumulate, terms)

    def one_by_one(self, op: Op, given: dict[int, Value]) -> list[Value]:
        found = [self.call(blank, result, *self.extras) for result in op.results]
        direction, single = Var("k", keep=True), self.single

        def trip() -> list[Value]:
            single.block, single.span = self.block, self.span
            single.tangents = {
                op.args[k]: Term(self.call(tangents.direction, tangent, direction))
                for k, tangent in given.items()
            }
            for whole, part in zip(found, single.general(op, list(given))):
                self.call(
                    operator.setitem, whole, self.call(syntax.make_tuple, ..., direction), part
                )
            return [Const(False)]

        directions = self.call(range, *self.extras)
        self.nest(Opcode.FOR, [directions], [self.region(trip, Block([direction]))], 0)
        return list(found)


class LinearBatch(Batch):
    """For a pullback, whose tangents are the very derivatives that its guards are about."""

    def elementwise(self, op: Op, active: list[int]) -> Term:
        if op.function is not drop_discarded or not op.args[0].type.varied:
            return super().elementwise(op, active)
        used, g = (self.operand(arg, op) for arg in op.args)
        return g._replace(used=self.guards.clean(used).value, unguarded=True)
