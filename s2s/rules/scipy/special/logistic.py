"""Logistic functions, entropies, robust losses and Box-Cox transforms."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide, spread, unbroadcast, zeros
from s2s.helpers.arrays import with_axes
from s2s.helpers.scipy_special import expit_slope, exprel_slope, log_ratio, ratio_or_zero
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import known, promoted, shape_of
from s2s.rules.registry import elementwise, pullback
from s2s.rules.scipy.special._arguments import floating


@elementwise(special.expit, saturates=True, takes_infinity=True)
def _(x, out):
    return expit_slope(x, out)


@elementwise(expit_slope, saturates=True)
def _(x, value, out):
    return -out * np.tanh(x / 2), None  # the value is only a short cut, so all of the slope is in x


@elementwise(special.logit, pole=True)
def _(p):
    return divide(1, p * (1 - p))


@elementwise(special.log_expit, saturates=True, takes_infinity=True)
def _(x):
    return special.expit(-x)


if hasattr(special, "softplus"):  # since SciPy 1.15

    @elementwise(special.softplus, saturates=True)
    def _(x):
        return special.expit(x)


def _log_of_sum(
    a: Value, axis: Any = None, b: Any = None, keepdims: Any = None, return_sign: Any = None
) -> Type | None:
    terms = [a] if known(b) is None else [a, b]
    each = promoted(ty.broadcast(map(shape_of, terms)), *terms, inexact=True)
    if each.shape == ():
        each = each._replace(shape=(1,))
    shape = infer.reduced_shape(infer.typed(each), axis, keepdims)
    found = ty.numeric(each.numbers, each.dtype, shape)
    if known(return_sign, False) is False:
        return found
    return ty.tuple_of([found, found]) if known(return_sign) is True and found.is_real else None


def _whole_sums(used, a, axis=None, b=None, keepdims=False, return_sign=False):
    return with_axes(used, axis, keepdims) if b is None and np.ndim(a) > 0 else True


@pullback(
    special.logsumexp,
    wrt="a b",
    infer=_log_of_sum,
    reach=_whole_sums,
    takes_infinity=True,
    reduces=True,
)
def _(g, out, a, axis=None, b=None, keepdims=False, return_sign=False):
    if return_sign:
        g, out = zeros(out[0]) if g[0] is None else g[0], out[0]
    # Dividing by the sum of the terms corrects for rounding in `out`. An empty sum has slope 0.
    terms = np.exp(a - with_axes(np.where(out == -np.inf, 0.0, out), axis, keepdims))
    weighted = terms if b is None else np.where(b == 0, 0.0, b * terms)
    total = np.sum(weighted, axis=axis, keepdims=True)
    share = with_axes(g, axis, keepdims) / (total + (total == 0))
    da = unbroadcast(share * weighted, a)
    return da, None if b is None else unbroadcast(spread(share * terms, weighted), b)


def _normalised(x: Value, axis: Value | None = None) -> Type:
    return promoted(shape_of(x), x, inexact=True)


def _whole_rows(used, x, axis=None):
    return True if axis is None else np.any(used, axis=axis, keepdims=True)


@pullback(special.softmax, infer=_normalised, reach=_whole_rows, takes_infinity=True)
def _(g, out, x, axis=None):
    return out * (g - np.sum(g * out, axis=axis, keepdims=axis is not None))


@pullback(special.log_softmax, infer=_normalised, reach=_whole_rows, takes_infinity=True)
def _(g, out, x, axis=None):
    return g - np.exp(out) * np.sum(g, axis=axis, keepdims=axis is not None)


# Each of these is zero for every y when x is zero, so there its slope in y is zero too.


@elementwise(special.xlogy, pole=True)
def _(x, y):
    return np.log(floating(y)), ratio_or_zero(x, y)


@elementwise(special.xlog1py, pole=True)
def _(x, y):
    y = floating(y)
    return np.log1p(y), ratio_or_zero(x, 1 + y)


@elementwise(log_ratio, pole=True)
def _(x, y):
    return divide(1, x), divide(-1.0, y)


@elementwise(special.rel_entr, pole=True)
def _(x, y):
    return log_ratio(x, y) + 1, -ratio_or_zero(x, y)


@elementwise(special.kl_div, pole=True)
def _(x, y):
    return log_ratio(x, y), 1 - ratio_or_zero(x, y)


@elementwise(special.entr, pole=True)
def _(x):
    return -np.log(x) - 1


@elementwise(special.huber)
def _(delta, r):
    r = floating(r)
    inside = np.abs(r) <= delta
    return np.where(inside, 0.0, np.abs(r) - delta), np.where(inside, r, delta * np.sign(r))


@elementwise(special.pseudo_huber, pole=True)
def _(delta, r):
    # From out = delta (root - delta).
    delta, r = floating(delta), floating(r)
    root = np.hypot(delta, r)
    excess = r * (r / (root + delta))
    return excess * (excess / root), delta * (r / root)


# With y = log(x), the Box-Cox transform is y exprel(lmbda y), which is smooth at lmbda = 0.


def boxcox_partials(base, y, lmbda):
    lmbda = floating(lmbda)
    # Where the power has vanished, as at x = 0, the transform is -1 / lmbda.
    vanished = lmbda * y < -50
    y = np.where(vanished, 0.0, y)
    along_lmbda = np.where(vanished, divide(1, lmbda * lmbda), y * y * exprel_slope(lmbda * y))
    return np.power(base, lmbda - 1.0), along_lmbda[()]


@elementwise(special.boxcox, pole=True, overflows=True)
def _(x, lmbda):
    return boxcox_partials(x, np.log(floating(x)), lmbda)


@elementwise(special.boxcox1p, pole=True, overflows=True)
def _(x, lmbda):
    return boxcox_partials(1.0 + x, np.log1p(floating(x)), lmbda)


@elementwise(special.inv_boxcox, pole=True, overflows=True)
def _(y, lmbda, out):
    along_x, along_lmbda = boxcox_partials(out, np.log(out), lmbda)
    return 1 / along_x, -along_lmbda / along_x


@elementwise(special.inv_boxcox1p, pole=True, overflows=True)
def _(y, lmbda, out):
    along_x, along_lmbda = boxcox_partials(1 + out, np.log1p(out), lmbda)
    return 1 / along_x, -along_lmbda / along_x
