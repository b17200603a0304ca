"""Derivatives of the incomplete gamma and beta functions in their shape parameters.

Each tail is a power times a continued fraction (DLMF 8.9.1, 8.9.2 and 8.17.22). The fraction is
evaluated on dual numbers, which gives the derivatives of its logarithm. SciPy gives the tail
itself, so a derivative keeps its relative accuracy however small the tail is.
"""

import numpy as np
from scipy import special

from s2s.helpers.scipy_special import beta_density, gamma_density


class Dual:
    """A number with a slope. Its parts may be dual too, which gives higher derivatives."""

    __array_ufunc__ = None

    def __init__(self, value, slope):
        self.value, self.slope = value, slope

    def __add__(self, other):
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.slope + other.slope)
        return Dual(self.value + other, self.slope)

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __neg__(self):
        return Dual(-self.value, -self.slope)

    def __mul__(self, other):
        if isinstance(other, Dual):
            slope = self.slope * other.value + self.value * other.slope
            return Dual(self.value * other.value, slope)
        return Dual(self.value * other, self.slope * other)

    def __truediv__(self, other):
        if isinstance(other, Dual):
            ratio = self.value / other.value
            return Dual(ratio, (self.slope - ratio * other.slope) / other.value)
        return Dual(self.value / other, self.slope / other)

    def __rtruediv__(self, other):
        ratio = other / self.value
        return Dual(ratio, -ratio * self.slope / self.value)

    __radd__, __rmul__ = __add__, __mul__


def duals(values, orders):
    """The values as dual numbers, for a derivative that has these orders in them."""
    found = list(values)
    for moving, order in enumerate(orders):
        for _ in range(order):
            found = [
                Dual(x, float(k == moving)) if k == moving or isinstance(x, Dual) else x
                for k, x in enumerate(found)
            ]
    return found


def dual_log(x):
    return Dual(dual_log(x.value), x.slope / x.value) if isinstance(x, Dual) else np.log(x)


def dual_gammaln(x, n=0):
    """Derivative number n of `gammaln`."""
    if isinstance(x, Dual):
        return Dual(dual_gammaln(x.value, n), dual_gammaln(x.value, n + 1) * x.slope)
    return special.polygamma(n - 1, x) if n > 1 else special.psi(x) if n else special.gammaln(x)


def dual_growth(x):
    """exp(x), divided by its own value."""
    if not isinstance(x, Dual):
        return 1.0
    inner = dual_growth(x.value)
    return Dual(inner, inner * x.slope)


def relative_derivative(logarithm, order):
    """The highest derivative of a function, over its value, from its dual logarithm."""
    found = dual_growth(logarithm)
    for _ in range(order):
        found = found.slope if isinstance(found, Dual) else 0.0
    return found


def dual_row(x, k):
    if isinstance(x, Dual):
        return Dual(dual_row(x.value, k), dual_row(x.slope, k))
    return x[k] if np.ndim(x) == 2 else x


def fraction_derivative(logarithm, first, term, x, order):
    """The same for exp(logarithm) / (1 + first x / (1 + term(2) x / (1 + term(3) x / ...)))."""
    last, denominators = np.nan, (1 / x, 1.0)  # dividing every other level by x saves a product
    for depth in 2 ** np.arange(4, 18):
        fraction = denominators[0]
        for top in range(depth + 1, 1, -16):
            terms = term(np.arange(top, top - 16, -1.0)[:, None])
            for k in range(16):
                fraction = denominators[(top - k) % 2] + dual_row(terms, k) / fraction
        fraction = 1 + first / fraction
        found = relative_derivative(logarithm - dual_log(fraction), order)
        # The difference is the error at half this depth, so what is left of it is only rounding.
        settled = (np.abs(found - last) <= 1e-10 * np.abs(found)) | np.isnan(found)
        if np.all(settled):
            break
        last = found
    return np.where(settled, found, np.nan)


def fill_where(found, mask, function, *values):
    """Set `found` to the function of the values where the mask holds. A number stays a number."""
    if np.any(mask):
        parts = [np.broadcast_to(x, found.shape)[mask] if x.ndim else x[()] for x in values]
        found[mask] = function(*parts)


