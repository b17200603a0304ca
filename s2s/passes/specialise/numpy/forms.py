"""NumPy's ways of writing a call that are not plain calls of a function with a rule."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser

HANDLERS = Handlers()


@cache
def _positional_names(function: Any) -> list[str]:
    if isinstance(function, np.ufunc):
        return [""] * function.nin + ["out"] * (function.nout == 1)
    try:
        params = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in params if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def named_from_out(
    function: Any, positional: Sequence[Value], keywords: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """The same arguments, with `out` and those after it passed by name."""
    names = _positional_names(function)
    if "out" not in names or len(positional) > len(names):
        return list(positional), dict(keywords)
    k = names.index("out")
    return list(positional[:k]), dict(zip(names[k:], positional[k:])) | keywords


def with_ufunc_options(
    s: Specialiser, ufunc: np.ufunc, inputs: list[Value], options: dict[str, Value]
) -> Value | None:
    """Rewrite `f(x, dtype=t)` as `f(np.asarray(x, t))`, and drop `where=True`."""
    rest = {name: v for name, v in options.items() if (name, constant(v)) != ("where", True)}
    dtype = rest.pop("dtype", NONE)
    if rest or not options or not any(value.type.varied for value in inputs):
        return None
    if constant(dtype) is not None:
        if ufunc in (np.abs, np.ldexp):  # their inputs differ in type from their results
            return None
        inputs = [s.call(np.asarray, value, dtype) for value in inputs]
    return s.call(ufunc, *inputs)


@HANDLERS.function(np.vectorize)
def _vectorize(s: Specialiser, pyfunc: Value, otypes: Value = NONE) -> Value:
    from s2s.rules.numpy.functional import vectorized

    return s.call(functools.partial, vectorized, pyfunc, otypes)


def vectorized_outside(s: Specialiser, function: Any) -> Value | None:
    """The same for an object that `np.vectorize` made before the model ran."""
    if type(function) is not np.vectorize or function.signature or function.excluded:
        return None
    fixed, pyfunc = s.world.read(Link(function, "attribute", "pyfunc"))
    return _vectorize(s, Const(pyfunc), Const(function.otypes)) if fixed else None


def _flat_owner(s: Specialiser, value: Value) -> Value | None:
    made = s.producer(value, getattr)
    flat = made and constant(made.args[1]) == "flat" and made.args[0].type.only(ty.ARRAY)
    return made.args[0] if made and flat else None


def _index_helper(s: Specialiser, helper: Any, index: Value) -> Value | None:
    from s2s.rules.numpy.joining import join_items, stretch

    made = s.producer(index, syntax.make_tuple)
    items = made.args if made else [index]
    # Here a slice holds the ends of a range of real numbers, which may have derivatives.
    slices = [s.producer(item, slice) for item in items]
    ends = [end for op in slices if op for end in op.args]
    if not any(value.type.varied for value in (index, *ends)):
        return None
    if helper is np.mgrid or helper is np.ogrid:
        return s.refuse(
            "the ends of this grid have derivatives", "Use np.linspace and np.meshgrid."
        )
    items = [s.call(stretch, *op.args) if op else item for op, item in zip(slices, items)]
    key = s.call(syntax.make_tuple, *items) if made else items[0]
    return s.call(join_items, helper is np.c_, key)


def special_read(s: Specialiser, source: Value, index: Value) -> Value | None:
    """`np.r_[...]`, `np.c_[...]` and `a.flat[...]`."""
    if any(constant(source) is helper for helper in (np.r_, np.c_, np.mgrid, np.ogrid)):
        return _index_helper(s, constant(source), index)
    if owner := _flat_owner(s, source):
        from s2s.rules.numpy.writing import read_flat

        return s.call(read_flat, owner, index)
    return None


def special_write(s: Specialiser, target: Value, index: Value, value: Value) -> Value | None:
    """`a.flat[...] = value`."""
    if owner := _flat_owner(s, target):
        from s2s.rules.numpy.writing import write_flat

        return s.call(write_flat, owner, index, value)
    return None
