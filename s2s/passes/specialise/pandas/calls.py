"""Takes the calls, methods and loops in which a pandas object has a part."""

from __future__ import annotations

import copy
import operator
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers import checks
from s2s.helpers.pandas_numbers import check_axes, is_table
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.types import FRAME, SERIES, Known
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import expand
from s2s.passes.specialise.numpy.purity import home_of
from s2s.passes.specialise.pandas import arithmetic, indexing, tables, values
from s2s.passes.specialise.pandas.functions import call_pandas
from s2s.passes.specialise.pandas.methods import Method
from s2s.passes.specialise.pandas.tables import (
    CELL,
    DATA,
    GROUPS,
    UNSURE,
    columns_of,
    is_data,
    kinds_of,
    made,
)
from s2s.passes.specialise.python import loops, methods
from s2s.prelude.pandas import steps
from s2s.rules.registry import lookup

HANDLERS = Handlers(values.HANDLERS)

# NumPy leaves these functions to the object's own method.
_REDUCTIONS = ("sum", "mean", "prod", "min", "max", "std", "var", "any", "all")
_OTHERS = ("cumsum", "cumprod", "clip", "round", "transpose", "squeeze", "take", "repeat")
_DELEGATED = {Known(getattr(np, name)): name for name in (*_REDUCTIONS, *_OTHERS, "argsort")}
_DELEGATED |= {Known(np.amin): "min", Known(np.amax): "max", Known(np.around): "round"}
_DELEGATED |= {Known(np.argmin): "argmin", Known(np.argmax): "argmax"}
# These give labels to their result by other means, so an array cannot stand in for their argument.
_LABELLING = {"flip", "fix", "ptp", "moveaxis", "swapaxes", "split", "trim_zeros", "zscore"}
_LABELLING |= {"cho_factor", "matrix_power"}
_LIKE_UFUNCS = ("softplus", "zeta", "lambertw", "isposinf", "isneginf")
_ITERATING = (list, tuple, zip, enumerate, reversed, iter, sum, min, max, sorted, map, filter)
_OF_ONE: dict[Any, Any] = {getattr: indexing.attribute, operator.getitem: indexing.getitem}
_OF_ONE |= {operator.setitem: indexing.setitem, setattr: indexing.set_attribute}
_COPYING = (copy.copy, copy.deepcopy, stop_gradient)


def _is_among(function: Any, functions: Any) -> bool:
    return any(function is known for known in functions)


def _is_active(s: Specialiser) -> bool:
    possible = "pandas" in sys.modules or s.world.standalone
    return s.options.differentiating and not s.options.probing and possible


def _concerns(s: Specialiser, value: Value) -> bool:
    """Whether the value may be or hold a pandas object."""
    t = value.type
    if not t.kinds & (ty.FOREIGN | ty.LIST | ty.TUPLE):
        return False
    held = any(x.table and x.table.kinds for x in t.reachable())
    return held or bool(kinds_of(value)) or tables.may_be_data(s, value)


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not _is_active(s):
        return None
    if function is is_table and (kinds_of(args[0]) or not tables.may_be_data(s, args[0])):
        return Const(is_data(args[0]))
    if function is is_table:
        return s.opaque(is_table, args, result=ty.BOOLEAN)
    if str(getattr(function, "__module__", "")).partition(".")[0] == "pandas":
        return call_pandas(s, function, args, names)
    if not any(_concerns(s, arg) for arg in args):
        return None
    varied = any(arg.type.varied for arg in args)

    def split(among: Sequence[Value]) -> Value | None:
        rest = args[len(among) :]
        return tables.split_first(s, among, lambda new: s.call_with(function, [*new, *rest], names))

    computes = isinstance(function, np.ufunc) or _is_among(function, arithmetic.OPERATORS)
    computes |= getattr(function, "__name__", "") in _LIKE_UFUNCS and bool(lookup(function))
    follows_on = (
        computes
        or Known(function) in _DELEGATED
        or _is_among(function, (getattr, operator.getitem))
    )
    follows_on |= home_of(function) in ("numpy", "scipy") and bool(lookup(function))
    if follows_on and any(map(values.is_unfollowed, args)) and not arithmetic.is_stepwise(function):
        return values.unfollowed(s, function, args, names)
    if _is_among(function, (*_OF_ONE, *_COPYING, operator.delitem, dict)):
        return varied and split(args[:1]) or _on_first(s, function, args, names)
    if function is syntax.augment:
        return varied and split(args[:3]) or arithmetic.augment(s, *args)
    if _is_among(function, (*_ITERATING, syntax.unpack)):
        changed = [_iterable(s, arg) if name is None else arg for arg, name in zip(args, names)]
        return None if changed == list(args) else s.call_with(function, changed, names)
    if computes:
        return varied and split(args) or _operation(s, function, args, names)
    if Known(function) in _DELEGATED and names[0] is None:
        found = varied and split(args[:1]) or _delegated(s, function, args, names)
        return found or (_on_arrays(s, function, args, names) if varied else None)
    return _on_arrays(s, function, args, names) if varied else None


HANDLERS.interceptors.append(_intercept)


