"""The methods that all of SciPy's univariate distributions share, frozen or not.

Each shifts and scales its argument, looks up the family's formula, and fills in the constant values
outside the support.
"""

from __future__ import annotations

import numpy as np
from scipy import stats

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import (
    at_least_zero,
    finite_points,
    library_logpdf,
    library_pmf,
    positive,
    probability,
    with_limits,
)
from s2s.helpers.shadows import new_record
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.registry import define, discrete, elementwise, provably, unsupported
from s2s.rules.scipy.stats import _continuous, _discrete

FrozenContinuous, FrozenDiscrete = type(stats.norm()), type(stats.poisson(1))
_FAMILIES = {
    type(getattr(stats, name)): family
    for module in (_continuous, _discrete)
    for name, family in vars(module).items()
    if isinstance(family, type) and hasattr(stats, name)
}


@elementwise(positive, at_least_zero, probability, finite_points, total=True)
def _(x):
    return 1


@elementwise(with_limits, total=True)
def _(values, x, below, above):
    return np.isfinite(x), None, None, None


def family_of(distribution):
    """The formulas for a distribution, or None. The compiler finds them from its class."""


def _family(distribution: Value) -> Type:
    return ty.type_of_constant(_FAMILIES.get(distribution.type.cls))


def frozen_class(distribution):
    """The class of a frozen distribution, found in the same way."""


def _frozen(distribution: Value) -> Type:
    continuous = issubclass(distribution.type.cls, stats.rv_continuous)
    return ty.type_of_constant(FrozenContinuous if continuous else FrozenDiscrete)


discrete(family_of, infer=_family, like=(0,), total=True)
discrete(frozen_class, infer=_frozen, like=(0,), total=True)


def known_family(distribution):
    family = family_of(distribution)
    if family is None:
        refuse_formula()
    return family


def refuse_formula():
    unsupported("s2s has no formula for this", "Write it out with NumPy and `scipy.special`.")


def is_double(x):
    """Whether x is known to be in double precision, which the compiler sees from its type."""


def _is_double(x: Value) -> Type:
    return ty.type_of_constant(x.type.only(ty.NUMERIC) and x.type.dtype is np.dtype(float))


discrete(is_double, infer=_is_double, like=(0,), total=True)


def double(x):
    """x in double precision, in which SciPy gives every result."""
    return x if is_double(x) else np.asarray(x, float)


def parameters(family, args, kwds):
    """The shape parameters, the location and the scale."""
    shapes, loc, scale = family.parameters(*args, **kwds)
    return shapes, loc, scale if provably(scale > 0) else positive(scale)


def shifted(family, x, args, kwds):
    """The point less the location, the shape parameters, and the scale."""
    shapes, loc, scale = parameters(family, args, kwds)
    return np.asarray(x) if provably(loc == 0) else np.subtract(x, loc), shapes, scale


def if_valid(outside, shapes):
    """Leave it to the formula where a parameter is NaN, since the result is then NaN everywhere."""
    for shape in shapes:
        outside = outside & (shape == shape)
    return outside


def reaching(beyond, on_end, counts):
    """Where a point lies beyond an end of the support, or on it if that counts as outside."""
    return beyond if provably(not counts) else beyond | on_end & counts


def log_density(distribution, family, z, shapes):
    """The logarithm of the standard density. Where that is zero, no derivative passes."""
    if family.ends_vary:
        outside = (z < float(distribution.a)) | (z > float(distribution.b))
        return np.where(if_valid(outside, shapes), -np.inf, family.logpdf(z, *shapes))[()]
    if family.low is None:
        return family.logpdf(z, *shapes)
    at_low, at_high = family.vanishes(*shapes)
    outside = reaching(z < family.low, z == family.low, at_low)
    if family.high is not None:
        outside = outside | reaching(z > family.high, z == family.high, at_high)
    outside = if_valid(outside, shapes)
    inside = family.logpdf(np.where(outside, family.low + 0.5, z), *shapes)
    return np.where(outside, -np.inf, inside)[()]


def up_to_infinity(function, family, x, args, kwds, below, above):
    """`function(z, shapes, scale)` at finite points, and these constants at infinite ones.

    An infinite point is taken out before it is scaled, so that no derivative meets 0 * inf.
    """
    gap, shapes, scale = shifted(family, x, args, kwds)
    found = function(double(finite_points(gap) / scale), shapes, scale)
    return with_limits(found, gap, below, above)


def cumulative(family, formula, x, args, kwds, below, above):
    """A formula within the support, and these constants from its ends on."""
    if formula is None:
        refuse_formula()

    def on_support(z, shapes, scale):
        if family.low is None:
            return formula(z, *shapes)
        under = z <= family.low
        outside = if_valid(under if family.high is None else under | (z >= family.high), shapes)
        inside = formula(np.where(outside, family.low + 0.5, z), *shapes)
        beyond = below if family.high is None else np.where(under, below, above)
        return np.where(outside, beyond, inside)[()]

    return up_to_infinity(on_support, family, x, args, kwds, below, above)


def scaled_log_density(distribution, x, args, kwds):
    family = known_family(distribution)
    gap, shapes, scale = shifted(family, x, args, kwds)
    found = log_density(distribution, family, double(gap / scale), shapes)
    return found if provably(scale == 1) else found - np.log(double(scale))


