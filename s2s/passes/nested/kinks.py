"""Makes the second derivative right, or NaN, on the kink of `abs`, `maximum`, a norm and their kin.

    y = exp(-abs(u))        ->    y = exp(-abs(u))
                                  if any(u == 0):
                                      y = y + (a term that is zero, and whose slope is zero)

On its kink, r = |u| has derivative 0, so the chain rule takes r for a constant. What that leaves
out of an elementwise function y of r is y'(0) r + y''(0) r² / 2, and r² = u² is smooth.

- The second part is added back as (y'(u²) - y'(0)) / 2, for which first derivatives are enough.
- The first part is a real kink, unless y'(0) is zero. It may still cancel against another, which
  is harmless if both are only added to the result. Otherwise the second derivative is made NaN.

`maximum(a, b)` is (a + b + r) / 2 with r = |a - b|, so `maximum(z, 0)` and `abs(z)` share one kink.
This runs on a function whose derivative is itself differentiated, before the inner differentiation.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.adjoints import as_gradient, unbroadcast, where_used
from s2s.helpers.singular import kink, on_kink
from s2s.ir import nodes, syntax
from s2s.ir import primitive as kinds
from s2s.ir.nodes import Block, Const, Function, Op, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import NEGATIONS, PRODUCTS, QUOTIENTS, SUMS
from s2s.passes.analysis.graphs import reached
from s2s.passes.differentiate.analysis import Analysis, operands
from s2s.passes.differentiate.norms import SIZES, Norm, exponent
from s2s.passes.differentiate.writer import Writer
from s2s.prelude import kinks as formulas

_LARGER, _SMALLER = (np.maximum, np.fmax), (np.minimum, np.fmin)
_EXTREMES = (np.max, np.min, np.amax, np.amin, np.nanmax, np.nanmin)
_MOVES = (float, np.where, syntax.read, syntax.make_tuple, syntax.narrow)
# The side of zero that `u > 0` and the others put u = 0 on.
_SIDES: dict[Any, int] = {operator.gt: -1, operator.le: -1, operator.ge: 1, operator.lt: 1}
_SIDES |= {np.greater: -1, np.less_equal: -1, np.greater_equal: 1, np.less: 1}
_NORMS: list[tuple[Any, Any]] = [
    (np.linalg.norm, formulas.of_norm),
    (np.hypot, formulas.of_hypot),
    (math.hypot, formulas.of_hypot),
    (np.hypot.reduce, formulas.of_hypots),
    (np.std, formulas.of_std),
]
MAX_NESTED = 2  # kinks, one after the other, that are followed through the same operations


@dataclass(eq=False)
class _Kink:
    """One absolute value r = |u|, which several operations may share."""

    op: Op  # the first operation that has it
    parts: Callable[..., Any] | None  # None for a square root, whose u² alone is known
    base: Value | None = None  # u itself, if it is one real value of the function
    slopes: dict[Value, float] = field(default_factory=dict)  # in r, of the results that have it
    after: list[Op] = field(default_factory=list)  # the elementwise operations that follow it

    def ties(self, code: Writer) -> Value:
        if self.base:
            return code.call(operator.eq, self.base, 0)
        pair = self.op.args if self.parts is formulas.of_pair else (self.op.result, 0)
        return code.call(operator.eq, *pair)

    def described(self, code: Writer) -> list[Value]:
        """The parts of u, and the axes."""
        if self.base or not self.parts:
            found = code.call(formulas.of_size, self.base or self.op.args[0])
        else:
            found = code.rule(self.parts, self.op.args, self.op.keywords())
        return code.items_of(found, 3)

    def slope(self, code: Writer, y: Value, r: Value) -> Value:
        """y'(r), where r is added to what the kink has. Only r passes a derivative to it."""
        sources: dict[Value, list[Value]] = {op.result: op.args for op in self.after}
        needed = reached([y], sources)
        slopes: dict[Value, Value] = {v: Const(s) for v, s in self.slopes.items() if v in needed}
        moved = {
            v: code.call(
                operator.add, code.call(stop_gradient, v), code.call(syntax.scale, r, slope)
            )
            for v, slope in slopes.items()
        }
        for op in (op for op in self.after if op.result in needed):
            held = [code.call(stop_gradient, arg) if arg.type.varied else arg for arg in op.args]
            args = list(map(moved.get, op.args, held))
            moved[op.result] = code.rule(op.function, args, op.keywords())
            partials, terms = code.partials(op, args, moved[op.result]), []
            for k in (k for k in operands(op) if op.args[k] in slopes):
                term = code.call(operator.mul, slopes[op.args[k]], partials[k])
                selects = op.prim and op.prim.selects
                terms.append(code.call(where_used, partials[k], term) if selects else term)
            slopes[op.result] = code.fold(operator.add, terms)
        return slopes[y]


