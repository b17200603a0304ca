"""Derivatives of the Bessel functions in their order, and of the modified ones in the point."""

import math

import numpy as np
from scipy import special


def modified_slope(function, v, z, out):
    """The slope in z of out = I or K, with its scale held and, for K, its sign changed."""
    if np.count_nonzero((z == 0) | (out == 0) | np.isinf(out)):
        return (function(v - 1, z) + function(v + 1, z)) / 2
    sign = 1 if function is special.iv or function is special.ive else -1
    return function(v + 1, z) + sign * v * out / z


def order_derivative(function, v, z, n):
    """Derivative number n in v of `function(v, z)`, which is a Bessel function."""
    v, z = np.asarray(v, float), np.asarray(z) * np.float64(1)
    with np.errstate(all="ignore"):
        if function in (special.kv, special.kve) and np.isrealobj(z):
            return bessel_k_integral(v, z, n, function is special.kve)
        if function in (special.iv, special.ive) and np.isrealobj(z) and n == 1 and v.ndim == 0:
            near, found = (z > 0) & (z < 50) & (-1 < v < 50), np.empty(z.shape)
            found[near] = bessel_i_series(v, z[near], function is special.ive)
            found[~near] = through_nearby_orders(function, v, z[~near], 1)
            return found[()]
        return through_nearby_orders(function, v, z, n)


def bessel_k_integral(v, z, n, scaled):
    """Differentiate K = ∫ cosh(vt) exp(-z cosh t) dt (DLMF 10.32.9) under the integral sign.

    The trapezoidal rule is exact to rounding once its step resolves the peak of the integrand.
    """
    shape, sign = np.broadcast_shapes(v.shape, z.shape), np.sign(v) ** n if n % 2 else 1
    orders, z = (np.broadcast_to(x, shape).ravel() for x in (np.abs(v), z))
    valid = np.isfinite(orders + z) & (z > 0)
    found = np.where(valid | (z == np.inf), 0.0, np.where(z == 0, np.inf, np.nan))
    halvings = np.ceil(np.log2(np.maximum(1, 0.4 * np.sqrt(np.hypot(orders, z)))))
    for level in np.unique(halvings[valid]):
        step, t = 0.2 / 2**level, np.zeros(1)
        rows = np.flatnonzero(valid & (halvings == level))
        while len(rows):
            t = t[-1] + step * np.arange(1, 17)
            order, x = orders[rows, None] if v.ndim else orders[:1, None], z[rows, None]
            terms = np.exp(order * t - x * (2 * np.sinh(t / 2) ** 2 + (not scaled)))
            terms *= step / 2 * t**n * (2 * (1 - n % 2) + (-1) ** n * np.expm1(-2 * order * t))
            found[rows] += terms.sum(axis=1)
            rising = (x * np.sinh(t[-1]) < order)[:, 0] & (found[rows] < np.inf)
            rows = rows[rising | (terms[:, -1] > 1e-17 * found[rows])]
    return (sign * found.reshape(shape))[()]


def bessel_i_series(v, z, scaled):
    """Differentiate the power series of I (DLMF 10.38.1), whose terms are all positive."""
    k = np.arange(int(np.max(z, initial=0)) + 14)[::-1]
    terms, square = special.rgamma(k + 1) * special.rgamma(v + k + 1), z * z / 4
    total = np.log(z / 2) * np.polyval(terms, square)
    total -= np.polyval(terms * special.psi(v + k + 1), square)
    return total * (z / 2) ** v * (np.exp(-z) if scaled else 1)


def through_nearby_orders(function, v, z, n):
    """Differentiate the polynomial through the values at orders near v. It has about 10 digits.

    A Bessel function is entire in its order, and `rate` bounds how quickly it changes there.
    """
    size = np.abs(z)
    waves = function not in (special.iv, special.ive) or np.iscomplexobj(z)
    rate = np.arcsinh((np.abs(v) + 1) / size) + np.where(waves | (size < 40), 2, size**-0.5)
    step = 2 ** np.round(np.log2(min(4e-4 * 7**n, 0.2) / np.clip(rate, 1e-9, 1e3)))
    nodes = np.array([k for k in range(-n - 1, n + 2) if k or n % 2 == 0], float)
    moments = math.factorial(n) * (np.arange(len(nodes)) == n)
    weights = np.linalg.solve(np.vander(nodes, increasing=True).T, moments)
    return sum(weight * function(v + k * step, z) for k, weight in zip(nodes, weights)) / step**n