@define(library_logpdf, own_formula=True)
def _(distribution, x, shapes, loc, scale):
    return scaled_log_density(distribution, x, shapes, {"loc": loc, "scale": scale})


@define(stats.rv_continuous.logpdf)
def logpdf(self, x, *args, **kwds):
    # A call of SciPy's method is slow, so it is made only where its value could differ.
    family = known_family(self)
    if family.underflows:
        return library_logpdf(self, x, *family.parameters(*args, **kwds))
    return scaled_log_density(self, x, args, kwds)


@define(stats.rv_continuous.pdf)
def pdf(self, x, *args, **kwds):
    family = known_family(self)

    def density(z, shapes, scale):
        return np.exp(log_density(self, family, z, shapes)) / scale

    return up_to_infinity(density, family, x, args, kwds, 0.0, 0.0)


@define(stats.rv_continuous.cdf)
def cdf(self, x, *args, **kwds):
    family = known_family(self)
    return cumulative(family, family.cdf, x, args, kwds, 0.0, 1.0)


@define(stats.rv_continuous.sf)
def sf(self, x, *args, **kwds):
    family = known_family(self)
    return cumulative(family, family.sf, x, args, kwds, 1.0, 0.0)


def logarithm(p, complement):
    """log(p), accurate also where p is nearly 1."""
    large = p > 0.5
    with_complement = np.log1p(-np.where(large, complement, 0.0))
    return np.where(large, with_complement, np.log(p))[()]


@define(stats.rv_continuous.logcdf)
def logcdf(self, x, *args, **kwds):
    family = known_family(self)
    if family.logcdf is None:
        return logarithm(cdf(self, x, *args, **kwds), sf(self, x, *args, **kwds))
    return cumulative(family, family.logcdf, x, args, kwds, -np.inf, 0.0)


@define(stats.rv_continuous.logsf)
def logsf(self, x, *args, **kwds):
    family = known_family(self)
    if family.logsf is None:
        return logarithm(sf(self, x, *args, **kwds), cdf(self, x, *args, **kwds))
    return cumulative(family, family.logsf, x, args, kwds, 0.0, -np.inf)


def quantile(family, formula, q, args, kwds):
    if formula is None:
        refuse_formula()
    shapes, loc, scale = parameters(family, args, kwds)
    q = probability(double(q))
    z = formula(q, *shapes)
    ends = (q == 0) | (q == 1)
    if len(shapes) > 0 and np.any(ends):
        # The ends of the support do not depend on the shape.
        held = formula(q, *[stop_gradient(shape) for shape in shapes])
        z = np.where(ends, held, z)[()]
    return np.add(loc, scale * z)


@define(stats.rv_continuous.ppf, own_formula=True)
def ppf(self, q, *args, **kwds):
    family = known_family(self)
    return quantile(family, family.ppf, q, args, kwds)


@define(stats.rv_continuous.isf, own_formula=True)
def isf(self, q, *args, **kwds):
    family = known_family(self)
    return quantile(family, family.isf, q, args, kwds)


def on_counts(family, formula, k, args, kwds, otherwise):
    """A formula at the whole numbers within the support, and a constant elsewhere."""
    shapes, loc = family.parameters(*args, **kwds)
    k, (low, high) = double(np.subtract(k, loc)), family.support(*shapes)
    outside = if_valid((k < low) | (k > high) | (k > np.floor(k)), shapes)
    return np.where(outside, otherwise, formula(np.where(outside, low, np.floor(k)), *shapes))[()]


@define(stats.rv_discrete.logpmf)
def logpmf(self, k, *args, **kwds):
    family = known_family(self)
    return on_counts(family, family.logpmf, k, args, kwds, -np.inf)


@define(library_pmf, own_formula=True)
def _(distribution, k, shapes, loc):
    family = known_family(distribution)
    return on_counts(family, family.pmf, k, shapes, {"loc": loc}, 0.0)


@define(stats.rv_discrete.pmf)
def pmf(self, k, *args, **kwds):
    family = known_family(self)
    if family.cancels:
        return library_pmf(self, k, *family.parameters(*args, **kwds))
    return on_counts(family, family.pmf, k, args, kwds, 0.0)


@define(stats.rv_discrete.cdf)
def discrete_cdf(self, k, *args, **kwds):
    family = known_family(self)
    shapes, loc = family.parameters(*args, **kwds)
    k, (low, high) = np.floor(double(np.subtract(k, loc))), family.support(*shapes)
    outside = if_valid((k < low) | (k >= high), shapes)
    # Adding 0 * k broadcasts a formula that ignores k, and passes on its NaN.
    k_inside = np.where(outside, low, k)
    return np.where(outside, k >= low, family.cdf(k_inside, *shapes) + 0 * k_inside)[()]


@define(stats.rv_continuous.__call__, stats.rv_continuous.freeze, always=True)
def freeze(self, *args, **kwds):
    frozen = new_record(frozen_class(self))
    frozen.dist, frozen.args, frozen.kwds = self, args, kwds
    return frozen


def forward_to_distribution(cls, name):
    @define(getattr(cls, name))
    def _(self, x):
        return getattr(self.dist, name)(x, *self.args, **self.kwds)


for _name in ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf"):
    forward_to_distribution(FrozenContinuous, _name)
for _name in ("logpmf", "pmf"):
    forward_to_distribution(FrozenDiscrete, _name)