def _is_written(*values: Value) -> bool:
    return any(value.type.holds_written for value in values)


def _is_linear(op: Op) -> bool:
    active = operands(op)
    if op.prim is None:
        return op.code is not Opcode.INVOKE
    if op.applies(*PRODUCTS) or op.prim.derivative == kinds.MULTILINEAR:
        return len(active) < 2
    moves = op.applies(*SUMS, *NEGATIONS, *_MOVES)
    return moves or op.prim.derivative == kinds.LINEAR or op.applies(*QUOTIENTS) and active == [0]


class _Smoother:
    def __init__(self, function: Function, cautious: bool) -> None:
        """With `cautious`, every kink gives NaN."""
        self.cautious = cautious
        self.analysis = analysis = Analysis(function)
        curved = [op.args[k] for op in analysis.start if not _is_linear(op) for k in operands(op)]
        self.nonlinear = reached([*curved, *analysis.stored], analysis.flows)
        self.renamed: list[tuple[Block, list[Op], Value, Value]] = []  # for these readers

    def signed(self, value: Value) -> tuple[Value, int]:
        op = self.analysis.defs.get(value)
        if op and op.applies(*NEGATIONS) and not _is_written(value, op.args[0]):
            return op.args[0], -1
        return value, 1

    def kink_of(self, op: Op) -> tuple[_Kink, float] | None:
        """The operation's kink, and its slope in r."""
        if op.prim is None or len(op.results) != 1 or not op.result.type.varied:
            return None
        if op.applies(*SIZES):
            base = self.signed(op.args[0])[0] if op.args[0].type.is_real else None
            return _Kink(op, formulas.of_size, base), 1.0
        if op.applies(*_LARGER, *_SMALLER):
            bases = [a for a, b in (op.args, op.args[::-1]) if constant(b) == 0]
            base = self.signed(bases[0])[0] if bases else None
            return _Kink(op, formulas.of_pair, base), 0.5 if op.applies(*_LARGER) else -0.5
        if exponent(op) == 0.5 and Norm(self.analysis, op).holds:
            return _Kink(op, None), 1.0
        tables = op.prim.name == "cdist" and "sqeuclidean" not in map(constant, op.args[2:])
        norm = next((parts for function, parts in _NORMS if op.function == function), None)
        parts = formulas.of_distances if tables else norm
        return (_Kink(op, parts), 1.0) if parts else None

    def may_touch(self, values: list[Value]) -> bool:
        """Whether u may be zero with slope zero, as x * x is, so that |u| is smooth after all.

        Only what is made of straight pieces is sure not to be.
        """
        defs = self.analysis.defs
        sources = [defs[v] for v in reached(values, self.analysis.flows) if v in defs]
        return not all(
            _is_linear(op) or op.applies(*_LARGER, *_SMALLER, *_EXTREMES) or not operands(op)
            for op in sources
        )

    def side(self, base: Value) -> int:
        """The side of the kink that the model's own tests of u against 0 take, if they agree."""
        sides = set()
        for op in self.analysis.start:
            for k in range(2) if op.applies(*_SIDES) else ():
                tested, sign = self.signed(op.args[k])
                if tested is base and constant(op.args[1 - k]) == 0:
                    sides.add(_SIDES[op.function] * sign * (-1 if k else 1))
        return sides.pop() if len(sides) == 1 else 0

    def smooth(self, block: Block) -> None:
        kinks: dict[Value, list[_Kink]] = defaultdict(list)  # those that each value follows
        shared: dict[Value, _Kink] = {}
        followers: set[Op] = set()
        ops, block.ops = block.ops, []
        additions: dict[Op, tuple[Callable[..., Value], Callable[..., Value]]] = {}
        for op in ops:
            found, settled = self.kink_of(op), not _is_written(*op.args, *op.results)
            elementwise = op.prim and op.prim.derivative == kinds.ELEMENTWISE
            if elementwise and settled and not self.cautious:
                given = [kinks[op.args[k]] for k in operands(op)]
                most = max(given, key=len, default=[])
                nested = all(set(some) <= set(most) for some in given)
                if nested and op.result.type.varied and len(most) + bool(found) <= MAX_NESTED:
                    kinks[op.result] = list(most)
                    followers.add(op)
                    for followed in most:
                        followed.after.append(op)
            if found:
                new, slope = found
                if new.base and not self.cautious and (side := self.side(new.base)):
                    additions[op] = new.ties, partial(_one_side, new.base, side * slope)
                    followers.discard(op)
                    for followed in kinks.pop(op.result, ()):
                        followed.after.remove(op)
                    continue
                if new.base and settled and not kinks[op.result] and not kinks[new.base]:
                    new = shared.setdefault(new.base, new)
                new.slopes[op.result] = slope
                kinks[op.result].append(new)
                if not settled and not _is_written(op.result):
                    # Its arguments may change, so nothing later can find u again.
                    additions[op] = self.addition(op.result, kinks.pop(op.result))
            elif op.applies(*_EXTREMES) and op.result in self.nonlinear and not self.shifts(op):
                additions[op] = _extreme_addition(op)
            elif term := self.signed_term(op):
                ties = partial(lambda y, code: code.call(operator.eq, y, 0), op.result)
                additions[op] = ties, term
                followers.discard(op)
                kinks.pop(op.result, None)
        for op in ops:
            block.ops.append(op)
            if not op.results:
                continue
            y, own = op.result, op in additions
            users = [user for user in self.analysis.users[y] if own or user not in followers]
            leaves = y in block.yields or any(not user or _passes(user) for user in users)
            if not own and kinks[y] and leaves:
                additions[op] = self.addition(y, kinks[y])
            if op in additions:
                self.add(block, op, *additions[op], [] if own else list(followers), ops)

    def signed_term(self, op: Op) -> Callable[[Writer, Value], Value] | None:
        """The term to add at zero to `copysign(v, u)` or `sign(u) * v`. None for all others."""
        if op.applies(np.copysign, math.copysign) and op.args[0].type.varied:
            always = self.may_touch(op.args[:1])
            return lambda code, ties: code.call(kink, op.args[0], ties, always)
        if op.applies(*PRODUCTS) and op.result in self.nonlinear and self.has_sign(op):
            return partial(_undefined_product, op)
        return None

    def has_sign(self, op: Op) -> bool:
        """Whether a product is `np.sign(u) * v`, as when `abs` is spelled out."""
        signs = [self.analysis.defs.get(arg) for arg in op.args]
        varied = op.result.type.varied and op.result.type.is_real
        return varied and any(s and s.function is np.sign and s.args[0].type.varied for s in signs)

    def shifts(self, op: Op) -> bool:
        """Whether a maximum is taken off its own array, as in softmax, where any of them does."""
        flows, array = self.analysis.flows, op.args[0]
        return any(
            user.applies(operator.sub, np.subtract, *QUOTIENTS)
            and user.args[0] in (array, *flows[array])
            and op.result in reached(user.args[1:], flows)
            for user in self.analysis.start
        )

    def addition(self, y: Value, kinks: list[_Kink]) -> tuple[Any, Any]:
        """How to write the ties that matter to y, and the term that y lacks there."""

        def ties(code: Writer) -> Value:
            return code.fold(np.logical_or, [k.ties(code) for k in kinks])

        def term(code: Writer, _: Value) -> Value:
            terms = [t for k in kinks for t in self.terms(code, y, k, kinks)]
            return code.fold(operator.add, terms)

        needed = any(y not in k.slopes or self.is_undefined(y, k) for k in kinks)
        return (ties, term) if needed else (None, None)

    def is_undefined(self, y: Value, k: _Kink) -> bool:
        """Whether a slope in r leaves the second derivative unknown."""
        linear = y not in self.nonlinear and (k.base or k.parts is formulas.of_pair)
        return self.cautious or not linear or self.may_touch(k.op.args)

    def terms(self, code: Writer, y: Value, k: _Kink, others: list[_Kink]) -> list[Value]:
        ties, described = k.ties(code), k.described(code)
        terms: list[Value] = []
        slope: Value = Const(k.slopes.get(y))
        if y not in k.slopes:
            u2 = code.call(formulas.square, *described) if k.parts else k.op.args[0]
            moving = k.slope(code, y, code.call(where_used, ties, u2))
            slope = code.call(stop_gradient, moving)
            terms.append(code.call(formulas.half_rise, ties, moving, slope))
        if len(others) > 1 or self.is_undefined(y, k):
            bent = code.call(operator.ne, slope, 0) if self.is_undefined(y, k) else Const(False)
            for other in (other for other in others if other is not k):
                bent = code.call(np.logical_or, bent, other.ties(code))
            at = code.call(np.logical_and, ties, bent)
            if y not in k.slopes:  # y may be broadcast
                count = code.call(unbroadcast, code.call(operator.mul, at, 1.0), ties)
                at = code.call(operator.ne, count, 0)
            always = not k.parts or self.may_touch(k.op.args)
            terms.append(code.call(formulas.undefined, at, always, *described))
        return terms

    def add(
        self, block: Block, op: Op, ties: Any, term: Any, keep: list[Op], ops: list[Op]
    ) -> None:
        """Add a term to the operation's result if there are ties, for all its readers but some."""
        if ties is None:
            return
        code, y = Writer(block, op.span), op.result
        tied = ties(code)

        def added() -> Value:
            return code.call(as_gradient, code.call(operator.add, y, term(code, tied)), y)

        new = code.choose(code.call(on_kink, tied), added, lambda: y)
        new.name, new.keep = y.name, y.keep
        later = [other for other in ops[ops.index(op) + 1 :] if other not in keep]
        self.renamed.append((block, later, y, new))


