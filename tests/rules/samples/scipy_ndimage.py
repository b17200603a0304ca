"""`scipy.ndimage`. `tests/test_ndimage.py` goes through the modes and the orders."""

import numpy as np
from sampling import between, given, number, real, row
from scipy import ndimage

_IMAGE = real(4, 5)
_CHECKS = ("first_order", "second_order", "numba")
_SPLINE = {"output": float, "order": 3, "mode": "nearest", "cval": 0.0, "prefilter": True}


def sample(function, *args, **keywords):
    return row(function, *args, **keywords).only(*_CHECKS)


def _into_array(x):
    found = np.zeros(x.shape)
    ndimage.sobel(x, 0, found)
    return found


ROWS = [
    sample(ndimage.correlate1d, _IMAGE, real(4), 0, float, "constant", number(0.5), -1),
    sample(ndimage.convolve1d, _IMAGE, real(4), 1, None, "mirror", 0.0, 1),
    sample(ndimage.correlate, _IMAGE, real(2, 3), None, "nearest", 0.0, (0, 1), axes=(0, 1)),
    sample(ndimage.convolve, _IMAGE, real(2, 3), None, "constant", number(0.5), 0, axes=None),
    row(ndimage.correlate, _IMAGE, real(2, 3)).only("complex", "single_precision", "result_type"),
    sample(ndimage.gaussian_filter, _IMAGE, 1.2, mode="wrap", truncate=3.0),
    sample(
        ndimage.gaussian_filter,
        _IMAGE,
        given([0.8, 1.3]),
        (0, 1),
        None,
        ("mirror", "constant"),
        0.5,
        3.0,
        radius=2,
        axes=(1, 0),
    ),
    sample(
        ndimage.gaussian_filter1d, _IMAGE, number(0.8), 0, 3, None, "nearest", 0.0, 3.0, radius=None
    ),
    sample(
        ndimage.gaussian_laplace, _IMAGE, number(0.8), None, "mirror", 0.0, axes=None, truncate=2
    ),
    sample(
        ndimage.gaussian_gradient_magnitude, _IMAGE, 0.8, None, "wrap", 0.0, axes=None, radius=2
    ),
    sample(ndimage.laplace, _IMAGE, mode="constant"),
    sample(ndimage.laplace, _IMAGE, None, "constant", 1.0, axes=(1,)),
    sample(ndimage.prewitt, _IMAGE, -1, None, ["wrap", "constant"], 1.0),
    sample(ndimage.sobel, _IMAGE).through(_into_array),
    sample(ndimage.uniform_filter, _IMAGE, 3, mode="reflect"),
    sample(ndimage.uniform_filter, _IMAGE, (2, 4), None, "nearest", 0.0, (0, 1), axes=None),
    sample(ndimage.uniform_filter1d, _IMAGE, 4, 0, None, "constant", 1.0, -1),
    sample(ndimage.fourier_shift, _IMAGE, real(2), 8, 1),
    sample(ndimage.fourier_gaussian, _IMAGE, number(0.6), -1, -1),
    sample(ndimage.fourier_uniform, _IMAGE, number(1.6), -1, -1),
    sample(ndimage.spline_filter1d, _IMAGE, 4, 0, np.float64, "reflect"),
    sample(ndimage.spline_filter, _IMAGE, 3, np.float64, "mirror"),
    sample(ndimage.map_coordinates, _IMAGE, between(-1, 4, 2, 3, 2), **_SPLINE),
    row(ndimage.map_coordinates, _IMAGE, [[0.5, 2.2], [1.4, 3]]).only(
        "complex", "single_precision"
    ),
    sample(ndimage.shift, _IMAGE, given([0.3, -1.4]), **_SPLINE),
    sample(ndimage.zoom, _IMAGE, 1.5, grid_mode=True, **_SPLINE),
    sample(ndimage.rotate, real(3, 2, 4), number(25.0), (2, 0), True, **_SPLINE),
    sample(ndimage.affine_transform, _IMAGE, real(2, 2), real(2), (3, 2), **_SPLINE),
    sample(ndimage.affine_transform, _IMAGE, real(2, 3), order=5, mode="grid-wrap"),
    sample(ndimage.affine_transform, _IMAGE, given([0.9, 1.1]), 0.3, order=4, mode="mirror"),
]