def _on_first(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    x, varied = args[0], any(arg.type.varied for arg in args)
    if any(names):
        return None
    if not kinds_of(x):
        indexes = function in (operator.getitem, operator.setitem) and x.type.kinds & ty.ARRAY
        as_array = x.type.only(ty.NUMERIC) or x.type.active
        return _with_arrays(s, function, args, names) if indexes and varied and as_array else None
    if function in _OF_ONE:
        return (
            _OF_ONE[function](s, *args)
            if len(args) == 2 + (function in (operator.setitem, setattr))
            else None
        )
    if function is operator.delitem:
        return s.method(x, "__delitem__", args[1])
    if function is stop_gradient and columns_of(x):  # a copy, which has no twin
        return values.run(s, copy.copy, args, names, made(s, s.key(), kinds_of(x)))
    if function is dict:
        return s.method(x, "to_dict") if varied and kinds_of(x) == SERIES else None
    return s.method(x, "copy") if is_data(x) and function is not stop_gradient else None


def _operation(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if any(map(is_data, args)):
        if function in (operator.matmul, np.matmul) and len(args) == 2:
            return arithmetic.product(s, *args)
        return arithmetic.elementwise(s, function, args, names)
    if any(arg.type.varied for arg in args):
        return _with_arrays(s, function, args, names)
    return _as_it_stands(s, function, args, names)


def _as_it_stands(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """The rules for NumPy would take the result for an array."""
    unsure = any(tables.may_be_data(s, arg) for arg in args) and "out" not in names
    writes = isinstance(function, np.ufunc) and len(args) > function.nin
    return (
        s.opaque(function, args, names, result=made(s, s.key(), DATA | UNSURE))
        if unsure and not writes
        else None
    )


def _delegated(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not is_data(args[0]):
        return (
            None
            if any(arg.type.varied for arg in args)
            else _as_it_stands(s, function, args, names)
        )
    name, rest, keys = _DELEGATED[Known(function)], list(args[1:]), list(names[1:])
    if name in _REDUCTIONS:
        keys[:1] = [key or "axis" for key in keys[:1]]
        defaults = {"ddof": 0} if name in ("std", "var") else {}
        for key, default in ({"axis": None} | defaults).items():
            if key not in keys and (key != "axis" or kinds_of(args[0]) != SERIES):
                rest, keys = [*rest, Const(default)], [*keys, key]
    if name == "clip":
        keys = [
            {"a_min": "lower", "min": "lower", "a_max": "upper", "max": "upper"}.get(key or "")
            or key
            for key in keys
        ]
    return s.method(args[0], name, *rest, names=tuple(keys))


def _on_arrays(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """Most functions of NumPy and SciPy begin by making arrays of their arguments."""
    known = lookup(function) or Known(function) in s.handlers.functions
    library = home_of(function) in ("numpy", "scipy", "math", "random") and known
    if not library and not _is_among(function, (float, checks.as_scalar)):
        return None
    module = str(getattr(function, "__module__", ""))
    if getattr(function, "__name__", "").removeprefix("array_") in _LABELLING or module.startswith(
        "numpy.polynomial"
    ):
        return None
    return _with_arrays(s, function, args, names)


def _with_arrays(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    # What a solver passes on to the model's own function must stay as it is.
    calls_back = any(arg.type.only(ty.CODE) and not isinstance(constant(arg), type) for arg in args)
    kept = [
        calls_back and (name == "args" or arg.type.only(ty.TUPLE)) for arg, name in zip(args, names)
    ]
    changed = [arg if keep else values.plain(s, arg) for arg, keep in zip(args, kept)]
    return None if changed == list(args) else s.call_with(function, changed, names)


def _iterable(s: Specialiser, x: Value) -> Value:
    """Something with the items that a loop over x gets."""
    kinds = kinds_of(x)
    if kinds & GROUPS:
        return values.listed(s, "__iter__", [x], (None,), kinds & DATA)
    if kinds == FRAME:
        return s.call(getattr, x, "columns")
    if kinds == ty.ROW:
        return s.call(steps.row_items, x)
    if kinds == SERIES and columns_of(x):
        return values.plain(s, x)
    if kinds == SERIES:
        return s.opaque(
            list, [x], result=s.heap.new(s.key(), ty.LIST, contents=made(s, s.key(), CELL))
        )
    if kinds == DATA and columns_of(x):
        s.call(check_axes, x, 1)
        return values.plain(s, x)
    unsure = columns_of(x) and tables.may_be_data(s, x)
    return tables.split(s, x, partial(_iterable, s)) if unsure else x


_usual_method = methods.HANDLERS.operations[Opcode.METHOD]
_usual_loop = loops.HANDLERS.operations[Opcode.FOR]


@HANDLERS.operation(Opcode.METHOD)
def _method(s: Specialiser, op: Op, receiver: Value, *given: Value) -> Sequence[Value]:
    if _is_active(s) and receiver.type.kinds & ty.FOREIGN:
        if values.is_unfollowed(receiver):
            return [values.unfollowed(s, op.label, [receiver, *given], op.keywords())]
        if kinds_of(receiver):
            args, names = expand(s, given, op.keywords()[1:])

            def resolved(new: list[Value]) -> Value:
                unsure = any(x.type.varied for x in (receiver, *new))
                return (
                    unsure
                    and tables.split_first(s, new, resolved)
                    or Method(s, op.label, [receiver, *new], (None, *names)).resolve()
                )

            return [resolved(args)]
        if any(x.type.varied for x in (receiver, *given)) and tables.may_be_data(s, receiver):
            return [tables.split(s, receiver, lambda x: _method(s, op, x, *given)[0])]
    return _usual_method(s, op, receiver, *given)


@HANDLERS.operation(Opcode.FOR)
def _loop(s: Specialiser, op: Op, iterable: Value, *initial: Value) -> Sequence[Value]:
    return _usual_loop(s, op, _iterable(s, iterable) if _is_active(s) else iterable, *initial)