def _passes(user: Op) -> bool:
    """Whether a derivative may pass through the operation."""
    return not (user.prim and user.prim.derivative == kinds.DISCRETE)


def _one_side(u: Value, slope: float, code: Writer, ties: Value) -> Value:
    return code.call(where_used, ties, code.call(operator.mul, slope, u))


def _undefined_product(op: Op, code: Writer, ties: Value) -> Value:
    sign, v = sorted(op.args, key=lambda arg: arg.type.varied)
    at = code.call(np.logical_and, code.call(operator.eq, sign, 0), code.call(operator.eq, v, 0))
    return code.call(kink, v, at, False)


def _extreme_addition(op: Op) -> tuple[Any, Any]:
    args, names = [op.result, *op.args], (None, *op.keywords())
    return (
        lambda code: code.rule(formulas.has_ties, args, names),
        lambda code, ties: code.rule(formulas.undefined_at_ties, [ties, *args], (None, *names)),
    )


def smooth_kinks(entry: Function) -> bool:
    """Returns whether anything was added. If so, the function must be specialised again."""
    # At the third order, an inner derivative has brought terms that must not be added twice.
    cautious = any(op.function is on_kink for op in nodes.operations(entry))
    renamed = []
    for function in nodes.functions(entry):
        smoother = _Smoother(function, cautious)
        for block in list(nodes.blocks(function.body)):
            smoother.smooth(block)
        renamed += smoother.renamed
    for block, readers, old, new in renamed:
        nodes.substitute(Block(ops=readers), {old: new})
        block.yields = [new if value is old else value for value in block.yields]
    return bool(renamed)
