"""Running a linear filter over a signal."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

from s2s.helpers.scipy_signal import lagged_sums, savgol_matrix, sections_taps
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import always, array, promoted, shape_of
from s2s.rules.registry import define, discrete, linear, multilinear, pullback, unsupported
from s2s.rules.scipy._results import doubles
from s2s.rules.sequences import as_inexact
from s2s.rules.solvers.steps import is_varied

discrete(sections_taps, infer=always(ty.INTEGER))
discrete(savgol_matrix, infer=always(doubles(2)))


def _filtered(b: Value, a: Value, x: Value, axis: Any = None) -> Type:
    return array(promoted(shape_of(x), b, a, x, inexact=True))._replace(dtype=None)


def _lags(weights: Value, series: Value, coefficients: Value, axis: Value) -> Type:
    return array(promoted(shape_of(coefficients), weights, series))


@multilinear(lagged_sums, wrt="weights series", infer=_lags, like=(2,))
def _(g, weights, series, coefficients, axis):
    backwards = signal.lfilter(np.ravel(g), [1.0], np.flip(weights, axis), axis)
    return signal.lfilter(np.ravel(g), [1.0], series, axis), np.flip(backwards, axis)


@pullback(signal.lfilter, wrt="b a x", infer=_filtered)
def _(g, out, b, a, x, axis=-1):
    # From a * y = b * x. The transpose of a filter runs it backwards in time.
    backwards = np.flip(g, axis)
    weights = np.flip(signal.lfilter([1.0], a, backwards, axis), axis)
    dx = np.flip(signal.lfilter(b, a, backwards, axis), axis)
    return lagged_sums(weights, x, b, axis), -lagged_sums(weights, out, a, axis), dx


def lengthened(x, length):
    """x, cut or padded with zeros to a length along its last axis."""
    zeros = np.zeros((*x.shape[:-1], max(length - x.shape[-1], 0)), x.dtype)
    return np.concatenate([x[..., :length], zeros], axis=-1)


@define(signal.lfilter)
def lfilter(b, a, x, axis=-1, zi=None):
    if zi is None:
        return signal.lfilter(b, a, x, axis)
    # The state is what is still to be added to b * x - a * y, at the coming steps.
    b, a, x = np.atleast_1d(b), np.atleast_1d(a), np.moveaxis(np.asarray(x), axis, -1)
    n, order, zi = x.shape[-1], max(len(a), len(b)) - 1, np.moveaxis(np.asarray(zi), axis, -1)
    if zi.shape[-1] != order:
        raise ValueError("zi must have one entry for each delay of the filter")
    pending, last = lengthened(zi, n + order), min(n, order)
    y = signal.lfilter(b, a, x) + signal.lfilter(a[:1], a, pending[..., :n])
    fed = signal.lfilter(b, a[:1], lengthened(x[..., n - last :], last + order))
    fed_back = signal.lfilter(a, a[:1], lengthened(y[..., n - last :], last + order))
    zf = (fed - fed_back)[..., last:] + pending[..., n:]
    return np.moveaxis(y, -1, axis), np.moveaxis(zf, -1, axis)


@linear(
    signal.sosfilt, wrt="x", infer=lambda sos, x, axis=None: _filtered(sos, sos, x), axes="axis"
)
def _(g, sos, x, axis=-1):
    return np.flip(signal.sosfilt(sos, np.flip(g, axis), axis), axis)


@define(signal.sosfilt)
def sosfilt(sos, x, axis=-1, zi=None):
    sos, y, states = np.atleast_2d(sos), as_inexact(x), []
    if sos.shape[1] != 6 or np.any(sos[:, 3] != 1):
        raise ValueError("sos must have six columns, and sos[:, 3] must be all ones")
    for k in range(len(sos)):
        if zi is None:
            y = signal.lfilter(sos[k, :3], sos[k, 3:], y, axis)
        else:
            y, state = signal.lfilter(sos[k, :3], sos[k, 3:], y, axis, zi[k])
            states.append(state)
    return y if zi is None else (y, np.stack(states))


def with_margins(x, count, kind):
    """x, extended at each end of its last axis."""
    before, after = x[..., count:0:-1], x[..., -2 : -count - 2 : -1]
    if kind == "odd":
        before, after = 2 * x[..., :1] - before, 2 * x[..., -1:] - after
    elif kind == "zeros":
        before, after = np.zeros_like(before), np.zeros_like(after)
    elif kind == "constant":
        before, after = np.repeat(x[..., :1], count, -1), np.repeat(x[..., -1:], count, -1)
    return np.concatenate([before, x, after], axis=-1)


def both_ways(run, gain, x, axis, padtype, padlen, taps):
    """Run a filter forwards and then backwards, each time at rest on the first value.

    That equals a run from zero on the departure from that value, plus the steady response to it.
    """
    count = 0 if padtype is None else 3 * taps if padlen is None else int(padlen)
    x = np.moveaxis(as_inexact(x), axis, -1)
    if x.shape[-1] <= count:
        raise ValueError("x must be longer than padlen")
    y = with_margins(x, count, padtype)
    y = np.flip(run(y - y[..., :1]) + gain * y[..., :1], -1)
    y = np.flip(run(y - y[..., :1]) + gain * y[..., :1], -1)
    return np.moveaxis(y[..., count : count + x.shape[-1]], -1, axis)


@define(signal.filtfilt, own_formula=True)
def filtfilt(b, a, x, axis=-1, padtype="odd", padlen=None, method="pad"):
    if method != "pad":
        unsupported("Gustafsson's method has no rule", "Use `method='pad'`.")
    gain, taps = np.sum(b) / np.sum(a), max(np.size(a), np.size(b))
    return both_ways(lambda x: signal.lfilter(b, a, x), gain, x, axis, padtype, padlen, taps)


@define(signal.sosfiltfilt, own_formula=True)
def sosfiltfilt(sos, x, axis=-1, padtype="odd", padlen=None):
    sos = np.atleast_2d(sos)
    gain, taps = np.prod(np.sum(sos[:, :3], 1) / np.sum(sos[:, 3:], 1)), sections_taps(sos)
    return both_ways(lambda x: signal.sosfilt(sos, x), gain, x, axis, padtype, padlen, taps)


@define(signal.savgol_filter, own_formula=True)
def savgol_filter(
    x, window_length, polyorder, deriv=0, delta=1.0, axis=-1, mode="interp", cval=0.0
):
    x, width = np.moveaxis(as_inexact(x), axis, -1), int(window_length)
    margins, half = [(0, 0)] * (x.ndim - 1) + [((width - 1) // 2, width // 2)], width // 2
    if mode == "interp" or mode == "constant":
        padded = np.pad(x - cval, margins) + cval if mode == "constant" else np.pad(x, margins)
    else:
        padded = np.pad(
            x, margins, "reflect" if mode == "mirror" else "edge" if mode == "nearest" else "wrap"
        )
    y = signal.lfilter(signal.savgol_coeffs(width, polyorder, deriv), 1.0, padded)[..., width - 1 :]
    if mode == "interp":
        # Each end has the polynomial that is fitted to its last window.
        fits, n = savgol_matrix(width, polyorder, deriv), x.shape[-1]
        first, last = x[..., :width] @ fits[:half].T, x[..., -width:] @ fits[width - half :].T
        y = np.concatenate([first, y[..., half : n - half], last], axis=-1)
    return np.moveaxis(y / delta ** int(deriv), -1, axis)


@define(signal.upfirdn, own_formula=True)
def upfirdn(h, x, up=1, down=1, axis=-1, mode="constant", cval=0):
    if mode != "constant" or is_varied(cval) or cval != 0:
        unsupported("only zeros may extend the signal", "Pad it with `np.pad` first.")
    x, up = np.moveaxis(as_inexact(x), axis, -1), int(up)
    spaced = np.reshape(lengthened(x[..., None], up), x.shape[:-1] + (x.shape[-1] * up,))
    spaced = lengthened(spaced, (x.shape[-1] - 1) * up + len(h))
    return np.moveaxis(signal.lfilter(h, 1.0, spaced)[..., :: int(down)], -1, axis)
