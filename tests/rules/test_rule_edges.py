"""What the harness cannot check by finite differences: poles, kinks, rounding and refusals."""

import math

import numpy as np
import pytest
from scipy import special
from support import check

import s2s
from s2s.helpers.shadows import shadow

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def slope(function, *args):
    """The derivative in the first argument, on which both modes must agree."""
    forward = s2s.jvp(function)(*args, tangents=1.0)[1]
    np.testing.assert_allclose(s2s.grad(function)(*args), forward, rtol=1e-14)
    return forward


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (math.asin, 1.0, math.inf),
        (math.acos, -1.0, -math.inf),
        (math.acosh, 1.0, math.inf),
        (math.cbrt, 0.0, math.inf),
        (math.atan, 1e200, 0.0),
        (math.asinh, 1e200, 1e-200),
        (math.erf, 1e200, 0.0),
        (math.expm1, -40.0, math.exp(-40)),
        (math.tanh, 25.0, math.cosh(25) ** -2),
        (math.tanh, -1000.0, 0.0),
        (np.sinc, 1e-9, -(math.pi**2) / 3 * 1e-9),
    ],
)
def test_partials_at_extremes_neither_raise_nor_cancel(function, x, expected):
    assert slope(lambda x: function(x), x) == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize("x", [1e-5, 0.3, 1.0, 40.5, -0.25, -300.7])
def test_derivatives_of_lgamma(x):
    first = s2s.grad(lambda x: math.lgamma(x))
    assert first(x) == pytest.approx(special.digamma(x), rel=1e-12)
    assert s2s.grad(first)(x) == pytest.approx(special.polygamma(1, x), rel=1e-12)


def test_rounding_to_a_narrower_float_has_slope_one():
    assert slope(lambda x: 3 * np.float32(x) + np.float16(x) + np.complex64(x).real, 0.3) == 5


def test_rounding_to_a_whole_number_has_slope_zero():
    assert slope(lambda x: round(x) * x + round(x, 1) + np.round(x) + np.sign(x), 2.2) == 2


def test_lengths_have_slope_zero_at_zero():
    def spread(x):
        return np.std(x) + np.nanstd(x) + math.hypot(x[0] - 1, x[1] - 1) + np.hypot.reduce(x - 1)

    assert s2s.grad(spread)(np.ones(3)).tolist() == [0, 0, 0]


def test_a_product_that_underflows():
    x = np.array([1e-200, 1e-200, 1e100])
    expected = [1e-100, 1e-100, 0.0]
    np.testing.assert_allclose(s2s.grad(lambda x: np.prod(x))(x), expected)
    np.testing.assert_allclose(s2s.grad(lambda x: np.cumprod(x)[-1])(x), expected)


@pytest.mark.parametrize(
    "pick",
    [
        lambda y: np.take(y, 1),
        lambda y: np.delete(y, 0)[0],
        lambda y: np.nansum(y),
        lambda y: np.nanmax(y),
        lambda y: np.nanmedian(y),
        lambda y: np.sort(y)[0],
        lambda y: np.roll(y, 1)[0],
        lambda y: np.trace(np.stack([y, y])[:, ::-1][:1]),
        lambda y: np.sum(np.nan_to_num(y)),
        lambda y: np.sum(y, where=np.array([False, True])),
        lambda y: np.concatenate([y, y])[3],
        lambda y: np.einsum("ii", np.stack([y, y])[:1, 1:]),
    ],
)
def test_a_discarded_nan_contributes_zero(pick):
    gradient = s2s.grad(lambda x: pick(np.sqrt(x)))(np.array([-1.0, 4.0]))
    assert gradient.tolist() == [0, 0.25]


@pytest.mark.parametrize(
    "model",
    [
        lambda x: np.pad(x, 1, "maximum"),
        lambda x: np.pad(x, 1, "reflect", reflect_type="odd"),
        lambda x: np.sin(x, where=x > 0),
        lambda x: np.quantile(x, 0.5, method="inverted_cdf", weights=[1, 2, 3]),
        lambda x: np.quantile([1.0, 2.0], x[0], method="lower"),
        lambda x: np.einsum(x, [0], x, [0]),
        lambda x: np.r_["0,2", x, x],
        lambda x: np.mgrid[0 : np.float32(x[0]) : 3j],
        lambda x: np.unwrap([0.0, 9.0], period=x[0]),
        lambda x: np.polyfit(x, x, 1, cov=True)[0],
        lambda x: np.divmod(x, 0.3, out=(np.empty(3), np.empty(3)))[1],
        lambda x: np.fromiter(x, float, count=2),
        lambda x: np.nanquantile(x[None], [[0.2], [0.4]], axis=(0, 1)),
    ],
)
def test_an_argument_that_is_not_handled_is_refused(model):
    with pytest.raises(s2s.CompileError, match="test_rule_edges.py"):
        s2s.grad(lambda x: np.sum(model(x)))(np.array([0.1, 0.5, 0.7]))


