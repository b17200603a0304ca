"""Types a call of a primitive, and finds whether a derivative passes through it."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers.checks import as_factor, as_numeric
from s2s.helpers.looking import as_whole
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Primitive
from s2s.passes.specialise.engine import Names, Specialiser
from s2s.passes.specialise.engine.advice import no_rule
from s2s.passes.specialise.engine.arguments import accepts, split_arguments
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.numpy import folding
from s2s.passes.specialise.numpy.arrays import as_operand, check_inexact
from s2s.passes.specialise.numpy.purity import home_of
from s2s.rules import inference

_ARRAY_LIKE = ty.RANGE | ty.FOREIGN


def apply_primitive(
    s: Specialiser, prim: Primitive, args: Sequence[Value], names: Names
) -> Value | None:
    if "*" in names or "**" in names:
        fixed_count = prim.derivative == kinds.ELEMENTWISE and prim.function is not math.hypot
        if names == ("*",) and fixed_count and args[0].type.varied:
            items = display(s, s.call(syntax.unpack, args[0], len(prim.wrt))) or []
            return s.call(prim.function, *items)
        if prim.derivative != kinds.DISCRETE:
            return None
        result = ty.ANY if prim.function is not print else ty.type_of_constant(None)
        return s.emit(Opcode.APPLY, args, s.complete(result), prim=prim, names=names)
    if prim.derivative == kinds.DISCRETE and any(map(partial(_is_run_by, prim), args, names)):
        return None
    if s.frame.library:
        args, names = _without_defaults(prim, args, names)
    try:
        operands = [] if prim.derivative == kinds.DISCRETE else prim.operands(names)
    except TypeError:
        return None
    if prim.view and operands and operands[0]:
        return None  # the passes expect what is viewed to come first
    args = list(args)
    varied = [k for k, arg in enumerate(args) if arg.type.varied]
    active = any(k in operands for k in varied)
    if prim.derivative != kinds.DISCRETE:
        if any(k not in operands and k not in prim.like for k in varied):
            return None
        if any(site.refusal for k in varied for site in args[k].type.reachable()):
            return None
    for k in operands if active and prim.function is not as_numeric else ():
        t = args[k].type
        if t.refusal and not t.kinds & ty.NUMERIC:
            return None
        if prim.function is operator.matmul and t.kinds & ty.FOREIGN and not t.varied:
            args[k] = s.call(as_factor, args[k])
        elif _computes(prim) or not t.only(ty.LIST | ty.TUPLE | ty.NUMERIC):
            args[k] = as_operand(s, args[k])
        elif any(item.kinds & _ARRAY_LIKE for item in _item_types(t)):
            args[k] = _with_arrays(s, args[k])
    folded = folding.simplify(s, prim, args, names)
    if folded is not None:
        return folded
    positional, keywords = split_arguments([_as_inferred(s, arg) for arg in args], names)
    if prim.infer and not accepts(prim.infer, names):
        return None
    inferred = prim.infer(*positional, **keywords) if prim.infer else inference.SOME_NUMERIC
    if inferred is None:
        return None
    result = inferred
    if s.frame.library and prim.pure and result.known and result.only(ty.TUPLE):
        return Const(result.known[0].value)
    if result.kinds == ty.EVERY_KIND:
        if not active and prim.derivative != kinds.DISCRETE:
            return s.opaque(prim.function, args, names)
        result = inference.SOME_NUMERIC if active else result
    if prim.view and result.shape == () and prim.function in (np.real, np.imag, np.reshape):
        # With no axes, these leave an array an array, and a NumPy number a number.
        result = result._replace(kinds=result.kinds | args[0].type.kinds & (ty.ARRAY | ty.SCALAR))
    if prim.function is syntax.throw and varied:
        s.facts.thrown = True
    return _write_primitive(s, prim, args, names, result, active)


def with_whole_numbers(
    s: Specialiser, prim: Primitive, args: Sequence[Value], names: Names
) -> Value | None:
    """Apply a primitive whose indices or counts were kept beside differentiated values."""
    if not prim.wrt or "*" in names or "**" in names:
        return None
    try:
        passing = {*prim.operands(names), *prim.like}
    except TypeError:
        return None
    doubtful = [k for k, arg in enumerate(args) if arg.type.varied and k not in passing]
    if not doubtful or not all(args[k].type.numbers & ty.WHOLE for k in doubtful):
        return None
    why = no_rule(s.at.span, prim.function, args, " with these arguments", names)
    args = list(args)
    for k in doubtful:
        args[k] = s.opaque(as_whole, [args[k], why], result=s.heap.unknown(s.key()))
    return apply_primitive(s, prim, args, names)


def _item_types(t: ty.Type) -> list[ty.Type]:
    return [*(t.items or ()), *(site.contents for site in t.sites if site.kind == ty.LIST)]


def _with_arrays(s: Specialiser, sequence: Value) -> Value:
    """In `np.concatenate((x, range(3)))`, the range needs a zero tangent of its own length."""
    items = display(s, sequence)
    if items is None or not any(x.type.only(_ARRAY_LIKE) for x in items):
        return sequence
    return make_tuple(s, [s.call(np.asarray, x) if x.type.only(_ARRAY_LIKE) else x for x in items])


def _is_run_by(prim: Primitive, operand: Value, name: str | None) -> bool:
    """Whether the call runs code of the operand's, which could pass a derivative on unseen."""
    t = operand.type
    hooks = ("__array_ufunc__", "__array_function__", prim.name)
    delegates = t.only(ty.RECORD) and any(getattr(t.cls, hook, None) for hook in hooks)
    return bool(name == "key" or delegates and home_of(prim.function) == "numpy") and t.varied


