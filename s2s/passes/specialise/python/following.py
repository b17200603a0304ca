"""Follows a function of NumPy or SciPy through its source, if it is Python and has no rule."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from s2s.frontend.lower import lower
from s2s.frontend.source import NoSource
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import NONE, Names, Specialiser, functions
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import make_dict
from s2s.passes.specialise.engine.variables import extern
from s2s.prelude.samples import over_samples

# The derivative of an iteration that stops at a tolerance is not that of its answer, and can be
# anything: bisection gives zero. The others give arithmetic a meaning of its own, or draw.
_NOT_FOLLOWED = (
    *("scipy.optimize", "scipy.differentiate", "scipy.odr", "scipy.integrate", "scipy.sparse"),
    *("scipy._lib._elementwise_iterative_method", "scipy.stats._resampling", "scipy.stats._fit"),
    "scipy.stats._distn_infrastructure",
    *("numpy.ma", "numpy.matrixlib", "numpy.random", "numpy.testing", "numpy._core.arrayprint"),
)
_FOLLOWED = (
    *("numpy.ma.is_masked", "numpy.ma.core.is_masked", "numpy.ma.getmask", "numpy.ma.core.getmask"),
    *("scipy.integrate._quadrature", "scipy.optimize._optimize.rosen"),
    *("numpy.ma.isMaskedArray", "numpy.ma.core.isMaskedArray", "scipy.sparse._base.isspmatrix"),
)


def is_followed(code: Any) -> bool:
    """Whether a function or a class of NumPy or SciPy may be read as a user's would be."""
    name = f"{code.__module__}.{code.__name__}"
    if not name.startswith(("numpy.", "scipy.")):
        mixin = code.__module__ == "collections.abc" and isinstance(code, FunctionType)
        return mixin or code.__module__ == "collections" and code.__qualname__.startswith("User")
    return not name.startswith(_NOT_FOLLOWED) or name.startswith(_FOLLOWED)


def source_of(function: Any) -> FunctionType | None:
    """The Python code behind a function, which NumPy wraps to let other arrays override it."""
    if type(function) is type(np.sum):
        function = inspect.unwrap(function, stop=inspect.isfunction)
    return function if isinstance(function, FunctionType) and is_followed(function) else None


def follow(s: Specialiser, live: FunctionType, args: Sequence[Value], names: Names) -> Value | None:
    """The result of a call, or None if it is better run as it stands."""
    varied = any(arg.type.varied for arg in args)
    if not (varied or _is_plumbing(s, live)):
        return None
    try:
        lower(live)
    except NoSource:
        return None
    if live.__code__.co_name == "axis_nan_policy_wrapper":
        return _statistic(s, live, args, names) if varied else None
    return functions.inline_live(s, live, args, names)


def _is_plumbing(s: Specialiser, live: FunctionType) -> bool:
    """Whether to read a call that no derivative passes through, since a library branches on it."""
    converts = "array_api" in live.__module__ or live.__module__ == "scipy._lib._util"
    return s.frame.packaged and len(live.__code__.co_code) < (1500 if converts else 100)


def _statistic(s: Specialiser, wrapper: FunctionType, args: Sequence[Value], names: Names) -> Value:
    """Call a function of `scipy.stats`, through the decorator that gives it `axis` and the like."""
    variables = wrapper.__code__.co_freevars
    made = {name: extern(s, Link(wrapper, "cell", k)) for k, name in enumerate(variables)}
    facts = inspect.getclosurevars(wrapper).nonlocals
    inner, count = made["hypotest_fun_in"], facts["n_samples"] or names.count(None)
    positional, options = split_arguments(args, names)
    if constant(options.pop("_no_deco", Const(False))) is True:
        return s.call(inner, *positional, **options)
    params = inspect.signature(facts["hypotest_fun_in"]).parameters
    if facts["n_samples"]:
        options.update(zip(params, positional))
        positional = []
    if "*" in options or "**" in options:
        return s.refuse("s2s cannot see the arguments of this statistic", "Pass them one by one.")
    if callable(count):
        count = count({name: constant(value) for name, value in options.items()})
    samples = positional or [options.pop(name) for name in list(params)[:count] if name in options]
    extra = [n for n in facts["kwd_samples"] if constant(options.get(n, NONE)) is not None]
    axis = options.pop("axis", made["default_axis"])
    keepdims = options.pop("keepdims", Const(False))
    options.pop("nan_policy", None)
    if extra or constant(keepdims) is not False:
        name = extra[0] if extra else "keepdims"
        return s.refuse(f"this statistic has no derivative with `{name}`", "Leave that out.")
    takes_axis = "axis" in params and not facts["override"]["vectorization"]
    given = make_tuple(s, samples), axis, make_dict(s, options)
    result = s.call(over_samples, inner, takes_axis, made["is_too_small"], *given)
    if hasattr(result.type.cls, "_extra_fields"):
        return result
    outputs = facts["n_outputs"]
    if callable(outputs):
        outputs = outputs({name: constant(value) for name, value in options.items()})
    parts = s.call(made["result_to_tuple"], result, outputs)
    return s.call_with(made["tuple_to_result"], [parts], ("*",))
