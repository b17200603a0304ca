"""Iterators that are kept or resumed, and NumPy's `flat`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.helpers.iterators import Elements
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Const, Op, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import display, make_record
from s2s.passes.specialise.engine.functions import inline_live
from s2s.passes.specialise.numpy.arrays import as_operand
from s2s.passes.specialise.numpy.forms import flat_owner
from s2s.passes.specialise.numpy.purity import home_of
from s2s.passes.specialise.python.containers import mutate
from s2s.rules import iteration

HANDLERS = Handlers()
MAX_NESTED = 4
_FLAGS, _ANY_ORDER = ("multi_index", "c_index", "refs_ok", "zerosize_ok"), Const("K")


@HANDLERS.operation(Opcode.KEEP)
def _keep(s: Specialiser, op: Op, state: Value, value: Value) -> list[Value]:
    if value.type.kinds:
        s.call(operator.setitem, state, op.label, value)
    else:  # it has no value, but a later step may move it; its type is left as it is
        mutate(s, operator.setitem, [state, Const(op.label), Const(0.0)])
    if op.label != "item":
        s.out.block.ops[-1].prim = iteration.PROVISIONAL_WRITE
    return [NONE]


@HANDLERS.operation(Opcode.RECALL)
def _recall(s: Specialiser, op: Op, state: Value) -> list[Value]:
    is_set = s.heap.load(state.type, op.label).kinds
    return [s.call(operator.getitem, state, op.label) if is_set else UNBOUND]


@HANDLERS.function(syntax.start)
def _start(s: Specialiser, iterable: Value) -> Value:
    if iterable.type.only(ty.ARRAY | ty.LIST | ty.TUPLE | ty.RANGE):
        return s.call(iteration.by_position, iterable)
    iterator = s.call(iter, iterable)
    if iterator in s.shortcuts.iterators:
        s.facts.stateful.add(s.shortcuts.iterators[iterator][0])
    return iterator


@HANDLERS.function(np.nditer)
def _nditer(
    s: Specialiser,
    op: Value,
    flags: Value = NONE,
    op_flags: Value = NONE,
    order: Value = _ANY_ORDER,
) -> Value | None:
    """It is followed even with no derivative, since the loop may write one through it."""
    operands, given = display(s, op) or [op], [] if constant(flags) is None else display(s, flags)
    if given is None or not all(constant(flag) in _FLAGS for flag in given):
        return None
    if not all(operand.type.only(ty.NUMERIC) for operand in operands):
        return None
    arrays = make_tuple(s, [s.call(np.asarray, operand) for operand in operands])
    elements = make_record(s, Elements, {})
    inline_live(s, vars(Elements)["__init__"], [elements, arrays, order], (None,) * 3)
    return elements


def _as_nested_loops(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """For a kernel: `product` or `combinations` of ranges, and `np.ndindex`."""
    if not (s.options.for_kernels and s.options.differentiating and args):
        return None
    given = [arg for arg, name in zip(args, names) if name is None]
    count: Any = constant(args[-1]) if names[-1] in (None, "r", "repeat") else None
    counted = type(count) is int and 0 < count <= MAX_NESTED
    ranges = [arg for arg in given if s.producer(arg, range)]
    if function is itertools.product and ranges == given:
        ranges = ranges if len(args) == len(given) else ranges * count if counted else []
        if 0 < len(ranges) <= MAX_NESTED:
            return s.call(iteration.index_product, make_tuple(s, ranges))
    if function is itertools.combinations and counted and len(args) == 2 and ranges == [args[0]]:
        return s.call(iteration.index_combinations, args[0], count)
    if function is np.ndindex and len(args) == len(given):
        sizes = len(args) == 1 and args[0].type.only(ty.TUPLE) and display(s, args[0]) or given
        if len(sizes) <= MAX_NESTED and all(size.type.is_integer for size in sizes):
            return s.call(iteration.every_index, make_tuple(s, sizes))
    return None


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if any(function is f for f in (itertools.product, itertools.combinations, np.ndindex)):
        return _as_nested_loops(s, function, args, names)
    if function is getattr and len(args) == 2:
        t = args[0].type
        is_flat = args[1].type.only(ty.STRING) and constant(args[1]) == "flat"
        if is_flat and t.active and t.kinds & ty.ARRAY and not t.refusal:
            return s.call(iteration.flat_items, as_operand(s, args[0]))
    if not any(arg in s.shortcuts.generators for arg in args):
        return None
    arrays = [flat_owner(s, arg) for arg in args]
    if any(arrays) and (function is len or home_of(function) == "numpy"):
        given = [s.call(np.ndarray.flatten, x) if x else arg for x, arg in zip(arrays, args)]
        return s.call_with(function, given, names)
    return None


HANDLERS.interceptors.append(_intercept)
