"""Lets a module that meets only real arrays use the short helpers of `helpers/real.py`.

    t = unbroadcast g, (X @ W)       ->    dW = matmul_right g, X, W
    dW = matmul_right t, X, W

Their products undo a broadcast themselves, so `X @ W` need not be kept for its shape.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from s2s.helpers import adjoints, arrays, real
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Function, Op, Value, definitions, operations, walk
from s2s.ir.primitive import GENERAL, Primitive

SHORTER: dict[Any, Any] = {
    adjoints.unbroadcast: real.unbroadcast,
    adjoints.spread: real.spread,
    arrays.matmul_left: real.matmul_left,
    arrays.matmul_right: real.matmul_right,
}
_PRODUCTS = {f: Primitive(f, GENERAL) for f in (arrays.matmul_left, arrays.matmul_right)}


@cache
def _calls_one(function: FunctionType, seen: frozenset[FunctionType] = frozenset()) -> bool:
    codes, names = [function.__code__], set[str]()
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, type(code))]
        names.update(code.co_names)
    called = filter(_is_helper, map(function.__globals__.get, names))
    return function in SHORTER or any(
        _calls_one(inner, seen | {function}) for inner in called if inner not in seen
    )


def _is_helper(value: Any) -> Any:
    return isinstance(value, FunctionType) and (value.__module__ or "").startswith("s2s.")


def _is_plain(value: Value) -> bool:
    t = value.type
    return t.only(ty.NUMERIC) and t.is_real or t.only(ty.NONE | ty.STRING)


def _needs_the_long_form(op: Op) -> bool:
    passed = [arg.value for arg in op.args if isinstance(arg, Const)]
    if any(_is_helper(value) and _calls_one(value) for value in passed):
        return True
    return _is_helper(op.function) and _calls_one(op.function) and not all(map(_is_plain, op.args))


def shorter_helpers(entries: Sequence[Function]) -> dict[Any, Any]:
    """The helpers that others can stand in for, throughout a module with these functions."""
    ops = (op for entry in entries for op in operations(entry))
    return {} if any(map(_needs_the_long_form, ops)) else SHORTER


def widen_products(function: Function) -> None:
    """Only for a module that uses the short helpers."""
    defs = definitions(function.body)
    for op in walk(function.body):
        if not op.applies(*_PRODUCTS):
            continue
        op.prim = _PRODUCTS[op.function]  # which says that it gives a new array
        summed = defs.get(op.args[0])
        if summed and summed.function is adjoints.unbroadcast and not summed.args[0].type.written:
            product = defs.get(summed.args[1])
            same = product and product.args == op.args[1:]
            if product and same and product.applies(operator.matmul, np.matmul):
                op.args[0] = summed.args[0]
