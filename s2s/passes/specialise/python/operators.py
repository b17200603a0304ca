"""Operators whose meaning depends on the kinds of their operands."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

from s2s.api.markers import stop_gradient
from s2s.frontend.lower import lower
from s2s.helpers.sums import corrected, rounding_error
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.passes.specialise.engine import Handlers, Specialiser, functions
from s2s.passes.specialise.engine.branches import by_class, by_kind
from s2s.passes.specialise.engine.contents import SEQUENCE
from s2s.passes.specialise.numpy.arrays import as_operand, write, write_add
from s2s.passes.specialise.numpy.primitives import apply_primitive
from s2s.passes.specialise.python.containers import concat, repeat
from s2s.passes.specialise.python.queries import class_union
from s2s.passes.specialise.python.unknown import format_text
from s2s.rules.registry import primitive

HANDLERS = Handlers()


def _operator(name: str) -> Any:
    return getattr(operator, f"__{name}__")


def _arithmetic(s: Specialiser, function: Any, *args: Value) -> Value:
    found = apply_primitive(s, primitive(function), args, (None,) * len(args))
    return found or s.opaque(function, args)


@HANDLERS.function(operator.add)
def _add(s: Specialiser, left: Value, right: Value, /) -> Value | None:
    sides = left.type, right.type
    if any(t.only(ty.STRING) for t in sides) and not any(
        t.kinds & ty.ARRAY and not t.refusal for t in sides
    ):
        return format_text(s, operator.add, [left, right], ())
    if all(t.only(SEQUENCE) for t in sides):
        return concat(s, left, right)
    if not all(t.kinds & SEQUENCE for t in sides) or not any(t.shadowed for t in sides):
        return None
    numbers = partial(_arithmetic, s, operator.add)

    def after_sequence(first: Value) -> Value:
        return by_kind(s, right, SEQUENCE, partial(concat, s, first), partial(numbers, first))

    return by_kind(s, left, SEQUENCE, after_sequence, lambda first: numbers(first, right))


def _repeated(s: Specialiser, sequence: Value, count: Value) -> Value | None:
    """`sequence * count`, if that may repeat a list or a tuple."""
    t, times = sequence.type, count.type
    if not (t.kinds & SEQUENCE and times.numbers & ty.WHOLE and times.kinds & ~ty.ARRAY):
        return None
    if t.only(SEQUENCE) and times.is_scalar:
        return repeat(s, sequence, count)
    if times.varied or not (t.only(SEQUENCE) or t.shadowed):
        return None

    def on_sequence(items: Value) -> Value:
        scaled = partial(_arithmetic, s, operator.mul, items)
        return by_kind(s, count, ty.ARRAY, scaled, partial(repeat, s, items))

    return by_kind(s, sequence, SEQUENCE, on_sequence, partial(_arithmetic, s, operator.mul, count))


@HANDLERS.function(operator.mul)
def _mul(s: Specialiser, left: Value, right: Value, /) -> Value | None:
    return _repeated(s, left, right) or _repeated(s, right, left)


def _stepwise(s: Specialiser, name: str, left: Value, right: Value) -> Value | None:
    """An operator that passes no derivative between numbers, but may between other objects."""
    varied = [t for t in (left.type, right.type) if t.varied and t.kinds & (ty.DICT | ty.RECORD)]
    may_be_real = name == "floordiv" and all(t.kinds & ty.FOREIGN for t in varied)
    return None if may_be_real or not varied else s.opaque(_operator(name), [left, right])


@HANDLERS.function(operator.or_)
def _or(s: Specialiser, left: Value, right: Value, /) -> Value | None:
    if left.type.only(ty.DICT) and right.type.only(ty.DICT):
        merged = s.call(dict, left)
        s.call(dict.update, merged, right)
        return merged
    return class_union(s, left, right) or _stepwise(s, "or", left, right)


for _name in ("and", "xor", "lshift", "rshift", "floordiv"):
    HANDLERS.function(_operator(_name))(lambda s, a, b, /, name=_name: _stepwise(s, name, a, b))


@HANDLERS.function(operator.mod)
def _mod(s: Specialiser, left: Value, right: Value, /) -> Value | None:
    return format_text(s, operator.mod, [left, right], ()) if left.type.only(ty.STRING) else None


@HANDLERS.function(slice)
def _slice(s: Specialiser, /, *bounds: Value) -> Value | None:
    """A slice of real numbers is no index, but a way to carry them, as to `np.r_`."""
    real = any(bound.type.varied and not bound.type.numbers & ty.WHOLE for bound in bounds)
    return s.opaque(slice, bounds) if real else None


@HANDLERS.function(syntax.augment)
def _augment(
    s: Specialiser, in_place: Value, target: Value, value: Value, owner: Value | None = None
) -> Value:
    """`target += value` rebinds a number, but changes an array or a list for all its aliases."""
    function, t, key = constant(in_place), target.type, s.key()
    name = function.__name__[1:]
    plain = _operator(name)
    if any(option.only(ty.TUPLE) and option.cls for option in ty.alternatives(t)):
        return by_class(s, target, partial(_augment, s, in_place, value=value, owner=owner))
    if t.only(ty.TUPLE) and hasattr(t.cls, f"__i{name}__"):
        return s.method(target, f"__i{name}__", value)
    # `a[i] += v` stores the result anyway.
    if not t.kinds & ty.MUTABLE or owner is not None and owner.type.only(ty.ARRAY):
        return s.call(plain, target, value)
    if t.only(ty.RECORD) and t.cls:
        own = hasattr(t.cls, f"__i{name}__")
        return s.method(target, f"__i{name}__", value) if own else s.call(plain, target, value)
    varied = t.varied or value.type.varied
    if not varied and not t.only(ty.NUMERIC | ty.LIST | ty.NONE):
        stored = s.heap.unknown(s.key(), [value.type])
        for site in t.sites:
            s.heap.store(site, stored)
        return s.opaque(function, [target, value], writes=True)

    def on_list(items: Value) -> Value:
        if function is operator.iadd:
            s.call(list.extend, items, value)
        else:
            s.call(operator.setitem, items, slice(None), s.call(plain, items, value))
        return items

    def on_array(array: Value) -> Value:
        if not array.type.numbers & ~ty.WHOLE or not varied:
            return s.opaque(function, [array, value], writes=True, result=array.type)
        if function is operator.iadd:
            write_add(s, array, Const(...), value)
        else:
            write(s, array, Const(...), s.call(plain, array, value))
        return array

    def on_numeric(number: Value) -> Value:
        if not number.type.kinds & ty.ARRAY:
            return s.call(plain, number, value)
        if key in s.facts.mutating:
            return by_kind(s, number, ty.ARRAY, on_array, lambda x: s.call(plain, x, value))
        # If nothing else can see the array, a new one is as good. The round checks that.
        operand = as_operand(s, number)
        result = s.call(plain, operand, value)
        made, old, new = s.producer(result), number.type, result.type
        cast = old.only(ty.ARRAY) and old.dtype is not None and old.dtype != new.dtype
        if made and made.function is plain and made.args[0] is operand and not cast:
            s.shortcuts.augmented[made] = key
            # With no axes `+` gives a number, but what follows must allow for the array.
            result.type = s.complete(new._replace(kinds=new.kinds | ty.ARRAY))
        else:
            s.facts.mutating.add(key)
        return result

    def on_dict(entries: Value) -> Value:
        s.call(dict.update, entries, value)
        return entries

    if function is operator.ior and t.kinds & ty.DICT:
        return by_kind(s, target, ty.DICT, on_dict, on_numeric)
    if t.only(ty.LIST) or t.kinds & ty.LIST and not value.type.is_scalar:
        return by_kind(s, target, ty.LIST, on_list, on_numeric)
    return on_numeric(target)


@HANDLERS.function(rounding_error)
def _rounding_error(s: Specialiser, a: Value, b: Value, total: Value) -> Value | None:
    """No derivative passes through it, and it is zero for all but Python's own floats."""
    t, args = total.type, [a, b, total]
    if not (t.kinds & ty.NUMBER and t.numbers & ty.REAL) or constant(a) == 0 or s.frame.jit:
        return Const(0.0)
    if not t.only(ty.NUMBER) or not t.is_real:
        in_kernel = s.options.for_kernels and t.is_scalar  # which cannot ask for a number's class
        return Const(0.0) if in_kernel else s.opaque(rounding_error, args, result=ty.FLOAT)
    a, b, total = (s.call(stop_gradient, x) for x in args)
    part = s.call(operator.sub, total, a)
    first = s.call(operator.sub, a, s.call(operator.sub, total, part))
    return s.call(operator.add, first, s.call(operator.sub, b, part))


@HANDLERS.function(corrected)
def _corrected(s: Specialiser, total: Value, lost: Value) -> Value:
    helper: Any = corrected  # it is inlined even with no derivative, so that kernels can hold it
    return (
        total if constant(lost) == 0 else functions.inline(s, lower(helper), helper, [total, lost])
    )
