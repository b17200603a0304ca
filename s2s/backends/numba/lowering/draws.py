"""Random draws. The common distributions are formulas in a standard draw, as in NumPy and Python.

Numba makes the others itself, from a `Generator` or its own. Its algorithms are NumPy's.
"""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import FLOAT, INT, Buffer, Call, Do, Drawing, Expr, Load, literal
from s2s.backends.numba.lowering.core import DRAWN, Lowering, lowers
from s2s.backends.numba.lowering.creation import sizes_in
from s2s.backends.numba.lowering.formulas import real
from s2s.backends.numba.polynomial import ZERO
from s2s.backends.numba.side_effects import draw_in
from s2s.backends.numba.values import Unsupported, cast, element, shape_of
from s2s.helpers import kernel_draws as helpers
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Var, constant
from s2s.passes.specialise.python.draws import GENERATOR, LEGACY, PYTHON, Draw

UNIFORM, NORMAL, EXPONENTIAL, INTEGER = "uniform", "normal", "exponential", "integer"


def _shifted(z: Expr, loc: Expr, scale: Expr) -> Expr:
    return real(operator.add, loc, real(operator.mul, scale, z))


def _between(u: Expr, low: Expr, high: Expr) -> Expr:
    return _shifted(u, low, real(operator.sub, high, low))


# For each distribution: the standard draw, the parameters with their defaults, and the formula.
Formula = tuple[str, dict[str, float | None], Callable[..., Expr]]
_FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(("random", "random_sample", "rand"), (UNIFORM, {}, lambda u: u)),
    **dict.fromkeys(("standard_normal", "randn"), (NORMAL, {}, lambda z: z)),
    "standard_exponential": (EXPONENTIAL, {}, lambda e: e),
    "exponential": (EXPONENTIAL, {"scale": 1.0}, lambda e, scale: real(operator.mul, scale, e)),
    "uniform": (UNIFORM, {"low": 0.0, "high": 1.0}, _between),
    "normal": (NORMAL, {"loc": 0.0, "scale": 1.0}, _shifted),
    "lognormal": (NORMAL, {"mean": 0.0, "sigma": 1.0}, lambda *x: real(math.exp, _shifted(*x))),
}
_PYTHON_FORMULAS: dict[str, Formula] = {
    "random": _FORMULAS["random"],
    "uniform": (UNIFORM, {"a": None, "b": None}, _between),
    "gauss": (NORMAL, {"mu": 0.0, "sigma": 1.0}, _shifted),
    "expovariate": (EXPONENTIAL, {"lambd": None}, lambda e, rate: real(operator.truediv, e, rate)),
}


# The parameters of the others, and their defaults. All but `loc` must be positive.
_IN_NUMBA: dict[str, dict[str, float | None]] = {
    **dict.fromkeys(("chisquare", "standard_t"), {"df": None}),
    **dict.fromkeys(("laplace", "logistic"), {"loc": 0.0, "scale": 1.0}),
    **dict.fromkeys(("pareto", "weibull"), {"a": None}),
    "standard_cauchy": {},
    "standard_gamma": {"shape": None},
    "gamma": {"shape": None, "scale": 1.0},
    "beta": {"a": None, "b": None},
    "rayleigh": {"scale": 1.0},
    "poisson": {"lam": 1.0},
    "geometric": {"p": None},
    "binomial": {"n": None, "p": None},
}
# For a uniform integer: the names of its bounds, and what to add to the second to leave it out.
_INTEGERS = {
    (GENERATOR, "integers"): ("low", "high", 0),
    (LEGACY, "randint"): ("low", "high", 0),
    (PYTHON, "randrange"): ("start", "stop", 0),
    (PYTHON, "randint"): ("a", "b", 1),
}
TINY, VAST = 1e-30, 1e15  # beyond these, a parameter may be rejected or need another algorithm


def _formula(draw: Draw) -> Formula | None:
    given = draw.parameters()
    found = (_PYTHON_FORMULAS if draw.kind == PYTHON else _FORMULAS).get(draw.name)
    if draw.name in _IN_NUMBA and (draw.kind == GENERATOR or draw.jitted and draw.kind == LEGACY):
        found = draw.name, _IN_NUMBA[draw.name], lambda x, *_: x
    elif (draw.kind, draw.name) in _INTEGERS and given and "step" not in given:
        bounds = [name for name in _INTEGERS[draw.kind, draw.name][:2] if name in given]
        whole = all(given[name].type.numbers == ty.INT for name in bounds)
        found = (INTEGER, dict.fromkeys(bounds), lambda n, *_: n) if whole and bounds else None
    if found is None or given is None:
        return None
    exists = draw.jitted or hasattr(draw.source.type.cls or constant(draw.source), draw.name)
    complete = all(name in given or default is not None for name, default in found[1].items())
    return found if exists and complete else None


def has_formula(op: Op) -> bool:
    draw = draw_in(op)
    return bool(draw and _formula(draw)) and op.result.type.only(ty.NUMERIC)


