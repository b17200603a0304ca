"""Derivatives of the incomplete gamma and beta functions in their shape parameters.

Each tail is a power times a continued fraction (DLMF 8.9.1, 8.9.2 and 8.17.22). The fraction is
evaluated on dual numbers, and the smaller tail is the one that is differentiated. So a derivative
keeps its relative accuracy however small that tail is.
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


def highest(x, order):
    """The derivative of this order that a dual number holds."""
    for _ in range(order):
        x = x.slope if isinstance(x, Dual) else 0.0
    return x


def dual_rows(x, count):
    """The rows of a table. What is not a table is the same in every row."""
    if isinstance(x, Dual):
        return list(map(Dual, dual_rows(x.value, count), dual_rows(x.slope, count)))
    return [x] * count if np.ndim(x) < 2 else list(x[:, 0] if x.shape[1] == 1 else x)


def fraction_derivative(logarithm, first, even, odd, x, order):
    """A derivative of exp(logarithm) / (1 + first x / (1 + even(1) x / (1 + odd(1) x / ...))),
    over the value of its numerator.

    It takes two levels at a time, from the bottom up, and doubles the depth until that is enough.
    """
    last, inverse = np.nan, 1 / x
    for depth in 2 ** np.arange(3, 17):
        fraction = inverse
        for top in range(depth, 0, -8):
            m = np.arange(top, top - 8, -1.0)[:, None]
            term = odd(m)
            sums, products = dual_rows(even(m) + term, 8), dual_rows(-term * even(m + 1), 8)
            for total, product in zip(sums, products):
                fraction = product / fraction + total + inverse
        fraction = 1 + first * (1 - even(1) / fraction) * x
        found = highest(dual_growth(logarithm) / fraction, order)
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
        return np.where(density == 0, 0, density * highest(dual_growth(logarithm), in_a + in_x - 1))

    def of_lower_tail(a, x):
        (p,) = duals((a,), (in_a,))

        def even(m):
            return m / ((p + (2 * m - 1)) * (p + 2 * m))

        def odd(m):
            return -(p + m) / ((p + 2 * m) * (p + (2 * m + 1)))

        logarithm = p * np.log(x) - dual_gammaln(p + 1)
        share = fraction_derivative(logarithm, -1 / (p + 1), even, odd, x, in_a)
        return gamma_density(a + 1, x) * share

    def of_upper_tail(a, x):
        (p,) = duals((a,), (in_a,))
        logarithm = p * np.log(x) - dual_gammaln(p)
        share = fraction_derivative(logarithm, 1 - p, lambda m: m, lambda m: m + 1 - p, 1 / x, in_a)
        return -gamma_density(a, x) * share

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
        return np.where(
            density == 0, 0, density * highest(dual_growth(logarithm), order + in_x - 1)
        )

    def of_tail(p, q, t, log_t, log_rest):
        def even(m):
            return m * (q - m) / ((p + (2 * m - 1)) * (p + 2 * m))

        def odd(m):
            return -(p + m) * (p + q + m) / ((p + 2 * m) * (p + (2 * m + 1)))

        volume = dual_gammaln(p + 1) + dual_gammaln(q) - dual_gammaln(p + q)
        logarithm = p * log_t + q * log_rest - volume
        return fraction_derivative(logarithm, -(p + q) / (p + 1), even, odd, t, order)

    def of_lower_tail(a, b, x):
        p, q = duals((a, b), (in_a, in_b))
        power = beta_density(a + 1, b, x) * (1 - x) / (a + b)
        return power * of_tail(p, q, x, np.log(x), np.log1p(-x))

    def of_upper_tail(a, b, x):
        p, q = duals((a, b), (in_a, in_b))
        power = beta_density(a, b + 1, x) * x / (a + b)
        return -power * of_tail(q, p, 1 - x, np.log1p(-x), np.log(x))

    with np.errstate(all="ignore"):
        if in_x:
            return of_density(a, b, x)[()]
        valid = (a > 0) & (b > 0) & (a + b < np.inf) & (x >= 0) & (x <= 1)
        found, lower = np.where(valid, 0.0, np.nan), x < (a + 1) / (a + b + 2)
        fill_where(found, valid & lower & (x > 0), of_lower_tail, a, b, x)
        fill_where(found, valid & ~lower & (x < 1), of_upper_tail, a, b, x)
    return found[()]
