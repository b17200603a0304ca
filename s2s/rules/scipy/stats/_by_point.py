"""The densities, tails and quantiles of SciPy's continuous distributions.

Each shifts and scales its argument, looks up the family's formula, and fills in the constant values
outside the support.
"""

from __future__ import annotations

import inspect

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import (
    beyond_support,
    finite_points,
    interior,
    positive,
    probability,
    standard_quantile,
    with_limits,
)
from s2s.helpers.solvers import real_values
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import OPAQUE
from s2s.ir.types import Type
from s2s.rules.inference import as_array
from s2s.rules.registry import define, provably, register
from s2s.rules.scipy.stats._family import tail
from s2s.rules.scipy.stats._tables import double, if_valid, known_family
from s2s.rules.solvers.steps import attach, frozen, held


def parameters(family, args, kwds):
    """The shape parameters, the location and the scale."""
    shapes, loc, scale = family.parameters(*args, **kwds)
    return shapes, loc, scale if provably(scale > 0) else positive(scale)


def shifted(family, x, args, kwds):
    """The point less the location, the shape parameters, and the scale."""
    shapes, loc, scale = parameters(family, args, kwds)
    return np.asarray(x) if provably(loc == 0) else np.subtract(x, loc), shapes, scale


def reaching(beyond, on_end, counts):
    """Where a point lies beyond an end of the support, or on it if that counts as outside."""
    return beyond if provably(not counts) else beyond | on_end & counts


def support(family, shapes):
    """The two ends, which may be infinite."""
    if family.support is not None:
        return family.support(*shapes)
    low, high = family.low, family.high
    return -np.inf if low is None else low * 1.0, np.inf if high is None else high * 1.0


def is_unbounded(family):
    return family.low is None and family.high is None and family.support is None


def within(formula, z, outside, beyond, inner):
    """A formula of z, or else `beyond`. It is read at an inner point in place of those outside."""
    return np.where(outside, beyond, formula(np.where(outside, inner, z)))[()]


def log_density(distribution, family, z, shapes):
    """The logarithm of the standard density. Where that is zero, no derivative passes."""
    if family.ends_vary:
        outside = (z < float(distribution.a)) | (z > float(distribution.b))
        return np.where(if_valid(outside, shapes), -np.inf, family.logpdf(z, *shapes))[()]
    if is_unbounded(family):
        return family.logpdf(z, *shapes)
    if family.direct:
        at_low, at_high = family.vanishes(*shapes)
        outside, inner = reaching(z < family.low, z == family.low, at_low), family.low + 0.5
        if family.high is not None:
            outside = outside | reaching(z > family.high, z == family.high, at_high)
    else:
        low, high = support(family, shapes)
        outside, inner = beyond_support(distribution, z, low, high, shapes), interior(low, high)
    return within(lambda z: family.logpdf(z, *shapes), z, if_valid(outside, shapes), -np.inf, inner)


def up_to_infinity(function, family, x, args, kwds, below, above):
    """`function(z, shapes, scale)` at finite points, and these constants at infinite ones.

    An infinite point is taken out before it is scaled, so that no derivative meets 0 * inf.
    """
    gap, shapes, scale = shifted(family, x, args, kwds)
    found = function(double(finite_points(gap) / scale), shapes, scale)
    return with_limits(found, gap, below, above)


def cumulative(family, method, x, args, kwds):
    """A tail or its logarithm within the support, and its limits from the ends on."""
    nothing, whole = (0.0, 1.0) if method == "cdf" or method == "sf" else (-np.inf, 0.0)
    below, above = (nothing, whole) if method == "cdf" or method == "logcdf" else (whole, nothing)

    def on_support(z, shapes, scale):
        if is_unbounded(family):
            return tail(family, method, z, shapes)
        low, high = support(family, shapes)
        under = z <= low
        outside = if_valid(under if provably(high == np.inf) else under | (z >= high), shapes)
        beyond = below if provably(high == np.inf) else np.where(under, below, above)
        inner = low + 0.5 if family.direct else interior(low, high)
        return within(lambda z: tail(family, method, z, shapes), z, outside, beyond, inner)

    return up_to_infinity(on_support, family, x, args, kwds, below, above)


def _quantiles(distribution: Value, method: Value, q: Value, shapes: Value) -> Type:
    types = [ty.ANY] if shapes.type.items is None else shapes.type.items
    shape = ty.broadcast(as_array(t).shape for t in (q.type, *types))
    return ty.numeric(ty.REAL, np.dtype(float), shape)


register(
    OPAQUE, standard_quantile, infer=_quantiles, signature=inspect.signature(standard_quantile)
)


@define(standard_quantile)
def _(distribution, method, q, shapes):
    # SciPy finds the point, and it moves so as to keep its probability.
    family = known_family(distribution)
    z = real_values(held(standard_quantile, distribution, method, q, shapes), method)
    z = np.reshape(z, np.shape(sum(shapes, q)))[()] * np.float64(1)
    low, high = support(family, shapes)
    at_low, at_high = (q == 0, q == 1) if method == "ppf" else (q == 1, q == 0)
    inner = np.where(at_low | at_high, interior(low, high), z)
    gap = tail(family, "cdf" if method == "ppf" else "sf", inner, shapes) - q
    step = (-gap if method == "ppf" else gap) / frozen(np.exp(family.logpdf(inner, *shapes)))
    return attach(z, np.where(at_low, low, np.where(at_high, high, step))[()])


def quantile(distribution, method, q, shapes):
    """The standard quantile, from the family's own formula if it has one."""
    formula, q = getattr(known_family(distribution), method), probability(double(q))
    if formula is None:
        return standard_quantile(distribution, method, q, shapes)
    z = formula(q, *shapes)
    ends = (q == 0) | (q == 1)
    if len(shapes) > 0 and np.any(ends):
        # The ends of the support do not depend on the shape.
        z = np.where(ends, formula(q, *[stop_gradient(shape) for shape in shapes]), z)[()]
    return z


def by_formula(distribution, method, x, args, kwds):
    """Any of the methods that take a point or a probability."""
    family = known_family(distribution)
    if method == "logpdf":
        gap, shapes, scale = shifted(family, x, args, kwds)
        found = log_density(distribution, family, double(gap / scale), shapes)
        return found if provably(scale == 1) else found - np.log(double(scale))
    if method == "pdf":

        def density(z, shapes, scale):
            return np.exp(log_density(distribution, family, z, shapes)) / scale

        return up_to_infinity(density, family, x, args, kwds, 0.0, 0.0)
    if method == "ppf" or method == "isf":
        shapes, loc, scale = parameters(family, args, kwds)
        return np.add(loc, scale * quantile(distribution, method, x, shapes))
    return cumulative(family, method, x, args, kwds)