def _computes(prim: Primitive) -> bool:
    """Whether the rule does arithmetic with the operands, so that lists must become arrays."""
    general = prim.derivative == kinds.GENERAL and home_of(prim.function) in ("numpy", "scipy")
    return general or prim.derivative in (kinds.ELEMENTWISE, kinds.MULTILINEAR)


def _without_defaults(
    prim: Primitive, args: Sequence[Value], names: Names
) -> tuple[list[Value], Names]:
    """Leave out the keywords that a rule passes on at their defaults, which would be clutter."""
    params: Any = prim.signature.parameters if prim.signature else {}
    kept = [
        (arg, name)
        for arg, name in zip(args, names)
        if name not in params or ty.Known(constant(arg)) != ty.Known(params[name].default)
    ]
    return [arg for arg, _ in kept], tuple(name for _, name in kept)


def _as_inferred(s: Specialiser, value: Value) -> Value:
    """A list that never changes is shown to inference as a tuple, whose type has a length."""
    nested = s.producer(value, syntax.make_tuple) and value.type.reachable() and not value.type.cls
    items = display(s, value) if nested or value.type.only(ty.LIST) else None
    if items is None:
        return value
    return inference.typed(ty.tuple_of(_as_inferred(s, item).type for item in items))


def _write_primitive(
    s: Specialiser, prim: Primitive, args: list[Value], names: Names, result: ty.Type, active: bool
) -> Value:
    def marked(t: ty.Type) -> ty.Type:
        carries = active and bool(t.numbers & ~ty.WHOLE)
        return s.complete(t._replace(active=carries), args[:1] if prim.view else ())

    if result.items is None or prim.derivative == kinds.DISCRETE:
        value = s.emit(Opcode.APPLY, args, marked(result), prim=prim, names=names)
        casts = "dtype" in getattr(prim.signature, "parameters", ())
        if value.type.active and casts and result.numbers == ty.EVERY_NUMBER:
            given = dict(zip(prim.parameters(names), args)).get("dtype")
            if given is not None and constant(given) is not None:
                check_inexact(s, value)
        return value
    results = [Var(type=marked(item)) for item in result.items]
    s.append(Op(Opcode.APPLY, args, results, prim=prim, names=names))
    return make_tuple(s, results, result.cls)