def gammainc_derivative(a, x, in_a, in_x):
    """The derivative of `gammainc(a, x)` that has these orders in a and in x."""
    a, x = np.asarray(a, float), np.asarray(x, float)

    def of_density(a, x):
        p, t = duals((a, x), (in_a, in_x - 1))
        logarithm = (p - 1) * dual_log(t) - (t + dual_gammaln(p))
        density = gamma_density(a, x)
        return np.where(density == 0, 0, density * relative_derivative(logarithm, in_a + in_x - 1))

    def of_lower_tail(a, x):
        (p,) = duals((a,), (in_a,))

        def term(k):
            return (k // 2 - k % 2 * (p + (k - 1))) / ((p + (k - 1)) * (p + k))

        logarithm = p * np.log(x) - dual_gammaln(p + 1)
        return special.gammainc(a, x) * fraction_derivative(logarithm, -1 / (p + 1), term, x, in_a)

    def of_upper_tail(a, x):
        (p,) = duals((a,), (in_a,))

        def term(k):
            return (k + 1) // 2 - k % 2 * p

        logarithm = p * np.log(x) - dual_gammaln(p)
        return -special.gammaincc(a, x) * fraction_derivative(logarithm, 1 - p, term, 1 / x, in_a)

    with np.errstate(all="ignore"):
        if in_x:
            return of_density(a, x)[()]
        valid = (a > 0) & (a < np.inf) & (x >= 0)
        found, lower = np.where(valid, 0.0, np.nan), x < a + 4
        fill_where(found, valid & lower & (x > 0), of_lower_tail, a, x)
        fill_where(found, valid & ~lower & (x < np.inf), of_upper_tail, a, x)
    return found[()]


def betainc_derivative(a, b, x, in_a, in_b, in_x):
    """The derivative of `betainc(a, b, x)` that has these orders in a, in b and in x."""
    a, b, x = np.asarray(a, float), np.asarray(b, float), np.asarray(x, float)
    order = in_a + in_b

    def of_density(a, b, x):
        p, q, t = duals((a, b, x), (in_a, in_b, in_x - 1))
        logarithm = (p - 1) * dual_log(t) + (q - 1) * dual_log(1 - t) + dual_gammaln(p + q)
        logarithm = logarithm - (dual_gammaln(p) + dual_gammaln(q))
        density = beta_density(a, b, x)
        return np.where(density == 0, 0, density * relative_derivative(logarithm, order + in_x - 1))

    def of_tail(p, q, t, log_t, log_rest):
        def term(k):
            m, odd = divmod(k, 2)
            top = (1 - odd) * m * (q - m) - odd * (p + m) * (p + q + m)
            return top / ((p + (k - 1)) * (p + k))

        volume = dual_gammaln(p + 1) + dual_gammaln(q) - dual_gammaln(p + q)
        logarithm = p * log_t + q * log_rest - volume
        return fraction_derivative(logarithm, -(p + q) / (p + 1), term, t, order)

    def of_lower_tail(a, b, x):
        p, q = duals((a, b), (in_a, in_b))
        return special.betainc(a, b, x) * of_tail(p, q, x, np.log(x), np.log1p(-x))

    def of_upper_tail(a, b, x):
        p, q = duals((a, b), (in_a, in_b))
        return -special.betainc(b, a, 1 - x) * of_tail(q, p, 1 - x, np.log1p(-x), np.log(x))

    with np.errstate(all="ignore"):
        if in_x:
            return of_density(a, b, x)[()]
        valid = (a > 0) & (b > 0) & (a + b < np.inf) & (x >= 0) & (x <= 1)
        found, lower = np.where(valid, 0.0, np.nan), x < (a + 1) / (a + b + 2)
        fill_where(found, valid & lower & (x > 0), of_lower_tail, a, b, x)
        fill_where(found, valid & ~lower & (x < 1), of_upper_tail, a, b, x)
    return found[()]