@pytest.mark.parametrize(
    "model",
    [
        lambda x, counts: np.full_like(counts, x),
        lambda x, counts: np.insert(counts, 0, x),
        lambda x, counts: np.pad(counts, 1, constant_values=x),
        lambda x, counts: np.vectorize(lambda n: n * x if n else 0)(counts),
    ],
)
def test_truncation_to_integers_is_refused_or_has_slope_zero(model):
    try:
        assert s2s.grad(lambda x, counts: 1.0 * np.sum(model(x, counts)))(1.5, np.arange(3)) == 0
    except s2s.CompileError as error:
        assert "integer" in str(error)


def test_numpys_own_errors_are_kept():
    with pytest.raises(ValueError, match="infs or NaNs"):
        s2s.grad(lambda x: np.sum(np.asarray_chkfinite(x)))(np.array([np.inf]))
    with pytest.raises(ValueError, match="equal division"):
        s2s.grad(lambda x: np.split(x, 2)[0][0])(np.ones(3))


def test_a_broadcast_view_of_an_array_that_is_written_to():
    def before(x):
        a = np.zeros(3)
        a[:] = x * x
        return np.broadcast_to(a, (2, 3))

    def after(x):
        a = x * x
        wide = np.broadcast_to(a, (2, 3))
        a[0] = x[1]
        return np.sum(wide)

    check(before, np.array([0.1, 0.5, 0.7]))
    with pytest.raises(s2s.CompileError, match="view of a copy"):
        s2s.grad(after)(np.ones(3))


def test_an_array_of_text_is_not_taken_for_numbers():
    def model(x):
        first = np.sort(np.concatenate([["b"], ["a"]]))[0]
        return x * (2.0 if isinstance(first, str) and first == "a" else 3.0)

    assert s2s.grad(model)(1.0) == 2


@pytest.mark.parametrize(
    "index", [np.s_[:, 0, 0], np.s_[::2], np.s_[:, :3], np.s_[::-1, ::-1, ::-2], np.s_[..., :1]]
)
def test_the_shadow_of_a_view_is_small_and_reshapes_as_the_view_does(index):
    for view in (np.zeros((4, 6, 8))[index], np.zeros((4, 6, 8))[index].T):
        twin = shadow(view)
        assert (twin if twin.base is None else twin.base).size <= 4 * view.size
        for shape in (-1, (len(view), -1), (-1, view.shape[-1])):
            for order in "CF":
                shared = [np.shares_memory(a.reshape(shape, order=order), a) for a in (view, twin)]
                assert shared[0] == shared[1]


@pytest.mark.parametrize(
    "model",
    [
        lambda x, k: (k + 1) ** (x / 30),
        lambda x, k: x ** (k % 3),
        lambda x, k: np.interp(x, [10, 20, 30], k),
        lambda x, k: np.gradient(x * x, np.sort(k)),
        lambda x, k: math.log(x[0], k[0]),
    ],
)
def test_a_constant_of_a_small_integer_type(model):
    check(model, np.array([17.0, 23.0, 25.0]), np.array([200, 3, 100], np.uint8), ahead=False)


def test_a_compiled_pullback_keeps_the_variables_that_it_closes_over():
    def model(x):
        result = np.pad(x, 1)
        return result

    pullback = s2s.vjp(model, 0, "numba")(np.ones(2))[1]
    assert pullback(np.arange(4.0)).tolist() == [1, 2]


@pytest.mark.parametrize("function", [np.sum, np.prod, np.max, np.std, np.nanmean, np.median])
def test_the_gradient_of_numpys_own_function(function):
    check(function, np.array([0.1, 0.5, 0.3]), ahead=False)


def test_the_spread_of_equal_numbers_has_slope_zero():
    gradient = s2s.grad(lambda c: np.std(np.full(3, c)) + np.nanstd(np.full(3, c)))
    assert [gradient(c) for c in (0.1, 0.3, 0.7)] == pytest.approx([0, 0, 0], abs=1e-15)


@pytest.mark.parametrize("ufunc", [np.logaddexp, np.logaddexp2])
def test_large_terms_of_a_log_sum_share_equally(ufunc):
    x = np.float32([-1e6, -1e6])
    gradient = s2s.grad(lambda x: ufunc(x[0], x[1]) + ufunc.reduce(x))(x)
    np.testing.assert_allclose(gradient, [1, 1], rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: np.polynomial.legendre.legval(x, [0.3, 1.7, -0.9, 0.1]),
        lambda x: np.corrcoef(x, x**2),
        lambda x: np.gradient(np.outer(x, x), x, 0.3)[0],
        lambda x: np.linalg.cond(np.outer(x, [1, 0, 0, 1]), 1),
    ],
)
def test_the_value_is_the_librarys_to_the_last_bit(model):
    x = np.array([0.1, 0.7, 1.9, 2.3])
    np.testing.assert_array_equal(s2s.jvp(model)(x, tangents=x)[0], model(x))