def _state(k: Lowering, draw: Draw) -> Buffer:
    """The parameter that holds the generator, or the state of its Twister."""
    if draw.source in k.values:
        raise Unsupported("its generator is made in compiled code")
    if draw.kind == GENERATOR and isinstance(draw.source, Var):
        if draw.source not in k.params:
            k.params[draw.source] = Buffer(draw.source.name or "rng", INT, pinned=True, keep=True)
            k.may_share(k.params[draw.source], {ty.OUTSIDE})  # two may be the same
        return k.params[draw.source]
    if draw.kind not in k.twisters:
        if not k.in_loop:
            raise Unsupported("it is as quick in Python")
        var = Var("twister", ty.Type(ty.ARRAY, ty.INT, np.dtype(np.int64), (None,)), keep=True)
        k.twisters[draw.kind] = var, draw.source
        k.params[var] = k.receive_array("twister", INT, [None])
    return k.params[k.twisters[draw.kind][0]]


def _emit(k: Lowering, draw: Draw, function: Any, args: Sequence[Expr], kind: DType) -> Any:
    if draw.jitted:
        # This variable stands for the hidden state, so that the draws stay in order.
        with k.out_at(0):
            if k.recall((Draw,)) is None:
                k.remember((Draw,), k.variable(literal(0.0), "drawn").buffer)
        state = k.recall((Draw,))
        state.pinned = True
    else:
        state = _state(k, draw)
        args = Load(state), *args
    drawn = k.buffer(kind, name="draw")
    k.emit(Do(Call(function, tuple(args), kind), (state,), Load(drawn), k.span))
    return k.read(drawn)


def _in_numba(k: Lowering, draw: Draw, name: str, args: Sequence[Expr], kind: DType) -> Expr:
    module = (random if draw.kind == PYTHON else np.random) if draw.jitted else None
    return _emit(k, draw, Drawing(name, module), args, kind)


def _integer(k: Lowering, draw: Draw, bounds: list[Any]) -> Expr:
    low, high = (k.small(bound) for bound in [ZERO, *bounds][-2:])
    high += _INTEGERS[draw.kind, draw.name][2]
    k.check(test(operator.lt, low, high))
    if draw.jitted or draw.kind == GENERATOR:
        return _in_numba(
            k, draw, "randrange" if draw.kind == PYTHON else draw.name, [low, high], INT
        )
    k.check(test(operator.lt, high - low, 2**32))
    args = high - low, literal(draw.kind == LEGACY)
    return low + _emit(k, draw, helpers.twister_below, args, INT)


def _standard(k: Lowering, draw: Draw, which: str) -> Expr:
    if which == EXPONENTIAL and draw.kind != GENERATOR:
        rest = real(operator.sub, 1.0, _standard(k, draw, UNIFORM))
        return real(operator.neg, real(math.log, rest))
    if draw.jitted and draw.kind == PYTHON and which == NORMAL:
        return _in_numba(k, draw, "gauss", [literal(0.0), literal(1.0)], FLOAT)
    if draw.jitted or draw.kind == GENERATOR:
        return _in_numba(k, draw, "random" if which == UNIFORM else f"standard_{which}", [], FLOAT)
    args = [literal(draw.kind == LEGACY)] * (which == NORMAL)
    return _emit(k, draw, getattr(helpers, f"twister_{which}"), args, FLOAT)


def _one(k: Lowering, draw: Draw, which: str, given: dict[str, Expr], kind: DType) -> list[Expr]:
    """A draw, and then the parameters, as a formula takes them."""
    if which == INTEGER:
        return [_integer(k, draw, [k.variable(cast(x, INT)) for x in given.values()])]
    if "n" in given and given["n"].kind.is_inexact:
        raise Unsupported("its count of trials is not an integer")
    values = {name: cast(x, INT if name == "n" else FLOAT) for name, x in given.items()}
    if which not in _IN_NUMBA:
        _check_parameters(k, draw, values)
        return [_standard(k, draw, which), *values.values()]
    for name in (name for name in values if name != "loc"):
        k.check(test(operator.gt, values[name], TINY))
        k.check(test(operator.lt, values[name], 1.0 if name == "p" else VAST))
    return [_in_numba(k, draw, which, list(values.values()), kind)]


def _check_parameters(k: Lowering, draw: Draw, values: dict[str, Expr]) -> None:
    """Leave to Python whatever it might reject."""
    if "low" in values:
        values = {"scale": real(operator.sub, values["high"], values["low"])}
        k.check(test(math.isfinite, values["scale"]))
    for name, value in values.items():
        if name == "lambd" or name in ("scale", "sigma") and draw.kind != PYTHON:
            positive = test(operator.eq, real(math.copysign, 1.0, value), 1.0)
            k.check(test(operator.gt, value, 0.0) if name == "lambd" else positive)


@lowers(DRAWN)
def _(k: Lowering, op: Op) -> list[Any]:
    draw = draw_in(op)
    assert draw and (formula := _formula(draw))
    (which, defaults, compute), given = formula, draw.parameters() or {}
    operands = {
        name: k.operand(k.value(given[name])) if name in given else literal(default or 0.0)
        for name, default in defaults.items()
    }
    shape = k.broadcast((), *map(shape_of, operands.values()))
    if "size" in given or draw.name in ("rand", "randn"):
        size = k.value(given["size"]) if given else tuple(map(k.value, draw.args))
        k.fit(shape, shape := sizes_in(k, size))
    kind = FLOAT if op.result.type.numbers & ty.REAL else INT
    result = k.empty(shape, kind)
    with k.loops(shape, over_axis=False) as index:
        values = {name: element(x, index) for name, x in operands.items()}
        k.assign(result.at(index), compute(*_one(k, draw, which, values, kind)))
    return [k.finished(result)]
