"""Each distribution against SciPy's own values, inside and outside its support."""

import numpy as np
import pytest
from scipy import stats
from support import check, run_cli

import s2s

POINTS = np.array([-1.0, 0.3, 0.9, 2.5, 9.0])
COUNTS = np.array([-1, 0, 1, 2, 2.5, 4, 5])
LEVELS = np.array([0.1, 0.45, 0.8])
PLAIN = "norm halfnorm cauchy halfcauchy laplace logistic gumbel_r uniform expon rayleigh"
SHAPED = "lognorm t weibull_min pareto gamma invgamma chi2"
SHAPES = (
    dict.fromkeys(PLAIN.split(), ())
    | dict.fromkeys(SHAPED.split(), (2.2,))
    | {"beta": (2.2, 1.4), "skewnorm": (-0.7,), "vonmises": (2.2,)}
)


def density(distribution, x, shapes, loc, scale):
    return distribution.pdf(x, *shapes, loc=loc, scale=scale)


def tails(distribution, x, shapes, loc, scale):
    frozen, inside = distribution(*shapes, loc, scale), 1.35
    return frozen.cdf(x), frozen.sf(x), frozen.logcdf(inside + 0.1), frozen.logsf(inside)


def quantiles(distribution, q, shapes, loc, scale):
    return distribution.ppf(q, *shapes, loc, scale), distribution.isf(q, *shapes, loc, scale)


@pytest.mark.parametrize("name", SHAPES)
def test_density(name):
    wrt = (1, 2, 3, 4) if SHAPES[name] else (1, 3, 4)
    check(density, getattr(stats, name), POINTS, SHAPES[name], 0.1, 1.3, wrt=wrt, ahead=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in SHAPES if name not in ("skewnorm", "vonmises")])
def test_tails_and_quantiles(name):
    distribution, options = getattr(stats, name), {"wrt": (1, 3, 4), "ahead": False}
    check(tails, distribution, POINTS, SHAPES[name], 0.1, 1.3, **options)
    check(quantiles, distribution, LEVELS, SHAPES[name], 0.1, 1.3, **options)


@pytest.mark.parametrize(
    ("name", "counts"),
    [("poisson", ()), ("bernoulli", ()), ("geom", ()), ("binom", (4,)), ("nbinom", (3,))],
)
def test_discrete(name, counts):
    def f(distribution, p):
        return distribution.pmf(COUNTS, *counts, p), distribution(*counts, p, loc=1).cdf(COUNTS)

    check(f, getattr(stats, name), 0.3, wrt=(1,), ahead=False)


def test_a_parameter_that_is_not_valid_gives_nan():
    value, _ = s2s.value_and_grad(lambda scale: stats.norm.cdf(0.3, 0, scale))(-1.0)
    assert np.isnan(value)


def test_a_new_frozen_distribution_is_seen():
    slope = s2s.grad(lambda x, prior: prior.logpdf(x))
    assert slope(1.0, stats.norm(0, 2)) == pytest.approx(-0.25)
    assert slope(1.0, stats.norm(3, 1)) == pytest.approx(2.0)
    assert slope(1.0, stats.expon(0, 2)) == pytest.approx(-0.5)


def test_methods_without_a_rule_run_as_they_stand():
    def f(x):
        draws = stats.norm(0, 1).rvs(), stats.norm(0, 1).rvs()
        return x * stats.kstwobign.pdf(0.3) * stats.gamma(2).mean() * (draws[0] != draws[1])

    assert s2s.grad(f)(1.0) == pytest.approx(2 * stats.kstwobign.pdf(0.3))


def test_a_distribution_without_formulas_is_refused():
    with pytest.raises(s2s.CompileError, match="no formula"):
        s2s.grad(lambda x: stats.kstwobign.logpdf(x))(1.0)


def test_the_multivariate_normal_may_be_frozen():
    prior = stats.multivariate_normal([0.1, 0.2], [[2.0, 0.3], [0.3, 1.0]])

    def f(x, mean, cov):
        return stats.multivariate_normal(mean, cov).pdf(x) + prior.logpdf(x)

    check(f, np.array([[0.3, 0.1], [1.0, -0.4]]), np.array([0.5, 0.0]), prior.cov, ahead=False)


@pytest.mark.slow
def test_a_standalone_module_knows_a_distribution_by_its_class(tmp_path):
    text = "from scipy.stats import norm\n\ndef f(x):\n    return norm(1, 2).logpdf(x)\n"
    (tmp_path / "model.py").write_text(text)
    scope = {}
    exec(run_cli("gen", "model.py", cwd=tmp_path).stdout, scope)
    assert scope["f_grad"](2.0) == pytest.approx(-0.25)
