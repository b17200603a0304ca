"""Designing a filter, and finding its response."""

from __future__ import annotations

import math

import numpy as np
from scipy import signal

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_signal import band_of, bilinear_terms, nearest, prototype, section_roots
from s2s.ir import types as ty
from s2s.rules.inference import always, indices
from s2s.rules.registry import define, discrete, static, unsupported
from s2s.rules.scipy._results import SOME_ARRAY, doubles, returns
from s2s.rules.solvers.steps import is_varied

_ROOTS = ty.numeric(ty.COMPLEX, np.dtype(complex), (None,))
_OF_SECTIONS = signal.sosfreqz, getattr(signal, "freqz_sos", signal.sosfreqz)  # renamed in 1.15

returns(ty.tuple_of([SOME_ARRAY] * 2), signal.freqz, *_OF_SECTIONS)
static(band_of, otherwise=ty.TEXT)
discrete(prototype, infer=always(ty.tuple_of([_ROOTS, _ROOTS, ty.FLOAT])))
discrete(bilinear_terms, infer=always(doubles(2)))
discrete(nearest, infer=always(indices((None,))))
discrete(section_roots, infer=always(indices((2, 2, None))))


def quadratics(roots, chosen):
    """For each section, the product of its two factors. Each is x - root, or else 1."""
    lead = chosen >= 0
    rest = np.where(lead, -np.append(roots, 0.0)[chosen], 1.0)
    middle = lead[0] * rest[1] + lead[1] * rest[0]
    return np.real(np.stack([lead[0] * lead[1], middle, rest[0] * rest[1]], axis=1))


@define(signal.zpk2sos)
def zpk2sos(z, p, k, pairing=None, *, analog=False):
    chosen = section_roots(z, p, pairing, analog)
    gains = np.where(np.arange(chosen.shape[2]) == 0, np.real(k), 1.0)[:, None]
    return np.concatenate([gains * quadratics(z, chosen[0]), quadratics(p, chosen[1])], axis=1)


def expanded(roots):
    """The real polynomial that has these roots, with its highest power first."""
    found = np.ones(1, complex)
    for root in roots:
        found = np.append(found, 0.0) - root * np.append(0.0, found)
    return np.real(found)


def to_band(z, p, k, band, edges):
    """Move a low-pass filter whose cut-off is 1 to another band, by a change of the variable s."""
    excess = len(p) - len(z)
    width = edges[0] if band == "low" or band == "high" else edges[1] - edges[0]
    if band == "low" or band == "band":
        z, p, k = width * z, width * p, k * width**excess
    else:
        k = k * np.real(np.prod(-z) / np.prod(-p))
        z, p = width / z, width / p
    if band == "band" or band == "stop":
        # Each root r turns into the two of s² - r s + centre².
        centre = np.sqrt(edges[0] * edges[1])
        apart_z, apart_p = np.sqrt(z**2 / 4 - centre**2), np.sqrt(p**2 / 4 - centre**2)
        z = np.concatenate([z / 2 + apart_z, z / 2 - apart_z])
        p = np.concatenate([p / 2 + apart_p, p / 2 - apart_p])
    if band == "stop":
        return np.concatenate([z, centre * np.repeat([1j, -1j], excess)]), p, k
    return z if band == "low" else np.concatenate([z, np.zeros(excess)]), p, k


def to_digital(z, p, k):
    """The bilinear transform, at a sampling rate of 2."""
    k = k * np.real(np.prod(4 - z) / np.prod(4 - p))
    return np.concatenate([(4 + z) / (4 - z), -np.ones(len(p) - len(z))]), (4 + p) / (4 - p), k


def designed(order, Wn, rp, rs, btype, analog, ftype, output, fs):
    if is_varied((order, rp, rs)):
        unsupported("a filter has a derivative only in its band edges", "Hold its ripple constant.")
    z, p, k = prototype(order, rp, rs, ftype)
    edges = np.ravel(np.asarray(Wn, float))
    if analog:
        z, p, k = to_band(z, p, k, band_of(btype), edges)
    else:
        warped = 4 * np.tan(math.pi * edges / (2 if fs is None else fs))
        z, p, k = to_digital(*to_band(z, p, k, band_of(btype), warped))
    if output == "zpk":
        # The order of the roots depends on the signs of zeros, so it is taken from SciPy.
        held, rate = stop_gradient(Wn), stop_gradient(fs)
        theirs = signal.iirfilter(order, held, rp, rs, btype, analog, ftype, "zpk", rate)
        return z[nearest(z, theirs[0])], p[nearest(p, theirs[1])], k
    return zpk2sos(z, p, k, analog=analog) if output == "sos" else (k * expanded(z), expanded(p))


