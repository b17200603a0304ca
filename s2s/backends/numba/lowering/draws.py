"""Random draws. Each distribution is a formula in a standard draw, as it is in NumPy and Python."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import FLOAT, INT, Buffer, Call, Do, Expr, Load, literal
from s2s.backends.numba.lowering.core import DRAWN, Lowering, lowers
from s2s.backends.numba.lowering.creation import sizes_in
from s2s.backends.numba.lowering.formulas import real
from s2s.backends.numba.side_effects import draw_in
from s2s.backends.numba.values import Unsupported, cast, element, shape_of
from s2s.helpers import kernel_draws as helpers
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Var, constant
from s2s.passes.specialise.python.draws import GENERATOR, LEGACY, PYTHON, Draw

UNIFORM, NORMAL, EXPONENTIAL = "uniform", "normal", "exponential"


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


def _formula(draw: Draw) -> Formula | None:
    found, given = (
        (_PYTHON_FORMULAS if draw.kind == PYTHON else _FORMULAS).get(draw.name),
        draw.parameters(),
    )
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


def _standard(k: Lowering, draw: Draw, which: str) -> Expr:
    of_numpy = literal(draw.kind == LEGACY)
    if which == EXPONENTIAL and draw.kind != GENERATOR:
        rest = real(operator.sub, 1.0, _standard(k, draw, UNIFORM))
        return real(operator.neg, real(math.log, rest))
    args: tuple[Expr, ...]
    if draw.jitted:
        # This variable stands for the hidden state, so that the draws stay in order.
        with k.out_at(0):
            if k.recall((Draw,)) is None:
                k.remember((Draw,), k.variable(literal(0.0), "drawn").buffer)
        state, args, family = k.recall((Draw,)), (of_numpy,), "numba"
        state.pinned = True
    else:
        state, family = _state(k, draw), "generator" if draw.kind == GENERATOR else "twister"
        args = Load(state), *[of_numpy] * (family == "twister" and which == NORMAL)
    drawn = Load(k.buffer(FLOAT, name="draw"))
    k.emit(Do(Call(getattr(helpers, f"{family}_{which}"), args, FLOAT), (state,), drawn, k.span))
    return drawn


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
    result = k.empty(shape, FLOAT)
    with k.loops(shape, over_axis=False) as index:
        values = {name: cast(element(x, index), FLOAT) for name, x in operands.items()}
        _check_parameters(k, draw, values)
        k.assign(result.at(index), compute(_standard(k, draw, which), *values.values()))
    return [k.finished(result)]
