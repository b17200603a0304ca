"""The transforms that `scipy.fft` shares with NumPy. `workers` affects only speed."""

import numpy as np
from scipy import fft

from s2s.rules.numpy.fft.transforms import chosen
from s2s.rules.registry import define
from s2s.rules.scipy.fft._axes import as_sequence
from s2s.rules.solvers.steps import is_varied


def along_one_axis(name):
    transform = getattr(np.fft, name)

    @define(getattr(fft, name))
    def _(x, n=None, axis=-1, norm=None, overwrite_x=False, workers=None):
        if overwrite_x and not is_varied(x):
            x[...] = x  # SciPy's own function is then called, and may write to x
        return transform(x, n, axis, norm)


def along_several_axes(name, default):
    transform = getattr(np.fft, name)

    @define(getattr(fft, name))
    def _(x, s=None, axes=default, norm=None, *, workers=None):
        s, axes = as_sequence(s), as_sequence(axes)
        return transform(x, s, chosen(s, axes), norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    along_one_axis(_name)
    along_several_axes(f"{_name}2", (-2, -1))
    along_several_axes(f"{_name}n", None)
along_one_axis("hfft")
along_one_axis("ihfft")


@define(fft.fftshift)
def fftshift(x, axes=None):
    return np.fft.fftshift(x, axes)


@define(fft.ifftshift)
def ifftshift(x, axes=None):
    return np.fft.ifftshift(x, axes)


@define(fft.fftfreq)
def fftfreq(n, d=1.0):
    return np.fft.fftfreq(n, d)


@define(fft.rfftfreq)
def rfftfreq(n, d=1.0):
    return np.fft.rfftfreq(n, d)
