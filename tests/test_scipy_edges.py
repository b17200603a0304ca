"""SciPy's functions in their tails, at infinite bounds, and on the edge of their support."""

import mpmath
import numpy as np
import pytest
from emulation import emulated
from scipy import linalg, signal, special, stats

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FAR = [0.7, 31.0, 4e3, 1e8]
# Each function, the same in mpmath, and points at which the textbook slope cancels or is NaN.
TAILS = {
    "erfcx": (special.erfcx, lambda x: mpmath.exp(x * x) * mpmath.erfc(x), [-5.0, *FAR]),
    "dawsn": (special.dawsn, lambda x: x * mpmath.hyp1f1(1, 1.5, -x * x), [-1e8, *FAR]),
    "expit": (special.expit, lambda x: 1 / (1 + mpmath.exp(-x)), [-50.0, 50.0]),
    "exprel": (special.exprel, lambda x: mpmath.expm1(x) / x, [-1e12, -60.0, 1e-9]),
    "i1e": (special.i1e, lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)), [-3e3, *FAR]),
    "kve": (lambda x: special.kve(2.5, x), lambda x: mpmath.besselk(2.5, x) * mpmath.exp(x), FAR),
    "betaln": (lambda x: special.betaln(x, 0.5), lambda x: mpmath.log(mpmath.beta(x, 0.5)), FAR),
    "binom": (lambda k: special.binom(2, k), lambda k: mpmath.binomial(2, k), [-2.0, 1.5, 5.0]),
    "spence": (special.spence, lambda x: mpmath.polylog(2, 1 - x), [0.995, 1e6]),
    "pseudo_huber": (
        lambda d: special.pseudo_huber(d, 1.0),
        lambda d: d * (mpmath.hypot(d, 1) - d),
        [1e-9, *FAR],
    ),
}


def slopes(f, x):
    """The slope of an elementwise function at each point."""
    return s2s.grad(lambda x: np.sum(f(x)), backend="numpy")(np.array(x))


def assert_gradient(f, p):
    """Compare the value with SciPy's, and the gradient with differences of that."""
    p = np.array(p)
    value, gradient = s2s.value_and_grad(f, backend="numpy")(p)
    expected = [(f(p + step) - f(p - step)) / 2e-6 for step in 1e-6 * np.eye(len(p))]
    np.testing.assert_allclose(value, f(p), rtol=1e-12, equal_nan=False)
    np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("name", TAILS)
def test_a_slope_keeps_its_digits(name):
    function, exact, points = TAILS[name]
    with mpmath.workdps(60):
        expected = [float(mpmath.re(mpmath.diff(exact, x, h=1e-15))) for x in points]
    np.testing.assert_allclose(slopes(function, points), expected, rtol=1e-9)


def test_incomplete_functions_with_large_shapes():
    x = np.array([0.25, 0.250003])
    expected = stats.beta.pdf(x, 1e10, 3e10)
    np.testing.assert_allclose(slopes(lambda x: special.betainc(1e10, 3e10, x), x), expected, 1e-8)
    peak = slopes(lambda x: special.gammainc(1e12, x), [1e12, np.inf])
    np.testing.assert_allclose(peak, [(2e12 * np.pi) ** -0.5, 0], rtol=1e-10)


@pytest.mark.parametrize("name", ["norm", "logistic", "expon"])
def test_infinite_bounds(name):
    distribution, edges = getattr(stats, name), np.array([-np.inf, 0.5, 1.0, np.inf])

    def f(p):
        frozen = distribution(p[0], p[1])
        bins = np.diff(frozen.cdf(edges)) + frozen.pdf(edges)[1:]
        return np.sum(np.log(bins)) + frozen.logsf(-np.inf)

    assert_gradient(f, [0.1, 1.3])


@pytest.mark.parametrize("function", [special.ndtr, special.logsumexp, special.softmax])
def test_the_scale_of_an_infinite_argument(function):
    x = np.array([-np.inf, 0.5, 1.0])

    def f(p):
        return np.sum(function((x - p[0]) / p[1]) ** 2 + function(p[1] * x))

    assert_gradient(f, [0.1, 1.3])
    p = np.array([0.1, 1.3])
    np.testing.assert_allclose(s2s.jacobian(f, mode="forward")(p), s2s.grad(f)(p), atol=1e-14)


