"""Branches, and the blocks that compiled code runs as if they were not there."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import Scope, test
from s2s.backends.numba.loops import BOOL, FLOAT, Expr, If, Literal, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import inexact, truth
from s2s.backends.numba.lowering.reductions import reduce_axes, reduction
from s2s.backends.numba.lowering.slots import Slot, slot_for
from s2s.backends.numba.polynomial import Poly
from s2s.backends.numba.values import Shape, Unsupported, element, is_tuple, shape_of
from s2s.helpers import kernel, singular
from s2s.ir.nodes import UNBOUND, Op, Value, Var, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import COMPARISONS


def condition(k: Lowering, value: Any) -> Expr:
    if is_tuple(value) or shape_of(value := k.operand(value)):
        raise Unsupported("a condition is not a number")
    return truth(element(value, ()))


@lowers(kernel.give_up)
def _(k: Lowering) -> None:
    k.check(literal(False))


def _is_saved_only(k: Lowering, result: Var) -> bool:
    """Whether a value leaves its branch only for the same branch of the reverse sweep."""
    for outer, at in k.context.yielded.get(result, ()):
        # Unless the enclosing block passes it on in the same way, that would copy it, set or not.
        one_sided = outer.code is Opcode.IF and any(r.yields[at] is UNBOUND for r in outer.regions)
        if not (one_sided and _is_saved_only(k, outer.results[at])):
            return False
    return all(
        op.derived or op.span is None or op.regions for op in k.context.readers.get(result, ())
    )


def _keeps_shape(k: Lowering, first: Any, second: Any) -> bool:
    """Whether the two branches give one shape, which is known ahead of them."""
    if is_tuple(first):
        alike = is_tuple(second) and len(first) == len(second)
        return alike and all(_keeps_shape(k, *pair) for pair in zip(first, second))
    known_outside = all(atom.depth <= k.depth for size in shape_of(first) for atom in size.atoms)
    return known_outside and k.are_equal(shape_of(first), shape_of(second))


def _joined(k: Lowering, result: Var, values: list[Any]) -> Slot:
    bound = [value for value in values if value is not UNBOUND]
    if not bound or len(bound) == 2 and bound[0] == bound[1]:
        return Slot(bound[0] if bound else UNBOUND)
    if len(bound) == 1 and _is_saved_only(k, result) and not k.in_loop:
        k.unbound.add(result)
        return Slot(bound[0])
    return slot_for(k, result.type, bound[0], _keeps_shape(k, bound[0], bound[-1]))


def _bound_integer(result: Any, values: list[Any]) -> None:
    """Keep what is known of an integer that a branch chooses, as `max(i - 1, 0)` does."""
    integers = all(isinstance(value, Poly) for value in (result, *values))
    if integers and result.atom and result not in values:
        result.atom.magnitude = max(value.magnitude for value in values)
        result.atom.low = Poly() if all(value.is_natural() for value in values) else None


def _settled(k: Lowering, value: Value) -> bool | None:
    """A truth value that is the same in every run, as a test of a rank or of a fixed size is."""
    made, known = k.context.defs.get(value), k.value(value)
    if isinstance(known, Literal):
        return bool(known.value) if known.kind == BOOL else None
    if made and made.applies(*COMPARISONS) and value not in k.params:
        left, right = map(k.value, made.args)
        if isinstance(left, Poly) and isinstance(right, Poly):
            gap = (left - right).substitute(k.solved).constant
            return None if gap is None else made.function(gap, 0)
    return None


def _only_branch(k: Lowering, op: Op) -> list[Any] | None:
    """The results of an `if` that always goes one way, unless it saves values or raises."""
    rank = getattr(k.value(op.args[0]), "constant", None)  # as in `if np.ndim(a)`
    holds = _settled(k, op.args[0]) if rank is None else bool(rank)
    if holds is None or any(UNBOUND in region.yields for region in op.regions):
        return None
    if any(inner.applies(list.append, list.pop, kernel.give_up) for inner in walk_op(op)):
        return None
    taken = op.regions[not holds]
    values, flags = k.block(taken), [_settled(k, value) for value in taken.yields]
    return [value if flag is None else literal(flag) for value, flag in zip(values, flags)]


@lowers(Opcode.IF)
def _(k: Lowering, op: Op) -> list[Any]:
    if (results := _only_branch(k, op)) is not None:
        return results
    tested, scopes, ends = condition(k, k.value(op.args[0])), [Scope(), Scope()], []
    for scope, region in zip(scopes, op.regions):
        with k.inside(scope):
            values = k.block(region)
            gives_up = any(inner.function is kernel.give_up for inner in region.ops)
            ends.append(None if gives_up else values)
    if None in ends:
        return _one_way(k, tested, scopes, ends)
    pairs = list(map(list, zip(*ends)))
    slots = [_joined(k, result, values) for result, values in zip(op.results, pairs)]
    for scope, end in zip(scopes, ends):
        with k.inside(scope):
            for slot, value in zip(slots, end or ()):
                slot.put(k, value)
    k.emit(If(tested, scopes[0].body, scopes[1].body))
    for slot, values in zip(slots, pairs):
        _bound_integer(slot.value, values)
    return [slot.value for slot in slots]


def _one_way(k: Lowering, tested: Expr, scopes: list[Scope], ends: list[Any]) -> list[Any]:
    """An `if` of which one branch raises is a check, and then the other branch."""
    taken = int(ends[0] is None)
    if ends[taken] is None:
        raise Unsupported("it always raises")
    k.check(test(operator.not_, tested) if taken else tested)
    k.scopes[-1].body += scopes[taken].body
    return ends[taken]


@lowers(np.errstate)
def _(k: Lowering, **treatments: Any) -> Any:
    if set(treatments.values()) != {"ignore"}:
        raise Unsupported("compiled code does not detect floating-point errors")
    return np.errstate


@lowers(Opcode.WITH)
def _(k: Lowering, op: Op) -> list[Any]:
    if k.value(op.args[0]) is not np.errstate:
        raise Unsupported("it has no compiled form")
    return k.block(op.regions[0])


# The rare branches for kinks and discarded NaNs. A kernel leaves the latter to the NumPy version.


@lowers(singular.hides_nans)
def _(k: Lowering, g: Any, y: Any) -> Any:
    g, y = k.operand(g), k.operand(y)

    def is_hidden(index: Shape) -> Expr:
        lost = test(operator.ne, inexact(operator.mul, element(y, index), 0.0), 0)
        return test(operator.and_, lost, test(operator.eq, element(g, index), 0))

    shape = shape_of(y)
    return reduce_axes(k, shape, range(len(shape)), is_hidden, BOOL, operator.or_, like=y)


@lowers(singular.made_finite)
def _(k: Lowering, x: Any) -> Any:
    k.check(literal(False))
    return x


lowers(singular.on_kink)(partial(reduction, operator.or_))
lowers(singular.same_where_used)(lambda k, g, y, other: literal(False))


@lowers(singular.kink, singular.kink_slope)
def _(k: Lowering, *operands: Any) -> Any:
    return elementwise(k, lambda kind, *_: literal(0.0), FLOAT, *operands)
