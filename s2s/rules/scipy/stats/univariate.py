"""The methods that all of SciPy's univariate distributions share, frozen or not.

Each shifts and scales its argument, looks up the family's formula, and fills in the constant values
outside the support.
"""

from __future__ import annotations

import numpy as np
from scipy import stats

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


def standardised(distribution, x, args, kwds):
    """The family, the point in its standard form, the shape parameters, and the scale."""
    family = known_family(distribution)
    shapes, loc, scale = family.parameters(*args, **kwds)
    scale = scale if provably(scale > 0) else positive(scale)
    shifted = np.asarray(x) if provably(loc == 0) else np.subtract(x, loc)
    return family, shifted / scale, shapes, scale


def on_support(family, formula, z, shapes, below, above, closed):
    """A formula within the support, and these constants beyond it."""
    if formula is None:
        refuse_formula()
    if family.low is None:
        return formula(z, *shapes)
    under = z < family.low if closed else z <= family.low
    if family.high is None:
        return np.where(under, below, formula(np.where(under, family.low + 0.5, z), *shapes))[()]
    over = z > family.high if closed else z >= family.high
    inside = formula(np.where(under | over, family.low + 0.5, z), *shapes)
    return np.where(under, below, np.where(over, above, inside))[()]


@define(stats.rv_continuous.logpdf)
def logpdf(self, x, *args, **kwds):
    family, z, shapes, scale = standardised(self, x, args, kwds)
    found = on_support(family, family.logpdf, z, shapes, -np.inf, -np.inf, family.closed)
    return found if provably(scale == 1) else found - np.log(scale)


@define(stats.rv_continuous.pdf)
def pdf(self, x, *args, **kwds):
    return np.exp(logpdf(self, x, *args, **kwds))


@define(stats.rv_continuous.cdf)
def cdf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    return on_support(family, family.cdf, z, shapes, 0.0, 1.0, False)


@define(stats.rv_continuous.sf)
def sf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    return on_support(family, family.sf, z, shapes, 1.0, 0.0, False)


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
    return on_support(family, family.logcdf, z, shapes, -np.inf, 0.0, False)


@define(stats.rv_continuous.logsf)
def logsf(self, x, *args, **kwds):
    family, z, shapes, _ = standardised(self, x, args, kwds)
    if family.logsf is None:
        return logarithm(sf(self, x, *args, **kwds), cdf(self, x, *args, **kwds))
    return on_support(family, family.logsf, z, shapes, 0.0, -np.inf, False)


def quantile(family, formula, q, args, kwds):
    if formula is None:
        refuse_formula()
    shapes, loc, scale = family.parameters(*args, **kwds)
    return loc + (scale if provably(scale > 0) else positive(scale)) * formula(q, *shapes)


@define(stats.rv_continuous.ppf)
def ppf(self, q, *args, **kwds):
    family = known_family(self)
    return quantile(family, family.ppf, probability(q), args, kwds)


@define(stats.rv_continuous.isf)
def isf(self, q, *args, **kwds):
    family = known_family(self)
    if family.isf is None:
        return quantile(family, family.ppf, 1 - probability(q), args, kwds)
    return quantile(family, family.isf, probability(q), args, kwds)


@define(stats.rv_discrete.logpmf)
def logpmf(self, k, *args, **kwds):
    family = known_family(self)
    shapes, loc = family.parameters(*args, **kwds)
    k, (low, high) = np.subtract(k, loc), family.support(*shapes)
    outside = (k < low) | (k > high) | (k > np.floor(k))
    return np.where(outside, -np.inf, family.logpmf(np.where(outside, low, np.floor(k)), *shapes))[
        ()
    ]


@define(stats.rv_discrete.pmf)
def pmf(self, k, *args, **kwds):
    return np.exp(logpmf(self, k, *args, **kwds))


@define(stats.rv_discrete.cdf)
def discrete_cdf(self, k, *args, **kwds):
    family = known_family(self)
    shapes, loc = family.parameters(*args, **kwds)
    k, (low, high) = np.floor(np.subtract(k, loc)), family.support(*shapes)
    return np.where(k < low, 0.0, np.where(k >= high, 1.0, family.cdf(k, *shapes)))[()]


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
