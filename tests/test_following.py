"""Functions of SciPy and NumPy that have no rule, and are followed through their source."""

import numpy as np
import pytest
from scipy import ndimage, optimize, stats
from scipy.spatial import distance

import s2s

X = np.array([0.3, -0.5, 1.2, 0.7, -1.4, 0.1])
OTHER = np.array([0.9, 0.4, 1.1, 0.2, 0.6, 1.5])


def test_a_python_function_is_followed_in_both_modes_and_twice():
    assert s2s.grad(optimize.rosen)(X) == pytest.approx(optimize.rosen_der(X))
    _, tangent = s2s.jvp(optimize.rosen)(X, tangents=OTHER)
    assert tangent == pytest.approx(optimize.rosen_der(X) @ OTHER)
    assert s2s.hessian(optimize.rosen)(X) == pytest.approx(optimize.rosen_hess(X))


def divergence(x):
    return distance.jensenshannon(x**2, OTHER)


def quotient(x):
    return np.sum(np.polydiv(x, OTHER[:3])[0])


def kurtosis_of_columns(x):
    return stats.kurtosis(x.reshape(3, 2) ** 2, axis=1) @ OTHER[:3] + stats.skew(x)


def correlation(x):
    return stats.pearsonr(x, OTHER).statistic


def t_test(x):
    statistic, p = stats.ttest_ind(x, OTHER)
    return statistic + p


slow = [pytest.param(f, marks=pytest.mark.slow) for f in (kurtosis_of_columns, correlation, t_test)]


@pytest.mark.parametrize("model", [divergence, quotient, *slow])
def test_followed_functions_match_finite_differences(model):
    value, gradient = s2s.value_and_grad(model)(X)
    steps = 1e-6 * np.eye(len(X))
    assert value == pytest.approx(model(X))
    slopes = [(model(X + h) - model(X - h)) / 2e-6 for h in steps]
    assert gradient == pytest.approx(slopes, rel=1e-6, abs=1e-8)


@pytest.mark.slow
def test_a_statistic_of_a_sample_with_nan_is_refused():
    def model(x):
        return stats.skew(x, nan_policy="omit")

    with pytest.raises(s2s.CompileError, match="holds NaN"):
        s2s.grad(model)(np.append(X, np.nan))


def test_a_search_is_not_followed():
    def model(a):
        return optimize.golden(lambda x: (x - a) ** 2)

    with pytest.raises(s2s.CompileError):
        s2s.grad(model)(0.3)


def test_a_compiled_routine_that_fills_an_array_is_not_dropped():
    def model(x):
        return ndimage.median_filter(x, 3).sum()

    with pytest.raises(s2s.CompileError):
        s2s.grad(model)(X)


def test_an_output_array_is_filled_where_no_derivative_passes():
    def model(x):
        smooth = np.zeros(6)
        ndimage.uniform_filter1d(OTHER, 3, -1, smooth)
        return x @ smooth

    assert s2s.grad(model)(X) == pytest.approx(ndimage.uniform_filter1d(OTHER, 3))
