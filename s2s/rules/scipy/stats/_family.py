"""What is stated of a continuous distribution, and what follows from that.

A family is a class that serves only as a namespace. Its formulas are for the standard form, with
no shift or scale, and are read inside the support, at valid parameters. It must have `logpdf`. It
then has either `cdf` and `sf`, or `mapped`, which turns its variable into that of another family:

    class lomax(ShapeC):
        def mapped(z, c):
            return expon, c * np.log1p(z), ()

SciPy's own formulas are not followed. They treat a shape of zero as a special case, in which its
derivative would be lost, and many of them call compiled code.
"""

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import log1p_ratio, positive
from s2s.rules.registry import unsupported


class Continuous:
    """SciPy gives the values of such a family, and its formulas give only the derivatives."""

    direct = False
    low: float | None = None  # the ends of the support, where it has them
    high: float | None = None
    support = None  # in place of those, a function of the shapes. An end may then be infinite
    ends_vary = False  # whether they must be read from the distribution itself
    mapped = None
    decreasing = False  # whether `mapped` turns the upper tail into the lower one
    cdf = sf = logcdf = logsf = ppf = isf = None

    def parameters(loc=0, scale=1):
        return (), loc, scale


class Direct(Continuous):
    """A family whose formulas give SciPy's values, which saves the time of calling SciPy."""

    direct = True
    underflows = False  # whether SciPy takes the logarithm of the density, which can be zero

    def vanishes(*shapes):
        """Whether the density is zero at each end of the support."""
        return False, False


class ShapeA(Continuous):
    def parameters(a, loc=0, scale=1):
        return (positive(a),), loc, scale


class ShapeB(Continuous):
    def parameters(b, loc=0, scale=1):
        return (positive(b),), loc, scale


class ShapeC(Continuous):
    def parameters(c, loc=0, scale=1):
        return (positive(c),), loc, scale


class ShapesAB(Continuous):
    def parameters(a, b, loc=0, scale=1):
        return (positive(a), positive(b)), loc, scale


def valid_if(condition, x):
    """A parameter in double precision, or NaN where it is not valid."""
    return np.add(x, np.where(condition, 0.0, np.nan))


def real(x):
    return np.asarray(x, float)


def bound(x):
    """An end of the support. An infinite one does not move, however it was computed."""
    x = np.asarray(x, float)
    return np.where(np.isinf(x), stop_gradient(x), x)[()]


def shifted_log(z, c):
    """log(1 + c z) / c, which is z when c is zero."""
    return z * log1p_ratio(c * z, 0)


def logarithm(p, complement):
    """log(p), accurate also where p is nearly 1."""
    large = p > 0.5
    with_complement = np.log1p(-np.where(large, complement, 0.0))
    return np.where(large, with_complement, np.log(p))[()]


def refuse_formula():
    unsupported("s2s has no formula for this", "Write it out with NumPy and `scipy.special`.")


def mirrored(method):
    if method == "cdf" or method == "sf":
        return "sf" if method == "cdf" else "cdf"
    return "logsf" if method == "logcdf" else "logcdf"


def tail(family, method, z, shapes):
    """`cdf`, `sf`, `logcdf` or `logsf`, inside the support."""
    if getattr(family, method) is not None:
        return getattr(family, method)(z, *shapes)
    if family.mapped is not None:
        base, u, others = family.mapped(z, *shapes)
        return tail(base, mirrored(method) if family.decreasing else method, u, others)
    if family.cdf is None:
        refuse_formula()
    below, above = family.cdf(z, *shapes), family.sf(z, *shapes)
    return logarithm(below, above) if method == "logcdf" else logarithm(above, below)
