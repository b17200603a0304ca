"""Draws from SciPy's continuous distributions: a standard draw, shifted and scaled."""

from __future__ import annotations

import numpy as np
from scipy import stats

from s2s.helpers.numpy_random import generator_for, sizes
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.types import Type
from s2s.rules.inference import always
from s2s.rules.numpy.random.draws import at_least_zero, refuse_rejection
from s2s.rules.registry import define, discrete
from s2s.rules.scipy.stats._by_point import quantile
from s2s.rules.scipy.stats._tables import FrozenContinuous, known_family
from s2s.rules.solvers.steps import is_varied

# The samplers of these only transform NumPy's draws, so SciPy's source is followed.
_TRANSFORMING = """
    beta betaprime chi chi2 dgamma dweibull erlang exponnorm f fatiguelife foldcauchy foldnorm gamma
    gengamma jf_skew_t loggamma lognorm nakagami rdist rice skewnorm t triang
"""

discrete(generator_for, infer=always(Type(ty.FOREIGN)), unseen=True)


def sampler_of(distribution):
    """SciPy's sampler, if it is followed; True if it inverts the distribution function; or None."""


def _sampler(distribution: Value) -> Type:
    cls = distribution.type.cls
    if cls._rvs is stats.rv_continuous._rvs:
        return ty.type_of_constant(True)
    followed = cls.__name__.removesuffix("_gen") in _TRANSFORMING.split()
    return ty.type_of_constant(cls._rvs if followed else None)


discrete(sampler_of, infer=_sampler, like=(0,), total=True)


def standard_draw(distribution, shapes, size, random_state):
    if not is_varied(shapes):
        return np.asarray(distribution.rvs(*shapes, size=size, random_state=random_state), float)
    sampler, rng = sampler_of(distribution), generator_for(distribution, random_state)
    if sampler is None:
        refuse_rejection()
    if sampler is True:
        return quantile(distribution, "ppf", rng.uniform(size=size), shapes)
    return sampler(distribution, *shapes, size=size, random_state=rng)


@define(stats.rv_continuous.rvs)
def rvs(self, *args, size=None, random_state=None, **kwds):
    family = known_family(self)
    if len(args) > shape_count(family) + 2:
        size, args = args[-1], args[:-1]
    shapes, loc, scale = family.parameters(*args, **kwds)
    if np.any(np.isnan(sum(shapes))):
        raise ValueError("a shape parameter of the distribution is not valid")
    scale = at_least_zero(scale, "scale")
    size = np.shape(sum(shapes, np.add(loc, scale))) if size is None else sizes(size)
    return (standard_draw(self, shapes, size, random_state) * scale + loc)[()]


def shape_count(family):
    """How many shape parameters a family has."""


discrete(
    shape_count,
    infer=lambda family: ty.type_of_constant(constant(family).parameters.__code__.co_argcount - 2),
    total=True,
)


@define(FrozenContinuous.rvs)
def frozen_rvs(self, size=None, random_state=None):
    return self.dist.rvs(*self.args, size=size, random_state=random_state, **self.kwds)
