"""The methods that all of SciPy's univariate distributions share, frozen or not.

Each shifts and scales its argument, looks up the family's formula, and fills in the constant values
outside the support.
"""

from __future__ import annotations

import numpy as np
from scipy import stats

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import at_least_zero, positive, probability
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


@elementwise(positive, at_least_zero, probability, total=True)
def _(x):
    return 1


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


def standardised(distribution, x, args, kwds):
    """The family, the point in its standard form, the shape parameters, and the scale."""
    family = known_family(distribution)
    shapes, loc, scale = parameters(family, args, kwds)
    shifted = np.asarray(x) if provably(loc == 0) else np.subtract(x, loc)
    return family, double(shifted / scale), shapes, scale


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
    if family.high is None:
        outside = outside | (z == np.inf)
    else:
        outside = outside | reaching(z > family.high, z == family.high, at_high)
    outside = if_valid(outside, shapes)
    inside = family.logpdf(np.where(outside, family.low + 0.5, z), *shapes)
    return np.where(outside, -np.inf, inside)[()]


def fixed_at_infinity(found, z):
    """At an infinite point, the result is a limit that does not depend on the parameters."""
    return np.where(np.isinf(z), stop_gradient(found), found)[()]


def on_support(family, formula, z, shapes, below, above):
    """A formula within the support, and these constants from its ends on."""
    if formula is None:
        refuse_formula()
    if family.low is None:
        return fixed_at_infinity(formula(z, *shapes), z)
    under = z <= family.low
    outside = if_valid(under | (z >= (np.inf if family.high is None else family.high)), shapes)
    inside = formula(np.where(outside, family.low + 0.5, z), *shapes)
    return np.where(outside, np.where(under, below, above), inside)[()]


@define(stats.rv_continuous.logpdf)
def logpdf(self, x, *args, **kwds):
    family, z, shapes, scale = standardised(self, x, args, kwds)
    found = log_density(self, family, z, shapes)
    return found if provably(scale == 1) else found - np.log(double(scale))


@define(stats.rv_continuous.pdf)
def pdf(self, x, *args, **kwds):
    family, z, shapes, scale = standardised(self, x, args, kwds)
    found = np.exp(log_density(self, family, z, shapes))
    return (fixed_at_infinity(found, z) if family.low is None else found) / scale


@define(stats.rv_continuous.cdf)
def cdf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    return on_support(family, family.cdf, z, shapes, 0.0, 1.0)


@define(stats.rv_continuous.sf)
def sf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    return on_support(family, family.sf, z, shapes, 1.0, 0.0)


def logarithm(p, complement):
    """log(p), accurate also where p is nearly 1."""
    large = p > 0.5
    with_complement = np.log1p(-np.where(large, complement, 0.0))
    return np.where(large, with_complement, np.log(p))[()]


@define(stats.rv_continuous.logcdf)
def logcdf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    if family.logcdf is None:
        return logarithm(cdf(self, x, *args, **kwds), sf(self, x, *args, **kwds))
    return on_support(family, family.logcdf, z, shapes, -np.inf, 0.0)


@define(stats.rv_continuous.logsf)
def logsf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    if family.logsf is None:
        return logarithm(sf(self, x, *args, **kwds), cdf(self, x, *args, **kwds))
    return on_support(family, family.logsf, z, shapes, 0.0, -np.inf)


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


@define(stats.rv_discrete.pmf, own_formula=True)
def pmf(self, k, *args, **kwds):
    family = known_family(self)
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
