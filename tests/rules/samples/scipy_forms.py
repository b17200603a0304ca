"""Other ways to call SciPy's transforms, filters, interpolants, distances and distributions."""

import numpy as np
from samples.scipy_others import method
from sampling import between, form, given, number, positive, real
from scipy import fft, integrate, interpolate, signal, stats
from scipy.spatial import distance

_KNOTS = np.linspace(0, 1, 7)
_CURVE = np.sin(3 * _KNOTS)
_POINTS = given([-0.2, 0.1, 0.4, 0.75, 1.3])
_SURFACE = interpolate.RectBivariateSpline(_KNOTS, _KNOTS, np.outer(_CURVE, _CURVE**2))
_MATRIX = [[2.0, 0.3], [0.3, 1.0]]


def method_form(instance, name, *args, **keywords):
    return method(instance, name, *args, **keywords).only("first_order", "numba", "result_type")


def transforms():
    yield form(fft.fft, real(2, 3), 4, 0, "ortho", False, workers=1)
    yield form(fft.irfft, real(3), 5, -1, None, False, 1)
    yield form(fft.fftn, real(2, 3), axes=1)
    yield form(fft.rfftn, real(2, 3), 4, norm="forward", workers=1)
    yield form(fft.ifft2, real(2, 3), [-1, 2], [1, 0])
    yield form(fft.irfftn, real(2, 3), (3, -1))
    yield from (form(f, real(2, 3), axes=1) for f in (fft.fftshift, fft.ifftshift))
    for f in (fft.dct, fft.dst, fft.idct, fft.idst):
        yield form(f, real(3, 2), 3, 4, 0, "forward", workers=1)
    yield form(fft.dctn, real(2, 3), 1, 4, norm="ortho", workers=1)
    yield form(fft.idstn, real(2, 3), s=4, axes=0)


def filters():
    for f in (signal.convolve, signal.correlate):
        yield form(f, real(3, 2), real(2, 4), "same", "direct")
        yield form(f, real(4), [1, 2], method="fft")
        yield form(f, number(0.3), number(0.7))
    yield form(signal.fftconvolve, real(5, 1), real(2, 3), "valid")
    yield form(signal.oaconvolve, real(1, 4), real(3, 2), "same")
    for f in (signal.convolve2d, signal.correlate2d):
        yield form(f, real(2, 3), real(4, 4), "same")
        yield form(f, real(2, 3), real(4, 4), "valid")
        yield form(f, real(2, 3), real(4, 4), "same", "symm")
        yield form(f, real(2, 3), [[1, 2]], "full", "wrap")
        yield form(f, np.ones((2, 3), np.uint8), real(2, 2), fillvalue=number(0.5))
    yield form(signal.lfilter, [1, 2], number(1.5), real(2, 4))
    yield form(signal.lfilter, real(3), [2, 1], [1, 2])


def interpolants():
    tck, spline = interpolate.splrep(_KNOTS, _CURVE), interpolate.make_interp_spline(_KNOTS, _CURVE)
    yield form(interpolate.splev, _POINTS, tck, 1, 3)
    yield form(interpolate.splev, _POINTS, spline)
    yield form(interpolate.bisplev, _POINTS, 0.3, (*_SURFACE.tck, *_SURFACE.degrees), 1, 1)
    yield method_form(spline, "__call__", _POINTS, 1, "periodic")
    yield method_form(
        interpolate.BPoly([[1.0], [2.0], [0.5]], [0, 1]), "__call__", _POINTS, 1, True
    )
    yield method_form(interpolate.UnivariateSpline(_KNOTS, _CURVE), "__call__", _POINTS, 1, "const")
    yield method_form(_SURFACE, "__call__", _POINTS, 0.3, 1, 0, False)
    yield method_form(_SURFACE, "ev", _POINTS, number(0.3), 0, 1)


def sums_of_samples():
    for f in (integrate.trapezoid, integrate.cumulative_trapezoid):
        yield form(f, real(4, 2), dx=positive(2), axis=0)
        yield form(f, real(2, 4), real(1, 4))
        yield form(f, real(3), [0, 1, 3])
    yield form(integrate.trapezoid, real(2, 4, 3), real(4, 3), axis=1)
    yield from (form(integrate.simpson, real(2, n), dx=positive(2)) for n in (2, 3, 4))
    yield form(integrate.simpson, real(4), np.array([0, 20, 50, 200], np.uint8))


def distances():
    yield form(distance.chebyshev, given([1.0, 5.0]), [0, 0], [1, 0])
    yield form(distance.minkowski, real(2), [1, 2], 1.5, [1, 2])
    yield form(distance.correlation, real(3), real(3), centered=False)
    yield form(distance.seuclidean, real(2), real(2), [1, 2])
    yield form(distance.squareform, real(3), "tomatrix")
    yield form(distance.squareform, real(3, 3), checks=False)
    for metric, options in (
        ("minkowski", {"p": 3, "w": [1, 2]}),
        ("seuclidean", {"V": positive(2)}),
        ("mahalanobis", {"VI": _MATRIX}),
    ):
        yield form(distance.cdist, real(3, 2), [[1, 2]], metric, **options)
        yield form(distance.pdist, real(3, 2), metric, **options)


def freeze_normal(x, mean):
    return stats.multivariate_normal(mean, _MATRIX, True, seed=0).logpdf(x)


def freeze_with_keyword(x, scale):
    return stats.norm(scale=scale).logpdf(x)


def distributions():
    normal, diagonal = stats.multivariate_normal, stats.Covariance.from_diagonal([1.0, 2.0])
    yield method_form(normal, "logpdf", real(2), [0, 1], diagonal)
    yield method_form(normal, "logpdf", real(2, 1, 2), None, _MATRIX, True)
    yield method_form(normal, "pdf", real(3), number(0.2), None, allow_singular=True)
    yield method_form(normal, "pdf", number(0.3), real(2), positive(2))
    yield method_form(normal(cov=diagonal), "logpdf", real(3, 2))
    yield form(type(normal).__call__, real(2), real(2)).through(freeze_normal)
    yield form(type(stats.norm).__call__, real(2), positive(2)).through(freeze_with_keyword)
    yield method_form(stats.dirichlet, "pdf", [[0.0, 0.2], [0.4, 0.3]], between(2, 3, 3))
    yield method_form(stats.vonmises_line, "pdf", given([1.0, 4.0]), number(2.0))
    yield method_form(stats.gamma, "pdf", [-1, 0, 1], a=between(2, 3, 2, 1), scale=[1, 2, 3])
    yield method_form(stats.norm, "cdf", np.array([1, 200], np.uint8), real(2), positive(2))
    for name in ("logpmf", "pmf", "cdf"):
        counts = np.array([0, 3, 255], np.uint8)
        yield method_form(stats.binom, name, counts, n=255, p=between(0.4, 0.6, 3), loc=0)
    yield form(stats.entropy, positive(2, 3), [1, 2, 3], axis=1, keepdims=True)
    yield form(stats.entropy, positive(2, 3), axis=None)


ROWS = [
    *transforms(),
    *filters(),
    *interpolants(),
    *sums_of_samples(),
    *distances(),
    *distributions(),
]
