"""Removing a trend from a signal."""

from __future__ import annotations

import numpy as np
from scipy import signal

from s2s.rules.registry import define


@define(signal.detrend, own_formula=True)
def _(data, axis=-1, type="linear"):
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError("the trend must be 'linear' or 'constant'")
    rest = np.moveaxis(data - np.mean(data, axis=axis, keepdims=True), axis, -1)
    if type in ("linear", "l") and rest.shape[-1] > 1:
        # Times that are centred on zero are orthogonal to the mean, so the slope is fitted alone.
        t = np.arange(rest.shape[-1]) - (rest.shape[-1] - 1) / 2
        rest = rest - t * (np.sum(rest * t, axis=-1, keepdims=True) / np.sum(t * t))
    return np.moveaxis(rest, -1, axis)
