"""Elementwise operations and products, for which pandas first matches the operands' labels."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.primitive import COMPARISONS, DISCRETE
from s2s.ir.types import FRAME, SERIES
from s2s.passes.specialise.engine import Names, Specialiser
from s2s.passes.specialise.pandas import indexing, tables, values
from s2s.passes.specialise.pandas.tables import (
    CELL,
    DATA,
    UNSURE,
    columns_of,
    is_data,
    kinds_of,
    made,
)
from s2s.prelude.pandas import tables as formulas
from s2s.rules.registry import lookup

ARITHMETIC = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "pow", "mod")
}
ARITHMETIC |= {"subtract": operator.sub, "multiply": operator.mul}
ARITHMETIC |= dict.fromkeys(("div", "divide"), operator.truediv)
_STEPWISE = [*COMPARISONS, operator.and_, operator.or_, operator.xor, operator.invert]
_STEPWISE += [operator.floordiv, round]
OPERATORS = [
    *ARITHMETIC.values(),
    operator.neg,
    operator.pos,
    operator.matmul,
    abs,
    pow,
    *_STEPWISE,
]


def is_stepwise(function: Any) -> bool:
    return function in _STEPWISE or getattr(lookup(function), "derivative", None) == DISCRETE


def _widest(args: Sequence[Value]) -> int:
    kinds = [kinds_of(arg) for arg in args if is_data(arg)]
    return FRAME if FRAME in kinds else reduce(operator.or_, kinds)


def _matched(
    s: Specialiser, result: Value, args: Sequence[Value], how: dict[str, Value]
) -> list[Value]:
    """The operands as arrays that broadcast to the result's shape."""
    labelled = [arg for arg in args if is_data(arg)]
    down = constant(how["axis"]) in (0, "index") if "axis" in how else False

    def as_array(x: Value) -> Value:
        if not is_data(x):
            column = down and kinds_of(result) == FRAME and not x.type.only(ty.NONE)
            found = values.plain(s, x)
            return s.call(formulas.as_column, found) if column else found
        if all(other is x for other in labelled):
            return values.numbers(s, x)
        return values.aligned_to(s, result, labelled, x, **how)

    return list(map(as_array, args))


def _computed(
    s: Specialiser,
    result: Value,
    formula: Callable[..., Value],
    args: Sequence[Value],
    how: dict[str, Value] | None = None,
) -> Value:
    if not any(arg.type.varied for arg in args):
        return result
    return values.attach(s, result, formula(*_matched(s, result, args, how or {})))


def elementwise(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """An operator or a ufunc."""
    if (
        any(names)
        or isinstance(function, np.ufunc)
        and (function.nin, function.nout) != (len(args), 1)
    ):
        return s.opaque(function, args, names, unseen=True)
    result = values.run(s, function, args, names, made(s, s.key(), _widest(args)))
    if is_stepwise(function):
        return result
    return _computed(s, result, partial(s.call, function), args)


def by_name(s: Specialiser, name: str, args: Sequence[Value], names: Names) -> Value | None:
    """A method such as `x.sub(y, axis=0)`, or `x.rsub(y)` for the reverse."""
    given = dict(zip(names, args))
    if names.count(None) != 2 or given.keys() - {None, "axis", "level", "fill_value"}:
        return None
    result = values.run(s, name, args, names, made(s, s.key(), _widest(args[:2])))
    function = ARITHMETIC.get(name) or ARITHMETIC[name[1:]]
    filling: list[Any] = (
        [formulas.with_fill, function, given["fill_value"]] if "fill_value" in given else []
    )
    if filling and filling[2].type.varied and not any(arg.type.varied for arg in args[:2]):
        return None
    how: dict[str, Value] = {key: given[key] for key in ("axis", "level") if key in given}
    operands = args[:2] if name in ARITHMETIC else args[1::-1]
    return _computed(s, result, partial(s.call, *(filling or [function])), operands, how)


def clip(s: Specialiser, args: Sequence[Value], names: Names) -> Value | None:
    count = names.count(None)
    given = dict(zip(("lower", "upper"), args[1:count])) | dict(zip(names[count:], args[count:]))
    how = {"axis": given.pop("axis")} if "axis" in given else {}
    if given.keys() - {"lower", "upper"}:
        return None
    result = values.run(s, "clip", args, names, made(s, s.key(), kinds_of(args[0])))
    bounds = [given.get(side, values.NONE) for side in ("lower", "upper")]
    return _computed(s, result, partial(s.call, formulas.bounded), [args[0], *bounds], how)


def _ranks(x: Value) -> list[int]:
    rank = tables.rank_of(kinds_of(x)) if is_data(x) else x.type.rank
    return [rank] if rank else [1, 2]


def product(s: Specialiser, left: Value, right: Value) -> Value:
    """`left @ right`. A Series times a matrix that has no labels is an array."""
    found = {
        CELL if m + n == 2 or bare else SERIES if m + n == 3 else FRAME
        for m in _ranks(left)
        for n in _ranks(right)
        for bare in [not is_data(right) and m == 1 or not is_data(left) and n == 1]
    }
    kinds = sum(found) | UNSURE * (CELL in found and len(found) > 1)
    result = values.run(s, operator.matmul, [left, right], (), made(s, s.key(), kinds))
    if not (left.type.varied or right.type.varied):
        return result
    return values.attach(s, result, s.call(formulas.product, left, right))


def augment(
    s: Specialiser, in_place: Value, target: Value, value: Value, *owner: Value
) -> Value | None:
    """`target += value`, which keeps the target's labels, and which all its aliases see."""
    function = constant(in_place)
    plain = getattr(operator, f"__{function.__name__[1:]}__")
    if not is_data(target):
        if not target.type.only(ty.ARRAY) or owner or not kinds_of(value) & DATA:
            return None
        # NumPy writes to the array, but pandas has the last word, and gives the result labels.
        result = s.call(plain, target, value)
        s.call(syntax.augment, in_place, target, values.plain(s, value))
        return result
    new = s.call(plain, target, value)
    if is_data(value) and columns_of(new):
        t = made(s, s.key(), kinds_of(target))
        kept = values.run(s, "reindex_like", [new, target], (None, None), t)
        new = values.attach(s, kept, values.aligned_to(s, target, [new], new))
    if owner and kinds_of(owner[0]):  # the target was just taken out, and is about to be put back
        return new
    indexing.replace(s, function, [target, value], (), new)
    return target
