"""Specialises the reading and writing of an array's elements."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers import checks
from s2s.helpers.adjoints import spread
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.engine.contents import SEQUENCE
from s2s.rules import inference

HANDLERS = Handlers()


def _shape_left_by(shape: ty.Shape, index: Type) -> ty.Shape:
    """A symbol for what an index leaves of an unknown rank, the same for `u[2:]` and `u[:-2]`."""
    parts = inference.index_parts(index) or ()
    if not parts or not inference.is_basic_index(index):
        return None
    cuts = [inference.indexed_shape((frozenset({0}),), part) for part in parts]
    dots = any(part.known and part.known[0].value is ... for part in parts)
    exact = not dots and all(isinstance(cut, tuple) and None not in cut for cut in cuts)
    return frozenset({(shape, *cuts)}) if exact else None


@HANDLERS.function(syntax.read)
def read(s: Specialiser, array: Value, index: Value) -> Value:
    if array.type.refusal:
        return s.opaque(operator.getitem, [array, index])
    found = inference.indexed(array, index) if array.type.only(ty.NUMERIC | ty.NONE) else ty.ANY
    if found.shape is None and isinstance(array.type.shape, frozenset):
        found = found._replace(shape=_shape_left_by(array.type.shape, index.type))
    found = found._replace(active=array.type.varied and bool(found.numbers & ~ty.WHOLE))
    return s.raw(syntax.read, [array, index], s.complete(found, [array]))


def as_operand(s: Specialiser, value: Value) -> Value:
    """The value as a number or an array, for use in arithmetic with a differentiated one."""
    if value.type.only(ty.NUMERIC | ty.NONE):
        return value
    if value.type.only(ty.RECORD):
        s.refuse("an object is used as a number", "Define the operator, or use one of its fields.")
    return s.call(np.asarray if value.type.only(SEQUENCE) else checks.as_numeric, value)


def check_inexact(s: Specialiser, array: Value) -> None:
    why = s.message(
        "a differentiated value is rounded to fit an integer array", "Make it floating point."
    )
    s.call(checks.check_inexact, array, why)


def _steps(s: Specialiser, index: Value) -> list[Any]:
    """The step of a basic index along each axis, up to the last that it does not take whole."""
    made, whole = s.producer(index, syntax.make_tuple), constant(index)
    parts = made.args if made else list(map(Const, whole)) if type(whole) is tuple else [index]
    steps: list[Any] = []
    for part in parts:
        cut, known = s.producer(part, slice), constant(part)
        if cut or isinstance(known, slice):
            step = (constant(cut.args[2]) if len(cut.args) > 2 else None) if cut else known.step
            steps.append(abs(step or 1) if isinstance(step, int | None) else part)
        else:
            steps.append(0 if part.type.is_integer else part)
    while steps and steps[-1] == 1:
        steps.pop()
    return steps


def _check_copy(s: Specialiser, array: Value, index: Value, value: Value) -> None:
    """In the like of `a[:, 2] = a[1]`, NumPy does not store what the right side held."""
    source = s.producer(value, syntax.read)
    if not (source and source.args[0] is array and value.type.rank in (1, None)):
        return
    indices = index, source.args[1]
    if all(inference.is_basic_index(i.type) for i in indices) and (
        _steps(s, index) != _steps(s, source.args[1])
    ):
        why = s.message(
            "NumPy overwrites a part of the right side here before it has read it",
            "Add `.copy()` to the right side.",
        )
        s.call(checks.check_copy, read(s, array, index), value, why)


def _write(function: Any, s: Specialiser, array: Value, index: Value, value: Value, /) -> Value:
    t = array.type
    sites = [site for site in t.sites if site.kind in (ty.ARRAY, ty.FOREIGN)]
    if t.refusal:
        s.call(checks.refuse, t.refusal)
    if t.is_scalar and s.options.differentiating and not (s.frame.rule or s.at.derived):
        s.call(syntax.throw, s.call(TypeError, "a number does not support item assignment"))
    if value.type.varied and t.numbers & ~ty.WHOLE:
        s.heap.look_into(sites)
        if any(site.shared and not site.family for site in sites):
            s.facts.following |= any(site.family for site in sites)
            s.refuse(
                "a differentiated value is written into an unknown array that outlives the call",
                "Allocate the array inside the function, or pass it as an argument.",
            )
        if t.numbers & ty.WHOLE:
            check_inexact(s, array)
        if function is syntax.write and not (s.frame.library or s.at.derived):
            _check_copy(s, array, index, value)
        value = as_operand(s, value)
        for site in sites:
            s.heap.activate(site)
    stretched = s.producer(value, spread)  # a write broadcasts by itself
    value = stretched.args[0] if stretched and s.options.optimise else value
    s.heap.write(sites)
    return s.raw(function, [array, index, value], NONE.type)


write, write_add, _add_at = (
    HANDLERS.function(f)(partial(_write, f)) for f in (syntax.write, syntax.write_add, np.add.at)
)
