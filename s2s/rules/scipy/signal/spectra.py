"""The analytic signal, and spectra that are estimated from overlapping segments."""

from __future__ import annotations

import numpy as np
from scipy import signal

from s2s.helpers.scipy_signal import (
    analytic_weights,
    median_bias,
    one_sided_weights,
    segment_window,
)
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete
from s2s.rules.scipy._results import doubles
from s2s.rules.scipy.signal.filters import lengthened, with_margins
from s2s.rules.sequences import as_inexact
from s2s.rules.solvers.steps import is_varied

_SMALL_NUMBERS = ty.numeric(ty.INT, np.dtype(np.int8), (None,))

discrete(analytic_weights, one_sided_weights, infer=always(_SMALL_NUMBERS))
discrete(median_bias, infer=always(ty.FLOAT))
discrete(segment_window, infer=always(doubles(1)))


@define(signal.hilbert)
def hilbert(x, N=None, axis=-1):
    if np.iscomplexobj(x):
        raise ValueError("x must be real.")
    spectrum = np.moveaxis(np.fft.fft(x, N, axis), axis, -1)
    return np.moveaxis(np.fft.ifft(spectrum * analytic_weights(spectrum.shape[-1])), -1, axis)


def last(x, axis):
    return np.moveaxis(as_inexact(x), axis, -1)


def window_for(x, window, nperseg):
    found = (
        np.asarray(window) if is_varied(window) else segment_window(window, nperseg, x.shape[-1])
    )
    return found.astype(np.real(x).dtype)


def hop_of(window, noverlap, share=2):
    hop = len(window) - (len(window) // share if noverlap is None else int(noverlap))
    if hop < 1:
        raise ValueError("noverlap must be less than nperseg.")
    return hop


def transforms(x, fs, window, hop, nfft, detrend, one_sided, scaling):
    """The frequencies, and the scaled transform of each segment, along the last two axes."""
    width, n = len(window), len(window) if nfft is None else int(nfft)
    if n < width or x.shape[-1] < width:
        raise ValueError("the window must be no longer than nfft, or than the signal")
    parts = np.take(x, np.arange(0, x.shape[-1] - width + 1, hop)[:, None] + np.arange(width), -1)
    if callable(detrend):
        parts = detrend(parts)
    elif detrend:
        parts = signal.detrend(parts, type=detrend)
    size = np.sum(window) if scaling == "spectrum" else np.sqrt(fs * np.sum(window**2))
    if one_sided:
        return np.fft.rfftfreq(n, 1 / fs), np.fft.rfft(parts * (window / size), n)
    return np.fft.fftfreq(n, 1 / fs), np.fft.fft(parts * (window / size), n)


def squared(spectra):
    return np.real(spectra) ** 2 + np.imag(spectra) ** 2


def folded(power, window, nfft, one_sided):
    """Add the power at negative frequencies, if those are left out."""
    n = len(window) if nfft is None else int(nfft)
    return power * one_sided_weights(n) if one_sided else power


def averaged(power, average):
    if average == "mean":
        return np.mean(power, axis=-2)
    middle = np.median(np.real(power), axis=-2)
    if np.iscomplexobj(power):
        middle = middle + 1j * np.median(np.imag(power), axis=-2)
    return middle / median_bias(power.shape[-2])


@define(signal.csd)
def csd(
    x,
    y,
    fs=1.0,
    window="hann",
    nperseg=None,
    noverlap=None,
    nfft=None,
    detrend="constant",
    return_onesided=True,
    scaling="density",
    axis=-1,
    average="mean",
):
    x, y = last(x, axis), last(y, axis)
    length = max(x.shape[-1], y.shape[-1])
    x, y = lengthened(x, length), lengthened(y, length)
    window, half = (
        window_for(x, window, nperseg),
        return_onesided and np.isrealobj(x) and np.isrealobj(y),
    )
    options = fs, window, hop_of(window, noverlap), nfft, detrend, half, scaling
    frequencies, first = transforms(x, *options)
    power = averaged(np.conj(first) * transforms(y, *options)[1], average)
    return frequencies, np.moveaxis(folded(power, window, nfft, half), -1, axis)


@define(signal.welch)
def welch(
    x,
    fs=1.0,
    window="hann",
    nperseg=None,
    noverlap=None,
    nfft=None,
    detrend="constant",
    return_onesided=True,
    scaling="density",
    axis=-1,
    average="mean",
):
    x = last(x, axis)
    window, half = window_for(x, window, nperseg), return_onesided and np.isrealobj(x)
    hop = hop_of(window, noverlap)
    frequencies, spectra = transforms(x, fs, window, hop, nfft, detrend, half, scaling)
    power = folded(averaged(squared(spectra), average), window, nfft, half)
    return frequencies, np.moveaxis(power, -1, axis)


def over_time(values, axis):
    """From segments and frequencies on the last two axes, to the order that SciPy has."""
    return np.moveaxis(values, -1, axis - 1 if axis < 0 else axis)


@define(signal.spectrogram)
def spectrogram(
    x,
    fs=1.0,
    window=("tukey", 0.25),
    nperseg=None,
    noverlap=None,
    nfft=None,
    detrend="constant",
    return_onesided=True,
    scaling="density",
    axis=-1,
    mode="psd",
):
    x = last(x, axis)
    window, half = window_for(x, window, nperseg), return_onesided and np.isrealobj(x)
    hop = hop_of(window, noverlap, 8)
    frequencies, found = transforms(x, fs, window, hop, nfft, detrend, half, scaling)
    times = (len(window) / 2 + hop * np.arange(found.shape[-2])) / fs
    if mode == "psd":
        found = folded(squared(found), window, nfft, half)
    elif mode == "magnitude":
        found = np.abs(found)
    elif mode != "complex":
        found = np.angle(found) if mode == "angle" else np.unwrap(np.angle(found))
    return frequencies, times, over_time(found, axis)


@define(signal.stft)
def stft(
    x,
    fs=1.0,
    window="hann",
    nperseg=256,
    noverlap=None,
    nfft=None,
    detrend=False,
    return_onesided=True,
    boundary="zeros",
    padded=True,
    axis=-1,
    scaling="spectrum",
):
    x = last(x, axis)
    window, half = window_for(x, window, nperseg), return_onesided and np.isrealobj(x)
    hop, width = hop_of(window, noverlap), len(window)
    if boundary is not None:
        x = with_margins(x, width // 2, boundary)
    if padded:
        x = lengthened(x, x.shape[-1] + (width - x.shape[-1]) % hop % width)
    frequencies, found = transforms(x, fs, window, hop, nfft, detrend, half, scaling)
    times = ((width / 2 if boundary is None else 0) + hop * np.arange(found.shape[-2])) / fs
    return frequencies, times, over_time(found, axis)
