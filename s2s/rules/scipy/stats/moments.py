"""The mean, variance and entropy of the commoner distributions."""

from __future__ import annotations

import math

import numpy as np
from scipy import special, stats

from s2s.api.markers import stop_gradient
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.types import Type
from s2s.rules.registry import define, discrete
from s2s.rules.scipy.stats._bounded import log_normal_mass
from s2s.rules.scipy.stats._continuous import norm
from s2s.rules.scipy.stats._family import refuse_formula
from s2s.rules.scipy.stats._tables import FrozenContinuous, known_family
from s2s.rules.solvers.steps import is_varied


def of_powers(first, second):
    """From the means of the variable and of its square."""
    return first, second - first**2


def truncated_normal(a, b):
    mass = log_normal_mass(a, b)
    a, b = np.clip(a, -1e100, 1e100), np.clip(b, -1e100, 1e100)
    low, high = np.exp(norm.logpdf(a) - mass), np.exp(norm.logpdf(b) - mass)
    return of_powers(low - high, 1 + a * low - b * high)


def beta_entropy(a, b):
    whole = special.psi(a + b)
    return (
        special.betaln(a, b)
        + (a - 1) * (whole - special.psi(a))
        + (b - 1) * (whole - special.psi(b))
    )


def gamma_entropy(a):
    return a + special.gammaln(a) + (1 - a) * special.psi(a)


def student_entropy(df):
    rise = special.psi((df + 1) / 2) - special.psi(df / 2)
    return (df + 1) / 2 * rise + np.log(df) / 2 + special.betaln(df / 2, 0.5)


# The mean and variance in standard form. SciPy gives them wherever the shapes are constant.
MOMENTS = {
    "beta": lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
    "chi2": lambda df: (df, 2 * df),
    "exponnorm": lambda K: (K, 1 + K**2),
    "gamma": lambda a: (a, a),
    "genpareto": lambda c: (1 / (1 - c), 1 / ((1 - c) ** 2 * (1 - 2 * c))),
    "invgamma": lambda a: (1 / (a - 1), 1 / ((a - 1) ** 2 * (a - 2))),
    "invgauss": lambda mu: (mu, mu**3),
    "lognorm": lambda s: (np.exp(s**2 / 2), np.exp(s**2) * np.expm1(s**2)),
    "lomax": lambda c: (1 / (c - 1), c / ((c - 1) ** 2 * (c - 2))),
    "pareto": lambda b: (b / (b - 1), b / ((b - 1) ** 2 * (b - 2))),
    "skewnorm": lambda a: of_powers(a * np.sqrt(2 / math.pi / (1 + a**2)), 1),
    "t": lambda df: (0 * df, df / (df - 2)),
    "triang": lambda c: ((1 + c) / 3, (1 - c + c**2) / 18),
    "truncnorm": truncated_normal,
    "weibull_min": lambda c: of_powers(special.gamma(1 + 1 / c), special.gamma(1 + 2 / c)),
    "bernoulli": lambda p: (p, p * (1 - p)),
    "binom": lambda n, p: (n * p, n * p * (1 - p)),
    "geom": lambda p: (1 / p, (1 - p) / p**2),
    "nbinom": lambda n, p: (n * (1 - p) / p, n * (1 - p) / p**2),
    "poisson": lambda mu: (mu, mu),
}
ENTROPIES = {
    "beta": beta_entropy,
    "chi2": lambda df: gamma_entropy(df / 2) + math.log(2),
    "gamma": gamma_entropy,
    "invgamma": lambda a: gamma_entropy(a) - 2 * special.psi(a),
    "lognorm": lambda s: np.log(2 * math.pi * math.e * s**2) / 2,
    "t": student_entropy,
    "weibull_min": lambda c: np.euler_gamma * (1 - 1 / c) - np.log(c) + 1,
}


def formula_for(family, method):
    """The entry of a table above, or None. The compiler looks it up."""


def _formula(family: Value, method: Value) -> Type:
    table = ENTROPIES if constant(method) == "entropy" else MOMENTS
    return ty.type_of_constant(table.get(constant(family).__name__))


discrete(formula_for, infer=_formula, total=True)


def standard(distribution, method, shapes):
    """`mean`, `var` or `entropy`, with no shift or scale."""
    if not is_varied(shapes):
        return np.asarray(getattr(distribution, method)(*shapes), float)
    formula = formula_for(known_family(distribution), method)
    if formula is None:
        refuse_formula()
    found = formula(*shapes)
    found = found if method == "entropy" else found[0] if method == "mean" else found[1]
    # Where a moment does not exist, neither does its slope.
    exists = np.isfinite(getattr(distribution, method)(*stop_gradient(shapes)))
    return found * np.where(exists, 1.0, np.nan)


def _define(method):
    @define(getattr(stats.rv_continuous, method), own_formula=True)
    def _(self, *args, **kwds):
        parameters = known_family(self).parameters(*args, **kwds)
        loc, scale = parameters[1], parameters[2] if len(parameters) > 2 else 1
        found = standard(self, "var" if method == "std" else method, parameters[0])
        if method == "mean":
            return np.add(loc, scale * found)
        zero = np.zeros(np.shape(loc))
        if method == "entropy":
            return found + np.log(scale) + zero
        return scale**2 * found + zero if method == "var" else scale * np.sqrt(found) + zero

    @define(getattr(FrozenContinuous, method))
    def _(self):
        return getattr(self.dist, method)(*self.args, **self.kwds)


for _method in ("mean", "var", "std", "entropy"):
    _define(_method)