@define(signal.iirfilter, own_formula=True)
def _(N, Wn, rp=None, rs=None, btype="band", analog=False, ftype="butter", output="ba", fs=None):
    return designed(N, Wn, rp, rs, btype, analog, ftype, output, fs)


@define(signal.butter, own_formula=True)
def _(N, Wn, btype="low", analog=False, output="ba", fs=None):
    return designed(N, Wn, None, None, btype, analog, "butter", output, fs)


@define(signal.cheby1, own_formula=True)
def _(N, rp, Wn, btype="low", analog=False, output="ba", fs=None):
    return designed(N, Wn, rp, None, btype, analog, "cheby1", output, fs)


@define(signal.cheby2, own_formula=True)
def _(N, rs, Wn, btype="low", analog=False, output="ba", fs=None):
    return designed(N, Wn, None, rs, btype, analog, "cheby2", output, fs)


@define(signal.ellip, own_formula=True)
def _(N, rp, rs, Wn, btype="low", analog=False, output="ba", fs=None):
    return designed(N, Wn, rp, rs, btype, analog, "ellip", output, fs)


@define(signal.bessel, own_formula=True)
def _(N, Wn, btype="low", analog=False, output="ba", norm="phase", fs=None):
    return designed(N, Wn, None, None, btype, analog, "bessel_" + norm, output, fs)


@define(signal.bilinear, own_formula=True)
def _(b, a, fs=1.0):
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    if b[0] == 0 and len(b) > len(a) or a[0] == 0:
        unsupported("SciPy drops a leading coefficient of zero here", "Drop it first.")
    order = max(len(a), len(b)) - 1
    terms = (2.0 * fs) ** np.arange(order, -1, -1)[:, None] * bilinear_terms(order)
    b, a = b @ terms[order + 1 - len(b) :], a @ terms[order + 1 - len(a) :]
    return b / a[0], a / a[0]


def is_count(worN):
    return worN is None or isinstance(worN, (int, np.integer))


def angles(worN, whole, fs, endpoint=False):
    """The frequencies at which a response is wanted, in radians for each sample."""
    if not is_count(worN):
        return np.atleast_1d(worN) * (2 * math.pi / fs)
    count = 512 if worN is None else int(worN)
    return np.linspace(0, 2 * math.pi if whole else math.pi, count, endpoint=endpoint)


def on_circle(c, w, period):
    """The sum of c[k] exp(-i k w). If the angles w divide a turn in `period`, that is an FFT."""
    if len(c) == 1:
        return c[0] + 0j * w
    if period is None or np.ndim(c) > 1:
        return np.polyval(c[::-1], np.exp(-1j * w))
    laps = (len(c) - 1) // period + 1  # a long filter takes a finer grid
    if np.isrealobj(c) and 2 * len(w) <= period + 2:
        return np.fft.rfft(c, laps * period)[: laps * len(w) : laps]
    return np.fft.fft(c, laps * period)[: laps * len(w) : laps]


@define(signal.freqz, own_formula=True)
def _(b, a=1, worN=512, whole=False, *, fs=2 * math.pi, include_nyquist=False):
    endpoint = include_nyquist and not whole
    w = angles(worN, whole, fs, endpoint)
    period = max(len(w) if whole else 2 * (len(w) - endpoint), 1) if is_count(worN) else None
    h = on_circle(np.atleast_1d(b), w, period) / on_circle(np.atleast_1d(a), w, period)
    return w * (fs / (2 * math.pi)), h


@define(*_OF_SECTIONS, own_formula=True)
def _(sos, worN=512, whole=False, fs=2 * math.pi):
    sos, w = np.atleast_2d(sos), angles(worN, whole, fs)
    delay = np.exp(-1j * w)
    powers = np.stack([np.ones(len(w)), delay, delay * delay])
    return w * (fs / (2 * math.pi)), np.prod(sos[:, :3] @ powers / (sos[:, 3:] @ powers), axis=0)
