"""Steps of the rules for `scipy.signal`: windows, sizes, sums over lags and pairings of roots."""

import math

import numpy as np
from scipy import signal


def window(full, kept):
    """The index of a central block of shape `kept` in an array of shape `full`."""
    return tuple(slice((m - n) // 2, (m - n) // 2 + n) for m, n in zip(full, kept))


def as_full(g, in1, in2):
    """g, padded with zeros to the shape of the full convolution of two arrays."""
    full = np.zeros([m + n - 1 for m, n in zip(np.shape(in1), np.shape(in2))], np.result_type(g))
    full[window(full.shape, np.shape(g))] = g
    return full


def lagged_sums(weights, series, coefficients, axis):
    """For each lag k of a filter, the sum of weights[n] * series[n - k]."""
    weights, series = np.moveaxis(weights, axis, 0), np.moveaxis(series, axis, 0)
    length, width = len(series), math.prod(series.shape[1:])
    weights, series = np.ravel(weights), np.ravel(series)
    sums = np.zeros(np.size(coefficients), np.result_type(weights, series))
    for k in range(min(len(sums), length)):
        sums[k] = weights[k * width :] @ series[: (length - k) * width]
    return np.reshape(sums, np.shape(coefficients))


def sections_taps(sos):
    """The length of the filter that second-order sections make up."""
    return 2 * len(sos) + 1 - int(min(np.sum(sos[:, 2] == 0), np.sum(sos[:, 5] == 0)))


def savgol_matrix(width, degree, order):
    """Takes a window to the derivative of this order of its fitted polynomial, at each place."""
    t, legendre = np.linspace(-1, 1, width), np.polynomial.legendre
    fits = legendre.legder(
        np.linalg.pinv(legendre.legvander(t, degree)), order, 2 / max(width - 1, 1)
    )
    return legendre.legvander(t, len(fits) - 1) @ fits


def nearest(candidates, targets):
    """For each target in turn, the index of the nearest candidate that is still free."""
    left, found = np.array(candidates, complex), np.zeros(len(targets), np.intp)
    for k, target in enumerate(targets):
        found[k] = np.argmin(np.abs(left - target))
        left[found[k]] = np.inf
    return found


def section_roots(z, p, pairing, analog):
    """Which two zeros and which two poles SciPy gives each section.

    An index past the end stands for a root at the origin, and -1 for no root at all.
    """
    sos = signal.zpk2sos(z, p, 1.0, pairing, analog=analog)
    found = np.full((2, 2, len(sos)), -1)
    for side, roots in enumerate((z, p)):
        theirs = [np.roots(coefficients) for coefficients in sos[:, 3 * side : 3 * side + 3]]
        chosen = nearest(np.append(roots, np.zeros(2 * len(sos))), np.concatenate(theirs))
        present = np.arange(2) < np.array([len(pair) for pair in theirs])[:, None]
        found[side].T[present] = np.minimum(chosen, len(roots))
    return found


def segment_window(window, nperseg, length):
    """The window of a spectral estimate, for a signal of this length."""
    if isinstance(window, str | tuple):
        return signal.get_window(window, min(256 if nperseg is None else int(nperseg), length))
    return np.asarray(window)


def one_sided_weights(n):
    """How many of the n frequencies each of the first half stands for."""
    k = np.arange(n // 2 + 1)
    return np.where((k == 0) | (2 * k == n), 1, 2).astype(np.int8)


def prototype(order, rp, rs, ftype):
    """The zeros, poles and gain of an analog low-pass filter whose cut-off is 1."""
    z, p, k = signal.iirfilter(order, 1.0, rp, rs, "low", True, ftype, "zpk")
    return np.atleast_1d(z).astype(complex), np.atleast_1d(p).astype(complex), float(k)


def band_of(btype):
    """One name for each kind of band, which SciPy lets one spell in several ways."""
    name = btype.lower()
    return {"l": "low", "h": "high"}.get(
        name[0], "stop" if "s" in name.replace("pass", "") else "band"
    )


def bilinear_terms(order):
    """Row k is the polynomial (z - 1) ** (order - k) (z + 1) ** k."""
    return np.array(
        [np.atleast_1d(np.poly([1] * (order - k) + [-1] * k)) for k in range(order + 1)]
    )


def analytic_weights(n):
    """What each of n frequencies is multiplied by in the analytic signal."""
    return np.pad(one_sided_weights(n), (0, (n - 1) // 2))


def median_bias(n):
    """The median of n periodogram values over their mean, to which Welch's method is scaled."""
    even = np.arange(2.0, n, 2)
    return float(1 + np.sum(1 / (even + 1) - 1 / even))
