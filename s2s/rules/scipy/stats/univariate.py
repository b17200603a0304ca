"""The methods that all of SciPy's univariate distributions share, frozen or not."""

from __future__ import annotations

import math

import numpy as np
from scipy import special, stats

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import (
    at_least_zero,
    beyond_support,
    by_library,
    counts_up_to,
    finite_points,
    interior,
    log1p_ratio,
    positive,
    probability,
    skew_normal_cdf,
    with_limits,
)
from s2s.helpers.shadows import new_record
from s2s.ir import types as ty
from s2s.rules.inference import always, shape_of
from s2s.rules.registry import SUPPORTED, define, discrete, elementwise
from s2s.rules.scipy.stats import _by_count, _by_point
from s2s.rules.scipy.stats._tables import (
    FAMILIES,
    FrozenContinuous,
    FrozenDiscrete,
    frozen_class,
    known_family,
)

DENSITIES, TAILS = ("logpdf", "pdf"), ("cdf", "sf", "logcdf", "logsf")


def _broadcast(numbers, dtype, *args):
    return ty.numeric(numbers, np.dtype(dtype), ty.broadcast(map(shape_of, args)))


def _doubles(*args):
    return _broadcast(ty.REAL, float, *args)


discrete(interior, infer=_doubles)
discrete(beyond_support, infer=lambda _, z, low, high, __: _broadcast(ty.BOOL, bool, z, low, high))
discrete(counts_up_to, infer=always(ty.Type(ty.ARRAY, ty.REAL, np.dtype(float))))


@elementwise(positive, at_least_zero, probability, finite_points, total=True)
def _(x):
    return 1


@elementwise(with_limits, total=True)
def _(values, x, below, above):
    return np.isfinite(x), None, None, None


@elementwise(log1p_ratio, wrt="u", infer=_doubles, pole=True)
def _(u, n):
    return log1p_ratio(u, n + 1), None


@elementwise(skew_normal_cdf, infer=_doubles)
def _(z, a):
    density = math.sqrt(2 / math.pi) * np.exp(-0.5 * z**2) * special.ndtr(a * z)
    return density, -np.exp(-0.5 * z**2 * (1 + a**2)) / (math.pi * (1 + a**2))


@define(by_library, own_formula=True)
def _(distribution, method, x, shapes, place):
    if len(place) == 1:
        return _by_count.by_formula(distribution, method, x, shapes + place, {})
    return _by_point.by_formula(distribution, method, x, shapes + place, {})


def _of_points(method):
    @define(getattr(stats.rv_continuous, method))
    def _(self, x, *args, **kwds):
        # A call of SciPy's method is slow, so it is made only where its value could differ.
        family = known_family(self)
        if method == "ppf" or method == "isf":
            exact = getattr(family, method) is None  # the point is then SciPy's own
        else:
            exact = family.direct and not (family.underflows and method == "logpdf")
        if exact:
            return _by_point.by_formula(self, method, x, args, kwds)
        shapes, loc, scale = family.parameters(*args, **kwds)
        return by_library(self, method, x, shapes, (loc, scale))


def _of_counts(method):
    @define(getattr(stats.rv_discrete, method))
    def _(self, k, *args, **kwds):
        family = known_family(self)
        logarithm = method == "logcdf" or method == "logsf"
        if family.direct and not logarithm and not (family.cancels and method == "pmf"):
            return _by_count.by_formula(self, method, k, args, kwds)
        shapes, loc = family.parameters(*args, **kwds)
        return by_library(self, method, k, shapes, (loc,))


@define(stats.rv_continuous.median)
def median(self, *args, **kwds):
    return self.ppf(0.5, *args, **kwds)


@define(stats.rv_continuous.interval)
def interval(self, confidence, *args, **kwds):
    confidence = np.asarray(confidence)
    if np.any((confidence < 0) | (confidence > 1)):
        raise ValueError("the confidence must lie between 0 and 1")
    low, high = (1 - confidence) / 2, (1 + confidence) / 2
    return self.ppf(low, *args, **kwds), self.ppf(high, *args, **kwds)


def _of_levels(method):
    @define(getattr(stats.rv_discrete, method))
    def _(self, *args, **kwds):
        # A quantile of counts is a step function.
        return getattr(self, method)(*stop_gradient(args), **stop_gradient(kwds))


@define(stats.rv_continuous.__call__, stats.rv_continuous.freeze, always=True)
def freeze(self, *args, **kwds):
    frozen = new_record(frozen_class(self))
    frozen.dist, frozen.args, frozen.kwds = self, args, kwds
    return frozen


def _when_frozen(cls, method):
    @define(getattr(cls, method))
    def _(self, *x):
        return getattr(self.dist, method)(*x, *self.args, **self.kwds)


for _method in (*DENSITIES, *TAILS, "ppf", "isf"):
    _of_points(_method)
for _method in ("logpmf", "pmf", *TAILS):
    _of_counts(_method)
for _method in ("ppf", "isf"):
    _of_levels(_method)
for _method in (*DENSITIES, *TAILS, "ppf", "isf", "median", "interval"):
    _when_frozen(FrozenContinuous, _method)
for _method in ("logpmf", "pmf"):
    _when_frozen(FrozenDiscrete, _method)

SUPPORTED[stats.rv_continuous] = SUPPORTED[stats.rv_discrete] = ()
for _cls, _family in FAMILIES.items():
    _has_tails = issubclass(_cls, stats.rv_discrete) or _family.cdf or _family.mapped
    SUPPORTED[_cls] = None if _has_tails else DENSITIES
