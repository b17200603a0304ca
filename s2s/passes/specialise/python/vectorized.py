"""A call of a function under `numba.vectorize` becomes a loop over the elements.

y = softplus(x, a)     ->     y = np.empty(x.shape)
                              for k in range(len(y)):
                                  y[k] = math.log1p(math.exp(a * x[k])) / a
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from s2s.environment.jitted import Jit, jit_of_vectorized
from s2s.ir import types as ty
from s2s.ir.nodes import Value, Var
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import Names, Specialiser
from s2s.passes.specialise.engine.functions import trial
from s2s.prelude.elementwise import fill

_WIDE = ("bool", "int64", "float64", "complex128")


def _given_dtype(value: Value) -> np.dtype[Any] | None:
    """What may be an integer or a float, such as a sum that starts at 0, counts as a float."""
    t = value.type
    if not t.only(ty.NUMERIC) or t.rank is None:
        return None
    return np.dtype(float) if t.only(ty.NUMBER) and t.numbers == ty.INT | ty.REAL else t.dtype


def _chosen_loop(jit: Jit, args: Sequence[Value]) -> list[Any] | None:
    """The dtypes of the operands and of the result, which is None if Numba is left to infer it."""
    given = list(map(_given_dtype, args))
    # With narrower dtypes, the choice depends on whether the caller is compiled.
    if not all(dtype is not None and dtype.name in _WIDE for dtype in given):
        return None
    if not jit.signatures:
        return [*given, None]
    fitting = [loop for loop in jit.signatures if all(map(np.can_cast, given, loop))]  # type: ignore[arg-type]
    return [np.dtype(name) for name in fitting[0]] if fitting else None


def _converted(s: Specialiser, value: Value, dtype: np.dtype[Any]) -> Value:
    if value.type.dtype is not None and value.type.dtype == dtype:
        return value
    return s.call(np.asarray, value, dtype.type) if value.type.rank else s.call(dtype.type, value)


def _inferred(s: Specialiser, function: Any, dtypes: list[np.dtype[Any]]) -> np.dtype[Any] | None:
    """The widest kind of number that the function returns on any path."""
    samples = [Var(type=ty.numeric(ty.numbers_of(dtype), dtype, ())) for dtype in dtypes]
    _, found = trial(s, partial(s.call, function, *samples))
    if found is None or not found.type.is_scalar:
        return None
    if found.type.dtype is not None:
        return found.type.dtype
    kinds = (ty.COMPLEX, ty.REAL, ty.INT, ty.BOOL)
    return next(ty.PYTHON_DTYPES[kind] for kind in kinds if found.type.numbers & kind)


def call_vectorized(
    s: Specialiser, ufunc: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """None if the call should run as it stands, or cannot be followed."""
    s.world.read(Link(ufunc, "jit", None))
    jit, wanted = jit_of_vectorized(ufunc), any(arg.type.varied for arg in args)
    if not (wanted or s.options.for_kernels) or any(names) or len(args) != ufunc.nin:
        return None
    if jit.stale or jit.typed_locals or not (loop := _chosen_loop(jit, args)):
        return None
    function, (*dtypes, result) = s.world.read(Link(ufunc, "elementwise", None))[1], loop
    with s.entering(replace(s.frame, jit=Jit(numpy_errors=True), library=True)):
        result = _inferred(s, function, dtypes) if result is None else result
        if result is None or wanted and result.kind not in "fc":
            return None
        args = [_converted(s, *pair) for pair in zip(args, dtypes)]
        arrays = [arg for arg in args if arg.type.rank]
        if not arrays:
            return s.call(result.type, s.call(function, *args))
        shape = s.call(np.shape, reduce(partial(s.call, np.logical_or), arrays))
        if len(arrays) > 1:
            args = [s.call(np.broadcast_to, x, shape) if x.type.rank else x for x in args]
        results = s.call(np.empty, shape, result.type)
        s.call(fill, results, function, *args)
        return results