def test_infinite_bounds_in_a_kernel():
    def f(mean, x):
        total = 0.0
        for point in x:
            total += stats.norm.pdf(point, mean, 2.0)
        return total

    x = np.array([-np.inf, 1.0, np.inf])
    with emulated() as kernels:
        found = s2s.value_and_grad(f, backend="numba")(0.0, x)
    assert kernels.did_the_work
    np.testing.assert_allclose(found, stats.norm.pdf(1.0, 0, 2) * np.array([1, 0.25]))


def test_second_derivatives_at_an_infinite_bound():
    def hessian(edge):
        edges = np.array([1.0, edge])
        return s2s.hessian(lambda p: np.diff(stats.norm.cdf(edges, p[0], p[1]))[0])(np.ones(2))

    np.testing.assert_allclose(hessian(np.inf), hessian(50.0), equal_nan=False)


@pytest.mark.parametrize("name", ["gamma", "weibull_min", "lognorm"])
def test_a_mixture_with_data_where_one_density_is_zero(name):
    distribution, x = getattr(stats, name), np.array([-1.0, 0.0, 1.0])

    def f(p):
        parts = np.stack([stats.norm.logpdf(x), distribution.logpdf(x, p[0], scale=p[1])])
        return np.sum(special.logsumexp(parts, 0) + distribution.pdf(x, p[0], scale=p[1]))

    assert_gradient(f, [1.5, 1.3])


@pytest.mark.slow
def test_probabilities_on_the_edge_of_their_parameters():
    k = np.arange(4)

    def f(p):
        return stats.poisson.pmf(k, p[0]), stats.binom.pmf(k, 3, p[1]), stats.geom.cdf(k, p[1])

    poisson, binom, geom = s2s.jacobian(f, mode="reverse")(np.array([0.0, 1.0]))
    np.testing.assert_allclose(poisson[:, 0], [-1, 1, 0, 0], atol=1e-14)
    np.testing.assert_allclose(binom[:, 1], [0, 0, -3, 3], atol=1e-14)
    np.testing.assert_allclose(geom[:, 1], [0, 1, 0, 0], atol=1e-14)


@pytest.mark.parametrize("name", ["expon", "cauchy", "gumbel_r", "halfnorm"])
def test_an_upper_quantile_far_out(name):
    distribution = getattr(stats, name)
    slope = s2s.grad(lambda scale: distribution.isf(1e-17, scale=scale))(2.0)
    assert slope == pytest.approx(distribution.isf(1e-17), rel=1e-12)


def test_a_density_has_the_value_and_precision_of_the_library():
    def f(x):
        return stats.laplace.logpdf(x, scale=0.7), stats.expon.cdf(x), stats.gamma.pdf(-x, -1.0)

    x = np.array([0.3, 1e4], np.float32)
    for got, expected in zip(s2s.vjp(f, backend="numpy")(x)[0], f(x), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-14, strict=True)


def test_a_zero_weight_does_not_spoil_the_entropy():
    gradient = s2s.grad(stats.entropy)(np.array([0.0, 1.0, 3.0]))
    expected = -(np.log([0.25, 0.75]) + stats.entropy([1, 3])) / 4
    np.testing.assert_allclose(gradient, [np.inf, *expected])


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_norm_of_a_vector_whose_squares_are_out_of_range(size):
    value, gradient = s2s.value_and_grad(lambda x: linalg.norm(x))(size * np.array([3.0, 4.0]))
    np.testing.assert_allclose([value / size, *gradient], [5, 0.6, 0.8])


def test_a_border_of_nan_stays_at_the_border():
    image = np.sin(np.arange(4096.0)).reshape(64, 64)

    def f(p):
        return np.nansum(signal.convolve2d(p[0] * image, np.ones((3, 3)), "same", fillvalue=np.nan))

    assert_gradient(f, [1.3])


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda a: linalg.lu_factor(a[:1])[0].sum(), "not square"),
        (lambda a: stats.multivariate_normal.logpdf(a[0], None, a, True), "singular"),
    ],
)
def test_a_form_with_no_rule_is_refused(f, cause):
    with pytest.raises(s2s.CompileError, match=cause):
        s2s.grad(f)(np.ones((2, 2)))
