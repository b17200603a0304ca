"""Every distribution that is listed, against differences of SciPy's own values."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

import s2s
from s2s.rules.catalogue import entries
from s2s.rules.scipy.stats._family import tail
from s2s.rules.scipy.stats._tables import FAMILIES
from s2s.rules.scipy.stats.moments import ENTROPIES, MOMENTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LISTED = {entry.name for entry in entries() if entry.namespace == "scipy.stats"}
SHAPES = dict(reversed(distcont)) | {
    "fatiguelife": (0.8,),
    "trapezoid": (0.2, 0.7),
    "ncf": (5, 7, 1.2),
}
CONTINUOUS = sorted(name for name in SHAPES if {name, f"{name}.pdf"} & LISTED)
COUNTS = {name: shapes for name, shapes in reversed(distdiscrete) if name in LISTED}
LEVELS = np.array([0.03, 0.3, 0.6, 0.95])


def assert_slopes(f, p, *args, tolerance=2e-6):
    """The gradient of a weighted sum of the results that are finite, in every parameter."""
    p, used = np.array(p, float), np.isfinite(f(np.array(p, float), *args))
    weights = np.where(used, np.random.default_rng(0).uniform(0.5, 1.5, used.shape), 0)
    value, pullback = s2s.vjp(f, backend="numpy")(p, *args)
    np.testing.assert_allclose(value, f(p, *args), rtol=1e-11, equal_nan=False)
    steps = 1e-5 * np.diag(np.maximum(np.abs(p), 0.1))
    slopes = [(f(p + h, *args) - f(p - h, *args))[used] / (2 * h.max()) for h in steps]
    scale = np.abs(slopes) @ weights[used] + 1e-3
    np.testing.assert_array_less(abs(pullback(weights) - slopes @ weights[used]), tolerance * scale)


def density(p, distribution, x):
    return distribution.pdf(x, *p)


def everything(p, distribution, x):
    frozen = distribution(*p[:-2], loc=p[-2], scale=p[-1])
    return np.concatenate([frozen.logpdf(x), frozen.cdf(x), frozen.logsf(x), frozen.isf(LEVELS)])


def test_there_are_at_least_a_hundred():
    assert len(CONTINUOUS) + len(COUNTS) >= 100
    assert not {"kstwobign", "kstwobign.pdf", "vonmises", "hypergeom", "f.__call__"} & LISTED


@pytest.mark.parametrize("name", [*CONTINUOUS, *COUNTS])
def test_the_formulas_give_scipys_values(name):
    """They are plain Python, so this needs no compiling. A share is differentiated below."""
    distribution, shapes = getattr(stats, name), COUNTS.get(name, SHAPES.get(name))
    family, x = FAMILIES[type(distribution)], distribution.ppf(LEVELS, *shapes)
    checked = family.parameters(*shapes)[0]
    if name in COUNTS:
        x = np.minimum(x, distribution.support(*shapes)[1] - 1) if family.cdf else x
        found = {"logpmf": family.logpmf(x, *checked)}
        for method in ("cdf", "sf") if family.cdf else ():
            found[method] = getattr(family, method)(x, *checked)
    else:
        found = {"logpdf": family.logpdf(x, *checked)}
        for method in ("cdf", "sf", "logcdf", "logsf") if name in LISTED else ():
            found[method] = tail(family, method, x, checked)
    for method, values in found.items():
        expected = getattr(distribution, method)(x, *shapes)
        np.testing.assert_allclose(values, expected, rtol=1e-9, atol=1e-13, err_msg=method)


def _check_continuous(name):
    distribution, shapes = getattr(stats, name), SHAPES[name]
    low, high = distribution.support(*shapes)
    beyond = [end for end in (low - 1, high + 1) if np.isfinite(end)]
    x = 0.1 + 1.3 * np.append(distribution.ppf(LEVELS, *shapes), beyond)
    f = everything if name in LISTED else density
    assert_slopes(f, [*shapes, 0.1, 1.3], distribution, x)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTINUOUS[::4])
def test_continuous(name):
    _check_continuous(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["truncnorm"])
def test_one_continuous(name):
    _check_continuous(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(COUNTS)[::3])
def test_discrete(name):
    distribution, shapes = getattr(stats, name), COUNTS[name]
    whole = np.isin(distribution.shapes.split(", "), ["n", "N"])
    k = np.append(distribution.ppf(LEVELS, *shapes), -1)

    def f(p, shapes):
        frozen = distribution(*np.where(whole, shapes, p))
        return np.concatenate([frozen.pmf(k), frozen.logcdf(k), frozen.sf(k)])

    assert_slopes(f, shapes, np.array(shapes))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["genextreme", "genpareto", "skewnorm"])
def test_a_shape_of_zero_has_its_slope(name):
    assert_slopes(everything, [0, 0.1, 1.3], getattr(stats, name), np.array([0.4, 2.0]))


def test_the_tables_of_moments_agree_with_scipy():
    for name, formula in MOMENTS.items():
        distribution = getattr(stats, name)
        shapes = COUNTS.get(name) or (SHAPES[name] if name != "lomax" else (3.0,))
        np.testing.assert_allclose(formula(*shapes), distribution.stats(*shapes), err_msg=name)
        if name in ENTROPIES:
            np.testing.assert_allclose(ENTROPIES[name](*shapes), distribution.entropy(*shapes))


@pytest.mark.slow
def test_a_bound_may_be_infinite():
    def f(p):
        low, high = (np.array([0.0, np.inf]) - p[0]) / p[1]
        return stats.truncnorm.logpdf([0.0, 0.4, 2.0], low, high, p[0], p[1])[1:]

    p = np.array([0.8, 1.2])
    assert_slopes(f, p)
    np.testing.assert_allclose(
        s2s.jacobian(f, mode="forward")(p), s2s.jacobian(f, mode="reverse")(p), equal_nan=False
    )


def test_the_far_tail_of_the_cauchy_distribution():
    slopes = s2s.grad(lambda x: np.sum(stats.cauchy.logcdf(x)))(np.array([-1e200, 1e100]))
    np.testing.assert_allclose(slopes, [1e-200, 1e-200 / np.pi])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["beta", "chi", "lognorm", "skewnorm", "t", "weibull_min"])
def test_draws_with_a_fixed_seed(name):
    def f(p, distribution):
        frozen = distribution(*p[:-1], scale=p[-1])
        return frozen.rvs(5, random_state=np.random.default_rng(0))

    count = getattr(stats, name).numargs
    assert_slopes(f, [*[3.3, 2.6][:count], 1.5], getattr(stats, name))


def test_a_draw_that_is_mostly_rejected_is_refused():
    slope = s2s.grad(lambda a: np.random.default_rng(0).gamma(a))
    assert slope(3.0) > 0
    with pytest.raises(s2s.CompileError, match="by rejection"):
        slope(0.5)
