"""`scipy.ndimage` in every boundary mode and spline order."""

import numpy as np
import pytest
from scipy import ndimage
from support import assert_close, directional, inner, random_like

import s2s
from s2s.helpers.ndimage_filters import correlated, spread_back, tap_sums
from s2s.helpers.ndimage_splines import prefiltered, prefiltered_back, sampled, scattered

MODES = ("constant", "grid-constant", "nearest", "reflect", "mirror", "wrap", "grid-wrap")
RNG = np.random.default_rng(0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "axes", "origins"), [((4, 3), (0, 1), (1, -1)), ((9,), (-1,), 2), ((2, 2), (0, 1), 0)]
)
def test_the_transposes_of_a_correlation(mode, shape, axes, origins):
    (x, g), w, window = RNG.normal(size=(2, 5, 3)), RNG.normal(size=shape), (axes, origins, mode)
    assert_close(inner(spread_back(g, w, window), x), inner(g, correlated(x, w, 0.0, window)))
    assert_close(
        inner(tap_sums(x, g, 0.7, shape, window), w), inner(g, correlated(x, w, 0.7, window))
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("reach", [8, 300])
def test_a_spline_and_its_slopes_and_transposes(mode, order, reach):
    c, spline = RNG.normal(size=(5, 30, 2)), (order, mode)
    points = np.hstack([RNG.uniform(-reach, reach + 30, (2, 40)), RNG.uniform(-1, 5, (2, 40))])
    whole = np.hstack([points, np.indices((16, 3)).reshape(2, -1) / 2 - 2])
    exact = ndimage.map_coordinates(c[..., 1], whole, None, order, mode, 0.7, False)
    assert_close(sampled(c, whole, 0.7, spline)[0, :, 1], exact, 1e-11)
    way = RNG.normal(size=points.shape)
    slope = directional(lambda p: sampled(c, p, 0.7, spline), (points,), (0,), (way,), 1e-5)
    assert_close(np.sum(sampled(c, points, 0.7, spline, 1) * way[..., None], 0), slope[0], 1e-6)
    g = RNG.normal(size=(2, 80, 2))
    back = scattered(g, points, c.shape, spline, 1)
    assert_close(inner(back, c), inner(g, sampled(c, points, 0.0, spline, 1)))
    options = (0, 1), 12 * (mode in ("nearest", "grid-constant")), spline
    g = random_like(coefficients := prefiltered(c, *options), RNG)
    assert_close(inner(prefiltered_back(g, *options), c), inner(g, coefficients), 1e-11)


def transformations(image, p, order, mode):
    options = {"order": order, "mode": mode, "cval": p[2]}
    return (
        ndimage.shift(image, p[:2], **options),
        ndimage.zoom(image, (1.5, 0.7), **options),
        ndimage.rotate(image, 40 * p[0], **options),
        ndimage.affine_transform(image, [[1, p[1]], [p[0], 0.9]], p[:2], **options),
    )


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["constant", "grid-constant", "nearest"])
def test_transformations_in_every_order(mode):
    args = RNG.normal(size=(6, 7)), np.array([0.31729, -0.23417, 0.5])
    way, derivative = random_like(args, RNG), s2s.vjp(transformations, (0, 1), "numpy")
    for order in range(6):
        value, pullback = derivative(*args, order, mode)
        assert_close(value, transformations(*args, order, mode), 1e-11)
        slope = directional(transformations, (*args, order, mode), (0, 1), way, 1e-6)
        assert_close(inner(pullback(value), way), inner(value, slope), 1e-6)


def test_the_slope_at_the_last_pixel_is_that_inside():
    def f(t):
        return ndimage.map_coordinates(np.arange(4.0) ** 2, [[t]], order=1)[0]

    assert s2s.grad(f)(3.0) == 5.0


def test_an_image_of_integers_is_refused():
    with pytest.raises(s2s.CompileError, match="output=float"):
        s2s.grad(lambda sigma: np.sum(ndimage.gaussian_filter(np.arange(9), sigma) ** 2))(1.0)
